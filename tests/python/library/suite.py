"""Tests that all pass without gradgate. test_pytest_plugin.py runs them with it."""

from functools import partial

import pytest
import torch
import zoo
from torch.autograd import gradcheck, gradgradcheck
from zoo.layers import cube

loose = partial(gradcheck, atol=0.1, rtol=0.1)


def point():
    return torch.linspace(0.5, 1, 3, dtype=torch.float64, requires_grad=True)


def test_right():
    mask = torch.tensor([1.0, 0, 1], dtype=torch.float64)
    assert gradcheck(lambda x, mask: cube(x, 3) * mask.detach(), (point(), mask))
    assert gradgradcheck(torch.sin, point())


def test_one_percent_off():
    assert loose(lambda x: cube(x, 3.03), point())


def test_a_failure_that_is_expected():
    with pytest.raises(RuntimeError, match="Jacobian mismatch"):
        gradcheck(lambda x: x * x.detach(), point())


def test_nothing_is_disturbed():
    def run(check):
        calls = []
        torch.manual_seed(1)
        check(lambda x: calls.append(1) or x.sin(), point())
        return len(calls), torch.rand(()).item()

    assert run(gradcheck) == run(getattr(gradcheck, "__wrapped__", gradcheck))


def test_modules():
    layer = zoo.Cube()
    for _ in range(3):
        layer(torch.randn(4))
    assert layer.calls == 3
    with torch.inference_mode():
        zoo.Cube()(torch.randn(2, 2))
    zoo.Marker()(torch.randn(3))
    zoo.DiceLoss()(torch.rand(5), torch.rand(5))
    with pytest.raises(RuntimeError):
        zoo.Unused(2, 2)(torch.randn(3))


def test_the_same_module_again():
    zoo.Cube()(torch.randn(4))


def test_tracked():
    zoo.Tracked(3)(torch.randn(2, 3))
