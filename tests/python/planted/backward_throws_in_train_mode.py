"""An in-place dropout overwrites what a sigmoid saved, so backward throws in train mode.
The layer is handed over in eval mode, where dropout does nothing."""

import torch

EXPECT = {"verdict": "warn", "contract": "gradient", "needs": "nothing"}


def block(inplace):
    layers = torch.nn.Linear(4, 4), torch.nn.Sigmoid(), torch.nn.Dropout(0.5, inplace=inplace)
    return torch.nn.Sequential(*layers).eval()


def case():
    return block(True), (torch.randn(3, 4),)


def fixed():
    return block(False), (torch.randn(3, 4),)
