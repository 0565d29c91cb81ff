"""A declared step in the place of a layer's forward."""

import inspect
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from gradgate._adapter.errors import CaseError


class Stepping:
    """Each call goes on from the state that the last one left."""

    def __init__(self, step: Callable[..., Any]) -> None:
        self._step = step
        self._state: object = None

    def __call__(self, layer: Any, /, *args: Any, **kwargs: Any) -> Any:
        args, kwargs = self._arguments((layer, *args), kwargs)
        returned = self._step(*args, **kwargs)
        if not isinstance(returned, tuple | list) or len(returned) != 2:
            raise CaseError(f"a step must return the pair (outputs, state), not a {type(returned).__name__}")
        outputs, self._state = returned
        return outputs

    def _arguments(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
        """Keyword inputs stay keywords if the step has them, and else come in order before the state."""
        for call in (((*args, self._state), kwargs), (args, kwargs | {"state": self._state})):
            with suppress(TypeError, ValueError):
                inspect.signature(self._step).bind(*call[0], **call[1])
                return call
        return (*args, *kwargs.values(), self._state), {}
