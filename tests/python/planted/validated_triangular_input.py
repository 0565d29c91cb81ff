"""A correct log-density that takes a Cholesky factor, and checks that it is lower triangular.
Moving one of the zeros above the diagonal makes the layer refuse its input."""

import torch

EXPECT = {"verdict": "pass", "needs": "nothing"}


class Density(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.mean = torch.nn.Parameter(torch.randn(4))

    def forward(self, x, factor):
        return torch.distributions.MultivariateNormal(
            self.mean, scale_tril=factor, validate_args=True
        ).log_prob(x)


def case():
    return Density(), (torch.randn(2, 4), 0.3 * torch.randn(4, 4).tril(-1) + torch.eye(4))
