"""What each case of cases.cpp is meant to compute. gradgate passes the case's tensors by name, in float64."""

from collections.abc import Callable
from functools import partial

import gradgate
import torch
from torch import Tensor
from torch.nn import functional

abs, neg, sqr, sqrt, log, exp = torch.abs, torch.neg, torch.square, torch.sqrt, torch.log, torch.exp
sin, cos, tanh, relu, sigmoid = torch.sin, torch.cos, torch.tanh, torch.relu, torch.sigmoid
silu, softplus, elu, gelu_erf = functional.silu, functional.softplus, functional.elu, functional.gelu
hardswish, hardsigmoid = functional.hardswish, functional.hardsigmoid
sub, div = torch.sub, torch.div
leaky_relu = partial(functional.leaky_relu, negative_slope=0.1)


def gelu(x: Tensor) -> Tensor:
    return functional.gelu(x, approximate="tanh")


def scale(x: Tensor) -> Tensor:
    return 1.5 * x


def add(x: Tensor, bias: Tensor) -> Tensor:
    return x + bias


def mul(x: Tensor, gain: Tensor) -> Tensor:
    return x * gain


def swiglu(gate: Tensor, up: Tensor) -> Tensor:
    return functional.silu(gate) * up


def reglu(gate: Tensor, up: Tensor) -> Tensor:
    return gate.relu() * up


def sum(x: Tensor) -> Tensor:
    return x.sum((0, 1), keepdim=True)


def sum_rows(x: Tensor) -> Tensor:
    return x.sum(-1, keepdim=True)


def mean(x: Tensor) -> Tensor:
    return x.mean(-1, keepdim=True)


def cumsum(x: Tensor) -> Tensor:
    return x.cumsum(-1)


def soft_max(x: Tensor) -> Tensor:
    return x.softmax(-1)


def soft_max_branch(x: Tensor) -> Tensor:
    return x.sin() + x.softmax(-1)


def rms_norm(x: Tensor) -> Tensor:
    return functional.rms_norm(x, x.shape[-1:], eps=1e-5)


def norm(x: Tensor) -> Tensor:
    return functional.layer_norm(x, x.shape[-1:], eps=1e-5)


def l2_norm(x: Tensor) -> Tensor:
    return functional.normalize(x, dim=-1, eps=1e-6)


def group_norm(x: Tensor) -> Tensor:
    return functional.group_norm(x, 2, eps=1e-5)


def mul_mat(weight: Tensor, x: Tensor) -> Tensor:
    return x @ weight.T


mul_mat_rows = mul_mat


def out_prod(x: Tensor, y: Tensor) -> Tensor:
    return y.T @ x


def conv_2d(weight: Tensor, x: Tensor) -> Tensor:
    return functional.conv2d(x, weight, padding=1)


def pool_2d(x: Tensor) -> Tensor:
    return functional.avg_pool2d(x, 2)


def _rotate(even: Tensor, odd: Tensor, positions: Tensor) -> tuple[Tensor, Tensor]:
    pairs = even.shape[-1]
    angles = positions[:, None, None] * 10000 ** (-torch.arange(pairs, dtype=even.dtype) / pairs)
    return even * angles.cos() - odd * angles.sin(), even * angles.sin() + odd * angles.cos()


def rope(x: Tensor, positions: Tensor) -> Tensor:
    """Turns neighbouring elements as pairs."""
    return torch.stack(_rotate(x[..., ::2], x[..., 1::2], positions), -1).flatten(-2)


def rope_neox(x: Tensor, positions: Tensor) -> Tensor:
    """Pairs the first half of a head with the second."""
    first, second = x.chunk(2, -1)
    return torch.cat(_rotate(first, second, positions), -1)


def get_rows(table: Tensor, rows: Tensor) -> Tensor:
    return table[rows]


def repeat(x: Tensor) -> Tensor:
    return x.repeat(3, 2)


def transpose(x: Tensor) -> Tensor:
    return x.T


def permute(x: Tensor) -> Tensor:
    return x.permute(1, 2, 0)


def concat(x: Tensor, y: Tensor) -> Tensor:
    return torch.cat([x, y], -1)


def pad(x: Tensor) -> Tensor:
    return functional.pad(x, (0, 2, 0, 1))


def upscale(x: Tensor) -> Tensor:
    return functional.interpolate(x, scale_factor=2)


def block(x: Tensor, positions: Tensor, show: Callable[[str, Tensor], Tensor], **weights: Tensor) -> Tensor:
    """`show` names a result, as Graph::show does in block.h."""
    time, heads = len(x), 2
    normed = show("attention_norm", rms_norm(x) * weights["attention_gain"])
    query, key, value = (
        (normed @ weights[name].T).view(time, heads, -1) for name in ("query", "key", "value")
    )
    query = show("query", rope_neox(query, positions).transpose(0, 1))
    key = show("key", rope_neox(key, positions).transpose(0, 1))
    scores = query @ key.mT / query.shape[-1] ** 0.5
    future = torch.ones(time, time, dtype=torch.bool).triu(1)
    attention = show("attention", scores.masked_fill(future, -torch.inf).softmax(-1))
    x = x + (attention @ value.transpose(0, 1)).transpose(0, 1).flatten(1) @ weights["projection"].T

    normed = show("feed_forward_norm", rms_norm(x) * weights["feed_forward_gain"])
    hidden = show("hidden", swiglu(normed @ weights["gate"].T, normed @ weights["up"].T))
    return x + hidden @ weights["down"].T


def adamw() -> gradgate.Layer:
    return gradgate.optimizer(torch.optim.AdamW, lr=0.01, weight_decay=0.1)


def sgd() -> gradgate.Layer:
    return gradgate.optimizer(torch.optim.SGD, lr=0.01, weight_decay=0.1)
