"""Where an object holds its arrays, for those that can only be replaced."""

import operator
from collections import defaultdict
from collections.abc import Iterator
from types import FunctionType
from typing import Any

from gradgate._case import tree


def _within(value: Any) -> Iterator[Any]:
    """A tuple cannot change either, so its holder is the holder of all that is in it."""
    if isinstance(value, tuple):
        yield from (part for item in value for part in _within(item))
    else:
        yield value


def _replaced(value: Any, old: Any, new: Any) -> Any:
    if isinstance(value, tuple):
        return tree.rebuild_tuple(value, [_replaced(item, old, new) for item in value])
    return new if value is old else value


class Places:
    def __init__(self, root: object) -> None:
        self._places: dict[int, list[tuple[Any, Any]]] = defaultdict(list)  # By the id of an array.
        for _, holder in tree.walk(root):
            if isinstance(holder, dict | list):
                held: dict[Any, Any] = dict(holder if isinstance(holder, dict) else enumerate(holder))
            elif tree.is_array(holder) or isinstance(holder, (FunctionType, tuple, *tree.SINGLETONS)):
                continue
            else:
                held = tree.attributes(holder)
            for key, value in held.items():
                for array in filter(tree.is_array, _within(value)):
                    self._places[id(array)].append((holder, key))

    def replace(self, old: Any, new: Any) -> bool:
        """Returns whether `old` was held anywhere."""
        places = self._places.pop(id(old), [])
        for holder, key in places:
            get: Any = operator.getitem if isinstance(holder, dict | list) else getattr
            put: Any = operator.setitem if isinstance(holder, dict | list) else object.__setattr__
            put(holder, key, _replaced(get(holder, key), old, new))
        self._places[id(new)] += places
        return bool(places)
