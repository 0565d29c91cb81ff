"""Turns a factory of layers into a case of the harness."""

import copy
import reprlib
import sys
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

from gradgate import _core
from gradgate._adapter.errors import CaseError, Unsupported
from gradgate._adapter.generators import globals_of, seeded, streams_among
from gradgate._adapter.replica import Replica
from gradgate._adapter.settings import default_dtype, torch_settings
from gradgate._adapter.subject import Subject
from gradgate._black_box import black_box_subject, is_black_box
from gradgate._case import tree
from gradgate._case.framework import framework
from gradgate._case.inputs import named_arrays
from gradgate._case.layer import Declarations, Example, Layer, layer
from gradgate._case.options import PREFIX, Options, require_known_options
from gradgate._case.oracle import case_oracle, function_oracle, is_case
from gradgate._case.parameters import parameters_of
from gradgate._case.sweep import arguments_at, sweep_of
from gradgate._training.declared import Loop, Optimizer, Training
from gradgate._training.loops import LoopTrainer
from gradgate._training.optimizers import OptimizerTrainer
from gradgate._training.trainer import Trainer

Factory = Callable[..., object]
F = TypeVar("F", bound=Callable[..., object])


def tags(*names: str) -> Callable[[F], F]:
    """Decorates a case function with tags, for `--tag` and `--skip-tag`."""

    def decorate(factory: F) -> F:
        vars(factory)["gradgate_tags"] = [*map(str, names), *getattr(factory, "gradgate_tags", ())]
        return factory

    return decorate


def is_layer(value: object) -> bool:
    return callable(value) or is_black_box(value)


def _parse(returned: object) -> Layer | None:
    if isinstance(returned, Layer):
        return returned if isinstance(returned, Training) or is_layer(returned._target) else None
    if not isinstance(returned, tuple | list) or len(returned) < 2 or not is_layer(returned[0]):
        return None
    match returned:
        case (target, tuple() | list() as args):
            return layer(target, *args)
        case (target, tuple() | list() as args, Mapping() as kwargs):
            return layer(target, *args, **kwargs)
        case (target, Mapping() as kwargs):
            return layer(target, **kwargs)
        case (target, *args) if all(map(tree.is_array, args)):
            return layer(target, *args)
    return None


def as_layer(returned: object) -> Layer:
    """What a case function returned, in any of the accepted forms."""
    if (parsed := _parse(returned)) is None:
        shown = returned._target if isinstance(returned, Layer) else returned
        raise CaseError(
            f"the case returned {reprlib.repr(shown)}; it must return (layer, inputs) or "
            "gradgate.layer(layer, *inputs), where the layer is a module or a function"
        )
    return parsed


def _uses_torch(made: Layer) -> bool:
    torch = sys.modules.get("torch")
    if torch is None or made._declared.backward or is_black_box(made._target):
        return False
    inputs = [array for example in made._declared.examples for array in named_arrays(example).values()]
    return tree.is_module(made._target) or not inputs or any(isinstance(x, torch.Tensor) for x in inputs)


def _private_copy(made: Layer) -> Layer:
    """Inputs are left as they are, because subjects only ever read them."""
    examples = made._declared.examples
    replica = Replica
    if _uses_torch(made):
        from gradgate._torch.instance.conversion import TorchReplica

        replica = TorchReplica
    return replica({id(examples): examples})(made)


def _state_in(holder: object) -> set[int]:
    """The identities of a layer's arrays, modules and autograd state."""
    parts = (part for _, part in tree.walk(holder))
    return {id(part) for part in parts if tree.is_array(part) or tree.is_module(part) or is_black_box(part)}


def _subject(made: Layer, declared: Declarations, example: int, engine: str, float64: bool) -> Subject:
    declared = replace(declared)  # A variant may change it.
    if _uses_torch(made):
        from gradgate._torch.instance.build import torch_subject

        return torch_subject(made._target, declared, example, engine, float64)
    if engine != "reference":
        raise Unsupported(f"only PyTorch layers can be moved to the engine {engine}")
    return black_box_subject(made._target, declared, example, float64)


class Builder:
    """Makes fresh subjects, which the harness may then change at will."""

    def __init__(self, factory: Factory, shares_state: bool | None = None, dtype: Any = None) -> None:
        """`shares_state` says whether the layer outlives a call of the factory; None means find out.

        `dtype` is PyTorch's default type as the factory's file left it.
        """
        self._dtype = dtype
        self._factory = factory
        self.parameters = parameters_of(factory)
        self.sweep = sweep_of(factory)
        self._shares_state = shares_state
        self._examples: tuple[object, list[Example]] = (None, [])  # Of the latest seed and arguments.
        self._options: dict[str, Options] = {}  # For each set of arguments.
        self._named: dict[str, dict[str, Any]] = {}  # The options that the case has declared so far.
        self._streams = streams_among(globals_of(factory))

    def __call__(self, build: _core.Build) -> Subject | Trainer:
        engine, example, float64 = build.engine, build.example, build.float64
        arguments = self._arguments(build.parameters)
        made = self._fresh_layer(build.seed if build.layer_seed is None else build.layer_seed, arguments)
        if isinstance(made, Optimizer):
            return OptimizerTrainer(made, engine)
        if isinstance(made, Loop):
            return LoopTrainer(made, lambda seed: self.run_factory(seed, arguments), engine, self._streams)
        origin = f"{getattr(self._factory, '__qualname__', '')} {build.parameters} {build.seed} {example}"
        declared = replace(made._declared, origin=origin)
        request = (build.seed, build.parameters)
        if build.layer_seed in (None, build.seed):
            self._examples = (request, declared.examples)
        else:
            known, examples = self._examples
            if known != request:
                examples = self.run_factory(build.seed, arguments)._declared.examples
            declared = replace(declared, examples=examples)
        if build.oracle:
            return self._oracle(made, declared, build)
        if float64 and declared.keeps_precision:
            raise Unsupported("the case declares keep_precision()")
        return _subject(made, declared, example, engine, float64)

    def _oracle(self, made: Layer, declared: Declarations, build: _core.Build) -> Subject:
        def subject(of: Layer, declarations: Declarations) -> Subject:
            return _subject(of, declarations, build.example, build.engine, build.float64)

        plain = declared.reference
        if tree.is_module(plain):
            other = layer(plain)
            other._declared.forward = declared.forward
        elif is_case(plain):
            with seeded(build.seed, self._streams), torch_settings(self._dtype):
                other = as_layer(plain() if callable(plain) else plain)
        else:
            return function_oracle(made, declared, subject)
        other = copy.copy(other)
        examples = other._declared.examples
        if tree.is_module(plain) or (_uses_torch(made) and _uses_torch(other)):
            examples = declared.examples
        other._declared = replace(
            other._declared,
            examples=examples,
            facts=declared.facts,
            constants=declared.constants,
            default_dtype=declared.default_dtype,
        )
        return case_oracle(subject(made, declared), _private_copy(other), subject)

    def run_factory(self, seed: int, arguments: Mapping[str, object]) -> Layer:
        """Arguments whose names start with "option." go to the layer's constructor."""
        own = {name: value for name, value in arguments.items() if not name.startswith(PREFIX)}
        texts = {name.removeprefix(PREFIX): str(text) for name, text in arguments.items() if name not in own}
        run = partial(self._call_factory, seed, own)
        if not texts:
            return run()
        if (key := repr(own)) not in self._options:
            self._options[key] = Options(run)
        return self._options[key].build(run, texts)

    def _call_factory(self, seed: int, arguments: Mapping[str, object]) -> Layer:
        with seeded(seed, self._streams), torch_settings(self._dtype):
            made = as_layer(self._factory(**arguments))
            made._declared.default_dtype = default_dtype()
        if not made._declared.options.keys() <= self._named.keys():
            require_known_options(made, self.parameters)
            self._named |= made._declared.options
        return made

    def _arguments(self, parameters: dict[str, str]) -> dict[str, object]:
        own = {name: text for name, text in parameters.items() if not name.startswith(PREFIX)}
        arguments = arguments_at(self.sweep, own)
        unread = {name for name, value in arguments.items() if isinstance(value, str)}
        if unread and self._shares_state is None:
            # A text that is no literal may stand for a value of `.options`, which only the case can tell.
            with suppress(Exception):
                self._call_factory(0, {name: x for name, x in arguments.items() if name not in unread})
        named = {
            name: self._named[name][text] for name, text in own.items() if text in self._named.get(name, ())
        }
        return {**parameters, **arguments, **named}

    def _fresh_layer(self, seed: int, arguments: Mapping[str, object]) -> Layer:
        made = self.run_factory(seed, arguments)
        if isinstance(made, Training):
            return made
        if self._shares_state is None:
            # The second call is also the first that is seeded, if the factory itself imports torch.
            first, made = made, self.run_factory(seed, arguments)
            self._shares_state = not _state_in(first._target).isdisjoint(_state_in(made._target))
        # A swept module or array is made once, outside the factory.
        outside = [*arguments.values(), made._declared.options if arguments else ()]
        return _private_copy(made) if self._shares_state or _state_in(outside) else made


def make_case(name: str, builder: Builder, case_tags: Iterable[str] = ()) -> _core.Case:
    return _core.Case(name, list(case_tags), framework(), builder)


def factory_case(name: str, factory: Factory, dtype: Any = None) -> _core.Case:
    return make_case(name, Builder(factory, dtype=dtype), getattr(factory, "gradgate_tags", ()))
