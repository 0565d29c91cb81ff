"""A correct token model that takes any batch and length, with a batch that is padded on the left."""

import gradgate
import torch

EXPECT = {"verdict": "pass", "verified": "shapes"}


class Pool(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.embed = torch.nn.Embedding(32, 4)

    def forward(self, tokens, real):
        if tokens.shape != real.shape:
            raise ValueError("the mask must have the shape of the tokens")
        return (self.embed(tokens) * real[..., None]).cumsum(1).tanh()


def case():
    return Pool(), (torch.randint(32, (2, 6)), torch.arange(6) >= torch.tensor([[0], [2]]))


def declared():
    layer, inputs = case()
    return gradgate.layer(layer, *inputs).axes("batch time, batch time -> batch time _").causal().padding(1)
