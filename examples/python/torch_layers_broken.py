"""The block of torch_layers.py, with a backward that forgets the product rule."""

from typing import Any

import torch
from torch import Tensor, nn
from torch_layers import FeedForward, Swish


class HastySwish(Swish):
    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> Any:
        return upstream * ctx.saved_tensors[0].sigmoid()


def case() -> tuple[nn.Module, tuple[Tensor]]:
    return FeedForward(6, HastySwish), (torch.randn(2, 5, 6),)
