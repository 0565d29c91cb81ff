"""gradgate.gradcheck in the place of PyTorch's."""

import inspect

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
