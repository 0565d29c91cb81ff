"""Tells whether the devices that layers have used still work."""

from collections.abc import Callable
from functools import partial

_probes: dict[str, Callable[[], object]] = {}


def watch_device(name: str, probe: Callable[[], object]) -> None:
    """`probe` does some trivial work on the device, and waits for it."""
    _probes[name] = probe


def watch_torch_device(device: object) -> None:
    watch_device(str(device), partial(_copy_through, device))


def _copy_through(device: object) -> None:
    import torch

    torch.zeros(1, device="cpu").to(str(device)).cpu()


def _fails(probe: Callable[[], object]) -> bool:
    try:
        probe()
    except Exception:
        return True
    return False


def lost_device() -> str | None:
    """The name of a device on which everything now fails, as it does after an assertion in a CUDA kernel."""
    # The first try may only collect an error that an earlier kernel left pending.
    return next((name for name, probe in _probes.items() if _fails(probe) and _fails(probe)), None)
