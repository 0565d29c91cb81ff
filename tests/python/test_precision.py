"""Layers in narrow types: rounding is no fault, and a fault of the narrow type alone still is one."""

import gradgate
import pytest
import torch

NARROW = [torch.float32, torch.float16, torch.bfloat16]


def gradient_of(function, x, seed=0):
    return gradgate.Checker(contracts="gradient", seed=seed).check(lambda x: function(x), x)["gradient"]


@pytest.mark.parametrize("dtype", NARROW)
@pytest.mark.parametrize("function", [torch.tanh, torch.sigmoid, torch.erf, torch.nn.functional.gelu])
def test_saturated_outputs_beside_live_ones_pass(function, dtype):
    for seed in range(3):
        for x in (torch.linspace(-20, 20, 41), torch.tensor([0.7, -5.5, -6.25])):
            result = gradient_of(function, x.to(dtype), seed)
            assert result.status == "pass", result


@pytest.mark.parametrize("dtype", NARROW)
def test_saturated_outputs_do_not_excuse_a_narrow_kernel_that_is_wrong(dtype):
    class Tanh(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            ctx.slope = (1 - x.tanh() ** 2) * (1 if x.dtype == torch.float64 else 1.5)
            return x.tanh()

        @staticmethod
        def backward(ctx, upstream):
            return upstream * ctx.slope

    result = gradient_of(Tanh.apply, torch.linspace(-20, 20, 41).to(dtype))
    assert (result.status, result.findings[0].kind) == ("fail", "precision"), result


@pytest.mark.parametrize("dtype", NARROW)
@pytest.mark.parametrize("function", [torch.msort, torch.frac])
def test_ties_and_jumps_that_rounding_makes_do_not_blunt_the_check(function, dtype):
    for seed in range(3):
        x = 10 * torch.rand(500, generator=torch.Generator().manual_seed(seed))
        result = gradient_of(function, x.to(dtype), seed)
        assert result.status == "pass", result
        assert result.resolution <= 0.02
