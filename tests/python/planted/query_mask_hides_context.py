"""Cross-attention that is given no mask for its context falls back on the mask of its queries. With equal
lengths it silently hides real context; with any other length it throws."""

import gradgate
import torch

EXPECT = {"verdict": "warn", "contract": "shapes", "needs": "declaration"}


class CrossAttention(torch.nn.Module):
    def __init__(self, repaired):
        super().__init__()
        self.q, self.kv = torch.nn.Linear(8, 8), torch.nn.Linear(8, 16)
        self.repaired = repaired

    def forward(self, x, context, real, real_context=None):
        if real_context is None and not self.repaired:
            real_context = real
        k, v = self.kv(context).chunk(2, -1)
        scores = self.q(x) @ k.mT / 3
        if real_context is not None:
            scores = scores.masked_fill(~real_context[:, None], -1e4)
        return scores.softmax(-1) @ v * real[..., None]


def inputs():
    return torch.randn(2, 5, 8), torch.randn(2, 5, 8), torch.arange(5) < torch.tensor([[5], [3]])


def case():
    return CrossAttention(False), inputs()


def fixed():
    return CrossAttention(True), inputs()


def declare(layer, inputs):
    return (
        gradgate.layer(layer, *inputs)
        .axes("batch time _, batch key _, batch time -> batch time _")
        .padding(2)
    )


def declared():
    return declare(*case())


def declared_fixed():
    return declare(*fixed())
