"""Every declaration of the first release, and every form that a case may return."""

import gradgate
import numpy as np
import torch
from torch import nn
from torch.nn.utils import parameters_to_vector, vector_to_parameters


class Doubled(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        return x * 3

    @staticmethod
    def backward(ctx, upstream):
        return upstream * 6


class Clamped(nn.Linear):
    def forward(self, x):
        self.weight.data.clamp_(-0.1, 0.1)
        return super().forward(x.mul_(2))


class Scale:
    def __init__(self):
        self.parameters = {"weight": np.random.randn(3)}

    def forward(self, x):
        self.x = x
        return x * self.parameters["weight"]

    def backward(self, upstream):
        return {"weight": (upstream * self.x).sum(0), "input0": upstream * self.parameters["weight"]}


def case():
    return nn.Linear(4, 3), (torch.randn(2, 4),)


def case_keywords():
    return nn.Bilinear(3, 2, 2), (torch.randn(2, 3),), {"input2": torch.randn(2, 2)}


def case_views():
    def write(layer, flat):
        vector_to_parameters(flat, layer.parameters())

    return (
        gradgate.layer(nn.Linear(4, 3), torch.randn(2, 4), torch.rand(2, 3))
        .example(torch.randn(5, 4), torch.rand(5, 3))
        .forward(lambda layer, x, mask: layer(x) * mask)
        .constant(1)
        .flush(lambda layer: None)
        .allocation_budget(100_000)
        .count(lambda layer: sum(each.numel() for each in layer.parameters()))
        .flat_vector(lambda layer: parameters_to_vector(layer.parameters()))
        .set_flat_vector(write)
        .chunks(lambda layer: list(layer.parameters()))
        .flat_gradient(lambda layer: parameters_to_vector(each.grad for each in layer.parameters()))
    )


def case_writes():
    layer = gradgate.layer(Clamped(4, 3), torch.randn(2, 4)).writes_inputs().writes_parameters()
    return layer.surrogate("the weight is clamped", "weight")


def case_float32():
    return gradgate.layer(nn.Linear(4, 3), torch.randn(2, 4)).keep_precision()


def case_numpy_function():
    return gradgate.layer(np.sin, np.random.randn(5)).backward(lambda upstream, x: upstream * np.cos(x))


def case_numpy_object():
    return Scale(), np.random.randn(2, 3)


def case_declared():
    return gradgate.layer(Doubled, torch.randn(4)).known_failure("gradient", "doubled", ["reference"])


def case_configured():
    return Doubled, torch.randn(4)


def case_broken():
    return Doubled, torch.randn(4)


@gradgate.tags("slow")
def case_tagged():
    return nn.Tanh(), torch.randn(3)
