"""A GELU shader passes a cubic to a tanh that the driver builds from two exponentials. From an input of
about 13 they overflow float32, and the output is NaN. Ordinary test values never get there; a speech
model's activations do. The driver's tanh is spelled out here."""

import gradgate
import torch

EXPECT = {"verdict": "fail", "contract": ["values", "finite"], "needs": "nothing"}


def gelu(x, repaired):
    inner = 0.7978845608028654 * (x + 0.044715 * x**3)
    inner = inner.clamp(-15, 15) if repaired else inner
    up, down = inner.exp(), (-inner).exp()
    return 0.5 * x * (1 + (up - down) / (up + down))


def reference(layer, x, repaired):
    return torch.nn.functional.gelu(x, approximate="tanh")


def case():
    return gelu, (torch.randn(4, 16), False)


def fixed():
    return gelu, (torch.randn(4, 16), True)


def declared():
    return gradgate.layer(gelu, torch.randn(4, 16), False).reference(reference)


def declared_fixed():
    return gradgate.layer(gelu, torch.randn(4, 16), True).reference(reference)
