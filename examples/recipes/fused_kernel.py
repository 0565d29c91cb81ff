"""A fused kernel against a plain one: attention that visits the keys tile by tile, with a running softmax."""

import math

import gradgate
import torch
from torch import Tensor

TILE = 8


def tiled_attention(q: Tensor, k: Tensor, v: Tensor, causal: bool, masks_tail: bool = True) -> Tensor:
    length = q.shape[-2]
    k, v = (torch.nn.functional.pad(each, (0, 0, 0, -length % TILE)) for each in (k, v))
    peak = torch.full_like(q[..., :1], -math.inf)
    total, mixed = torch.zeros_like(peak), torch.zeros_like(q)
    for start in range(0, length, TILE):
        keys, queries = torch.arange(start, start + TILE), torch.arange(length)[:, None]
        hidden = ((keys > queries) & causal) | ((keys >= length) & masks_tail)
        scores = (q @ k[..., keys, :].mT / math.sqrt(q.shape[-1])).masked_fill(hidden, -math.inf)
        higher = torch.maximum(peak, scores.detach().amax(-1, keepdim=True))
        weights, rescale = (scores - higher).exp(), (peak - higher).exp()
        total = total * rescale + weights.sum(-1, keepdim=True)
        mixed, peak = mixed * rescale + weights @ v[..., keys, :], higher
    return mixed / total


def plain(layer: object, q: Tensor, k: Tensor, v: Tensor, causal: bool, **options: bool) -> Tensor:
    return torch.nn.functional.scaled_dot_product_attention(q, k, v, is_causal=causal)


@gradgate.sweep(length=range(1, 20), causal=[True, False])
def case(length: int = 16, causal: bool = True) -> gradgate.Layer:
    q, k, v = torch.randn(3, 2, length, 4)
    return gradgate.layer(tiled_attention, q, k, v, causal).reference(plain)


@gradgate.sweep(length=range(1, 20), causal=[True, False])
def broken(length: int = 16, causal: bool = True) -> gradgate.Layer:
    """The zeros that fill the last tile get a share of the softmax."""
    q, k, v = torch.randn(3, 2, length, 4)
    return gradgate.layer(tiled_attention, q, k, v, causal, masks_tail=False).reference(plain)
