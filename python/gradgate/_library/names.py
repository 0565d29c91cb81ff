"""Names a watched call by what the caller wrote: the constructor's arguments, and those of the call.

A baseline finds a case by its name, so a name must not follow what a module keeps on itself. That depends on
earlier calls, and changes with every edit of the class.
"""

import dataclasses
import hashlib
import inspect
import os
import re
import sys
import weakref
from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial, wraps
from types import FrameType, SimpleNamespace
from typing import Any

import torch
from torch import Tensor

from gradgate._adapter.subject import class_name
from gradgate._case.inputs import named_arrays
from gradgate._case.layer import Example
from gradgate._library.traits import is_atom, layout_of

_COSMETIC = re.compile(r"(^|_)(verbose|verbosity|debug|quiet|silent|progress|logger|log_level)($|_)")
_DEEPEST = 4


def _constructor(module: object, frame: FrameType | None) -> FrameType | None:
    """The outermost call of `__init__` on this object, among the nearest frames."""
    found = None
    while frame is not None:
        code = frame.f_code
        if code.co_name == "__init__":
            if not code.co_argcount or frame.f_locals.get(code.co_varnames[0]) is not module:
                break
            found = frame
        frame = frame.f_back
    return found


def _is_default(value: object, usual: object) -> bool:
    return value is usual or (is_atom(value) and is_atom(usual) and value == usual)


def _given(cls: type, frame: FrameType) -> dict[str, Any]:
    """Without the arguments that are at their defaults, so that a new option renames nothing."""
    names, rest, keywords, values = inspect.getargvalues(frame)
    given = {name: values[name] for name in (*names[1:], rest) if name in values}
    given |= values.get(keywords or "") or {}
    for name, parameter in inspect.signature(cls.__init__).parameters.items():  # type: ignore[misc]
        if name in given and _is_default(given[name], parameter.default):
            del given[name]
    return given


class Names:
    def __init__(self) -> None:
        self._built: dict[int, str] = {}  # For each living module, the arguments of its constructor.

    @contextmanager
    def watching_constructors(self, wanted: Callable[[], bool]) -> Iterator[None]:
        original = torch.nn.Module.__init__

        @wraps(original)
        def initialise(module: torch.nn.Module, /, *args: Any, **kwargs: Any) -> None:
            original(module, *args, **kwargs)
            if (
                not torch.compiler.is_compiling()
                and wanted()
                and (frame := _constructor(module, sys._getframe(1)))
            ):
                with suppress(Exception):  # The program that is watched must go on.
                    self._built[id(module)] = self._label(_given(type(module), frame))
                    weakref.finalize(module, self._built.pop, id(module), None)

        torch.nn.Module.__init__ = initialise  # type: ignore[method-assign, assignment]
        try:
            yield
        finally:
            torch.nn.Module.__init__ = original  # type: ignore[method-assign]

    def of_call(self, layer: Any, example: Example, autocast: object) -> str:
        """Such as "zoo.Block(2x3)@1f0c2d7e"."""
        arrays = named_arrays(example).values()
        facts = [self._label(layer), self._label(example.args), self._label(example.kwargs), str(autocast)]
        facts += [str(getattr(each, "requires_grad", False)) for each in arrays]
        if isinstance(layer, torch.nn.Module):
            facts += [f"{layout_of(x)}{x.requires_grad}" for x in layer.parameters()]
        digest = hashlib.sha256(repr(facts).encode(errors="replace")).hexdigest()
        sizes = ((0,) if getattr(each, "is_nested", False) else getattr(each, "shape", ()) for each in arrays)
        shapes = ",".join("x".join(map(str, each)) for each in sizes)
        return f"{class_name(layer if isinstance(layer, type) else type(layer))}({shapes[:60]})@{digest[:8]}"

    def _label(self, value: Any, depth: int = 0) -> str:
        """The same in every process."""
        inner = partial(self._label, depth=depth + 1)
        if isinstance(value, Tensor):
            return layout_of(value)
        if isinstance(value, torch.nn.Module):
            return hashlib.sha256(
                f"{class_name(type(value))}{self._built.get(id(value), '')}".encode(errors="replace")
            ).hexdigest()
        if isinstance(value, str) and os.path.isabs(value):  # Such as pytest's tmp_path.
            return "path"
        if is_atom(value) and type(value) is not object:
            return repr(value)
        if isinstance(value, tuple | list) and depth < _DEEPEST:
            return f"[{', '.join(map(inner, value))}]"
        if isinstance(value, dict) and depth < _DEEPEST:
            items = ((inner(key), each) for key, each in value.items() if not _COSMETIC.search(str(key)))
            return f"{{{', '.join(sorted(f'{key}: {inner(each)}' for key, each in items))}}}"
        if isinstance(value, SimpleNamespace | Namespace):
            return inner(vars(value))
        if dataclasses.is_dataclass(value) and not isinstance(value, type):
            held = {each: getattr(value, each.name, None) for each in dataclasses.fields(value)}
            return inner({each.name: x for each, x in held.items() if not _is_default(x, each.default)})
        if isinstance(value, partial):
            return inner((value.func, value.args, value.keywords))
        return (
            value.__qualname__
            if inspect.isroutine(value) or isinstance(value, type)
            else class_name(type(value))
        )
