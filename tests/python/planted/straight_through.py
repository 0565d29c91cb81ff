"""The straight-through idiom `x + (q - x).detach()`, by rounding and by sampling. Both are meant."""

import torch

EXPECT = {"verdict": "pass", "verified": "gradient"}


class Round(torch.nn.Module):
    def forward(self, x):
        x = 3 * x.tanh()
        return x + (x.round() - x).detach()


class Sample(torch.nn.Module):
    def forward(self, x):
        p = torch.cat([x, torch.zeros_like(x)], -1).softmax(-1)
        on = torch.bernoulli(p[..., :1].detach())
        return torch.cat([on, 1 - on], -1) + p - p.detach()


def case():
    return Round(), (torch.randn(3, 6),)


def case_sampled():
    return Sample(), (torch.randn(3, 6, 1),)
