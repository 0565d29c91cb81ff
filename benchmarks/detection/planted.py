"""Planted errors of known size, put to gradgate, torch.autograd.gradcheck and JAX's check_grads."""

import argparse
import json
import subprocess
import sys
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple
from unittest import mock

import gradgate
import torch

from benchmarks.detection.plants import FLIP, LEAK, Plant, grid
from benchmarks.table import print_table, print_targets

JAX_PYTHON = Path(__file__).parents[2] / "tests/python/jax_environment/python"
# Slow gradcheck takes two forwards for each element.
LARGEST_FOR_SLOW = 100


class Planted:
    """The layer as a function of its weight."""

    def __init__(self, plant: Plant) -> None:
        self.kinked = plant.kinked
        self.weight, self.x, self.factor = map(torch.from_numpy, plant.arrays())

    def activate(self, inner: torch.Tensor) -> torch.Tensor:
        return torch.nn.functional.leaky_relu(inner, LEAK) if self.kinked else inner.tanh()

    def forward(self, weight: torch.Tensor) -> torch.Tensor:
        tapped = weight.view_as(weight)
        if tapped.requires_grad:
            hook: Any = tapped.register_hook
            hook(lambda gradient: None if gradient is None else gradient * self.factor)
        return self.activate(self.x @ tapped.T)

    def error_size(self) -> float:
        """The norm of the error in the Jacobian over the norm of the Jacobian."""
        inner = (self.x @ self.weight.T).requires_grad_()
        (slopes,) = torch.autograd.grad(self.activate(inner).sum(), inner)
        squares = slopes.T.square() @ self.x.square()
        return float(((squares * (1 - self.factor).square()).sum() / squares.sum()).sqrt())


class Outcome(NamedTuple):
    plant: Plant
    status: str
    resolution: float | None
    size: float
    rejected: dict[str, bool | None]

    def passed_above_resolution(self) -> bool:
        return self.status == "pass" and self.size > (self.resolution or 0)


def gradcheck_rejects(plant: Plant, fast: bool) -> bool | None:
    if not fast and plant.side**2 > LARGEST_FOR_SLOW:
        return None
    layer = Planted(plant)
    # After a failure fast mode runs slow mode, only to word its message.
    with mock.patch.object(
        sys.modules["torch.autograd.gradcheck"], "_run_slow_mode_and_get_error", return_value=""
    ):
        return not torch.autograd.gradcheck(
            layer.forward, layer.weight.requires_grad_(), fast_mode=fast, raise_exception=False
        )


def examine(plant: Plant, jax_rejects: bool) -> Outcome:
    layer = Planted(plant)

    def case() -> gradgate.Layer:
        return gradgate.layer(lambda weight: layer.forward(weight), layer.weight.clone()).keep_precision()

    result = gradgate.Checker(contracts="gradient", seed=plant.seed).check(case)["gradient"]
    size = layer.error_size()
    torch.manual_seed(plant.seed)
    rejected = {
        "gradgate": result.status == "fail",
        "gradcheck, fast": gradcheck_rejects(plant, fast=True),
        f"gradcheck, slow (≤ {LARGEST_FOR_SLOW} elements)": gradcheck_rejects(plant, fast=False),
        "JAX check_grads": jax_rejects,
    }
    return Outcome(plant, result.status, result.resolution, size, rejected)


GROUPS: dict[str, Callable[[Plant], bool]] = {
    "none (false alarms)": lambda plant: plant.error == 0,
    "whole tensor, 100%": lambda plant: plant.everywhere and plant.error == 1,
    "whole tensor, 10% and 1%": lambda plant: plant.everywhere and 5e-3 < plant.error < 1,
    "whole tensor, 1e-3 and 1e-4": lambda plant: plant.everywhere and 5e-5 < plant.error < 5e-3,
    "whole tensor, 1e-5 and 1e-6": lambda plant: plant.everywhere and 0 < plant.error < 5e-5,
    "one element, flipped": lambda plant: plant.error == FLIP,
    "one element, 100% to 1%": lambda plant: not plant.everywhere and 5e-3 < plant.error <= 1,
    "one element, 1e-3 to 1e-6": lambda plant: not plant.everywhere and plant.error < 5e-3,
}


def share(verdicts: list[bool | None]) -> str:
    return f"{verdicts.count(True)}/{len(verdicts) - verdicts.count(None)}"


def report(outcomes: list[Outcome]) -> int:
    checkers = list(outcomes[0].rejected)
    rows = []
    for dtype in ("float64", "float32"):
        for name, belongs in GROUPS.items():
            group = [each for each in outcomes if each.plant.dtype == dtype and belongs(each.plant)]
            rows.append(
                [dtype, name, *(share([each.rejected[checker] for each in group]) for checker in checkers)]
            )
    print_table(["Type", "Planted error", *checkers], rows)

    planted = [each for each in outcomes if each.plant.error]
    wide = [each for each in planted if each.plant.dtype == "float64"]
    slipped = [each for each in planted if each.passed_above_resolution()]
    whole = [each.rejected["gradgate"] for each in wide if each.plant.everywhere and each.plant.error > 5e-5]
    flipped = [each.rejected["gradgate"] for each in wide if each.plant.error == FLIP]
    healthy = [each.status != "pass" for each in outcomes if not each.plant.error]
    undecided = sum(each.status == "inconclusive" for each in planted)
    print(f"\nInconclusive among the planted errors: {undecided}")
    for each in slipped:
        print(
            f"Passed at a resolution of {each.resolution:.2g}, with a size of {each.size:.2g}: {each.plant}"
        )
    return print_targets(
        [
            (
                "Passed above the stated resolution",
                f"{len(slipped)}/{len(planted)}",
                "none of 2,000 or more",
                not slipped and len(planted) >= 2000,
            ),
            ("float64: whole-tensor errors of 1e-4 or more caught", share(whole), "all", all(whole)),
            ("float64: single flipped elements caught", share(flipped), "all", all(flipped)),
            ("Healthy layers that did not pass", f"{sum(healthy)}/{len(healthy)}", "none", not any(healthy)),
        ]
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--largest", type=int, default=10**6, help="leave out tensors with more elements")
    parser.add_argument("--seed", type=int, default=0, help="each gives plants of its own")
    options = parser.parse_args()
    largest, seed = options.largest, options.seed
    warnings.simplefilter("ignore")
    command = [str(JAX_PYTHON), "-m", "benchmarks.detection.jax_peer", str(largest), str(seed)]
    by_jax = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
    return report(
        [examine(plant, rejects) for plant, rejects in zip(grid(largest, seed), by_jax, strict=True)]
    )


if __name__ == "__main__":
    sys.exit(main())
