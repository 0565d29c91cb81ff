"""A correct layer that keeps what lies above one of a few levels, chosen row by row from a histogram. It is
slow and full of jumps at large batches, and no seed may run out of time on it."""

import torch

EXPECT = {"verdict": "pass"}


class Threshold(torch.nn.Module):
    def forward(self, x):
        rows, low, high = x.flatten(0, 1).flatten(1), x.min(), x.max()
        counts = []
        for row in rows:
            count = torch.histc(row, 4, low.item(), high.item())
            counts.append(count / count.sum())
        below = torch.stack(counts).cumsum(1)[:, :3]
        edge = torch.linspace(low.item(), high.item(), 4)[
            1 + (below * (1 - below) + 1e-4 * torch.arange(3)).argmax(1)
        ].to(x.dtype)
        return (rows * (rows > edge[:, None])).view_as(x), edge


def case():
    return Threshold(), (torch.rand(1, 3, 5, 5),)
