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
        assert result.resolutions["float64"] <= 0.02 and result.resolution <= 0.04


class Off(torch.autograd.Function):
    """The identity, with a backward that is off by a factor."""

    @staticmethod
    def forward(ctx, x, factor):
        ctx.factor = factor
        return x.clone()

    @staticmethod
    def backward(ctx, upstream):
        return upstream * ctx.factor, None


def test_each_precision_has_its_resolution_and_the_coarsest_is_stated():
    result = gradient_of(torch.sin, torch.randn(8, 8).bfloat16())
    assert result.resolutions["float64"] < 1e-6 < 0.01 < result.resolutions["bfloat16"] == result.resolution


@pytest.mark.parametrize(("factor", "status"), [(1.0005, "pass"), (1.01, "fail")])
def test_a_tolerance_accepts_an_error_up_to_its_bound(factor, status):
    def case():
        return gradgate.layer(lambda x: Off.apply(x, factor).sin(), torch.randn(4, 5)).tolerance(
            1e-3, "a solver"
        )

    report = gradgate.check(case)
    assert report["gradient"].status == status
    assert status == "fail" or report.ok, report


def test_a_hint_names_the_detach_that_explains_a_mismatch():
    result = gradient_of(lambda x: x / x.norm().detach(), torch.randn(4, 5))
    assert "without the detach at test_precision.py:" in result.findings[0].hint


def test_float8_tensors_are_held_constant_and_listed():
    def case():
        layer = torch.nn.Linear(4, 4)
        layer.register_buffer("packed", torch.randn(4, 4).to(torch.float8_e4m3fn))
        return gradgate.layer(layer, torch.randn(2, 4)).forward(
            lambda layer, x: layer(x) @ layer.packed.to(x.dtype)
        )

    report = gradgate.check(case)
    assert report.ok and report["gradient"].status == "pass", report
    assert [finding.tensor for finding in report["gradient"].findings if finding.kind == "constant"] == [
        "packed"
    ]


@pytest.mark.parametrize(("rows", "status"), [(1, "pass"), (0, "fail"), (-1, "fail")])
def test_weak_rows_are_measured_apart_without_a_twin(rows, status):
    def case():
        factor, gain = torch.ones(8, 1), torch.ones(8, 1)
        factor[:2], gain[:2] = rows, 1e-4
        return gradgate.layer(
            lambda x: (Off.apply(x, factor).sin() * gain).sum(0), torch.randn(8, 16)
        ).keep_precision()

    result = gradgate.Checker(contracts="gradient").check(case)["gradient"]
    assert result.status == status, result


def test_a_layer_is_compiled_as_it_ships_in_sixteen_bits():
    types = set()

    def backend(graph, inputs):
        types.update(x.dtype for x in inputs if torch.is_tensor(x))
        return graph.forward

    result = gradient_of(torch.compile(lambda x: x.sin() * x, backend=backend), torch.randn(4, 4).bfloat16())
    assert result.status == "pass" and torch.bfloat16 in types
