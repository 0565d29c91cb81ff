"""A correct norm that sizes its running mean by its first training batch, and resizes it when it loads a
checkpoint."""

import torch

EXPECT = {"verdict": "pass"}


class Centre(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.gain = torch.nn.Parameter(torch.ones(4))
        self.register_buffer("mean", torch.zeros(1))

    def _load_from_state_dict(self, state, prefix, *rest):
        self.mean = torch.zeros_like(state[prefix + "mean"])
        super()._load_from_state_dict(state, prefix, *rest)

    def forward(self, x):
        if not self.training:
            return (x - self.mean) * self.gain
        self.mean = 0.9 * self.mean + 0.1 * x.detach().mean(0)
        return (x - x.mean(0)) * self.gain


def case():
    return Centre(), (torch.randn(6, 4),)
