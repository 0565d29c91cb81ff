"""Keeps PyTorch's global settings from leaking between a case, other cases and the caller."""

import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any


def default_dtype() -> Any:
    """None until torch is imported."""
    return sys.modules["torch"].get_default_dtype() if "torch" in sys.modules else None


@contextmanager
def torch_settings(dtype: Any = None) -> Iterator[None]:
    """Runs with autograd on, and with this default type if one is given. Changes to either are undone."""
    before = default_dtype()
    with ExitStack() as stack:
        if torch := sys.modules.get("torch"):
            stack.enter_context(torch.inference_mode(False))
            torch.set_default_dtype(dtype or before)
        try:
            yield
        finally:
            if torch := sys.modules.get("torch"):
                torch.set_default_dtype(before or torch.float32)
