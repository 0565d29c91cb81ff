"""A tensor-parallel feed-forward block with hand-written collectives."""

from functools import partial
from typing import Any

import gradgate
import torch
import torch.distributed as dist
from torch import Tensor, nn


def summed(x: Tensor) -> Tensor:
    dist.all_reduce(total := x.clone(memory_format=torch.contiguous_format))
    return total


class Collective(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, there: Any, back: Any) -> Any:
        ctx.back = back
        return there(x)

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor, None, None]:
        return ctx.back(upstream), None, None


class Block(nn.Module):
    def __init__(self, width: int, hidden: int) -> None:
        super().__init__()
        self.up = nn.Parameter(torch.randn(hidden, width) / width**0.5)
        self.down = nn.Parameter(torch.randn(hidden, width) / hidden**0.5)

    def forward(self, x: Tensor) -> Tensor:
        return nn.functional.gelu(x @ self.up.T) @ self.down


class Parallel(Block):
    """Each rank holds some of the hidden units."""

    def __init__(self, whole: Block, sums_input_gradient: bool = True) -> None:
        nn.Module.__init__(self)
        for name, weight in whole.named_parameters():
            share = weight.detach().chunk(dist.get_world_size())[dist.get_rank()]
            self.register_parameter(name, nn.Parameter(share.clone()))
        self.back = summed if sums_input_gradient else torch.clone

    def forward(self, x: Tensor) -> Any:
        x = Collective.apply(x, torch.clone, self.back)
        return Collective.apply(super().forward(x), summed, torch.clone)


def case() -> gradgate.Layer:
    return gradgate.layer(Block(4, 12), torch.randn(5, 4)).sharded(Parallel)


def broken() -> gradgate.Layer:
    """The input's gradient is never summed over the ranks."""
    return gradgate.layer(Block(4, 12), torch.randn(5, 4)).sharded(
        partial(Parallel, sums_input_gradient=False)
    )
