"""The cost of a default check of a tiny language model, when it passes and when it fails."""

from collections.abc import Callable
from statistics import median
from typing import Any

import gradgate
import torch

from benchmarks.speed import cases
from benchmarks.speed.timing import Row, seconds


def step_seconds() -> float:
    """Of a forward, a loss, a backward and an update by SGD."""
    model, (tokens,) = cases.llama()
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-3)

    def train(steps: int) -> None:
        for _ in range(steps):
            optimizer.zero_grad()
            model(tokens, labels=tokens).loss.backward()
            optimizer.step()

    train(1)
    return seconds(lambda: train(200)) / 200


def counted_check(case: Callable[[], cases.Case]) -> tuple[Any, int]:
    """Counts the model's own calls, since `evaluations` leaves out the preflight."""
    calls = []
    hook = torch.nn.modules.module.register_module_forward_pre_hook(
        lambda module, _: calls.append(1) if type(module).__name__ == "LlamaForCausalLM" else None
    )
    with hook:
        return gradgate.check(case), len(calls)


def llama() -> list[Row]:
    healthy, usual = counted_check(cases.llama)
    # In turns, since a shared machine's pace drifts.
    steps = median(seconds(lambda: gradgate.check(cases.llama)) / step_seconds() for _ in range(5))
    faulty, forwards = counted_check(cases.llama_with_wrong_backward)
    stages = {each.stage for each in faulty["gradient"].findings if each.severity == "failure"}
    located = stages == {f"CarelessSiLUBackward (in {cases.FAULTY_ACTIVATION})"}
    return [
        (
            "A default check of a two-layer Llama of width 16",
            f"{steps:.0f} training steps' time ({usual} forwards)" if healthy.ok else "it does not pass",
            "500 at most",
            healthy.ok and steps <= 500,
        ),
        (
            "The same with one wrong backward, located",
            f"{forwards} forwards" if located else "not located",
            "900 at most",
            located and forwards <= 900,
        ),
    ]
