"""The suite, on the adapters for PyTorch and NumPy. native_test.cpp has the same torch layers."""

import conformance
import gradgate
import numpy as np
import pytest
import torch
from gradgate._case.cases import factory_case
from torch import nn


def linear():
    return nn.Linear(3, 2), torch.randn(4, 3)


def drawing():
    weight = nn.Parameter(torch.randn(4, 3))

    def body(x):
        noise = torch.randn_like(x) + torch.rand_like(x) + torch.poisson(torch.full_like(x, 30))
        return torch.dropout(weight * x * noise, 0.5, True)

    return body, torch.randn(4, 3)


def tied_to_its_transpose():
    encoder = nn.Parameter(torch.randn(3, 2))
    decoder = nn.Parameter(encoder.detach().t())
    return lambda x: (x @ encoder).tanh() @ decoder, torch.randn(4, 3)


def large():
    """Its tensors are large enough to be handled on their device. One is mostly zero, and not contiguous."""
    first, second = nn.Parameter(torch.randn(3, 11111)), nn.Parameter(torch.randn(3, 11111).triu(11100).t())
    return lambda x: x @ first @ second, torch.randn(4, 3)


def sparse():
    weight = nn.Parameter(torch.randn(4, 4).triu().to_sparse())
    return lambda x: torch.sparse.mm(weight, x), torch.randn(4, 3)


def numpy_function():
    x = np.random.randn(4, 3).astype(np.float32)
    return gradgate.layer(np.sin, x).backward(lambda upstream, x: upstream * np.cos(x))


@pytest.mark.parametrize("factory", [linear, drawing, tied_to_its_transpose, sparse, numpy_function])
def test_subjects_conform(factory):
    assert conformance.breaches(factory_case(factory.__name__, factory), "reference") == []


@pytest.mark.parametrize("engine", ["cpu", "vulkan"])
@pytest.mark.parametrize("factory", [linear, drawing, tied_to_its_transpose, large])
def test_subjects_conform_on_the_engines(factory, engine):
    assert conformance.breaches(factory_case(factory.__name__, factory), engine) == []


@pytest.mark.parametrize(
    ("forward", "thrown"),
    [
        (lambda x: torch.empty(2**45), "OutOfMemory"),
        (lambda x: np.empty(2**45), "OutOfMemory"),
        (lambda x: x.view(3), "LayerError"),
        (lambda x: nn.functional.nll_loss(x, torch.tensor(0), x), "Refusal"),
    ],
)
def test_errors_are_typed(forward, thrown):
    case = factory_case("throws", lambda: (forward, torch.rand(2)))
    assert conformance.thrown_by_forward(case, "reference") == thrown
