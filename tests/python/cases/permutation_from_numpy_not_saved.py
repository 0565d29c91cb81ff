"""A flow's fixed channel shuffle is a NumPy array, so a restored model has another permutation."""

import numpy as np
import torch

EXPECT = {"verdict": "fail", "contract": "serialize"}


class Shuffle(torch.nn.Linear):
    def __init__(self):
        super().__init__(12, 3)
        self.keep(np.random.permutation(12))

    def keep(self, order):
        self.order = order

    def forward(self, x):
        return super().forward(x[:, self.order])


class FixedShuffle(Shuffle):
    def keep(self, order):
        self.register_buffer("order", torch.from_numpy(order))


def case():
    return Shuffle(), (torch.randn(2, 12),)


def fixed():
    return FixedShuffle(), (torch.randn(2, 12),)
