"""Routes every call of a custom autograd Function through a callback."""

import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from types import BuiltinMethodType, FunctionType, MethodType
from typing import Any

from torch.autograd import Function

Around = Callable[[type, Callable[..., Any], tuple[Any, ...], dict[str, Any]], Any]
_Alias = tuple[Callable[[Any], None], Any]  # How to bind the name, and what it holds.


def _is_apply(value: Any) -> bool:
    if type(value) not in (BuiltinMethodType, MethodType) or value.__name__ != "apply":
        return False
    return isinstance(value.__self__, type) and issubclass(value.__self__, Function)


def _attributes(holder: object) -> dict[str, Any]:
    namespace = getattr(holder, "__dict__", None)
    return namespace if isinstance(namespace, dict) else {}


def _aliases_in(holder: object) -> list[_Alias]:
    namespace = _attributes(holder)
    return [(partial(namespace.__setitem__, name), x) for name, x in list(namespace.items()) if _is_apply(x)]


def _aliases_closed_over(holder: object) -> Iterator[_Alias]:
    for function in (holder, *_attributes(holder).values()):
        for cell in (function.__closure__ or ()) if type(function) is FunctionType else ():
            with suppress(ValueError):  # The cell is empty.
                if _is_apply(cell.cell_contents):
                    yield partial(setattr, cell, "cell_contents"), cell.cell_contents


class CustomFunctions:
    def __init__(self, holders: Iterable[object]) -> None:
        """Names bound earlier, as in `swish = Swish.apply`, are sought in globals and in `holders`."""
        self._aliases = [alias for each in list(sys.modules.values()) for alias in _aliases_in(each)]
        for holder in holders:
            self._aliases += [*_aliases_in(holder), *_aliases_closed_over(holder)]

    @contextmanager
    def routed(self, around: Around) -> Iterator[None]:
        original = vars(Function)["apply"]

        def apply(cls: type, /, *args: Any, **kwargs: Any) -> Any:
            return around(cls, original.__get__(None, cls), args, kwargs)

        with ExitStack() as stack:
            stack.callback(setattr, Function, "apply", original)
            Function.apply = classmethod(apply)
            for bind, value in self._aliases:
                stack.callback(bind, value)
                bind(partial(apply, value.__self__))
            yield
