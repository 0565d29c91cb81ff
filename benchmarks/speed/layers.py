"""The cost of the contract `gradient` on small and middling layers."""

import time
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import torch

from benchmarks.speed.timing import Row, check_gradient, seconds


def against_gradcheck() -> list[Row]:
    """Dropout is off and the type is float64, since gradcheck can handle nothing else."""

    def case() -> tuple[torch.nn.Module, tuple[torch.Tensor]]:
        layer = torch.nn.TransformerEncoderLayer(32, 2, 128, dropout=0.0, dtype=torch.float64)
        return layer, (torch.randn(2, 4, 32, dtype=torch.float64),)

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
            "3 at most",
            good and ours <= 3 * fast,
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


def overhead() -> list[Row]:
    """A basic block of ResNet's third stage, on a batch of 8. Building it counts as overhead."""
    watch = Stopwatch()

    class Block(torch.nn.Sequential):
        @watch.around
        def forward(self, x: torch.Tensor) -> Any:
            first, first_norm, second, second_norm = self
            return (x + second_norm(second(first_norm(first(x)).relu()))).relu()

    def case() -> tuple[torch.nn.Module, tuple[torch.Tensor]]:
        parts = [
            part
            for _ in range(2)
            for part in (torch.nn.Conv2d(256, 256, 3, padding=1, bias=False), torch.nn.BatchNorm2d(256))
        ]
        return Block(*parts), (torch.randn(8, 256, 14, 14),)

    variable: Any = torch.autograd.Variable
    variable._execution_engine = SimpleNamespace(
        run_backward=watch.around(variable._execution_engine.run_backward)
    )
    results = []
    total = seconds(lambda: results.append(check_gradient(case)))
    share = total / watch.total - 1
    measured = f"{share:.0%} of {watch.total:.1f} s ({results[0].evaluations} forwards)"
    return [
        (
            "Harness overhead on a ResNet block",
            measured,
            "under 25%",
            results[0].status == "pass" and share < 0.25,
        )
    ]
