"""Correct code: the change that a small step makes to a weight, with the very same function as its reference.
The subtraction cancels in float32."""

import gradgate
import torch

EXPECT = {"verdict": "pass"}


def change(weight, gradient):
    return (weight - 1e-5 * gradient) - weight


def case():
    return change, (torch.randn(4, 4), torch.randn(4, 4))


def declared():
    call, inputs = case()
    return gradgate.layer(call, *inputs).reference(lambda layer, *inputs: change(*inputs))
