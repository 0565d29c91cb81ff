"""A correct frozen one-hot table. There is no gradient to verify, so there should be no warning that none
was."""

import torch

EXPECT = {"verdict": "pass", "quiet": True}


def case():
    return torch.nn.Embedding.from_pretrained(torch.eye(5)), (torch.arange(5),)
