"""Exceptions as the harness sees them."""

import dis
import os
import sys
from itertools import groupby
from pathlib import Path
from sysconfig import get_path
from traceback import FrameSummary, extract_tb
from types import TracebackType

WORKING_FOLDER = Path.cwd()  # A case may change it.

_LONGEST_MESSAGE = 1500
_LONGEST_LINE = 300
_MOST_FRAMES = 8
_OURS = (f"{Path(__file__).parents[1]}{os.sep}", "<")
_INSTALLED = (get_path("purelib"), get_path("platlib"))
_FRAMEWORKS = frozenset({"torch", "numpy", "jax", "jaxlib"})
_FORWARD = "gradgate_forward_frames"
_DELIBERATE = "gradgate_deliberate"
_NO_DERIVATIVE = "gradgate_no_derivative"
# Native code has no Python types for a failed allocation. Its error starts with the frame of PyTorch's
# allocator, the type in C++, or XLA's status code.
_FAILED_ALLOCATIONS = ("[enforce fail at alloc_cpu.cpp:", "std::bad_alloc", "RESOURCE_EXHAUSTED:")
_CUDA_ERROR_MEMORY_ALLOCATION = 2


class Unsupported(Exception):
    """The layer cannot do this at all. The message says what would enable it."""


class CaseError(ValueError):
    """A case is not written as gradgate expects. The message is complete as it stands."""


def is_out_of_memory(error: BaseException) -> bool:
    torch = sys.modules.get("torch")
    if isinstance(error, MemoryError) or (torch and isinstance(error, torch.cuda.OutOfMemoryError)):
        return True
    if isinstance(error, getattr(torch, "AcceleratorError", ())):
        return getattr(error, "error_code", None) == _CUDA_ERROR_MEMORY_ALLOCATION
    native = isinstance(error, RuntimeError) and not is_deliberate(error)
    return native and str(error).startswith(_FAILED_ALLOCATIONS)


def innermost(error: BaseException) -> TracebackType | None:
    trace = error.__traceback__
    while trace is not None and trace.tb_next is not None:
        trace = trace.tb_next
    return trace


def is_deliberate(error: BaseException) -> bool:
    """Whether a `raise` or an `assert` outside gradgate threw it, or one of autograd's checks."""
    if hasattr(error, _DELIBERATE):
        return True
    if (last := innermost(error)) is None:
        return False
    code = last.tb_frame.f_code
    raises = dis.opname[code.co_code[last.tb_lasti]] == "RAISE_VARARGS"
    # A module's `__getattr__` raises in Python's place, for an attribute that is missing.
    return raises and code.co_name != "__getattr__" and not code.co_filename.startswith(_OURS[0])


def mark_deliberate(error: BaseException) -> None:
    setattr(error, _DELIBERATE, True)


def lacks_derivative(error: BaseException) -> bool:
    """Whether the framework threw it because an operator cannot be differentiated by some argument."""
    return hasattr(error, _NO_DERIVATIVE)


def mark_no_derivative(error: BaseException) -> None:
    setattr(error, _NO_DERIVATIVE, True)


def describe(error: BaseException) -> str:
    """The type, the message and the innermost line of the user's own code, in one paragraph."""
    text = str(error).strip().partition("\nException raised from ")[0]
    if not isinstance(error, Unsupported | CaseError):
        if len(text) > _LONGEST_MESSAGE:
            text = text[:_LONGEST_MESSAGE] + "..."
        place = "".join(f" ({Path(last.filename).name}:{last.lineno})" for last in user_frames(error)[-1:])
        text = f"{type(error).__name__}: {text}".removesuffix(": ") + place
    return _encodable(text)


def trace(error: BaseException) -> str:
    """Lines to follow the description: the user's own frames, innermost last, and the error's cause."""
    if isinstance(error, Unsupported | CaseError):
        return ""
    frames = user_frames(error)
    lines = [f"  {_shown(each.filename)}:{each.lineno} in {each.name}: {each.line}" for each in frames]
    lines = [line.removesuffix(": ")[:_LONGEST_LINE] for line, _ in groupby(lines)][-_MOST_FRAMES:]
    if hasattr(error, _FORWARD) and lines:
        lines.insert(0, "in the backward of:")
    if error.__cause__ is not None:
        lines.append(f"caused by {describe(error.__cause__)}")
    return _encodable("".join(f"\n{line}" for line in lines))


def user_frames(error: BaseException) -> list[FrameSummary]:
    """Outside gradgate, Python and installed packages; failing that, in packages that are no framework."""
    frames: list[FrameSummary] = getattr(error, _FORWARD, None) or extract_tb(error.__traceback__)
    frames = [each for each in frames if not each.filename.startswith(_OURS) and not _is_framework(each)]
    return [each for each in frames if not each.filename.startswith(_INSTALLED)] or frames


def blame_forward(error: BaseException, stack: list[FrameSummary]) -> None:
    """Gives an error of the backward the frames of the forward that made its node."""
    # The stack goes on outward, through gradgate and into whoever called it.
    entry = [
        i for i, each in enumerate(stack) if each.filename.startswith(_OURS[0]) and each.name == "call_layer"
    ]
    setattr(error, _FORWARD, stack[entry[0] :] if entry else [])


def _is_framework(frame: FrameSummary) -> bool:
    if frame.filename.startswith(_INSTALLED):
        return not _FRAMEWORKS.isdisjoint(Path(frame.filename).parts)
    return frame.filename.startswith(get_path("stdlib"))


def _shown(file: str) -> str:
    return file.removeprefix(f"{WORKING_FOLDER}{os.sep}")


def _encodable(text: str) -> str:
    return text.encode(errors="backslashreplace").decode()
