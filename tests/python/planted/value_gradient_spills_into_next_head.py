"""The backward stores the values' gradient in whole blocks of rows, with no bound on the last block.
When the length is not a multiple of the block, each head blanks the first rows of the next."""

import torch
import torch.nn.functional as F

EXPECT = {"verdict": "fail", "contract": "shapes", "tensor": "input2", "needs": "nothing"}
BLOCK = 8


class Mix(torch.autograd.Function):
    @staticmethod
    def forward(ctx, weights, v, repaired):
        ctx.save_for_backward(weights, v)
        ctx.repaired = repaired
        return weights @ v

    @staticmethod
    def backward(ctx, grad):
        weights, v = ctx.saved_tensors
        heads, length, width = v.shape
        stored = length if ctx.repaired else -(-length // BLOCK) * BLOCK
        memory = v.new_zeros(heads * length + BLOCK, width)
        for h in reversed(range(heads)):
            memory[h * length : h * length + stored] = F.pad(
                weights[h].T @ grad[h], (0, 0, 0, stored - length)
            )
        return grad @ v.mT, memory[: heads * length].view(v.shape), None


class Attention(torch.nn.Module):
    def __init__(self, repaired):
        super().__init__()
        self.repaired = repaired

    def forward(self, q, k, v):
        if not q.shape == k.shape == v.shape:
            raise ValueError("queries, keys and values must have one shape")
        return Mix.apply((q @ k.mT / 2).softmax(-1), v, self.repaired)


def case():
    return Attention(False), tuple(torch.randn(3, 2, 16, 4))


def fixed():
    return Attention(True), tuple(torch.randn(3, 2, 16, 4))
