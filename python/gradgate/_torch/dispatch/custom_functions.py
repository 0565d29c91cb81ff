"""Routes every call of a custom autograd Function through a callback."""

import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from types import BuiltinMethodType, MethodType
from typing import Any

from torch.autograd import Function

Around = Callable[[type, Callable[..., Any], tuple[Any, ...], dict[str, Any]], Any]


def _is_apply(value: Any) -> bool:
    if type(value) not in (BuiltinMethodType, MethodType) or value.__name__ != "apply":
        return False
    return isinstance(value.__self__, type) and issubclass(value.__self__, Function)


class CustomFunctions:
    def __init__(self, holders: Iterable[object]) -> None:
        """Names bound earlier, as in `swish = Swish.apply`, are sought in globals and in `holders`."""
        namespaces = [getattr(each, "__dict__", None) for each in (*sys.modules.values(), *holders)]
        self._aliases = [
            (namespace, name, value)
            for namespace in namespaces
            if isinstance(namespace, dict)
            for name, value in list(namespace.items())
            if _is_apply(value)
        ]

    @contextmanager
    def routed(self, around: Around) -> Iterator[None]:
        original = vars(Function)["apply"]

        def apply(cls: type, /, *args: Any, **kwargs: Any) -> Any:
            return around(cls, original.__get__(None, cls), args, kwargs)

        with ExitStack() as stack:
            stack.callback(setattr, Function, "apply", original)
            Function.apply = classmethod(apply)
            for namespace, name, value in self._aliases:
                stack.callback(namespace.update, {name: value})
                namespace[name] = partial(apply, value.__self__)
            yield
