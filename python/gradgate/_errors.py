"""Exceptions as the harness sees them."""

import traceback
from pathlib import Path
from sysconfig import get_path

_LONGEST_MESSAGE = 1500
_LIBRARIES = (get_path("stdlib"), get_path("purelib"), str(Path(__file__).parent), "<")


class Unsupported(Exception):
    """The layer cannot do this at all. The message says what would enable it."""


class CaseError(ValueError):
    """A case is not written as gradgate expects. The message is complete as it stands."""


def is_out_of_memory(error: BaseException) -> bool:
    """By Python's, NumPy's and JAX's account. The extension knows PyTorch's."""
    return isinstance(error, MemoryError) or str(error).startswith("RESOURCE_EXHAUSTED")


def describe(error: BaseException) -> str:
    """The type, the message and the innermost line of the user's own code, with no stack trace."""
    text = str(error).strip().partition("\nException raised from ")[0]
    if not isinstance(error, Unsupported | CaseError):
        if len(text) > _LONGEST_MESSAGE:
            text = text[:_LONGEST_MESSAGE] + "..."
        text = f"{type(error).__name__}: {text}".removesuffix(": ") + _place(error)
    return text.encode(errors="backslashreplace").decode()


def _place(error: BaseException) -> str:
    for frame, line in reversed(list(traceback.walk_tb(error.__traceback__))):
        if not frame.f_code.co_filename.startswith(_LIBRARIES):
            return f" ({Path(frame.f_code.co_filename).name}:{line})"
    return ""
