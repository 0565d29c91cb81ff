"""A linear layer keeps two packed copies of its weight: one for forward and a transposed one for backward.
When the weight has changed, a validation pass repacks only the first and marks both as fresh. The next
training step then sends its input a gradient through the old weight."""

import torch

EXPECT = {"verdict": "fail", "contract": "cache", "needs": "nothing"}


class PackedProduct(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, weight, by_rows, by_columns):
        ctx.save_for_backward(x, by_columns)
        return x @ by_rows.T

    @staticmethod
    def backward(ctx, grad):
        x, by_columns = ctx.saved_tensors
        return grad @ by_columns.T, grad.T @ x, None, None


class PackedLinear(torch.nn.Module):
    def __init__(self, repaired):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.randn(5, 6) / 2)
        self.by_rows = self.by_columns = None
        self.repaired = repaired

    def forward(self, x):
        weight = self.weight.detach()
        changed = (
            self.by_rows is None
            or self.by_rows.dtype != weight.dtype
            or not torch.equal(self.by_rows, weight)
        )
        if changed:
            self.by_rows = weight.clone()
        if self.by_columns is None or (changed and (self.repaired or torch.is_grad_enabled())):
            self.by_columns = weight.T.clone()
        return PackedProduct.apply(x, self.weight, self.by_rows, self.by_columns)


def reproduce(repaired):
    """The error of the input's gradient after: train, step, validate, train."""
    layer, x = PackedLinear(repaired), torch.randn(4, 6, requires_grad=True)
    layer(x).square().sum().backward()
    torch.optim.SGD(layer.parameters(), 0.01).step()
    with torch.no_grad():
        layer.eval()(x)
    (got,) = torch.autograd.grad(layer.train()(x).sum(), x)
    return (got - layer.weight.sum(0)).abs().max().item()


def case():
    return PackedLinear(False), (torch.randn(4, 6),)


def fixed():
    return PackedLinear(True), (torch.randn(4, 6),)
