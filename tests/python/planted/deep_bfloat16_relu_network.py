"""Twelve stock layers with ReLUs, in bfloat16. Rounding flips some units against the float64 build,
so the gradients differ by far more than a few roundings."""

import gradgate
import torch

EXPECT = {"verdict": "pass", "needs": "declaration"}


def network():
    layers = [torch.nn.Linear(32, 32) for _ in range(12)]
    for layer in layers:
        torch.nn.init.kaiming_normal_(layer.weight, nonlinearity="relu")
    return torch.nn.Sequential(*(part for layer in layers for part in (layer, torch.nn.ReLU())))


def case():
    return network().bfloat16(), (torch.randn(8, 32).bfloat16(),)


def declared():
    layer, inputs = case()
    return gradgate.layer(layer, *inputs).axes("batch _ -> batch _")
