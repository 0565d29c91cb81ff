"""A random projection is left out of the checkpoint, so a restored layer gives other logits.
The masked ones hold the largest float16 magnitude, beside which that change looks like rounding."""

import torch

EXPECT = {"verdict": "fail", "contract": "serialize", "needs": "nothing"}


class Head(torch.nn.Linear):
    def __init__(self, persistent):
        super().__init__(4, 6)
        self.register_buffer("projection", torch.randn(4, 4), persistent=persistent)

    def forward(self, x):
        return super().forward(x @ self.projection).masked_fill(torch.arange(6) >= 4, -65504.0)


def case():
    return Head(False).half(), (torch.randn(2, 4).half(),)


def fixed():
    return Head(True).half(), (torch.randn(2, 4).half(),)
