"""A correct bidirectional LSTM with dropout over a packed batch of unequal lengths."""

import torch
from torch.nn.utils import rnn

EXPECT = {"verdict": "pass"}


def case():
    packed = rnn.pack_sequence([torch.randn(2, 3), torch.randn(4, 3)], enforce_sorted=False)
    return torch.nn.LSTM(3, 2, num_layers=2, dropout=0.3, bidirectional=True), (packed,)
