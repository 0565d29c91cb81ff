"""`--parts`: a case for each distinct submodule and custom function of a model, with its real inputs.

Whatever the parts cannot answer for, such as a declaration about the whole model, keeps the whole case too.
"""

import ctypes
import itertools
import json
import math
import os
import signal
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gradgate import _core
from gradgate._adapter.errors import Unsupported
from gradgate._adapter.generators import seeded
from gradgate._adapter.settings import torch_settings
from gradgate._case import tree
from gradgate._case.cases import Builder, _uses_torch, make_case
from gradgate._case.inputs import Inputs, constant_names, named_arrays
from gradgate._case.layer import Declarations, Layer
from gradgate._case.sweep import arguments_at
from gradgate._loading import targets

if TYPE_CHECKING:
    from gradgate._library.calls import Call

_LARGE = 2**22  # Weights. A model with more is not checked whole unless its author's declarations need that.
_MOST_POINTS = 32  # Of a sweep, at each of which the parts are listed.
# Declarations that hold for each part as they do for the model.
_INHERITED = ("writes_parameters", "expected_warnings", "fixed_shapes", "forward_only")
_SERVED = {*_INHERITED, "surrogate", "tolerances", "writes_inputs"}
_SERVED |= {"examples", "facts", "constants", "keeps_precision", "default_dtype", "forward", "origin"}
# Declarations that excuse the model, and that say nothing of which part they excuse.
_INDIVISIBLE = {"known_failures", "flush", "domains"}


def load(target: str) -> list[_core.Case]:
    return [part for case in targets.load(target) for part in _cases(target, case)]


def _stays_whole(name: str) -> bool:
    """By the command's word: the configuration expects it to fail, or cutting it has ended a worker."""
    globs = os.environb.get(b"GRADGATE_PARTS_WHOLE", b"").splitlines()
    return any(
        glob == name.encode() or ctypes.CDLL(None).fnmatch(glob, name.encode(), 0) == 0 for glob in globs
    )


@contextmanager
def _cutting(name: str) -> Iterator[None]:
    """If the model crashes or hangs, the command finds its name, and has the next worker leave it whole."""
    progress = Path(os.environ["GRADGATE_PARTS_PROGRESS"])
    progress.write_bytes(name.encode())
    signal.alarm(int(os.environ["GRADGATE_PARTS_SECONDS"]))
    try:
        yield
    finally:
        signal.alarm(0)
        progress.write_bytes(b"")


def _cases(target: str, case: _core.Case) -> list[_core.Case]:
    """A case that has no parts, or cannot run, is checked whole, which says why."""
    builder = targets.builder_of(target, case)
    if builder is None or "disruptive" in case.tags or _stays_whole(case.name):
        return [case]
    model = _Model(builder)
    points, exhaustive = _points(builder)
    dtypes: dict[str, Any] = {}  # The default type of each part.
    keeps_whole = not exhaustive
    for point in points:
        try:
            with _cutting(case.name):
                cut = model.cut(arguments_at(builder.sweep, point))
        except (Exception, SystemExit):
            keeps_whole = True
            continue
        if cut.is_indivisible:
            return [case]
        keeps_whole = keeps_whole or cut.needs_whole()
        dtypes = {name: call.default_dtype for name, call in cut.calls.items()} | dtypes
    cases = [case] if keeps_whole else []
    for name, dtype in dtypes.items():
        part = Builder(partial(model.part, name), shares_state=True, dtype=dtype)
        part.parameters, part.sweep = builder.parameters, builder.sweep
        cases.append(make_case(f"{case.name}/{name}", part, case.tags))
    return cases


def _points(builder: Builder) -> tuple[list[dict[str, str]], bool]:
    """The points at which the case will run, and whether those are all."""
    given = json.loads(os.environ["GRADGATE_PARTS_SET"])
    fixed = {name: text for name, text in given.items() if name in builder.parameters}
    swept = [each for each in builder.sweep if each.name not in fixed]
    exhaustive = math.prod(len(each.values) for each in swept) <= _MOST_POINTS
    values = [[(each.name, text) for text in (each.values if exhaustive else [each.usual])] for each in swept]
    return [fixed | dict(point) for point in itertools.product(*values)], exhaustive


class _Model:
    """A case function, and its parts at each point."""

    def __init__(self, builder: Builder) -> None:
        self._builder = builder
        self._swept = {id(value) for each in builder.sweep for value in each.values.values()}
        self._cuts: dict[frozenset[Any], _Cut] = {}

    def cut(self, arguments: Mapping[str, object]) -> "_Cut":
        key = frozenset((name, id(x) if id(x) in self._swept else repr(x)) for name, x in arguments.items())
        if key not in self._cuts:
            if sum(each.weights for each in self._cuts.values()) > 4 * _LARGE:
                self._cuts.clear()
            self._cuts[key] = _Cut(self._builder.run_factory(0, arguments))
        return self._cuts[key]

    def part(self, name: str, /, **arguments: object) -> Layer:
        return self.cut(arguments).part(name)


class _Cut:
    """One model, and the distinct calls that its examples make."""

    def __init__(self, whole: Layer) -> None:
        self._whole, declared = whole, whole._declared
        fields = {name for name, value in vars(declared).items() if callable(value) or value}
        self._declarations = fields | declared.facts.keys()
        self.is_indivisible = not _uses_torch(whole) or not _INDIVISIBLE.isdisjoint(self._declarations)
        roots = [each for each in tree.walk(whole._target, into_modules=False) if tree.is_module(each[1])]
        self._roots = [root for _, root in roots]
        self._paths = {
            id(each): path for name, root in roots for path, each in root.named_modules(prefix=name)
        }
        self.weights = sum(map(_weights, self._roots))
        self.calls: dict[str, Call] = {}
        self._held: set[int] = set()  # The parameters of the modules that were called.
        self._reached: set[int] = set()  # Those that the graph of the outputs leads to.
        self._fitted: dict[str, Layer] = {}
        self._wrote_inputs = False
        counts: Counter[str] = Counter()
        for call in () if self.is_indivisible else self._watch():
            counts[path := self._path(call)] += 1
            self.calls[path + (f"@{counts[path]}" if counts[path] > 1 else "")] = call

    def needs_whole(self) -> bool:
        if (
            not self.calls
            or self._declarations - _SERVED
            or any(call.obstacle for call in self.calls.values())
        ):
            return True
        trained = {id(x) for root in self._roots for x in root.parameters() if x.requires_grad}
        named = any(each["tensors"] for each in _excuses(self._whole._declared))
        # A part is a copy, so only the whole can be built anew to show what a checkpoint leaves out.
        unsaved = any(dict(root.named_buffers()).keys() - root.state_dict().keys() for root in self._roots)
        unseen = named or unsaved or self._wrote_inputs or not trained <= self._held & self._reached
        return self.weights <= _LARGE and unseen

    def part(self, name: str) -> Layer:
        if name not in self.calls:
            raise Unsupported("at this point the model has no such part, or another part is the same")
        if name not in self._fitted:
            self._fitted[name] = self._fit(self.calls[name])
        return self._fitted[name]

    def _path(self, call: "Call") -> str:
        return self._paths.get(id(call.layer)) or call.cls.__name__

    def _is_part(self, layer: Any) -> bool:
        if isinstance(layer, type):
            return layer is not self._whole._target
        if layer is self._whole._target or not self._paths.get(id(layer)):
            return False
        self._held.update(map(id, layer.parameters()))
        return True

    def _watch(self) -> list["Call"]:
        import torch

        from gradgate._library.calls import Watcher
        from gradgate._torch.dispatch.custom_functions import CustomFunctions

        whole = self._whole

        def places(layer: Any) -> set[str]:
            return set(filter(str.isdigit, self._paths.get(id(layer), "").split(".")))

        def run(saving: AbstractContextManager[Any]) -> list["Call"]:
            watcher = Watcher(self._is_part, places=places)
            functions = CustomFunctions(part for _, part in tree.walk(whole._target))
            with watcher.watching_modules(), functions.routed(watcher.around), saving:
                for example in range(len(whole._declared.examples)):
                    with seeded(0), torch_settings(whole._declared.default_dtype):
                        returned, wrote = _call(whole, example)
                        self._reached |= _leaves(returned)
                        self._wrote_inputs |= wrote and not whole._declared.facts.get("writes_inputs")
            return watcher.calls

        try:
            # The graph tells which tensors need a gradient. What it would save is most of the memory.
            return run(torch.autograd.graph.saved_tensors_hooks(lambda tensor: None, _not_saved))
        except Exception:
            return run(nullcontext())

    def _fit(self, call: "Call") -> Layer:
        from gradgate._library.fitting import fitted

        path, whole = self._path(call), self._whole._declared
        inner = any(self._path(other).startswith(f"{path}.") for other in self.calls.values())
        if inner and _weights(call.layer) > max(_LARGE, self.weights // 2):
            raise Unsupported("it holds most of a large model, so only its own parts are checked")
        made = fitted(call, in_model=True)
        made._declared.keeps_precision = whole.keeps_precision
        made._declare(**{key: whole.facts[key] for key in _INHERITED if key in whole.facts})
        # A weight's gradient passes through the inputs of later parts. The whole case is held to the names.
        constants = constant_names(made._declared)
        moving = [name for name in named_arrays(made._declared.examples[0]) if name not in constants]
        within = partial(_within, path=path, inputs=moving if self.weights <= _LARGE else [])
        if "surrogate" in whole.facts and (surrogate := within(whole.facts["surrogate"])):
            made._declare(surrogate=surrogate)
        return made._declare(tolerances=list(filter(None, map(within, whole.facts.get("tolerances", ())))))


def _weights(layer: Any) -> int:
    import torch

    held = layer.parameters() if tree.is_module(layer) else ()
    return sum(each.numel() for each in held if not torch.nn.parameter.is_lazy(each))


def _leaves(outputs: object) -> set[int]:
    """The identities of the tensors that a backward from these outputs would reach."""
    pending = [getattr(y, "grad_fn", None) for y in tree.arrays(outputs, into_modules=False).values()]
    nodes = set()
    while pending:
        if (node := pending.pop()) is not None and node not in nodes:
            nodes.add(node)
            pending += (child for child, _ in node.next_functions)
    return {id(node.variable) for node in nodes if hasattr(node, "variable")}


def _not_saved(nothing: None) -> Any:
    raise RuntimeError("the forward differentiates")


def _call(whole: Layer, example: int) -> tuple[object, bool]:
    """What the model returns, and whether it wrote to an input."""
    import torch

    declared, target = whole._declared, whole._target
    inputs = Inputs(declared.examples[example], lambda x: x.detach() if isinstance(x, torch.Tensor) else None)
    constants = constant_names(declared)
    copies = {
        name: x.requires_grad_(name not in constants and (x.is_floating_point() or x.is_complex())).clone()
        for name, x in inputs.masters.items()
    }
    versions = [x._version for x in copies.values()]
    args, kwargs = inputs.bind(copies)
    layer: Any = target.apply if isinstance(target, type) else target  # type: ignore[attr-defined]
    returned = (partial(declared.forward, layer) if declared.forward else layer)(*args, **kwargs)
    return returned, versions != [x._version for x in copies.values()]


def _excuses(declared: Declarations) -> list[dict[str, Any]]:
    return list(filter(None, [declared.facts.get("surrogate"), *declared.facts.get("tolerances", ())]))


def _within(declared: dict[str, Any], path: str, inputs: list[str]) -> dict[str, Any] | None:
    """A declaration about the model's tensors, as it reads for one part."""
    if not declared["tensors"]:
        return declared
    own = [name.removeprefix(f"{path}.") for name in declared["tensors"] if name.startswith(f"{path}.")]
    return declared | {"tensors": [*own, *inputs]} if own or inputs else None
