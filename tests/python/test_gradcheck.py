"""gradgate.gradcheck in the place of PyTorch's."""

import inspect
import warnings

import numpy
import pytest
import torch
from gradgate import gradcheck
from torch.autograd.gradcheck import GradcheckError


def point(dtype=torch.float64):
    return torch.linspace(0.5, 1, 3, dtype=dtype, requires_grad=True)


def off_by(error):
    return lambda x: x.sin() + error * (x.sin() - x.sin().detach())


def test_it_takes_the_arguments_of_pytorchs():
    def described(function):
        return [(p.name, p.kind, p.default) for p in inspect.signature(function).parameters.values()]

    assert described(gradcheck) == described(torch.autograd.gradcheck)


@pytest.mark.parametrize("dtype", [torch.float64, torch.float32])
def test_a_right_gradient_passes_and_an_input_without_one_is_constant(dtype):
    assert gradcheck(lambda x, y, n: (x * y.detach()) ** n, (point(dtype), torch.rand(3), 2)) is True


def test_an_error_that_pytorch_passes_is_raised_as_its_exception_or_returned():
    assert torch.autograd.gradcheck(off_by(5e-4), point())
    with pytest.raises(GradcheckError, match="input0"):
        gradcheck(off_by(5e-4), point())
    assert gradcheck(off_by(5e-4), point(), raise_exception=False) is False


def test_a_loose_rtol_is_the_error_that_is_accepted():
    with pytest.warns(match="only the given atol and rtol"):
        assert gradcheck(off_by(0.01), point(), rtol=0.05)
    assert not gradcheck(off_by(0.2), point(), rtol=0.05, raise_exception=False)


def test_a_parameter_may_be_an_input_that_the_function_ignores():
    layer = torch.nn.Linear(3, 2).double()
    assert gradcheck(lambda x, weight: layer(x), (point(), layer.weight))
    assert layer.weight.grad is None


def test_the_functions_own_errors_and_bad_arguments_are_raised_as_by_pytorch():
    with pytest.raises(ZeroDivisionError):
        gradcheck(lambda x: x * (1 // 0), point())
    with pytest.raises(ValueError, match="at least one input tensor to require gradient"):
        gradcheck(torch.sin, torch.ones(2))


def test_forward_mode_is_checked_when_it_is_asked_for():
    class Doubling(torch.autograd.Function):
        forward = staticmethod(lambda ctx, x: 2 * x)
        backward = staticmethod(lambda ctx, upstream: 2 * upstream)
        jvp = staticmethod(lambda ctx, tangent: 3 * tangent)

    assert gradcheck(Doubling.apply, point())
    assert not gradcheck(Doubling.apply, point(), check_forward_ad=True, raise_exception=False)


def test_a_sparse_input_is_left_to_pytorch():
    def wrong(x, sparse):
        return x * sparse.to_dense() * sparse.to_dense().detach()

    sparse = point().detach().to_sparse().requires_grad_()
    assert not gradcheck(wrong, (point(), sparse), raise_exception=False)


def function(forward, backward, materialise=True):
    class Written(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            ctx.set_materialize_grads(materialise)
            ctx.save_for_backward(x)
            return forward(x)

        @staticmethod
        def backward(ctx, upstream):
            return backward(upstream, *ctx.saved_tensors)

    return Written.apply


def expm1_ratio(slope_at_zero):
    return function(
        lambda x: torch.where(x == 0, 1, x.expm1() / x),
        lambda g, x: g * torch.where(x == 0, slope_at_zero, (x * x.exp() - x.expm1()) / x**2),
    )


def with_zeros(dtype=torch.float64):
    return torch.tensor([0.0, 0.0, 1.0], dtype=dtype, requires_grad=True)


def in_numpy(slope):
    return function(
        lambda x: torch.from_numpy(numpy.sin(x.detach().numpy().astype("float32"))),
        lambda g, x: slope * g * x.cos(),
    )


def calls():
    """For each, the verdict that both checks must give."""
    w, linear = point(), torch.nn.Linear(3, 2).double()
    noisy = function(lambda x: 2 * x, lambda g, x: 2 * g * (1 + 1e-9 * torch.rand_like(g)))
    unmaterialised = function(lambda x: 2 * x, lambda g, x: 2 * g, materialise=False)
    half_backward = function(torch.sin, lambda g, x: (g * x.cos()).bfloat16().double())

    def signed(x):
        return x @ (linear.weight + (linear.weight.sign() - linear.weight).detach()).T

    def force(x):
        return torch.autograd.grad((x * w**2).sum(), w, create_graph=True)[0]

    return {
        "wrong only at the point": (False, expm1_ratio(0), with_zeros(), {}),
        "wrong only at the point, all zeros": (
            False,
            expm1_ratio(0),
            with_zeros()[:2].detach().requires_grad_(),
            {},
        ),
        "wrong only at the point, fast": (False, expm1_ratio(0), with_zeros(), {"fast_mode": True}),
        "right at the point": (True, expm1_ratio(0.5), with_zeros(), {}),
        "tightened": (False, off_by(5e-6), point(), {"atol": 1e-9, "rtol": 1e-7}),
        "tightened and right": (True, torch.sin, point(), {"atol": 1e-9, "rtol": 1e-7}),
        "input in the closure, wrong": (False, lambda x, _: x * off_by(0.5)(w), (point(), w), {}),
        "input in the closure, right": (True, lambda x, _: x * w.sin(), (point(), w), {}),
        "only input in the closure": (True, lambda _: w.sin(), w, {}),
        "straight-through closure": (True, signed, point(), {}),
        "detached closure": (True, lambda x: x * w.detach(), point(), {}),
        "differentiated closure": (True, force, point(), {}),
        "undefined gradient": (TypeError, unmaterialised, point(), {}),
        "undefined gradient, not asked": (True, unmaterialised, point(), {"check_undefined_grad": False}),
        "noisy": (False, noisy, point(), {}),
        "noisy, allowed": (True, noisy, point(), {"nondet_tol": 1e-6}),
        "narrow backward": (False, half_backward, point(), {}),
        "two outputs": (True, lambda x: (2 * x, x.sin()), point(), {}),
        "narrow output, loosened": (True, lambda x: x.float().sin(), point(), {"eps": 1e-3, "atol": 1e-3}),
        "narrow input with a step of its own": (
            False,
            expm1_ratio(0),
            with_zeros(torch.float32),
            {"eps": 1e-2},
        ),
    }


@pytest.mark.parametrize("name", calls())
def test_it_gives_pytorchs_verdict_where_that_is_right(name):
    def verdict(check):
        _, func, inputs, options = calls()[name]
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                return check(func, inputs, raise_exception=False, **options)
        except TypeError:
            return TypeError

    assert verdict(gradcheck) is verdict(torch.autograd.gradcheck) is calls()[name][0]


def test_rounding_excuses_pytorchs_refusal_but_no_fault():
    def verdict(func, inputs, **options):
        return gradcheck(func, inputs, raise_exception=False, **options)

    linear = torch.nn.Linear(3, 2)
    assert verdict(lambda x, weight: linear(x).tanh(), (point(torch.float32), linear.weight))
    assert verdict(lambda x: x.float().sin().double(), point())
    assert verdict(in_numpy(1), point(torch.float32))
    assert verdict(torch.sin, point(torch.bfloat16))
    assert not verdict(in_numpy(1.1), point(torch.float32))
    assert not verdict(expm1_ratio(0), with_zeros(torch.float32))
    assert not verdict(lambda x: x.float().sin().double(), point(), atol=1e-9, rtol=1e-9)
    noisy = function(lambda x: 2 * x, lambda g, x: 2 * g * (1 + 1e-6 * torch.rand_like(g)))
    assert not verdict(noisy, point(torch.float32))


def test_a_small_error_is_found_in_an_input_that_the_function_closes_over():
    w = point()
    assert not gradcheck(lambda _: off_by(5e-4)(w), w, raise_exception=False)
