"""A correct graph convolution that takes its adjacency as a sparse tensor."""

import torch

EXPECT = {"verdict": "pass"}


class GraphConvolution(torch.nn.Linear):
    def forward(self, x, adjacency):
        return torch.sparse.mm(adjacency, super().forward(x)).relu()


def case():
    return GraphConvolution(3, 2), (torch.randn(5, 3), (torch.rand(5, 5) < 0.4).float().to_sparse())
