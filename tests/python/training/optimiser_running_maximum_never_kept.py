"""An optimiser's option to divide by the largest second moment so far writes that maximum to the wrong
tensor. The stored maximum stays zero, so the option changes nothing."""

import gradgate
import torch

EXPECT = {"verdict": "fail", "contract": "options", "needs": "declaration"}


class Scaled(torch.optim.Optimizer):
    def __init__(self, weights, repaired, keep_largest=True):
        super().__init__(weights, {"lr": 0.01, "keep_largest": keep_largest})
        self.repaired = repaired

    @torch.no_grad()
    def step(self, closure=None):
        loss = closure and torch.enable_grad()(closure)()
        for group in self.param_groups:
            for weight in (w for w in group["params"] if w.grad is not None):
                state = self.state[weight]
                moment = state.setdefault("moment", torch.zeros_like(weight)).lerp_(weight.grad.square(), 0.1)
                if group["keep_largest"]:
                    largest = state.setdefault("largest", torch.zeros_like(weight))
                    moment = torch.maximum(largest, moment, out=largest if self.repaired else moment)
                weight -= group["lr"] * weight.grad / (moment.sqrt() + 1e-8)
        return loss


def case():
    return gradgate.optimizer(Scaled, repaired=False)


def fixed():
    return gradgate.optimizer(Scaled, repaired=True)


def declared():
    return case().options(keep_largest=[False, True])


def declared_fixed():
    return fixed().options(keep_largest=[False, True])
