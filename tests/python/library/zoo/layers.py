from typing import Literal

import torch
from torch import nn


class Cubing(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, factor):
        ctx.save_for_backward(x)
        ctx.factor = factor
        return x**3

    @staticmethod
    def backward(ctx, upstream):
        return ctx.factor * upstream * ctx.saved_tensors[0] ** 2, None


cube = Cubing.apply


class Cube(nn.Module):
    def __init__(self):
        super().__init__()
        self.calls = 0

    def forward(self, x):
        self.calls += 1
        return cube(x, 3)


class HastyCube(nn.Module):
    def forward(self, x):
        return cube(x, 3.3)


class Attention(nn.Module):
    def __init__(self, dim, num_heads=12, layer_idx=0):
        super().__init__()
        assert dim % num_heads == 0
        self.layer_idx = layer_idx
        self.attend = nn.MultiheadAttention(dim, num_heads, batch_first=True)

    def forward(self, x, context):
        return self.attend(x, context, context)[0]


class Block(nn.Module):
    def __init__(self, spatial_dims: int, in_channels: int, style: Literal["wide", "slim"], act: str):
        super().__init__()
        if act not in ("soft", "hard"):
            raise ValueError("act must be 'soft' or 'hard'")
        self.conv = getattr(nn, f"Conv{spatial_dims}d")(in_channels, 2, {"wide": 3, "slim": 1}[style])

    def forward(self, x):
        return self.conv(x).tanh()


class DiceLoss(nn.Module):
    def forward(self, prediction, target):
        return 1 - (prediction * target.detach()).sum() / (prediction.sum() + target.sum())


class Marker(nn.Module):
    def __init__(self, inplace=True):
        super().__init__()
        self.inplace = inplace

    def forward(self, x):
        return x.mul_(2) if self.inplace else 2 * x


class Tracked(nn.Module):
    """Its running mean keeps the graph."""

    def __init__(self, features):
        super().__init__()
        self.weight = nn.Parameter(torch.ones(features))
        self.register_buffer("mean", torch.zeros(()))

    def forward(self, x):
        y = x * self.weight
        self.mean = y.mean()
        return y


class Norm(nn.LayerNorm):
    def __init__(self, width: int, scale: torch.Tensor, **options):
        super().__init__(width, **options)
        self.scale = scale

    def forward(self, x):
        return super().forward(x) * self.scale


class Unused(nn.Linear):
    pass
