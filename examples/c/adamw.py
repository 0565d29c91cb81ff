"""What adamw.c is meant to compute."""

import gradgate
import torch


def case() -> gradgate.Layer:
    return gradgate.optimizer(torch.optim.AdamW, lr=0.01, weight_decay=0.1)
