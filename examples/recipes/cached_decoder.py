"""A decoder with a cache of keys and values, on a padded batch."""

import gradgate
import torch
from torch import Tensor, nn

Cache = tuple[Tensor, Tensor, Tensor]  # The keys and values so far, and which of them are real.


class Decoder(nn.Module):
    def __init__(self, offsets_mask: bool = True) -> None:
        super().__init__()
        self.embed, self.qkv, self.head = nn.Embedding(11, 8), nn.Linear(8, 24, bias=False), nn.Linear(8, 11)
        self.dropout, self.offsets_mask = nn.Dropout(0.1), offsets_mask

    def step(self, tokens: Tensor, real: Tensor, cache: Cache | None) -> tuple[Tensor, Cache]:
        x = self.dropout(self.embed(tokens))
        q, k, v = self.qkv(x).chunk(3, -1)
        if cache:
            k, v, real = (torch.cat(pair, 1) for pair in zip(cache, (k, v, real), strict=True))
        new, total = q.shape[1], k.shape[1]
        seen = torch.ones(new, total, dtype=torch.bool).tril(
            total - new if self.offsets_mask or new == 1 else 0
        )
        mixed = nn.functional.scaled_dot_product_attention(q, k, v, seen & real[:, None])
        return self.head(x + mixed), (k, v, real)

    def forward(self, tokens: Tensor, real: Tensor) -> Tensor:
        return self.step(tokens, real, None)[0]


def declared(decoder: Decoder) -> gradgate.Layer:
    tokens, real = torch.randint(11, (2, 8)), torch.arange(8) < torch.tensor([[8], [5]])
    named = gradgate.layer(decoder, tokens, real).axes("batch time, batch time -> batch time _")
    return named.causal().padding(1).incremental(Decoder.step)


def case() -> gradgate.Layer:
    return declared(Decoder())


def broken() -> gradgate.Layer:
    """A chunk of several tokens is masked as if nothing were cached before it."""
    return declared(Decoder(offsets_mask=False))
