"""A correct Gaussian log-density that takes a covariance matrix. The factorisation reads one triangle and its
gradient is symmetric, so moving one element alone, which no covariance can do, gives another slope."""

import torch

EXPECT = {"verdict": "warn", "contract": "gradient", "tensor": "input1", "needs": "nothing"}


class GaussianEnergy(torch.nn.Module):
    def forward(self, x, covariance):
        factor = torch.linalg.cholesky(covariance)
        white = torch.linalg.solve_triangular(factor, x.T, upper=False)
        return 0.5 * white.square().sum(0) + factor.diagonal().log().sum()


class Symmetrised(GaussianEnergy):
    def forward(self, x, covariance):
        return super().forward(x, (covariance + covariance.T) / 2)


def inputs():
    root = torch.randn(4, 4)
    return torch.randn(2, 4), root @ root.T + 4 * torch.eye(4)


def case():
    return GaussianEnergy(), inputs()


def fixed():
    return Symmetrised(), inputs()
