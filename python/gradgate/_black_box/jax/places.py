"""Where in a layer's source each equation of a traced program comes from."""

from pathlib import Path
from types import CodeType
from typing import Any

import jax

Call = tuple[CodeType, int]  # A function, and the offset of the instruction that it was running.

_OURS = str(Path(__file__).parents[2])
_JAX = str(Path(jax.__file__).parent)
_MODULE_LIBRARIES = frozenset({"flax", "equinox"})


def is_own(code: CodeType) -> bool:
    """Whether it belongs to the layer or a library of layers, and neither to JAX nor to gradgate."""
    return not code.co_filename.startswith((_JAX, _OURS))


def calls_of(equation: Any) -> list[Call]:
    """Innermost first, up to gradgate's call of the layer."""
    traceback = equation.source_info.traceback
    calls = []
    for code, offset in zip(*traceback.raw_frames(), strict=True) if traceback else ():
        if code.co_filename.startswith(_OURS):
            break
        calls.append((code, offset))
    return calls


def place_of(calls: list[Call]) -> str:
    """Such as "model.py:12". It is inside Flax or Equinox only if the layer is one of theirs."""
    own = [call for call in calls if is_own(call[0])]
    written = [call for call in own if _MODULE_LIBRARIES.isdisjoint(Path(call[0].co_filename).parts)]
    for code, offset in (written or own)[:1]:
        line = next(line for start, end, line in code.co_lines() if start <= offset < end)
        return f"{Path(code.co_filename).name}:{line}"
    return "the function itself"


def is_from_jax(program: Any) -> bool:
    """Whether the program was traced from one of JAX's own functions."""
    return f" at {_JAX}" in (getattr(program, "jaxpr", program).debug_info.func_src_info or "")
