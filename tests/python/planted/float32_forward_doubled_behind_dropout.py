"""The float32 path of a function doubles its result. A dropout that is always on follows it."""

import torch

EXPECT = {"verdict": "fail", "contract": "parity", "needs": "nothing"}


def layer(factor):
    return lambda x: torch.nn.functional.dropout((factor if x.dtype == torch.float32 else 1) * x.sin(), 0.1)


def case():
    return layer(2), (torch.randn(6, 8),)
