"""The float32 path of a function doubles its result. The first example is float64, and only the second is
float32."""

import gradgate
import torch

EXPECT = {"verdict": "fail", "contract": "parity", "needs": "nothing"}


def build(factor):
    def layer(x):
        return (factor if x.dtype == torch.float32 else 1) * x.sin()

    return gradgate.layer(layer, torch.randn(6, 8, dtype=torch.float64)).example(torch.randn(6, 8))


def case():
    return build(2)


def fixed():
    return build(1)
