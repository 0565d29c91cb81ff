"""A correct spectral convolution with complex weights, written into a complex64 scratch tensor."""

import torch

EXPECT = {"verdict": "pass"}


class Spectral(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.rand(2, 3, 3, dtype=torch.cfloat))

    def forward(self, x):
        modes = torch.zeros(len(x), 3, x.shape[-1] // 2 + 1, dtype=torch.cfloat)
        modes[..., :3] = torch.einsum("bix,iox->box", torch.fft.rfft(x)[..., :3], self.weight)
        return torch.fft.irfft(modes, n=x.shape[-1])


def case():
    return Spectral(), (torch.randn(2, 2, 8),)
