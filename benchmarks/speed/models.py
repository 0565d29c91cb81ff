"""The cost of the contract `gradient` on large models."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from itertools import pairwise
from typing import Any, NamedTuple

import torch

from benchmarks.speed import cases
from benchmarks.speed.timing import Row, check_gradient, peak_gigabytes, run_command, seconds


def flip_gradient(weight: torch.Tensor, index: tuple[int, int]) -> None:
    def flip(gradient: torch.Tensor) -> torch.Tensor:
        gradient = gradient.clone()
        gradient[index] *= -1
        return gradient

    hook: Any = weight.register_hook
    hook(flip)


def blames_only(result: Any, tensor: str, index: tuple[int, int]) -> bool:
    blamed = [
        (each.tensor, tuple(each.index or ()), each.stage)
        for each in result.findings
        if each.severity == "failure"
    ]
    return blamed == [(tensor, index, tensor.removesuffix(".weight"))]


def forward_seconds(model: Any, inputs: tuple[torch.Tensor]) -> float:
    """In float64."""
    model.double()
    wide = [each.double() if each.is_floating_point() else each for each in inputs]
    return seconds(lambda: model(*wide), 5)


def wide_mlp() -> list[Row]:
    check_gradient(lambda: cases.wide_mlp(2))
    before, results = peak_gigabytes(), []
    taken = seconds(lambda: results.append(check_gradient(cases.wide_mlp)))
    added = peak_gigabytes() - before
    model, inputs = cases.wide_mlp()
    each = added * 1e9 / sum(tensor.numel() for tensor in model.parameters())
    forwards, passed = taken / forward_seconds(model, inputs), results[0].status == "pass"
    measured = f"{forwards:.0f} forwards' time ({results[0].evaluations} evaluations)"
    return [
        ("Eight Linear(2048, 2048), batch 4", measured, "200 at most", passed and forwards <= 200),
        ("The same, memory", f"{each:.1f} bytes a parameter", "32 at most", passed and each <= 32),
    ]


def gpt2_whole() -> list[Row]:
    run = run_command("gpt2")
    measured = f"{run.gigabytes:.1f} GB, in {run.processor_seconds:.0f} s"
    met = not run.failures() and run.gigabytes < 5
    return [("GPT-2 small, all default contracts", measured, "under 5 GB", met)]


def in_parts() -> list[Row]:
    run = run_command("billion", "--parts")
    taken = run.processor_seconds
    blamed = {result["case"].partition("/")[2] for result in run.failures()}
    # The parts around the faulty one may fail with it.
    located = cases.FAULTY_PART in blamed and all(map(cases.FAULTY_PART.startswith, blamed))
    measured = f"{taken:.0f} s, {run.gigabytes:.1f} GB, fault {'located' if located else 'not located'}"
    met = located and taken < 300 and run.gigabytes < 12
    return [("1B parameters in bfloat16, with --parts", measured, "under 300 s and 12 GB, located", met)]


def gpt2() -> list[Row]:
    tensor, index = "h.6.mlp.c_fc.weight", (411, 1777)

    def case() -> tuple[Any, tuple[torch.Tensor]]:
        model, inputs = cases.gpt2()
        flip_gradient(model.get_parameter(tensor), index)
        return model, inputs

    forward = forward_seconds(*case())
    results = []
    forwards = seconds(lambda: results.append(check_gradient(case))) / forward
    found = blames_only(results[0], tensor, index)
    measured = f"{forwards:.0f} forwards of {forward:.2f} s ({results[0].evaluations} evaluations)"
    return [
        (
            "GPT-2 small: locate one flipped element",
            measured if found else "not located",
            "200 at most",
            found and forwards <= 200,
        ),
        ("The same, peak memory", f"{peak_gigabytes():.1f} GB", "under 6 GB", peak_gigabytes() < 6),
    ]


class Cost(NamedTuple):
    parameters: int
    passed: bool
    evaluations: int
    seconds: float
    gigabytes: float


def mlp_cost(parameters: int) -> Cost:
    width = round((parameters / 4) ** 0.5)

    def case(width: int = width) -> tuple[torch.nn.Module, tuple[torch.Tensor]]:
        parts = [part for _ in range(4) for part in (torch.nn.Linear(width, width), torch.nn.GELU())]
        return torch.nn.Sequential(*parts), (torch.randn(4, width),)

    check_gradient(lambda: case(2))
    before, results = peak_gigabytes(), []
    taken = seconds(lambda: results.append(check_gradient(lambda: case())))
    return Cost(
        parameters, results[0].status == "pass", results[0].evaluations, taken, peak_gigabytes() - before
    )


def scaling() -> list[Row]:
    """Each size runs in a new process, so that its peak memory is its own."""
    costs = []
    for digits in range(4, 9):
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            costs.append(pool.submit(mlp_cost, 10**digits).result())
    passed = all(cost.passed for cost in costs)
    first, last = costs[0], costs[-1]
    slowing = max(larger.seconds / smaller.seconds for smaller, larger in pairwise(costs))
    swelling = max(larger.gigabytes / smaller.gigabytes for smaller, larger in pairwise(costs[-3:]))
    return [
        (
            "MLP of 1e4 to 1e8 parameters: evaluations",
            ", ".join(str(cost.evaluations) for cost in costs),
            "do not grow",
            passed and last.evaluations <= first.evaluations,
        ),
        (
            "The same, seconds",
            ", ".join(f"{cost.seconds:.3g}" for cost in costs),
            "each 11 times the last at most",
            slowing <= 11,
        ),
        (
            "The same, added memory in GB",
            ", ".join(f"{cost.gigabytes:.2g}" for cost in costs),
            "from 1e6 on, each 11 times the last at most",
            swelling <= 11,
        ),
    ]
