"""What a throw means follows from its type and its frame, whatever its message says."""

import gradgate
import pytest
import torch
import torch.nn.functional as F
from planting import by_hand, result_of
from torch import nn

# What PyTorch and JAX say when they refuse something, or run out of memory.
WORDS = [
    "no such words",
    "CUDA out of memory",
    "[enforce fail at alloc_cpu.cpp:127] DefaultCPUAllocator: can't allocate memory",
    "RESOURCE_EXHAUSTED: Out of memory",
    "one of the variables needed for gradient computation has been modified by an inplace operation",
    "Trying to backward through the graph a second time",
    "Function SinBackward returned an invalid gradient at index 0",
    "the derivative for 'target' is not implemented",
    "The function is not differentiable. This input cannot have requires_grad True",
]


def refuse(words):
    raise RuntimeError(words)


def stumble(words):
    return {}[words]


def sine(backward):
    return by_hand(torch.sin, backward)


class Beside(nn.Linear):
    """Its parameters train even if the input is held constant."""

    def __init__(self, call):
        super().__init__(3, 3)
        self.call = call

    def forward(self, x):
        return self.call(x) + super().forward(x)


def beside(call):
    return lambda: gradgate.layer(Beside(call), torch.rand(4, 3))


def held(result):
    return [finding.tensor for finding in result.findings if finding.kind == "constant"]


@pytest.mark.parametrize("words", WORDS)
@pytest.mark.parametrize(
    ("throw", "statuses"),
    [(refuse, ["fail", "pass", "pass", "pass"]), (stumble, ["fail", "fail", "error", "error"])],
)
def test_the_words_of_an_error_change_no_status(words, throw, statuses):
    in_backward = beside(sine(lambda x, u: throw(words)))
    at_another_size = beside(sine(lambda x, u: throw(words) if len(x) > 4 else u * x.cos()))
    for_a_gradient = beside(lambda x: throw(words) if x.requires_grad else x * 0)

    def in_eval():
        layer = Beside(lambda x: x if layer.training else throw(words))
        return gradgate.layer(layer, torch.rand(4, 3))

    assert [
        result_of(in_backward, "gradient").status,
        result_of(at_another_size, "shapes").status,
        result_of(for_a_gradient, "gradient").status,
        result_of(in_eval, "gradient").status,
    ] == statuses


@pytest.mark.parametrize(
    "call",
    [
        lambda x: F.soft_margin_loss(torch.ones_like(x), x),
        lambda x: torch.special.zeta(x + 2, 2.0),
        lambda x: torch.floor_divide(x, 0.3),
        lambda x: torch.from_numpy(x.numpy()),
    ],
    ids=["forward_refuses", "no_formula_for_the_argument", "no_formula_at_all", "numpy"],
)
def test_an_input_that_pytorch_cannot_differentiate_is_held_constant(call):
    result = result_of(beside(call), "gradient")
    assert (result.status, held(result)) == ("pass", ["input0"])


@pytest.mark.parametrize(
    ("call", "status"),
    [
        (lambda x: x.exp().add_(1), "fail"),
        (lambda x: (2 * x).unbind(1)[0].mul_(2)[:, None], "error"),
        (lambda x: x.view(5) if x.requires_grad else x, "error"),
        (sine(lambda x, u: u[1:]), "fail"),
    ],
    ids=["saved_tensor_changed", "view_changed", "wrong_branch", "gradient_of_another_shape"],
)
def test_a_fault_that_a_constant_input_would_hide_is_not_excused(call, status):
    result = result_of(beside(call), "gradient")
    assert (result.status, held(result)) == (status, [])


def saves_its_output_behind_a_view(x):
    y = 2 * x
    y[:2].exp_()
    return y


class SavesItsOutput(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        y = x.exp()
        ctx.save_for_backward(y)
        return y

    @staticmethod
    def backward(ctx, upstream):
        return upstream * ctx.saved_tensors[0]


@pytest.mark.parametrize(
    "call",
    [torch.tanh, saves_its_output_behind_a_view, SavesItsOutput.apply, lambda x: x.sin().unbind(0)],
)
def test_autograd_may_refuse_a_change_of_an_output(call):
    result = result_of(lambda: (call, torch.randn(3, 2)), "context")
    assert (result.status, result.not_measured) == ("pass", [])


def test_autograd_may_refuse_a_second_call_before_backward():
    class Counts(nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("scale", torch.ones(3))

        def forward(self, x):
            return x * self.scale.mul_(1)

    result = result_of(lambda: (Counts(), torch.randn(3)), "context")
    assert (result.status, [gap.reason for gap in result.not_measured]) == ("pass", ["refused"])


@pytest.mark.parametrize(
    ("when_long", "status"),
    [(lambda x: x.exp().add_(1), "pass"), (sine(lambda x, u: u[1:]), "fail")],
    ids=["change_in_place", "gradient_of_another_shape"],
)
def test_at_another_size_autograd_excuses_only_its_refusal(when_long, status):
    make = lambda: (lambda x: when_long(x) if len(x) > 4 else x.sin(), torch.randn(4))  # noqa: E731
    assert result_of(make, "shapes").status == status


def test_a_backward_that_returns_too_little_when_an_input_is_frozen_fails():
    class Product(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x, y):
            ctx.save_for_backward(x, y)
            return x * y

        @staticmethod
        def backward(ctx, upstream):
            x, y = ctx.saved_tensors
            return (upstream * y, upstream * x) if ctx.needs_input_grad[1] else upstream * y

    assert result_of(lambda: (Product.apply, (torch.randn(3), torch.randn(3))), "context").status == "fail"


def test_a_backward_that_cannot_take_the_upstream_gradient_of_a_sum_fails():
    result = result_of(lambda: (sine(lambda x, u: u.mul_(x.cos())), torch.randn(4)), "gradient")
    assert (result.status, result.findings[0].kind) == ("fail", "layout")


@pytest.mark.parametrize(("fault", "status"), [("inner_graph_freed", "pass"), ("another_shape", "fail")])
def test_a_second_backward_is_excused_only_if_autograd_refuses_it(fault, status):
    class Sine(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            with torch.enable_grad():
                ctx.x = x.detach().requires_grad_()
                ctx.y = ctx.x.sin()
            ctx.calls = 0
            return ctx.y.detach().clone()

        @staticmethod
        def backward(ctx, upstream):
            (gradient,) = torch.autograd.grad(ctx.y, ctx.x, upstream, retain_graph=fault == "another_shape")
            ctx.calls += 1
            return gradient if ctx.calls == 1 else gradient[1:]

    assert result_of(lambda: (Sine.apply, torch.randn(4)), "context").status == status
