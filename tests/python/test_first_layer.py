"""Tensors that train only while some input needs a gradient."""

import gradgate
import pytest
import torch
from torch import nn
from torch.utils.checkpoint import checkpoint


def tape(layer, *inputs):
    result = gradgate.Checker(contracts="tape").check(layer, *inputs)["tape"]
    assert result.status == "pass"
    return result.findings


def warned(layer, *inputs):
    return {(each.tensor, each.kind) for each in tape(layer, *inputs) if each.severity == "warning"}


class Product(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, weight, asked):
        ctx.save_for_backward(x, weight)
        ctx.asked = asked
        return x @ weight

    @staticmethod
    def backward(ctx, upstream):
        x, weight = ctx.saved_tensors
        return upstream @ weight.T, x.T @ upstream if ctx.needs_input_grad[ctx.asked] else None, None


@pytest.mark.parametrize(("asked", "expected"), [(0, {("input1", "needs_input_gradient")}), (1, set())])
def test_a_function_that_asks_about_the_wrong_input_is_a_warning(asked, expected):
    assert warned(Product, torch.randn(3, 4), torch.randn(4, 2), asked) == expected


@pytest.mark.parametrize(("reentrant", "lost"), [(True, ["weight", "bias"]), (False, [])])
def test_a_checkpoint_must_not_need_either_input_to_be_differentiable(reentrant, lost):
    class Checkpointed(nn.Bilinear):
        def forward(self, x, y):
            return checkpoint(super().forward, x, y, use_reentrant=reentrant)

    found = warned(Checkpointed(2, 3, 4), torch.randn(5, 2), torch.randn(5, 3))
    assert found == {(name, "needs_input_gradient") for name in lost}


def test_a_layer_that_differentiates_its_input_is_listed_as_unchecked():
    class Force(nn.Linear):
        def forward(self, x):
            return torch.autograd.grad(super().forward(x).tanh().sum(), x, create_graph=True)[0]

    assert {(each.severity, each.kind) for each in tape(Force(3, 2), torch.randn(4, 3))} == {
        ("note", "unchecked")
    }
