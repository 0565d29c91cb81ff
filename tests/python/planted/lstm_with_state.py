"""A stock LSTM, time first. Its final states have the batch on their middle axis and no time axis,
and they move with every input."""

import gradgate
import torch

EXPECT = {"verdict": "pass", "needs": "declaration"}


def step(layer, chunk, state):
    return layer(chunk, state)


def case():
    return torch.nn.LSTM(4, 3, num_layers=2), (torch.randn(6, 2, 4),)


def declared():
    layer, inputs = case()
    named = gradgate.layer(layer, *inputs).axes("time batch _ -> time batch _, _ batch _, _ batch _")
    return named.causal().incremental(step)
