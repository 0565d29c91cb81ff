"""The keyword parameters of a case function, which `--set` gives as text."""

import ast
import inspect
import sys
from collections.abc import Callable


def parameters_of(factory: Callable[..., object]) -> list[str]:
    try:
        listed = inspect.signature(factory).parameters.values()
    except (TypeError, ValueError):
        return []
    return [each.name for each in listed if each.kind in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY)]


def parse_argument(text: str) -> object:
    """A literal, a PyTorch type such as torch.bfloat16, or else the text itself."""
    package, _, name = text.partition(".")
    if package == "torch" and (torch := sys.modules.get(package)):
        value = getattr(torch, name, None)
        if isinstance(value, torch.dtype):
            return value
    try:
        return ast.literal_eval(text)
    except (ValueError, TypeError, SyntaxError, RecursionError):
        return text
