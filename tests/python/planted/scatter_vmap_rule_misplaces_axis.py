"""A scatter's batching rule lays the updates out as if the mapped axis came before the features.
That holds for axes 0 and 1; mapped over a later axis, the values land transposed."""

import torch

EXPECT = {"verdict": "fail", "contract": "pipeline", "needs": "nothing"}


class AddToFirstRow(torch.autograd.Function):
    @staticmethod
    def forward(x, update, repaired):
        return torch.cat([x[:1] + update, x[1:]])

    @staticmethod
    def setup_context(ctx, inputs, output):
        pass

    @staticmethod
    def backward(ctx, grad):
        return grad, grad[0], None

    @staticmethod
    def vmap(info, axes, x, update, repaired):
        axis = 1 if repaired else max(axes[0], 1)
        x = x.movedim(axes[0], axis)
        updates = update.expand(info.batch_size, -1).reshape(x[:1].shape)
        return torch.cat([x[:1] + updates, x[1:]]), axis


class Marker(torch.nn.Module):
    def __init__(self, repaired):
        super().__init__()
        self.mark = torch.nn.Parameter(torch.randn(4))
        self.repaired = repaired

    def forward(self, x):
        return AddToFirstRow.apply(x, self.mark, self.repaired)


def case():
    return Marker(False), (torch.randn(2, 4),)


def fixed():
    return Marker(True), (torch.randn(2, 4),)
