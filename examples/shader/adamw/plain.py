"""What adamw.comp is meant to compute. It gets `lr` and `weight_decay` from the manifest."""

import gradgate
import torch


def case() -> gradgate.Layer:
    return gradgate.optimizer(torch.optim.AdamW)
