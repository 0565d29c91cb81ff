"""Finds where a forward takes values off the tape, and holds those values constant in later forwards.

Backward treats a cut value as a constant. So once the forward does too, its slopes are what backward gives.
"""

import weakref
from collections import Counter
from collections.abc import Hashable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from gradgate._adapter.estimators import Node, estimator_cuts
from gradgate._torch.dispatch.places import layer_frames, place_of
from gradgate._torch.instance.conditions import uncompiled

Cut = tuple[str, int]  # A line, and how many cuts it has made before.

_DETACHING = frozenset({"detach", "detach_", "data"})
_COPYING_OUT = frozenset({"item", "tolist", "__float__", "tensor"})
_METADATA = frozenset({"__get__", "size", "dim", "numel", "__len__", "is_floating_point", "stride"})
_SIGNS = {"add": (1, 1), "sub": (1, -1), "subtract": (1, -1), "neg": (-1,), "negative": (-1,)}
_STEPS = frozenset(
    {"round", "floor", "ceil", "trunc", "fix", "sign", "sgn", "heaviside", "floor_divide", "floordiv"}
    | {"bernoulli", "poisson", "normal", "rand", "randn", "rand_like", "randn_like", "uniform"}
    | {"embedding", "gather", "index_select", "take", "take_along_dim"}
)
_COPYING = frozenset({"to", "float", "double", "type_as", "contiguous", "clone"})
_REMAINDERS = frozenset({"frac", "remainder", "fmod", "mod"})
_WRITING = frozenset({"__setitem__", "__set__", "__iadd__", "__isub__", "__imul__", "__itruediv__"})


def _name_of(func: Any) -> str:
    name = getattr(func, "__name__", "")
    is_data = name == "__get__" and func.__self__ is vars(torch._C.TensorBase)["data"]
    return "data" if is_data else name


def _tensors_in(args: tuple[Any, ...], kwargs: dict[str, Any]) -> list[Tensor]:
    values = (*args, *kwargs.values())
    nested = (item for value in values for item in (value if isinstance(value, list | tuple) else (value,)))
    return [item for item in nested if isinstance(item, Tensor)]


def _is_written(name: str) -> bool:
    """Of the function's first argument."""
    return name in _WRITING or (name.endswith("_") and not name.endswith("__") and name != "detach_")


def _is_step(name: str, tensors: list[Tensor], kwargs: dict[str, Any], result: Tensor) -> bool:
    if name in _STEPS or kwargs.get("rounding_mode") or name.startswith("fake_quantize"):
        return True
    if name == "getitem":
        return len(tensors) > 1
    return name in ("to", "half", "bfloat16") and result.element_size() < tensors[0].element_size()


def _has_own_rule(name: str, kwargs: dict[str, Any]) -> bool:
    """Whether PyTorch's backward of this call is meant to differ from its slope."""
    renormalises = kwargs.get("max_norm") is not None or bool(kwargs.get("scale_grad_by_freq"))
    return name == "register_hook" or "fake_quant" in name or (name.startswith("embedding") and renormalises)


def _address(tensor: Tensor) -> int:
    try:
        return int(tensor.untyped_storage()._cdata)
    except RuntimeError:  # A sparse or mapped tensor has no storage.
        return id(tensor)


class _Cutting(TorchFunctionMode):
    """Numbers the cuts of one forward, alike in every forward that takes the same path."""

    def __init__(self) -> None:
        super().__init__()
        self._counts: Counter[str] = Counter()

    @contextmanager
    def watching(self) -> Iterator[None]:
        with uncompiled(), self:
            yield

    def cut(self, name: Cut, source: Tensor, value: Tensor) -> Tensor:
        """Returns what the layer gets in place of `value`."""
        raise NotImplementedError

    def called(self, name: str, args: tuple[Any, ...], kwargs: dict[str, Any], result: Any) -> None:
        """Hears of every call but the detaches."""

    def _next(self, source: Tensor, value: Tensor) -> Tensor:
        place = place_of(layer_frames())
        self._counts[place] += 1
        with torch._C.DisableTorchFunction():
            return self.cut((place, self._counts[place]), source, value)

    def _argument(self, value: Any) -> Any:
        return (
            self._next(value, value.detach()) if isinstance(value, Tensor) and value.requires_grad else value
        )

    def _hard_sample(self, func: Any, logits: Tensor, kwargs: dict[str, Any]) -> Tensor:
        """As gumbel_softmax computes it, where a mode cannot see."""
        soft = func(logits, **kwargs | {"hard": False})
        axis = kwargs.get("dim", -1)
        with self:
            hard = torch.zeros_like(soft).scatter_(axis, soft.max(axis, keepdim=True)[1], 1.0)
            sample: Tensor = hard - soft.detach() + soft
        return sample

    def __torch_function__(
        self, func: Any, types: Any, args: tuple[Any, ...] = (), kwargs: Any = None
    ) -> Any:
        name, kwargs = _name_of(func), kwargs or {}
        if name in _METADATA:
            return func(*args, **kwargs)
        if name == "gumbel_softmax" and kwargs.get("hard"):
            return self._hard_sample(func, args[0], kwargs)
        # The forward of a custom Function is off the tape too, but its backward stands in for it.
        if torch._C._is_fwd_grad_enabled():
            if name in _DETACHING and args and args[0].requires_grad:
                return self._next(args[0], func(*args, **kwargs))
            if name in _COPYING_OUT or not torch.is_grad_enabled():
                kept = int(_is_written(name))
                args = (*args[:kept], *map(self._argument, args[kept:]))
        result = func(*args, **kwargs)
        with torch._C.DisableTorchFunction():
            self.called(name, args, kwargs, result)
        return result


class CutFinder(_Cutting):
    def __init__(self, records: bool = False) -> None:
        super().__init__()
        self.cuts: list[Cut] = []
        self.estimators: set[Hashable] = (
            set()
        )  # Those among the cuts that a straight-through estimator makes.
        self.values: dict[Cut, Tensor] = {}
        # Backward may differ from the slopes for a reason that holding the cuts does not remove.
        self.unexplained = False
        self._records = records
        self._nodes: dict[int, tuple[weakref.ref[Tensor], Node]] = {}
        self._aliases: dict[int, list[tuple[Cut, weakref.ref[Tensor]]]] = {}

    def _node(self, tensor: Tensor) -> Node:
        known, node = self._nodes.get(id(tensor), (None, None))
        if node is None or known is None or known() is not tensor:
            node = self._bind(tensor, Node(tensor.numel(), stepped=not tensor.is_floating_point()))
        return node

    def _bind(self, tensor: Tensor, node: Node) -> Node:
        self._nodes[id(tensor)] = (weakref.ref(tensor), node)
        return node

    def cut(self, name: Cut, source: Tensor, value: Tensor) -> Tensor:
        self.cuts.append(name)
        if self._records:
            self.values[name] = value.clone()
        self._bind(value, self._node(source).cut_off(name))
        self._aliases.setdefault(_address(value), []).append((name, weakref.ref(source)))
        return value

    def _written(self, target: Tensor) -> None:
        """A write through a cut, as in `weight.data.clamp_()`, must go on reaching its source."""
        if target.requires_grad:
            self.unexplained |= not torch.is_grad_enabled()
            return
        for name, reference in self._aliases.get(_address(target), ()):
            if (source := reference()) is not None and source is not target:
                self.values.pop(name, None)
                self.unexplained = True

    def called(self, name: str, args: tuple[Any, ...], kwargs: dict[str, Any], result: Any) -> None:
        tensors = _tensors_in(args, kwargs)
        if _has_own_rule(name, kwargs) or (name == "__set__" and tensors[0].requires_grad):
            self.unexplained = True
        if _is_written(name) and tensors:
            self._written(result := tensors[0])
        name = name.strip("_")
        if name.endswith("_like") or name.startswith("new_"):
            tensors = []
        elif name.endswith("_as") or name == "to":
            tensors = tensors[:1]
        nodes = [self._node(tensor) for tensor in tensors]
        for made in _tensors_in((result,), {}):
            if name in _COPYING and made is tensors[0]:
                continue
            if not (made.is_floating_point() or made.is_complex()) or _is_step(name, tensors, kwargs, made):
                self._bind(made, Node(made.numel(), stepped=True))
                continue
            if name in _COPYING or (name in _REMAINDERS and nodes[0].size == made.numel()):
                self._bind(made, nodes[0] if name in _COPYING else nodes[0].remainder())
                continue
            node = self._bind(made, Node(made.numel(), any(each.stepped for each in nodes), nodes))
            if len(_SIGNS.get(name, ())) == len(nodes) > 0 and "alpha" not in kwargs:
                node.terms = list(zip(_SIGNS[name], nodes, strict=True))
                if self.cuts:
                    self.estimators |= estimator_cuts(node)

    def places(self, every_cut: bool) -> list[str]:
        return list(dict.fromkeys(cut[0] for cut in self.cuts if every_cut or cut in self.estimators))

    def recorded(self, every_cut: bool) -> dict[Cut, Tensor]:
        return {cut: value for cut, value in self.values.items() if every_cut or cut in self.estimators}


class CutHolder(_Cutting):
    def __init__(self, values: Mapping[Cut, Tensor]) -> None:
        super().__init__()
        self._values = values

    def cut(self, name: Cut, source: Tensor, value: Tensor) -> Tensor:
        held = self._values.get(name)
        return held.clone() if held is not None and held.shape == value.shape else value
