"""A quantiser keeps running counts and sums of the vectors that choose each code. The batch's sums are
computed and never added in, so the codes never approach the data. The straight-through gradient is
meant."""

import torch

EXPECT = {"verdict": "fail", "contract": "tape", "needs": "nothing"}


class Quantiser(torch.nn.Module):
    def __init__(self, repaired):
        super().__init__()
        self.register_buffer("sums", torch.randn(6, 4))
        self.register_buffer("counts", torch.ones(6))
        self.repaired = repaired

    def forward(self, x):
        codes = self.sums / (self.counts[:, None] + 1e-3)
        nearest = (x.detach()[:, None] - codes).square().sum(-1).argmin(1)
        if not self.training:
            return codes[nearest], x.new_zeros(())
        chosen = torch.nn.functional.one_hot(nearest, 6).to(x.dtype)
        batch_sums = chosen.T @ x.detach()
        self.counts.lerp_(chosen.sum(0), 0.2)
        if self.repaired:
            self.sums.lerp_(batch_sums, 0.2)
        return x + (codes[nearest] - x).detach(), (x - codes[nearest]).square().mean()


def case():
    return Quantiser(False), (torch.randn(12, 4),)


def fixed():
    return Quantiser(True), (torch.randn(12, 4),)
