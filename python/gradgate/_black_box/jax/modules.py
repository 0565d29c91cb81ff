"""Takes the modules of Flax, Equinox and plain pytrees apart into named arrays, and puts them together."""

import copy
import io
import pickle
import sys
from abc import ABC, abstractmethod
from typing import Any

import jax
import jax.numpy as jnp
import numpy
from jax import tree_util

from gradgate._adapter.replica import Replica
from gradgate._black_box.programs import Arrays
from gradgate._case import tree

_SLOT_TYPES = ("float64", "float32", "float16", "bfloat16", "complex", "bool", "int", "uint")


def is_slot(value: object) -> bool:
    """Whether this is an array of a type that the harness holds. Others, such as keys, are left alone."""
    if not isinstance(value, jax.Array | numpy.ndarray):
        return False
    return value.dtype.name.startswith(_SLOT_TYPES) and value.dtype.name[-2:] not in ("t2", "t4")


def is_key(value: object) -> bool:
    return isinstance(value, jax.Array) and jax.dtypes.issubdtype(value.dtype, jax.dtypes.prng_key)


def is_inexact(array: Any) -> bool:
    return bool(jnp.issubdtype(array.dtype, jnp.inexact))


def _dotted(path: Any) -> str:
    return "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in path).removeprefix(".")


def _steps(path: Any) -> list[Any]:
    return [
        next(getattr(each, name) for name in ("name", "key", "idx") if hasattr(each, name)) for each in path
    ]


class Module(ABC):
    """One module. It is never changed: each call gets a new one from `build`."""

    mode: str | None = None  # As it was given.

    def __init__(self, given: Any) -> None:
        self.given = given

    @abstractmethod
    def arrays(self, module: Any) -> Arrays:
        """Of the given module, or of one that `build` made."""

    @abstractmethod
    def role(self, name: str) -> str:
        """Of a floating array."""

    @abstractmethod
    def build(self, arrays: Arrays, mode: str | None, key: Any) -> Any:
        """With these arrays, in this mode, and drawing from this key if there is one."""

    @abstractmethod
    def copy(self, module: Any) -> Any: ...

    @abstractmethod
    def save(self, module: Any) -> bytes: ...

    @abstractmethod
    def load(self, module: Any, checkpoint: bytes) -> Any: ...


class Pytree(Module):
    def __init__(self, given: Any, role: str = "parameter") -> None:
        super().__init__(given)
        self._role = role
        held = {id(array): name for name, array in reversed(tree.arrays(given).items())}
        self._names: dict[int, str] = {}  # By place among the leaves.
        for place, (path, leaf) in enumerate(tree_util.tree_leaves_with_path(given)):
            if is_slot(leaf):
                unnamed = any(isinstance(step, tree_util.FlattenedIndexKey) for step in path)
                name = held.get(id(leaf), "") if unnamed else _dotted(_steps(path))
                self._names[place] = name if name and name not in self._names.values() else f"leaf{place}"
        own = [id(array) for array in self.arrays(given).values()]
        # Not through its own way of unflattening, where possible, so that `clone` can test that.
        self._by_attribute = Replica().is_plain(given) and len(held.keys() & own) == len(own)

    def arrays(self, module: Any) -> Arrays:
        leaves = tree_util.tree_leaves(module)
        return {name: leaves[place] for place, name in self._names.items()}

    def role(self, name: str) -> str:
        return self._role

    def build(self, arrays: Arrays, mode: str | None, key: Any) -> Any:
        leaves, structure = tree_util.tree_flatten(self.given)
        if self._by_attribute:
            return Replica({id(leaves[place]): arrays[name] for place, name in self._names.items()})(
                self.given
            )
        return structure.unflatten(arrays.get(self._names.get(i, ""), leaf) for i, leaf in enumerate(leaves))

    def copy(self, module: Any) -> Any:
        return tree_util.tree_map(lambda leaf: leaf, module)

    def save(self, module: Any) -> bytes:
        leaves = enumerate(tree_util.tree_leaves(module))
        return pickle.dumps({place: x for place, x in leaves if is_slot(x) or isinstance(x, int | float)})

    def load(self, module: Any, checkpoint: bytes) -> Any:
        leaves, structure = tree_util.tree_flatten(module)
        saved = pickle.loads(checkpoint)
        return structure.unflatten(saved.get(place, leaf) for place, leaf in enumerate(leaves))


class Equinox(Pytree):
    def __init__(self, given: Any, role: str = "parameter") -> None:
        super().__init__(given, role)
        self._by_attribute = False
        leaves = tree_util.tree_leaves_with_path(given)
        if flags := [leaf for path, leaf in leaves if _steps(path)[-1:] == ["inference"]]:
            self.mode = "eval" if all(flags) else "train"

    def build(self, arrays: Arrays, mode: str | None, key: Any) -> Any:
        module = super().build(arrays, mode, key)
        if self.mode in (None, mode):
            return module
        return sys.modules["equinox"].nn.inference_mode(module, mode == "eval")

    def save(self, module: Any) -> bytes:
        file = io.BytesIO()
        sys.modules["equinox"].tree_serialise_leaves(file, module)
        return file.getvalue()

    def load(self, module: Any, checkpoint: bytes) -> Any:
        return sys.modules["equinox"].tree_deserialise_leaves(io.BytesIO(checkpoint), module)


class Nnx(Module):
    def __init__(self, given: Any) -> None:
        super().__init__(given)
        self._nnx = nnx = sys.modules["flax.nnx"]
        self._graph, self._state = nnx.split(given)
        self._parameters = set(self._named(nnx.state(given, nnx.Param)))
        self._names = set(self._named(nnx.state(given, nnx.Not(nnx.RngState))))
        parts = (part for _, part in nnx.iter_graph(given) if isinstance(part, nnx.Module))
        names = ("deterministic", "use_running_average")
        if flags := [vars(part)[name] for part in parts for name in names if name in vars(part)]:
            self.mode = "eval" if all(flags) else "train"

    @staticmethod
    def _name(path: Any) -> str:
        """Without the last step, if that goes into a variable."""
        inside = isinstance(path[-1], tree_util.GetAttrKey) and path[-1].name in ("value", "raw_value")
        return _dotted(_steps(path[:-1] if inside else path))

    def _named(self, state: Any) -> Arrays:
        return {
            self._name(path): leaf for path, leaf in tree_util.tree_leaves_with_path(state) if is_slot(leaf)
        }

    def arrays(self, module: Any) -> Arrays:
        return {name: x for name, x in self._named(self._nnx.state(module)).items() if name in self._names}

    def role(self, name: str) -> str:
        return "parameter" if name in self._parameters else "buffer"

    def build(self, arrays: Arrays, mode: str | None, key: Any) -> Any:
        leaves, structure = tree_util.tree_flatten_with_path(self._state)

        def leaf(place: int, path: Any, old: Any) -> Any:
            if key is not None and is_key(old):
                return jax.random.split(jax.random.fold_in(key, place), old.shape)
            return arrays.get(self._name(path), old)

        state = structure.unflatten(leaf(place, *each) for place, each in enumerate(leaves))
        module = self._nnx.merge(self._graph, state)
        if self.mode not in (None, mode):
            module.train() if mode == "train" else module.eval()
        return module

    def copy(self, module: Any) -> Any:
        return self._nnx.clone(module)

    def save(self, module: Any) -> bytes:
        return pickle.dumps(
            self._nnx.to_pure_dict(self._nnx.state(module, self._nnx.Not(self._nnx.RngState)))
        )

    def load(self, module: Any, checkpoint: bytes) -> Any:
        self._nnx.update(module, pickle.loads(checkpoint))
        return module


class Linen(Module):
    """A module that is bound to its variables."""

    def __init__(self, given: Any) -> None:
        super().__init__(given)
        self._unbound, self._variables = given.unbind()

    @staticmethod
    def _name(path: Any) -> str:
        return _dotted(_steps(path)).removeprefix("params.")

    def arrays(self, module: Any) -> Arrays:
        own = {name: module.variables[name] for name in self._variables}
        return {
            self._name(path): leaf for path, leaf in tree_util.tree_leaves_with_path(own) if is_slot(leaf)
        }

    def role(self, name: str) -> str:
        return "buffer" if name.partition(".")[0] in set(self._variables) - {"params"} else "parameter"

    def _bind(self, variables: Any, key: Any) -> Any:
        streams = None if key is None else {"params": key}  # Every other stream falls back on this one.
        return self._unbound.bind(variables, rngs=streams, mutable=[n for n in variables if n != "params"])

    def build(self, arrays: Arrays, mode: str | None, key: Any) -> Any:
        variables = tree_util.tree_map_with_path(lambda at, x: arrays.get(self._name(at), x), self._variables)
        return self._bind(variables, key)

    def copy(self, module: Any) -> Any:
        unbound, variables = module.unbind()
        return unbound.clone().bind(copy.deepcopy(variables))

    def save(self, module: Any) -> bytes:
        return bytes(sys.modules["flax"].serialization.to_bytes(module.variables))

    def load(self, module: Any, checkpoint: bytes) -> Any:
        return self._bind(sys.modules["flax"].serialization.from_bytes(module.variables, checkpoint), None)


def is_instance(value: object, package: str, name: str = "Module") -> bool:
    """Without importing the package."""
    return isinstance(value, getattr(sys.modules.get(package), name, ()))


def kind_of(value: Any) -> type[Module] | None:
    if is_instance(value, "flax.nnx"):
        return Nnx
    if is_instance(value, "flax.linen"):
        return Linen if value.scope is not None else None
    if is_instance(value, "equinox"):
        return Equinox
    return Pytree if callable(value) and not tree_util.all_leaves([value]) else None
