"""Planted errors in the precision that ships, put to gradgate and to the two checks that people use there."""

import argparse
import importlib
import sys
import warnings
from collections.abc import Callable, Iterator
from typing import NamedTuple
from unittest import mock

import gradgate
import torch
from torch import Tensor

from benchmarks.detection.narrow_layers import DEEP, LAYERS, ROWS, WIDTH, Function, Plant, Spoiled
from benchmarks.table import print_table, print_targets

Maker = Callable[[torch.dtype], Function]


class Setting(NamedTuple):
    dtype: torch.dtype
    twin: str  # "float64", "autocast" or "none"
    factor: float  # The least wrong factor that should be caught.
    unrelated: float


SETTINGS = [
    Setting(torch.float32, "float64", 1e-4, 1e-4),
    Setting(torch.float16, "float64", 0.01, 0.01),
    Setting(torch.bfloat16, "float64", 0.03, 0.03),
    Setting(torch.float16, "autocast", 0.01, 0.01),
    Setting(torch.bfloat16, "autocast", 0.03, 0.03),
    Setting(torch.float32, "none", 1e-3, 1e-3),
    Setting(torch.float16, "none", 0.02, 0.15),
    Setting(torch.bfloat16, "none", 0.05, 0.15),
]


class Outcome(NamedTuple):
    layer: str
    status: str
    resolution: float
    gradcheck: bool  # Rejected.
    assert_close: bool


def examine(name: str, make: Maker, setting: Setting, plant: Plant, seed: int) -> Outcome:
    torch.manual_seed(seed)
    autocast = setting.twin == "autocast"
    dtype = torch.float32 if autocast else setting.dtype
    inner, x = make(dtype), torch.randn(ROWS, WIDTH).to(dtype)

    def forward(x: Tensor) -> Tensor:
        with torch.autocast("cpu", setting.dtype, enabled=autocast):
            return inner(Spoiled.apply(x, plant))

    def case() -> gradgate.Layer:
        layer = gradgate.layer(lambda x: forward(x), x.clone())
        return layer.keep_precision() if setting.twin == "none" else layer

    result = gradgate.Checker(contracts="gradient", seed=seed).check(case)["gradient"]
    peers = gradcheck_rejects(forward, x), departs_from_float64(forward, x, setting.dtype)
    return Outcome(name, result.status, result.resolution or 0, *peers)


def gradcheck_rejects(forward: Function, x: Tensor) -> bool:
    """In the type that ships, since in float64 the error is not there."""
    module = sys.modules["torch.autograd.gradcheck"]
    with mock.patch.object(module, "_run_slow_mode_and_get_error", return_value=""):
        leaf = x.clone().requires_grad_()
        return not torch.autograd.gradcheck(forward, leaf, fast_mode=True, raise_exception=False)


def departs_from_float64(forward: Function, x: Tensor, dtype: torch.dtype) -> bool:
    """The test that kernel libraries write: torch.testing.assert_close, with its default tolerances."""
    narrow, wide = x.clone().requires_grad_(), x.double().requires_grad_()
    y = forward(narrow)
    upstream = torch.randn_like(y)
    (actual,) = torch.autograd.grad(y, narrow, upstream)
    (expected,) = torch.autograd.grad(forward(wide), wide, upstream.double())
    try:
        torch.testing.assert_close(actual.to(dtype), expected.to(dtype))
    except AssertionError:
        return True
    return False


def outcomes(layers: dict[str, Maker], setting: Setting, plant: Plant, seeds: range) -> Iterator[Outcome]:
    return (examine(name, make, setting, plant, seed) for name, make in layers.items() for seed in seeds)


def share(flags: list[bool]) -> str:
    return f"{sum(flags)}/{len(flags)}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0, help="the first seed")
    parser.add_argument("--seeds", type=int, default=5, help="how many for each layer")
    parser.add_argument("--triton", action="store_true", help="add a Triton kernel, which needs triton")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    seeds = range(options.seed, options.seed + options.seeds)
    layers: dict[str, Maker] = dict(LAYERS)
    if options.triton:
        layers |= importlib.import_module("benchmarks.detection.triton_layers").LAYERS

    rows, alarms, slipped, met = [], [], [], []
    for setting in SETTINGS:
        healthy = list(outcomes(layers | DEEP, setting, Plant(0), seeds))
        alarms += [each.status != "pass" for each in healthy]
        cells = [share([each.status != "pass" for each in healthy])]
        missed = {f"healthy {each.layer}" for each in healthy if each.status != "pass"}
        for plant in (Plant(setting.factor), Plant(setting.unrelated, unrelated=True)):
            planted = list(outcomes(layers, setting, plant, seeds))
            caught = [each.status == "fail" for each in planted]
            slipped += [each.status == "pass" and plant.error > each.resolution for each in planted]
            met.append(20 * sum(caught) >= 19 * len(caught))
            cells.append(f"{share(caught)} at {plant.error:.2%}")
            missed |= {each.layer for each in planted if each.status != "fail"}
        peers = share([each.gradcheck for each in healthy]), share([each.assert_close for each in healthy])
        rows.append(
            [
                str(setting.dtype).removeprefix("torch."),
                setting.twin,
                *cells,
                ", ".join(sorted(missed)),
                *peers,
            ]
        )
    header = [
        "Type",
        "Twin",
        "Healthy, not passed",
        "Wrong factor, caught",
        "Unrelated error, caught",
        "Missed in",
    ]
    print_table([*header, "Healthy, rejected by gradcheck", "by assert_close"], rows)
    return print_targets(
        [
            ("Cells caught 19 times in 20", share(met), "all", all(met)),
            ("Passed above the stated resolution", share(slipped), "none", not any(slipped)),
            ("Healthy layers that did not pass", share(alarms), "none", not any(alarms)),
        ]
    )


if __name__ == "__main__":
    sys.exit(main())
