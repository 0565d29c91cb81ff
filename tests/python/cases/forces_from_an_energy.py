"""A correct force field: forward itself differentiates an energy with respect to the positions."""

import torch

EXPECT = {"verdict": "pass"}


class Forces(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.energy = torch.nn.Sequential(torch.nn.Linear(3, 5), torch.nn.Softplus(), torch.nn.Linear(5, 1))

    @torch.enable_grad()
    def forward(self, positions):
        positions.requires_grad_()
        energy = self.energy(positions).sum()
        return energy, -torch.autograd.grad(energy, positions, create_graph=True)[0]


def case():
    return Forces(), (torch.randn(4, 3),)
