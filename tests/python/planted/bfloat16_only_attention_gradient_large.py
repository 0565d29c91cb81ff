"""A fused attention refuses every type but bfloat16, so it has no wider build to be compared with.
The gradient of its queries is 5% too large."""

import torch

EXPECT = {"verdict": "fail", "contract": "gradient", "tensor": "input0", "needs": "nothing"}


class Fused(torch.autograd.Function):
    @staticmethod
    def forward(ctx, q, k, v, factor):
        if any(t.dtype != torch.bfloat16 for t in (q, k, v)):
            raise TypeError("this kernel takes bfloat16 only")
        q, k, v = q.float(), k.float(), v.float()
        weights = (q @ k.mT / 4).softmax(-1)
        ctx.save_for_backward(q, k, v, weights)
        ctx.factor = factor
        return (weights @ v).bfloat16()

    @staticmethod
    def backward(ctx, grad):
        q, k, v, weights = ctx.saved_tensors
        to_weights = grad.float() @ v.mT
        scores = weights * (to_weights - (weights * to_weights).sum(-1, keepdim=True)) / 4
        gradients = ctx.factor * scores @ k, scores.mT @ q, weights.mT @ grad.float()
        return *(g.bfloat16() for g in gradients), None


class Attention(torch.nn.Module):
    def __init__(self, factor):
        super().__init__()
        self.factor = factor

    def forward(self, q, k, v):
        return Fused.apply(q, k, v, self.factor)


def case():
    return Attention(1.05), tuple(torch.randn(3, 2, 16, 16).bfloat16())


def fixed():
    return Attention(1.0), tuple(torch.randn(3, 2, 16, 16).bfloat16())
