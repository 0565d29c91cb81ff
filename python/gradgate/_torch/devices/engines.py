"""The devices that PyTorch layers can be moved to, by the names that `--engine` takes."""

import os
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any

import torch

from gradgate._adapter import generators
from gradgate._adapter.devices import watch_torch_device
from gradgate._adapter.errors import Unsupported, describe
from gradgate._torch.devices import bridge
from gradgate._torch.dispatch import fallbacks

_ACCELERATORS = ("cuda", "mps", "xpu")


@dataclass(frozen=True)
class Engine:
    device: torch.device
    title: str
    driver: str
    choices: list[str] = field(default_factory=list)  # What `--device` could choose.
    has_float64: bool = True
    flush: Callable[[], object] = lambda: None
    watch: fallbacks.Watch | None = None

    def current(self) -> AbstractContextManager[Any]:
        """Makes the device the one that `device="cuda"` and hand-launched kernels mean."""
        select = getattr(getattr(torch, self.device.type, None), "device", None)
        selected: AbstractContextManager[Any] = select(self.device.index) if select else nullcontext()
        return selected


def _kinds() -> list[str]:
    own = torch._C._get_privateuse1_backend_name()
    return [*_ACCELERATORS, *([own] if hasattr(torch, own) and own != bridge.DEVICE_TYPE else [])]


def _count(kind: str) -> int:
    runtime = getattr(torch, kind, None)
    if runtime is None or not getattr(runtime, "is_available", lambda: True)():
        return 0
    return int(getattr(runtime, "device_count", lambda: 1)())


def present_devices() -> list[str]:
    """Each kind of device that PyTorch finds, and each device of a kind that has several. Starts none."""
    counts = {kind: _count(kind) for kind in _kinds()}
    names = [kind for kind, count in counts.items() if count]
    return names + [f"{kind}:{index}" for kind in names if counts[kind] > 1 for index in range(counts[kind])]


def is_device(name: str) -> bool:
    try:
        return torch.device(name).type not in ("cpu", "meta", bridge.DEVICE_TYPE)
    except RuntimeError:
        return False


def _chosen(titles: list[str], runtime: Any) -> int:
    """As for Vulkan, `--device` gives an index or part of a name."""
    wanted = os.environ.get("GRADGATE_DEVICE", "")
    if not wanted and "LOCAL_RANK" in os.environ:  # Under torchrun, each rank has a device of its own.
        return int(os.environ["LOCAL_RANK"]) % len(titles)
    if not wanted:
        return int(getattr(runtime, "current_device", lambda: 0)())
    if wanted.isdecimal():
        return int(wanted)
    for index, title in enumerate(titles):
        if wanted.lower() in title.lower():
            return index
    raise Unsupported(f"--device {wanted!r} names none of {', '.join(titles)}")


def _torch_device(name: str) -> Engine:
    asked = torch.device(name)
    kind, runtime = asked.type, getattr(torch, asked.type, None)
    if not (count := _count(kind)):
        raise Unsupported(f"PyTorch {torch.__version__} finds no {kind.upper()} device")
    titles = [str(getattr(runtime, "get_device_name", f"{kind}:{{}}".format)(i)) for i in range(count)]
    index = _chosen(titles, runtime) if asked.index is None else asked.index
    if index >= count:
        raise Unsupported(f"there is no {kind}:{index}; PyTorch finds {', '.join(titles)}")
    device = torch.device(kind, index)
    torch.empty(1, device=device)  # Starts the runtime, whose generators do not exist until then.
    watch_torch_device(device)
    if kind != "cuda":
        generators.include_device(runtime, device)
    return Engine(
        device,
        titles[index],
        f"CUDA {torch.version.cuda}" if kind == "cuda" else f"PyTorch {torch.__version__}",
        titles if asked.index is None else [],
        has_float64=kind != "mps",
        watch=None if kind == "cuda" else partial(fallbacks.profiled, kind),
    )


def _bundled(name: str) -> Engine:
    operators = bridge.load()
    index, unavailable, title, driver, choices = operators.open_engine(name)
    if unavailable:
        raise Unsupported(unavailable)
    return Engine(
        torch.device(bridge.DEVICE_TYPE, index),
        title,
        driver,
        choices,
        has_float64=False,
        flush=operators.flush_caches,
        watch=partial(fallbacks.counted, operators.fallbacks),
    )


@cache
def engine_named(name: str) -> Engine:
    """Opens any engine but the reference. Raises Unsupported with the reason why it cannot run."""
    try:
        return _bundled(name) if name in bridge.ENGINES else _torch_device(name)
    except (RuntimeError, OSError, ImportError) as error:
        raise Unsupported(f"it cannot be started: {describe(error)}") from error
