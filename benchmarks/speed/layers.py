"""The cost of the contract `gradient` on small and middling layers."""

import time
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import gradgate
import torch

from benchmarks.speed import cases
from benchmarks.speed.timing import Row, check_gradient, run_command, seconds


def against_gradcheck() -> list[Row]:
    case = cases.encoder
    layer, (x,) = case()
    names, tensors = zip(*layer.named_parameters(), strict=True)

    def function(x: torch.Tensor, *values: torch.Tensor) -> Any:
        return torch.func.functional_call(layer, dict(zip(names, values, strict=True)), x)

    def gradcheck(fast: bool) -> None:
        torch.autograd.gradcheck(function, (x.requires_grad_(), *tensors), fast_mode=fast)

    result = check_gradient(case)
    good = result.status == "pass" and result.resolution <= 1e-6
    ours = seconds(lambda: check_gradient(case), 20)
    fast, slow = seconds(lambda: gradcheck(True), 20), seconds(lambda: gradcheck(False))
    reported = min(run_command("encoder", "--contract", "gradient").results[0]["seconds"] for _ in range(3))
    work = f"TransformerEncoderLayer, resolution {result.resolution:.0e}, against gradcheck"
    return [
        (
            work,
            f"{slow / ours:.0f} times faster ({ours * 1e3:.0f} ms, {slow:.1f} s)",
            "200 or more",
            good and slow >= 200 * ours,
        ),
        (
            "The same against its fast mode",
            f"{ours / fast:.1f} times its {fast * 1e3:.0f} ms",
            "2 at most",
            good and ours <= 2 * fast,
        ),
        (
            "The same in a new process, in the elapsed seconds that the command reports",
            f"{reported / fast:.1f} times",
            "2 at most",
            good and reported <= 2 * fast,
        ),
    ]


class Stopwatch:
    """Adds up the time spent in the functions that it wraps."""

    def __init__(self) -> None:
        self.total = 0.0

    def around(self, function: Callable[..., Any]) -> Callable[..., Any]:
        def timed(*args: Any, **kwargs: Any) -> Any:
            start = time.process_time()
            try:
                return function(*args, **kwargs)
            finally:
                self.total += time.process_time() - start

        return timed


def overhead_on(name: str, factory: Callable[[], Any]) -> Row:
    """Building the layer counts as overhead."""
    watch = Stopwatch()

    def case() -> gradgate.Layer:
        layer, inputs = factory()
        return gradgate.layer(layer, *inputs).forward(watch.around(lambda module, x: module(x)))

    variable: Any = torch.autograd.Variable
    engine, results = variable._execution_engine, []
    variable._execution_engine = SimpleNamespace(run_backward=watch.around(engine.run_backward))
    total = seconds(lambda: results.append(check_gradient(case)))
    variable._execution_engine = engine
    share = total / watch.total - 1
    measured = f"{share:.0%} of {watch.total:.1f} s ({results[0].evaluations} forwards)"
    return f"Harness overhead on {name}", measured, "under 25%", results[0].status == "pass" and share < 0.25


def overhead() -> list[Row]:
    return [overhead_on("a ResNet block", cases.residual_block), overhead_on("the wide MLP", cases.wide_mlp)]


def builds() -> list[Row]:
    made = []

    def case() -> Any:
        made.append(torch.nn.Linear(5, 3))
        return made[-1], torch.randn(2, 5)

    good = gradgate.check(case).ok
    return [("A default check of one Linear", f"{len(made)} builds", "20 at most", good and len(made) <= 20)]
