"""Loads the engines `cpu` and `vulkan` into this process, as the devices of PyTorch's PrivateUse1 backend."""

import re
from contextlib import AbstractContextManager, nullcontext
from functools import cache
from pathlib import Path
from typing import Any

import torch

from gradgate import _core
from gradgate._adapter.errors import Unsupported

ENGINES = ("cpu", "vulkan")
DEVICE_TYPE = "gradgate"

_LIBRARY = Path(_core.__file__).parent / "../../lib/libgradgate_bridge.so"
_STAMP = re.compile(rb"@\(#\)gradgate engines built with ([^\0]+)")


class _Runtime:
    """What PyTorch expects to find as `torch.gradgate`. Random numbers come from the CPU's generator."""

    def is_available(self) -> bool:
        return True

    is_initialized = is_available

    def device_count(self) -> int:
        return len(ENGINES)

    def current_device(self) -> int:
        return 0

    def device(self, device: object) -> AbstractContextManager[None]:
        return nullcontext()

    def get_amp_supported_dtype(self) -> list[torch.dtype]:
        return []

    def _is_in_bad_fork(self) -> bool:
        return False

    def manual_seed_all(self, seed: int) -> None:
        pass

    def get_rng_state(self, device: object = None) -> torch.Tensor:
        return torch.get_rng_state()

    def set_rng_state(self, state: torch.Tensor, device: object = None) -> None:
        torch.set_rng_state(state)


def require_match(library: Path) -> None:
    """Raises Unsupported unless this file was built against the PyTorch of this process."""
    if not library.exists():
        raise Unsupported(
            "the Python wheel, and a build without LibTorch, leave out the engines 'cpu' and 'vulkan'; "
            "build gradgate from source"
        )
    stamp = _STAMP.search(library.read_bytes())
    built = stamp[1].decode() if stamp else "an unknown PyTorch"
    release = re.match(r"[\d.]*\d|", torch.__version__)
    running = f"PyTorch {release and release[0]}, C++11 ABI {int(torch.compiled_with_cxx11_abi())}"
    if built != running:
        raise Unsupported(
            f"gradgate's engines were built with {built}, but this is {running}; "
            "build gradgate against this PyTorch"
        )


@cache
def load() -> Any:
    """Returns the operators of engines/bridge/plugin.cpp."""
    taken = torch._C._get_privateuse1_backend_name()
    if taken not in ("privateuseone", DEVICE_TYPE) or hasattr(torch, "privateuseone"):
        raise Unsupported(f"PyTorch has room for one PrivateUse1 backend, and {taken!r} has taken it")
    require_match(_LIBRARY)
    torch.ops.load_library(str(_LIBRARY))
    torch.ops.gradgate.register_backend()
    runtime: Any = _Runtime()
    torch._register_device_module(DEVICE_TYPE, runtime)
    return torch.ops.gradgate
