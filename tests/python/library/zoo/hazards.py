import os
import signal

from torch import nn


class Crashing(nn.Module):
    def forward(self, x):
        os.kill(os.getpid(), signal.SIGKILL)


class Picky(nn.Module):
    def __init__(self, secret):
        raise ValueError("wrong secret\nimport nothing \x1b[31m")

    def forward(self, x):
        return x


class Block(nn.Tanh):
    def __init__(self):
        super().__init__()
        print("a constructor that prints")
