"""A wrapper hands edge features on only when edge weights are given too: its guard tests the wrong argument.
The features then move nothing and get no gradient."""

import torch

EXPECT = {"verdict": "warn", "contract": "tape", "tensor": "features", "needs": "nothing"}


class Relation(torch.nn.Module):
    def __init__(self, repaired):
        super().__init__()
        self.repaired, self.mix = repaired, torch.nn.Linear(4, 4)

    def forward(self, x, edges, weights=None, features=None):
        messages = x[edges[0]]
        if (features if self.repaired else weights) is not None:
            messages = messages + features
        return self.mix(x.index_add(0, edges[1], messages.tanh()))


def build(repaired):
    edges = torch.tensor([[0, 1, 2, 0, 1], [1, 2, 3, 3, 0]])
    return Relation(repaired), (torch.randn(4, 4), edges), {"features": torch.randn(5, 4)}


def case():
    return build(False)


def fixed():
    return build(True)


def shows(make):
    layer, inputs, keywords = make()
    return torch.equal(layer(*inputs, **keywords), layer(*inputs))
