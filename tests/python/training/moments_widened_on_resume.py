"""An optimiser keeps its moments in bfloat16 beside float32 weights. The inherited loader casts them to
the weights' type, so a resumed run makes other updates than one that was never stopped."""

import copy

import gradgate
import torch

EXPECT = {"verdict": "fail", "contract": "serialize", "needs": "nothing"}


class LeanAdam(torch.optim.Optimizer):
    def __init__(self, parameters, repaired):
        super().__init__(parameters, {"lr": 0.01})
        self.repaired = repaired

    @torch.no_grad()
    def step(self, closure=None):
        loss = closure and torch.enable_grad()(closure)()
        for group in self.param_groups:
            for p in (p for p in group["params"] if p.grad is not None):
                state = self.state[p]
                if not state:
                    state.update(
                        count=0, mean=torch.zeros_like(p).bfloat16(), square=torch.zeros_like(p).bfloat16()
                    )
                state["count"] += 1
                state["mean"].copy_(0.9 * state["mean"].float() + 0.1 * p.grad)
                state["square"].copy_(0.99 * state["square"].float() + 0.01 * p.grad**2)
                mean = state["mean"].float() / (1 - 0.9 ** state["count"])
                square = state["square"].float() / (1 - 0.99 ** state["count"])
                p -= group["lr"] * mean / (square.sqrt() + 1e-8)
        return loss

    def load_state_dict(self, saved):
        super().load_state_dict(saved)
        for state in self.state.values() if self.repaired else ():
            state.update(mean=state["mean"].bfloat16(), square=state["square"].bfloat16())


def train(model, optimiser, batches):
    for x in batches:
        optimiser.zero_grad()
        model(x).square().mean().backward()
        optimiser.step()


def reproduce(repaired):
    """The largest gap between the weights of a resumed run and of an unbroken one. It must be 0."""
    model, batches = torch.nn.Linear(6, 4), torch.randn(8, 5, 6)
    optimiser = LeanAdam(model.parameters(), repaired)
    train(model, optimiser, batches[:4])
    twin = copy.deepcopy(model)
    resumed = LeanAdam(twin.parameters(), repaired)
    resumed.load_state_dict(copy.deepcopy(optimiser.state_dict()))
    train(model, optimiser, batches[4:])
    train(twin, resumed, batches[4:])
    return (model.weight - twin.weight).abs().max().item()


def case():
    return gradgate.optimizer(LeanAdam, repaired=False)


def fixed():
    return gradgate.optimizer(LeanAdam, repaired=True)
