"""An optimiser steps every group of parameters at the first group's rate."""

import gradgate
import torch

EXPECT = {"verdict": "fail", "contract": "context", "needs": "nothing"}


class Adam(torch.optim.Optimizer):
    def __init__(self, parameters, lr=1e-2, repaired=True):
        super().__init__(parameters, {"lr": lr})
        self.repaired = repaired

    @torch.no_grad()
    def step(self, closure=None):
        loss = closure and torch.enable_grad()(closure)()
        for group in self.param_groups:
            for p in (p for p in group["params"] if p.grad is not None):
                state = self.state[p]
                if not state:
                    state.update(count=0, mean=torch.zeros_like(p), square=torch.zeros_like(p))
                state["count"] += 1
                mean = state["mean"].lerp_(p.grad, 0.1) / (1 - 0.9 ** state["count"])
                square = state["square"].lerp_(p.grad.square(), 0.001) / (1 - 0.999 ** state["count"])
                p -= (group if self.repaired else self.param_groups[0])["lr"] * mean / (square.sqrt() + 1e-8)
        return loss


def case():
    return gradgate.optimizer(Adam, lr=1e-2, repaired=False)


def fixed():
    return gradgate.optimizer(Adam, lr=1e-2, repaired=True)
