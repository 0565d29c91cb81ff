"""A rotary table takes a base, stores it, and calls a function that has a default base of its own. Every
base gives the same table."""

import gradgate
import torch

EXPECT = {"verdict": "fail", "contract": "options", "needs": "declaration"}


def angles(positions, base=10000.0):
    return positions[:, None] * base ** -(torch.arange(4) / 4)


class RotaryTable(torch.nn.Module):
    def __init__(self, repaired, base):
        super().__init__()
        self.repaired, self.base = repaired, base

    def forward(self, positions):
        turn = angles(positions, self.base) if self.repaired else angles(positions)
        return turn.cos(), turn.sin()


def case(base=500.0):
    return RotaryTable(False, base), (torch.arange(6.0),)


def fixed(base=500.0):
    return RotaryTable(True, base), (torch.arange(6.0),)


def declare(layer, inputs):
    return gradgate.layer(layer, *inputs).options(base=[500.0, 10000.0])


def declared():
    return declare(*case())


def declared_fixed():
    return declare(*fixed())
