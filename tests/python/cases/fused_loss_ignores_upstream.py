"""A fused cross-entropy makes its gradient during forward, and backward hands it over as it is.
That is right for loss.backward(), and wrong once the loss is weighted, averaged over steps or scaled."""

import torch

EXPECT = {"verdict": "fail", "contract": "gradient", "tensor": "head.weight"}


class FusedLoss(torch.autograd.Function):
    @staticmethod
    def forward(ctx, logits, labels):
        ctx.gradient = (logits.softmax(-1) - torch.nn.functional.one_hot(labels, 5)) / len(labels)
        return torch.nn.functional.cross_entropy(logits, labels)

    @staticmethod
    def backward(ctx, upstream):
        return ctx.gradient, None


class FixedLoss(FusedLoss):
    @staticmethod
    def backward(ctx, upstream):
        return upstream * ctx.gradient, None


class Classifier(torch.nn.Module):
    def __init__(self, loss):
        super().__init__()
        self.head, self.loss = torch.nn.Linear(4, 5), loss

    def forward(self, x, labels):
        return self.loss.apply(self.head(x), labels)


def case():
    return Classifier(FusedLoss), (torch.randn(6, 4), torch.randint(5, (6,)))


def fixed():
    return Classifier(FixedLoss), (torch.randn(6, 4), torch.randint(5, (6,)))
