"""The cost of checks on devices."""

from typing import Any

import gradgate
import torch
from gradgate._torch.devices import bridge
from gradgate._torch.devices.engines import engine_named

from benchmarks.speed import cases
from benchmarks.speed.timing import Row

WIDTH = 192


def made_on_host(hidden: int) -> cases.Case:
    """Its weights grow, while its input and output stay as they are."""
    layers = torch.nn.Linear(WIDTH, hidden, bias=False), torch.nn.Linear(hidden, WIDTH, bias=False)
    return torch.nn.Sequential(*layers), (torch.randn(4, WIDTH),)


def made_on_device(hidden: int) -> gradgate.Layer:
    """Nothing is uploaded to build it, and it has no float64 twin to be compared with."""
    with torch.device("meta"):
        model, _ = made_on_host(hidden)
    device = engine_named("vulkan").device
    for tensor in model.to_empty(device=device).parameters():
        angles = torch.arange(tensor.numel(), device=device).float().square()
        tensor.data.copy_(angles.sin().view_as(tensor) * (2 / tensor.shape[1]) ** 0.5)
    return gradgate.layer(model, torch.randn(4, WIDTH)).keep_precision()


def bytes_moved(factory: Any, hidden: int) -> tuple[int, Any]:
    total = bridge.load().traffic
    before = total()
    result = gradgate.Checker(contracts="gradient", engines="vulkan").check(factory, hidden)["gradient"]
    return total() - before, result


def traffic() -> list[Row]:
    sizes = WIDTH, 4 * WIDTH
    bytes_moved(made_on_host, WIDTH)  # The first run also uploads the tables of random numbers.
    compared = [bytes_moved(made_on_host, hidden) for hidden in sizes]
    alone = [bytes_moved(made_on_device, hidden) for hidden in sizes]
    passed = all(result.status == "pass" for _, result in compared + alone)
    small, large = (moved / result.evaluations for moved, result in alone)
    each = (compared[1][0] - compared[0][0]) / (2 * WIDTH * (sizes[1] - sizes[0]))
    return [
        (
            "`gradient` on `vulkan`, bytes moved for each forward, as the weights grow fourfold",
            f"{small:.0f} and {large:.0f}; building and the reference add {each:.0f} for each weight in all",
            "do not grow, apart from the reference",
            passed and large < 1.05 * small,
        )
    ]
