"""The cost of checks on devices."""

import subprocess
import time
from typing import Any

import gradgate
import torch
from gradgate._torch import bridge
from gradgate._torch.engines import engine_named

from benchmarks.speed import cases
from benchmarks.speed.timing import Row, run_command

# With no twin, each tensor takes some 200 forwards.
DEPTH = 2


def made_on_host(width: int) -> cases.Case:
    return cases.wide_mlp(width, DEPTH)


def made_on_device(width: int) -> gradgate.Layer:
    """Nothing is uploaded to build it, and it has no float64 twin to be compared with."""
    with torch.device("meta"):
        model, _ = made_on_host(width)
    device = engine_named("vulkan").device
    for tensor in model.to_empty(device=device).parameters():
        angles = torch.arange(tensor.numel(), device=device).float().square()
        tensor.data.copy_(angles.sin().view_as(tensor) * (2 / width) ** 0.5)
    return gradgate.layer(model, torch.randn(4, width)).keep_precision()


def bytes_for_each_parameter(factory: Any) -> float | None:
    """What `gradient` moves for each further weight; None if it does not pass.

    Inputs, outputs and biases grow with the width and not its square, so a second difference leaves them out.
    """
    total, moved, step = bridge.load().traffic, [], 192
    for width in (step, step, 2 * step, 3 * step):  # The first run also uploads the tables of random numbers.
        before = total()
        if not gradgate.Checker(contracts="gradient", engines="vulkan").check(factory, width).ok:
            return None
        moved.append(total() - before)
    return float(moved[3] - 2 * moved[2] + moved[1]) / (DEPTH * 2 * step**2)


def traffic() -> list[Row]:
    alone, compared = bytes_for_each_parameter(made_on_device), bytes_for_each_parameter(made_on_host)
    work, target = "`gradient` on `vulkan`, bytes moved for each weight", "0, apart from the reference"
    if alone is None or compared is None:
        return [(work, "the check does not pass", target, False)]
    measured = f"{alone:.2f} ({compared:.0f} with building and the comparison with the reference)"
    return [(work, measured, target, abs(alone) < 0.05)]


def product_seconds(device: torch.device) -> float:
    left, right = (torch.randn(4096, 4096).to(device) for _ in range(2))
    times = []
    for _ in range(6):
        start = time.perf_counter()
        (left @ right)[0, 0].item()  # Reading one element waits for the whole product.
        times.append(time.perf_counter() - start)
    return min(times)


def gpu() -> list[Row]:
    rows = [
        ("The catalogue on `vulkan` and `cuda`", "passes"),
        ("7B parameters whole on `cuda`, `gradient`", "under 600 s, located"),
        ("`vulkan` matmul in float32, against cuBLAS", "30% or more"),
    ]
    if not torch.cuda.is_available():
        return [(work, "there is no GPU", target, None) for work, target in rows]
    catalogue = ["gradgate", "check", "--engine", "vulkan,cuda"]
    code = subprocess.run(catalogue, stdout=subprocess.DEVNULL, check=False).returncode
    run = run_command("seven_billion", "--engine", "cuda", "--contract", "gradient")
    stages = [finding.get("stage") or "" for result in run.failures() for finding in result["findings"]]
    located = any(cases.FAULTY_PART in stage for stage in stages)
    share = product_seconds(torch.device("cuda")) / product_seconds(engine_named("vulkan").device)
    found = [
        (f"exit code {code}", code == 0),
        (f"{run.seconds:.0f} s, {'located' if located else 'not located'}", located and run.seconds < 600),
        (f"{share:.0%}", share >= 0.3),
    ]
    return [(work, text, target, met) for (work, target), (text, met) in zip(rows, found, strict=True)]
