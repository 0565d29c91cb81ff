"""The cost of the contract `gradient` on large models."""

import importlib
import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from typing import Any, NamedTuple

import torch

from benchmarks.speed.timing import Row, check_gradient, peak_gigabytes, seconds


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


def gpt2() -> list[Row]:
    library: Any = importlib.import_module("transformers")
    tensor, index = "h.6.mlp.c_fc.weight", (411, 1777)

    def case() -> tuple[Any, tuple[torch.Tensor]]:
        model = library.GPT2Model(library.GPT2Config(use_cache=False)).eval()
        flip_gradient(model.get_parameter(tensor), index)
        return model, (torch.randint(50257, (1, 8)),)

    def time_forward() -> float:
        model, (tokens,) = case()
        model.double()
        return seconds(lambda: model(tokens), 5)

    forward = time_forward()
    results = []
    forwards = seconds(lambda: results.append(check_gradient(case))) / forward
    found = blames_only(results[0], tensor, index)
    measured = f"{forwards:.0f} forwards of {forward:.2f} s ({results[0].evaluations} evaluations)"
    return [
        (
            "GPT-2 small: locate one flipped element",
            measured if found else "not located",
            "400 at most",
            found and forwards <= 400,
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
    growth = last.parameters / first.parameters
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
            "grow no faster than the model",
            last.seconds <= growth * first.seconds,
        ),
        (
            "The same, added memory in GB",
            ", ".join(f"{cost.gigabytes:.2g}" for cost in costs),
            "grows no faster than the model",
            last.gigabytes <= 100 * costs[-3].gigabytes,
        ),
    ]
