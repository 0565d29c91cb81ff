"""Reads the tables that PyTorch tests its own operators and modules with: op_db and module_db."""

import importlib
import sys
import unittest
import warnings
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache, partial
from importlib.util import find_spec
from types import ModuleType
from typing import Any, NamedTuple

import torch
from torch.utils._pytree import tree_leaves, tree_map

from gradgate._adapter.errors import Unsupported
from gradgate._adapter.generators import preserved
from gradgate._torch.devices.engines import engine_named
from gradgate._torch.instance.memory import dense

# An operator is sampled in the first of these that the CPU has.
_DTYPES = (torch.float32, torch.complex64, torch.int64, torch.bool)


def internal(name: str) -> Any:
    """One of PyTorch's test modules. They import expecttest only for a base class, so a stand-in serves."""
    if "expecttest" not in sys.modules and not find_spec("expecttest"):
        stand_in = sys.modules["expecttest"] = ModuleType("expecttest")
        vars(stand_in)["TestCase"] = unittest.TestCase
    return importlib.import_module(f"torch.testing._internal.{name}")


class Sample(NamedTuple):
    layer: Callable[..., Any]
    args: tuple[Any, ...]
    kwargs: dict[str, Any]

    def arguments(self, engine: str) -> tuple[tuple[Any, ...], dict[str, Any]]:
        """An operator that is told a device is told the engine's."""
        device = "cpu" if engine == "reference" else engine_named(engine).device

        def place(value: Any) -> Any:
            return device if isinstance(value, str | torch.device) and str(value) == "cpu" else value

        return tree_map(place, self.args), tree_map(place, self.kwargs)

    def tensors(self) -> list[torch.Tensor]:
        return list(filter(torch.is_tensor, tree_leaves((self.args, self.kwargs))))


@dataclass(frozen=True, eq=False)
class Entry:
    name: str
    tag: str
    generate: Callable[[], Iterable[Sample]]

    def samples(self, count: int) -> list[Sample]:
        """Up to `count`, evenly spaced. They are shared by all callers under one seed of PyTorch's."""
        if chosen := _chosen(self, count, torch.initial_seed()):
            return chosen
        raise Unsupported("none of its samples is dense, and runs on the CPU without an error or NaN")


@lru_cache(maxsize=4)
def _chosen(entry: Entry, count: int, seed: int) -> list[Sample]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        given = [each for each in entry.generate() if all(x.layout is torch.strided for x in each.tensors())]
        # From the end, because the empty and scalar ones tend to come first.
        places = {len(given) - 1 - number * len(given) // count for number in range(count)} if given else ()
        return [given[place] for place in sorted(places, reverse=True) if _is_comparable(given[place])]


def _is_comparable(sample: Sample) -> bool:
    """Some read beyond a view of a larger tensor, which no copy has. Others leave the operator's domain."""
    if isinstance(sample.layer, torch.nn.Module):
        return True
    args, kwargs = tree_map(lambda x: x.clone() if torch.is_tensor(x) else x, (sample.args, sample.kwargs))
    try:
        with preserved():
            results = list(filter(torch.is_tensor, tree_leaves(sample.layer(*args, **kwargs))))
            inputs = [x for x in sample.tensors() if x.requires_grad]
            if inputs and (outputs := [dense(y) for y in results if y.requires_grad]):
                ones = list(map(torch.ones_like, outputs))
                gradients = torch.autograd.grad(outputs, inputs, ones, allow_unused=True)
                results += [each for each in gradients if each is not None]
    except (RuntimeError, AssertionError):
        return False
    return not any(dense(each).isnan().any() for each in results)


class _Operator:
    """With PyTorch's own wrappers, which for instance keep a matrix symmetric where the operator needs it."""

    def __init__(self, info: Any, sample: Any) -> None:
        self._call = partial(info.gradcheck_wrapper, info.op)
        self._finish = sample.output_process_fn_grad

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        try:
            result = self._finish(self._call(*args, **kwargs))
        except NotImplementedError as error:
            raise Unsupported(str(error).partition(". ")[0]) from error
        if isinstance(result, int | float | complex | torch.Size):
            return torch.tensor(result)
        if not any(map(torch.is_tensor, tree_leaves(result))):
            raise Unsupported("it returns no tensor")
        return result


def _operator_samples(info: Any, dtype: torch.dtype) -> Iterator[Sample]:
    differentiable = info.supports_autograd and dtype in info.supported_backward_dtypes("cpu")
    for sample in info.sample_inputs_func(info, "cpu", dtype, requires_grad=differentiable):
        yield Sample(_Operator(info, sample), (sample.input, *sample.args), sample.kwargs)


def _module_samples(info: Any) -> Iterator[Sample]:
    options = {"device": "cpu", "dtype": torch.float32, "requires_grad": True, "training": True}
    for sample in info.module_inputs_func(info, **options):
        if inputs := sample.forward_input:
            module = info.module_cls(*sample.constructor_input.args, **sample.constructor_input.kwargs)
            yield Sample(module, inputs.args, inputs.kwargs)


def entries() -> list[Entry]:
    with preserved(), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        operators, modules = internal("common_methods_invocations"), internal("common_modules")
    # gradgate seeds every pass itself. PyTorch's wrapper asks for a generator that a backend may not have.
    operators.wrapper_set_seed = lambda operator, /, *args, **kwargs: operator(*args, **kwargs)
    found = {}
    for info in operators.op_db:
        dtype = next((each for each in _DTYPES if each in info.supported_dtypes("cpu")), None)
        if dtype is not None and not info.has_nondeterministic_output:
            found[info.full_name] = Entry(info.full_name, "operator", partial(_operator_samples, info, dtype))
    for info in modules.module_db:
        found[info.name] = Entry(info.name, "module", partial(_module_samples, info))
    return list(found.values())
