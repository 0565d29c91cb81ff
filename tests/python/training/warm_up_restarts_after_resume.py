"""A schedule saves its settings and not its count of steps, so a resumed run warms up again."""

import gradgate
import torch

EXPECT = {"verdict": "fail", "contract": "serialize", "needs": "nothing"}


class WarmUp:
    def __init__(self, optimizer, repaired):
        self.optimizer, self.length, self.count = optimizer, 100, 0
        self.saved = ["length", "count"] if repaired else ["length"]

    def step(self):
        self.count += 1
        self.optimizer.param_groups[0]["lr"] = 0.1 * min(1, self.count / self.length)

    def state_dict(self):
        return {name: getattr(self, name) for name in self.saved}

    def load_state_dict(self, state):
        vars(self).update(state)


def build(repaired):
    model = torch.nn.Sequential(
        torch.nn.Linear(4, 8), torch.nn.BatchNorm1d(8), torch.nn.Dropout(0.1), torch.nn.Linear(8, 1)
    )
    optimizer = torch.optim.AdamW(model.parameters(), 1e-2)
    schedule = WarmUp(optimizer, repaired)

    def step(i):
        x = torch.randn(6, 4, generator=torch.Generator().manual_seed(i))
        loss = (model(x) - x.sum(1, True)).square().mean()
        optimizer.zero_grad()
        loss.backward()
        schedule.step()
        optimizer.step()

    return step, {"model": model, "optimizer": optimizer, "schedule": schedule}


def case():
    step, parts = build(False)
    return gradgate.loop(step, **parts)


def fixed():
    step, parts = build(True)
    return gradgate.loop(step, **parts)
