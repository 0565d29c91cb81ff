"""All that a JAX layer holds, as named arrays: its modules', and those that it closes over."""

import re
from typing import Any

import jax
import jax.numpy as jnp

from gradgate._adapter.replica import Replica
from gradgate._black_box.jax.modules import Equinox, Module, Pytree, is_inexact, is_instance, is_slot, kind_of
from gradgate._black_box.programs import Arrays
from gradgate._case import tree
from gradgate._case.layer import Example

_WRAPPERS = re.compile(r"(?<!\w)(__wrapped__|_?fun)\.")  # Where jit and vmap keep the user's function.
_STATE = "state"  # The name of an Equinox state, which is passed in beside the inputs and returned.


def is_state(value: object) -> bool:
    return is_instance(value, "equinox.nn", "State")


class _Rebuilding(Replica):
    def copy_array(self, array: Any) -> Any:
        return array

    def copy_opaque(self, value: Any) -> Any:
        if not self._follows(value):
            return value
        # A compiled function keeps the arrays that it was first traced with.
        return (
            self(value.__wrapped__) if isinstance(value, jax.stages.Wrapped) else super().copy_opaque(value)
        )


def _joined(prefix: str, name: str) -> str:
    return f"{prefix}.{name}" if prefix and not name.startswith("[") else prefix + name


class Holdings:
    def __init__(self, layer: Any, example: Example) -> None:
        self.layer = layer
        self.modules: dict[str, Module] = {}
        self.captured: Arrays = {}  # As the layer has them.
        first_names: dict[int, str] = {}
        for path, part in tree.walk(layer, stop=lambda part: kind_of(part) is not None):
            name = _WRAPPERS.sub("", path)
            if kind := kind_of(part):
                self.modules[name] = kind(part)
            elif isinstance(part, jax.Array) and is_slot(part) and is_inexact(part):
                self.captured[first_names.setdefault(id(part), name)] = part
        for state in filter(is_state, (*example.args, *example.kwargs.values())):
            self.modules[_STATE] = Equinox(state, "buffer")
        self.tables: dict[str, Arrays] = {"parameter": dict(self.captured), "frozen": {}, "buffer": {}}
        for prefix, module in self.modules.items():
            for name, array in module.arrays(module.given).items():
                role = module.role(name) if is_inexact(array) else "buffer"
                self.tables[role][_joined(prefix, name)] = jnp.array(array)

    @property
    def mode(self) -> str | None:
        return next((module.mode for module in self.modules.values() if module.mode), None)

    def arrays(self) -> Arrays:
        return {name: array for table in self.tables.values() for name, array in table.items()}

    def leave_captured(self) -> None:
        """For a layer that cannot take other arrays in their places."""
        for name in self.captured:
            del self.tables["parameter"][name]
        self.captured = {}

    def build(self, arrays: Arrays, mode: str | None, key: Any = None) -> dict[str, Any]:
        """Each module anew."""
        built = {}
        for place, (prefix, module) in enumerate(self.modules.items()):
            own = {name: arrays[_joined(prefix, name)] for name in module.arrays(module.given)}
            built[prefix] = module.build(own, mode, None if key is None else jax.random.fold_in(key, place))
        return built

    def assemble(self, built: dict[str, Any], arrays: Arrays, example: Example) -> tuple[Any, Example]:
        """The layer and its arguments, with these modules and arrays in the places of the given ones."""
        known = {id(self.modules[prefix].given): module for prefix, module in built.items()}
        known |= {id(array): arrays[name] for name, array in self.captured.items()}

        def current(value: Any) -> Any:
            return built[_STATE] if is_state(value) else value

        args, kwargs = tuple(map(current, example.args)), {k: current(v) for k, v in example.kwargs.items()}
        return _Rebuilding(known)(self.layer) if known else self.layer, Example(args, kwargs)

    def read(self, built: dict[str, Any]) -> Arrays:
        found = ((prefix, self.modules[prefix].arrays(module)) for prefix, module in built.items())
        return {_joined(prefix, name): array for prefix, arrays in found for name, array in arrays.items()}

    def adopt(self, loaded: dict[str, Any]) -> None:
        """Takes on the arrays of these modules, and the plain numbers that a checkpoint may hold too."""
        arrays = self.read(loaded)
        for table in self.tables.values():
            table.update({name: jnp.array(arrays[name]) for name in table if name in arrays})
        if isinstance(root := self.modules[""], Pytree):
            self.layer = root.given = loaded[""]

    def take_state(self, built: dict[str, Any], returned: Any) -> tuple[Any, Arrays]:
        """What a call returned, without any state, and the buffers after that call."""
        after = {prefix: module for prefix, module in built.items() if prefix != _STATE}
        if _STATE in built:
            leaves, structure = jax.tree_util.tree_flatten(returned, is_leaf=is_state)
            after.update((_STATE, leaf) for leaf in leaves if is_state(leaf))
            returned = structure.unflatten(None if is_state(leaf) else leaf for leaf in leaves)
        return returned, {name: x for name, x in self.read(after).items() if name in self.tables["buffer"]}
