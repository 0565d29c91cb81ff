"""An embedding with a learned table of eight positions. It refuses longer sequences, in a whole pass or in
steps, and shorter ones leave rows of the table without a gradient."""

import gradgate
import torch

EXPECT = {"verdict": "pass", "needs": "declaration"}


class Embed(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.tokens, self.positions = torch.nn.Embedding(11, 4, padding_idx=0), torch.nn.Embedding(8, 4)

    def forward(self, tokens, start=0):
        return (self.tokens(tokens) + self.positions(start + torch.arange(tokens.shape[1]))).tanh()


def step(layer, chunk, start):
    return layer(chunk, start or 0), (start or 0) + chunk.shape[1]


def case():
    return Embed(), (torch.randint(1, 11, (2, 8)),)


def declared():
    layer, inputs = case()
    return gradgate.layer(layer, *inputs).axes("batch time -> batch time _").causal().incremental(step)
