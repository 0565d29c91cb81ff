"""A stock encoder layer in bfloat16. With strided inputs its attention draws another dropout mask, and the
change of the outputs is small enough to pass for the rounding of so narrow a type."""

import torch

EXPECT = {"verdict": "pass"}


def case():
    layer = torch.nn.TransformerEncoderLayer(16, 2, 32, batch_first=True)
    return layer.bfloat16(), (torch.randn(2, 5, 16).bfloat16(),)
