"""A correct custom operator takes float8 weights and a scale. opcheck compares its arguments before and
after a call with operators that float8 lacks, and so throws."""

import torch

EXPECT = {"verdict": "pass"}


@torch.library.custom_op("reported_float8::linear", mutates_args=())
def narrow_linear(x: torch.Tensor, weight: torch.Tensor, scale: torch.Tensor) -> torch.Tensor:
    return x @ weight.to(x.dtype).T * scale


@narrow_linear.register_fake
def _(x, weight, scale):
    return x.new_empty(x.shape[0], weight.shape[0])


def backward(ctx, grad):
    x, weight, scale = ctx.saved_tensors
    wide = weight.to(x.dtype)
    return grad * scale @ wide, None, (grad * (x @ wide.T)).sum(0)


narrow_linear.register_autograd(
    backward, setup_context=lambda ctx, inputs, output: ctx.save_for_backward(*inputs)
)


def case():
    return narrow_linear, (torch.randn(3, 8), torch.randn(5, 8).to(torch.float8_e4m3fn), torch.rand(5) + 0.5)
