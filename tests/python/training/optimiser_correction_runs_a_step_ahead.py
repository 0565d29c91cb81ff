"""An optimiser corrects the bias of its mean for one step more than it has taken."""

import gradgate
import torch

EXPECT = {"verdict": "fail", "contract": "parity", "needs": "declaration"}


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
                mean = state["mean"].lerp_(p.grad, 0.1) / (1 - 0.9 ** (state["count"] + (not self.repaired)))
                square = state["square"].lerp_(p.grad.square(), 0.001) / (1 - 0.999 ** state["count"])
                p -= group["lr"] * mean / (square.sqrt() + 1e-8)
        return loss


def case():
    return gradgate.optimizer(Adam, lr=1e-2, repaired=False)


def fixed():
    return gradgate.optimizer(Adam, lr=1e-2, repaired=True)


def plain(parameters, lr, repaired):
    return torch.optim.Adam(parameters, lr)


def declared():
    return case().reference(plain)


def declared_fixed():
    return fixed().reference(plain)
