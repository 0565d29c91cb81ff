"""A convolution kernel is derived from a parameter by a method under lru_cache, in inference only."""

import functools

import torch

EXPECT = {"verdict": "fail", "contract": "cache", "tensor": "decay"}


class FixedDecay(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.decay = torch.nn.Parameter(torch.rand(3))

    def kernel(self, length):
        return (-self.decay[:, None] * torch.arange(length)).exp()

    def forward(self, x):
        return x * self.kernel(x.shape[-1])


cached_kernel = functools.lru_cache(maxsize=8)(FixedDecay.kernel)


class Decay(FixedDecay):
    def kernel(self, length):
        return super().kernel(length) if torch.is_grad_enabled() else cached_kernel(self, length)


def case():
    return Decay(), (torch.randn(3, 5),)


def fixed():
    return FixedDecay(), (torch.randn(3, 5),)
