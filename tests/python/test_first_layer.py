"""Tensors that train only while some input needs a gradient."""

import gradgate
import pytest
import torch
from torch import nn
from torch.utils.checkpoint import checkpoint


def tape(layer, *inputs):
    return gradgate.Checker(contracts="tape").check(layer, *inputs)["tape"]


def found(severity, layer, *inputs):
    return {(each.tensor, each.kind) for each in tape(layer, *inputs).findings if each.severity == severity}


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
def test_a_function_that_asks_about_the_wrong_input_fails(asked, expected):
    assert found("failure", Product, torch.randn(3, 4), torch.randn(4, 2), asked) == expected


@pytest.mark.parametrize(("reentrant", "lost"), [(True, ["weight", "bias"]), (False, [])])
def test_a_checkpoint_must_not_need_either_input_to_be_differentiable(reentrant, lost):
    class Checkpointed(nn.Bilinear):
        def forward(self, x, y):
            return checkpoint(super().forward, x, y, use_reentrant=reentrant)

    warned = found("warning", Checkpointed(2, 3, 4), torch.randn(5, 2), torch.randn(5, 3))
    assert warned == {(name, "needs_input_gradient") for name in lost}


def test_a_layer_that_differentiates_its_input_is_not_measured_without_that():
    class Force(nn.Linear):
        def forward(self, x):
            return torch.autograd.grad(super().forward(x).tanh().sum(), x, create_graph=True)[0]

    result = tape(Force(3, 2), torch.randn(4, 3))
    assert (result.status, result.findings) == ("pass", [])
    assert [gap.what for gap in result.not_measured] == ["as a model's first layer"]
