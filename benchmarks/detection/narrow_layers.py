"""Layers a few operators deep, in narrow types, with an error planted in the gradient of their input."""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

Function = Callable[[Tensor], Tensor]
ROWS, WIDTH = 32, 32


class Plant(NamedTuple):
    error: float
    unrelated: bool = False  # In place of a wrong factor.

    def spoil(self, gradient: Tensor) -> Tensor:
        wide = gradient.double()
        return (wide + self.error * (wide.roll(1, -1) if self.unrelated else wide)).to(gradient.dtype)


class Spoiled(torch.autograd.Function):
    """The identity. Its backward is right in float64 only."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, plant: Plant) -> Tensor:
        ctx.plant = plant
        return x.clone()

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return gradient if gradient.dtype == torch.float64 else ctx.plant.spoil(gradient), None


def weights(count: int, dtype: torch.dtype) -> list[Tensor]:
    return list((torch.randn(count, WIDTH, WIDTH) * (2 / WIDTH) ** 0.5).to(dtype))


def network(activation: Function, depth: int) -> Callable[[torch.dtype], Function]:
    def make(dtype: torch.dtype) -> Function:
        *hidden, last = weights(depth + 1, dtype)

        def forward(x: Tensor) -> Tensor:
            for weight in hidden:
                x = activation(x @ weight.to(x.dtype))
            return x @ last.to(x.dtype)

        return forward

    return make


def rms_norm(dtype: torch.dtype) -> Function:
    gain = (1 + 0.1 * torch.randn(WIDTH)).to(dtype)
    return lambda x: F.rms_norm(x, (WIDTH,), gain.to(x.dtype), 1e-6)


def attention(dtype: torch.dtype) -> Function:
    queries, values = torch.randn(2, 1, 1, ROWS, WIDTH).to(dtype)
    return lambda x: F.scaled_dot_product_attention(queries.to(x.dtype), x[None, None], values.to(x.dtype))


LAYERS = {
    "gelu network": network(F.gelu, 2),
    "relu network": network(F.relu, 2),
    "rms norm": rms_norm,
    "attention": attention,
}
DEEP = {"twelve relu layers": network(F.relu, 12)}
