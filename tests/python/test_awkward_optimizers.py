"""Optimisers that are awkward but right, and faults that an excuse for them must not hide."""

import math
import runpy
from pathlib import Path

import gradgate
import pytest
import torch

FILES = sorted(Path(__file__).with_name("training").glob("*.py"))


def complaints(report):
    return {each.contract for each in report.results if each.status in ("fail", "error", "inconclusive")}


@pytest.mark.parametrize("file", FILES, ids=lambda file: file.stem)
def test_a_reported_fault_is_caught_and_its_twin_is_clean(file):
    """The model-labelled verdict is in EXPECT."""
    names = runpy.run_path(str(file))
    expected = names["EXPECT"]
    if expected["verdict"] == "pass":
        for case in (value for name, value in names.items() if name.startswith("case")):
            report = gradgate.check(case)
            assert not complaints(report) and report[expected["verified"]].status == "pass", report
        return
    faulty, twin = ("declared", "declared_fixed") if expected["needs"] == "declaration" else ("case", "fixed")
    assert gradgate.check(names[faulty])[expected["contract"]].status == "fail"
    assert gradgate.check(names[twin]).ok


class Base(torch.optim.Optimizer):
    def __init__(self, parameters, lr=0.05, broken=False):
        super().__init__(parameters, {"lr": lr})
        self.broken = broken

    def each(self):
        return [(p, group) for group in self.param_groups for p in group["params"] if p.grad is not None]

    @torch.no_grad()
    def step(self, closure=None):
        for p, group in self.each():
            state = self.state[p]
            state["count"] = state.get("count", 0) + 1
            self.update(p, state, group)

    def update(self, p, state, group):
        p -= group["lr"] * p.grad


class OwnGenerator(Base):
    def __init__(self, parameters, broken=False):
        super().__init__(parameters, broken=broken)
        self.generator = torch.Generator().manual_seed(0)

    def update(self, p, state, group):
        p -= group["lr"] * p.grad * torch.rand(p.shape, generator=self.generator)

    def state_dict(self):
        return super().state_dict() | {"generator": self.generator.get_state()}

    def load_state_dict(self, saved):
        super().load_state_dict(saved)
        if not self.broken:
            self.generator.set_state(saved["generator"])


class SeededByPlace(Base):
    def update(self, p, state, group):
        place = next(i for i, other in enumerate(group["params"]) if other is p)
        generator = torch.Generator().manual_seed(100 * state["count"] + place)
        p -= group["lr"] * p.grad * torch.rand(p.shape, generator=generator)


class GlobalMean(Base):
    """Its mean counts the parameters that have no gradient."""

    @torch.no_grad()
    def step(self, closure=None):
        everything = [p for group in self.param_groups for p in group["params"]]
        mean = sum(p.grad.square().sum() for p, _ in self.each()) / sum(p.numel() for p in everything)
        for group in self.param_groups:
            for p in group["params"]:
                if p.grad is not None:
                    p -= group["lr"] * p.grad / (mean.sqrt() + 1e-8)
                elif self.broken:
                    break


class SlowCopy(Base):
    """It averages every parameter with a slow copy, which rounds even those that never move."""

    @torch.no_grad()
    def step(self, closure=None):
        for p in (p for group in self.param_groups for p in group["params"]):
            self.state[p].setdefault("slow", p.clone())
        super().step()
        for p in (p for group in self.param_groups for p in group["params"]):
            p.copy_(self.state[p]["slow"].mul_(0.3).add_(p, alpha=0.7))


class Hessian(Base):
    def step(self):
        for p, group in self.each():
            (diagonal,) = torch.autograd.grad(p.grad.sum(), p, retain_graph=True)
            p.data -= group["lr"] * p.grad.detach() / (diagonal.abs() + 0.1)


class Sharpness(Base):
    @torch.no_grad()
    def step(self, evaluate):
        norm = torch.stack([p.grad.norm() for p, _ in self.each()]).norm()
        before = [(p, p.clone()) for p, _ in self.each()]
        for p, _ in before:
            p += 0.05 * p.grad / (norm + 1e-12)
        evaluate()
        for p, values in before:
            p.copy_(values)
        super().step()


class LateStart(Base):
    """From step 20 it keeps a preconditioner."""

    def __init__(self, parameters, broken=False):
        super().__init__(parameters, broken=broken)
        self.apart = {}

    def update(self, p, state, group):
        held = self.apart.setdefault(p, {}) if self.broken else state
        if state["count"] >= 20:
            held["sum"] = held.get("sum", 0) + p.grad.square()
        p -= group["lr"] * p.grad / (1 + held.get("sum", 0))


class Labelled(Base):
    def update(self, p, state, group):
        p -= group["lr"] * (p.grad.tanh() if group["is_matrix"] else p.grad)


def sorted_by_rank(parameters):
    groups = [
        {"params": [p for p in parameters if (p.ndim > 1) == kind], "is_matrix": kind} for kind in (1, 0)
    ]
    return Labelled(groups)


class Compensated(Base):
    """Its option acts only on bfloat16 weights."""

    def __init__(self, parameters, kahan=False):
        super().__init__(parameters, lr=1e-3)
        self.kahan = kahan

    def update(self, p, state, group):
        if not self.kahan or p.dtype != torch.bfloat16:
            return super().update(p, state, group)
        owed, before = state.setdefault("owed", torch.zeros_like(p)), p.clone()
        p += owed.sub_(p.grad, alpha=group["lr"])
        owed += before - p


class Accumulating(Base):
    def update(self, p, state, group):
        state["sum"] = state.get("sum", 0) + p.grad
        if state["count"] % 5 == 0:
            p -= group["lr"] * state.pop("sum") / math.sqrt(5)


@pytest.mark.parametrize(
    "make",
    [
        OwnGenerator,
        SeededByPlace,
        GlobalMean,
        SlowCopy,
        Hessian,
        Sharpness,
        LateStart,
        sorted_by_rank,
        Accumulating,
    ],
)
def test_an_awkward_optimiser_passes(make):
    report = gradgate.check(gradgate.optimizer(make))
    assert not complaints(report), report
    assert report["serialize"].status == report["context"].status == "pass"


def test_an_option_may_act_only_on_narrow_weights():
    assert (
        gradgate.check(gradgate.optimizer(Compensated).options(kahan=[False, True]))["options"].status
        == "pass"
    )


@pytest.mark.parametrize(
    ("make", "contract", "words"),
    [
        (OwnGenerator, "serialize", "`generator` of the optimiser holds other values"),
        (GlobalMean, "context", "beside a parameter with no gradient"),
        (LateStart, "serialize", "resumed at step 27"),
    ],
)
def test_its_faulty_twin_fails(make, contract, words):
    report = gradgate.check(gradgate.optimizer(make, broken=True))
    assert complaints(report) == {contract}
    assert words in str(report)


class Batched(Base):
    def __init__(self, parameters, foreach=False, broken=False):
        super().__init__(parameters, broken=broken)
        self.foreach = foreach

    def update(self, p, state, group):
        super().update(p, state, self.param_groups[0] if self.foreach and self.broken else group)


class Centred(Base):
    def update(self, p, state, group):
        axes = (-1,) if self.broken or p.ndim < 2 else tuple(range(1, p.ndim))
        p -= group["lr"] * (p.grad - p.grad.mean(axes, keepdim=True))


@pytest.mark.parametrize(("make", "words"), [(Batched, "with two groups"), (Centred, "shape [5, 3, 3, 3]")])
def test_parity_reaches_groups_and_convolutions(make, words):
    checker = gradgate.Checker(contracts="parity")
    plain = lambda parameters, broken: make(parameters)  # noqa: E731
    assert checker.check(gradgate.optimizer(make, broken=False).reference(plain)).ok
    assert words in str(
        checker.check(gradgate.optimizer(make, broken=True).reference(plain))["parity"].findings[0].message
    )


class Average(torch.nn.Module):
    def __init__(self, weight, held_as):
        super().__init__()
        if held_as == "attribute":
            self.mean = weight.detach().clone()
        else:
            self.register_buffer("mean", weight.detach().clone(), persistent=held_as == "saved")
        self.register_buffer("scratch", torch.zeros_like(weight), persistent=False)

    @torch.no_grad()
    def update(self, weight):
        self.mean.lerp_(self.scratch.copy_(weight), 0.1)


class Batches:
    """It shuffles once in an epoch of 20 steps."""

    def __init__(self, saves_generator):
        self.generator, self.saves_generator = torch.Generator().manual_seed(1), saves_generator
        self.order = torch.zeros(0, dtype=torch.long)

    def next(self):
        if not len(self.order):
            self.order = torch.randperm(20, generator=self.generator)
        index, self.order = self.order[0], self.order[1:]
        return torch.linspace(-1, 1, 20 * 3).view(20, 3)[index]

    def state_dict(self):
        return {"order": self.order} | ({"state": self.generator.get_state()} if self.saves_generator else {})

    def load_state_dict(self, saved):
        self.order = saved["order"]
        if self.saves_generator:
            self.generator.set_state(saved["state"])


def training(held_as="saved", saves_generator=True):
    model = torch.nn.Linear(3, 2)
    optimizer = torch.optim.SGD(model.parameters(), 0.05, momentum=0.9)
    average, batches = Average(model.weight, held_as), Batches(saves_generator)
    scaler, progress = torch.amp.GradScaler("cpu", growth_interval=3), {"seen": 0}

    def step(i):
        progress["seen"] += 1
        optimizer.zero_grad()
        scaler.scale(model(batches.next() / progress["seen"]).square().sum()).backward()
        scaler.step(optimizer)
        scaler.update()
        average.update(model.weight)

    parts = {"average": average, "batches": batches, "scaler": scaler, "progress": progress}
    return gradgate.loop(step, model=model, optimizer=optimizer, **parts)


@pytest.mark.parametrize(
    ("options", "status", "words"),
    [
        ({}, "pass", ""),
        ({"held_as": "unsaved"}, "fail", "`mean` of average is not in the checkpoint"),
        ({"held_as": "attribute"}, "pass", "`mean` of average is not in the checkpoint"),
        ({"saves_generator": False}, "fail", "resumed at step 7, `generator` of batches holds other values"),
    ],
)
def test_a_loop_shows_state_that_is_lost_though_it_acts_late_or_never(options, status, words):
    result = gradgate.check(lambda: training(**options))["serialize"]
    assert result.status == status, result
    assert [words in finding.message for finding in result.findings] == [True] * bool(words), result
