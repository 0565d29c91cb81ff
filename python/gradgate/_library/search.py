"""Finds arguments with which a module class can be built and called, by trial."""

import heapq
import itertools
import linecache
import re
import sys
import traceback
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from inspect import Parameter
from pathlib import Path
from typing import Any, NamedTuple

import torch

from gradgate._adapter.errors import describe
from gradgate._adapter.generators import seeded
from gradgate._adapter.subject import class_name
from gradgate._case.inputs import named_arrays
from gradgate._case.layer import Example
from gradgate._library import guesses
from gradgate._library.docstrings import Documented, documented
from gradgate._library.fitting import SMALL, data_inputs, floating_outputs, is_loss, says_in_place
from gradgate._library.guard import guarded, names_a_resource
from gradgate._library.guesses import DEFAULT
from gradgate._library.options import declared_options, sizes_for_options
from gradgate._library.recipes import Recipe

# Trials are counted, not timed, so that the same file comes out on any machine.
_BUILDS, _CALLS_OF_ONE_BUILD, _CALLS = 120, 160, 900
_MOST_WEIGHTS = 2**24
_DRAWS = 6
_REST = "*contents"  # Stands for the arguments that a container takes by position.


class _Attempt(NamedTuple):
    recipe: Recipe
    progress: tuple[int, ...] = ()  # The stage, and the line in each frame.
    clues: str = ""  # The error, and the lines that raised it.


def _failed(recipe: Recipe, stage: int, what: str, error: BaseException) -> _Attempt:
    frames = [(frame.f_code.co_filename, line) for frame, line in traceback.walk_tb(error.__traceback__)]
    own = [each for each in frames if each[0] != __file__ and not each[0].startswith(torch.__path__[0])]
    lines = [linecache.getline(file, line - back) for file, line in own[-2:] for back in (0, 1)]
    recipe.failure = f"{what}: {describe(error)}"
    return _Attempt(recipe, (stage, *(line for _, line in own)), "\n".join([str(error), *lines]))


def _search(
    options: dict[str, list[Any]], attempt: Callable[[dict[str, Any]], _Attempt], go_on: Callable[[int], bool]
) -> _Attempt:
    """Changes one choice at a time, from the attempts that got furthest, and first what the error names."""
    order = itertools.count()
    first = {name: values[0] for name, values in options.items()}
    pending: list[tuple[Any, ...]] = [((), 0, 0, first)]
    tried: set[object] = set()
    errors: set[object] = set()
    best: _Attempt | None = None
    while pending and (best is None or go_on(len(tried))):
        choice = heapq.heappop(pending)[-1]
        if (key := tuple(choice.values())) in tried:
            continue
        tried.add(key)
        made = attempt(choice)
        if not made.recipe.failure:
            return made
        best = made if best is None or made.progress > best.progress else best
        if (error := (made.progress, re.sub(r"[\d\s,]+", "", made.recipe.failure))) in errors:
            continue
        errors.add(error)
        furthest = (*(-step for step in made.progress), 0)
        for name, values in options.items():
            named = re.search(rf"(?<![a-z]){re.escape(name)}(?![a-z])", made.clues) is not None
            if values[0] == DEFAULT and not named:
                continue
            # The error may show the value that it refuses, and not the parameter.
            shown = re.search(rf"(?<![\w.]){re.escape(str(choice[name]))}(?!\w)", made.recipe.failure)
            chosen = name and (named or shown or str(choice[name]).startswith('"'))
            listed = guesses.choices_in(made.clues) if chosen and not names_a_resource(name) else []
            listed = [each for each in listed if each != f'"{name}"']  # The error only names the parameter.
            if "torch.nn." in str(values[values[0] == DEFAULT :][:1]):  # It takes a module.
                listed = [each for each in listed if each.startswith('"')]
            for rank, value in enumerate([*listed, *values]):
                # The first input's shape has many guesses, and is the likeliest to be wrong.
                cost = rank / 4 if name == "" or named else rank
                heapq.heappush(pending, (furthest, cost, next(order), choice | {name: value}))
    assert best is not None
    return best


def evaluate(source: str) -> Any:
    packages = {
        name: sys.modules[name] for name in re.findall(r"(?<![\w.])\w+(?=\.)", source) if name in sys.modules
    }
    return eval(source, packages)


def _is_hollow(module: torch.nn.Module) -> bool:
    """A container with nothing in it, or a module that holds only such. It runs, and shows nothing."""
    containers = (torch.nn.Sequential, torch.nn.ModuleList, torch.nn.ModuleDict)
    children = list(module.children())
    if not children:
        return isinstance(module, containers)
    return all(map(_is_hollow, children)) and not list(module.parameters())


class _Trials:
    def __init__(self, cls: Any, example: Documented) -> None:
        """The values of `example` are tried first."""
        self._cls, self._example = cls, example
        self._calls = 0
        self._parameters = guesses.constructor_parameters(cls)
        self._positional = {each.name for each in self._parameters if each.kind is each.POSITIONAL_ONLY}

    def run(self) -> Recipe:
        options: dict[str, list[Any]] = {"": list(guesses.WIDTHS)}
        if self._example.rest or guesses.takes_a_list(self._cls):
            options[_REST] = [self._example.rest or DEFAULT, *guesses.CONTENTS]
        for parameter in self._parameters:
            foreign = names_a_resource(parameter.name) or parameter.name == "device"
            given = None if foreign else self._example.arguments.get(parameter.name)
            guessed = guesses.constructor_guesses(parameter)
            # What a working example leaves out is best left out.
            first = given or (DEFAULT if self._example.arguments and DEFAULT in guessed else guessed[0])
            options[parameter.name] = list(dict.fromkeys([first, *guessed]))
        return _search(options, self._build, lambda tried: tried < _BUILDS and self._calls < _CALLS).recipe

    def _build(self, choice: dict[str, Any]) -> _Attempt:
        width = choice[""]
        arguments = [
            ("" if name in self._positional or name == _REST else f"{name}=") + guess.format(w=width)
            for name, guess in choice.items()
            if name and guess != DEFAULT
        ]
        source = f"{guesses.reference_to(self._cls)}({', '.join(arguments)})"
        # A tensor that is an argument is a setting, so every instance must get the same.
        source = re.sub(r"(torch\.rand\([^)]*)", r"\1, generator=torch.Generator().manual_seed(0)", source)
        try:
            torch.manual_seed(0)
            module = evaluate(source)
            weights = sum(
                each.numel() for each in module.parameters() if not torch.nn.parameter.is_lazy(each)
            )
        except (Exception, SystemExit) as error:
            return _failed(Recipe(source), 0, "building it throws", error)
        if weights > _MOST_WEIGHTS:
            self._calls += _CALLS // 3
            return _Attempt(
                Recipe(source, failure=f"it has {weights:,} weights; give it smaller sizes"), (1,)
            )
        if _is_hollow(module):
            failure = "it is an empty container; give it layers"
            return _Attempt(Recipe(source, failure=failure), (1,), " ".join(choice))
        parameters = self._inputs()
        options: dict[str, list[Any]] = {"": guesses.input_shapes(module, width)}
        for parameter in parameters:
            guessed = guesses.input_guesses(parameter, positive=is_loss(self._cls))
            given = self._example.input(parameters.index(parameter), parameter.name)
            options[parameter.name] = [given, *guessed] if given else guessed
        return _search(
            options,
            lambda inputs: self._call(source, module, width, parameters, inputs),
            lambda tried: tried < _CALLS_OF_ONE_BUILD and self._calls < _CALLS,
        )

    def _inputs(self) -> list[Parameter]:
        listed = guesses.parameters_of(self._cls.forward)
        named = [each for each in listed if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)]
        if not named and listed:
            return [Parameter("x", Parameter.POSITIONAL_ONLY)]
        if named and "Tensor" in str(named[0].annotation):  # A layer that can do without is no use without.
            named[0] = named[0].replace(default=Parameter.empty)
        return named

    def _call(
        self, source: str, module: Any, width: int, parameters: Sequence[Parameter], choice: dict[str, Any]
    ) -> _Attempt:
        self._calls += 1
        words = guesses.shape_words(choice[""], width)
        recipe = Recipe(source)
        for place, each in enumerate(parameters):
            if choice[each.name] != DEFAULT:
                by_place = place == len(recipe.inputs) and each.kind is not each.KEYWORD_ONLY
                by_place = by_place and not any(keyword for keyword, _ in recipe.inputs)
                recipe.inputs.append(("" if by_place else each.name, choice[each.name].format(**words)))
        try:
            # A loss may return early when the labels that are drawn hold no pair, and never see its inputs.
            draws = _DRAWS if any("randint" in source for _, source in recipe.inputs) else 1
            for seed in reversed(range(draws)):
                torch.manual_seed(seed)
                args, kwargs = _example(recipe)
                with torch.no_grad():
                    outputs = floating_outputs(_evaluated(module, *args, **kwargs))
            if not any(y.numel() for y in outputs):
                raise ValueError("it returns no floating tensor")
            if any(y.isnan().any() or not y.isfinite().any() for y in outputs if y.numel()):
                raise ValueError("its outputs are not finite")
            _declare(recipe)
        except (Exception, SystemExit) as error:
            attempt = _failed(recipe, 2, "calling it throws", error)
            returned = len(attempt.progress) == 1 and isinstance(error, ValueError)
            recipe.failure = str(error) if returned else recipe.failure
            return attempt._replace(progress=(3,)) if returned else attempt
        return _Attempt(recipe)


def _example(recipe: Recipe) -> Example:
    values = [(keyword, evaluate(source)) for keyword, source in recipe.inputs]
    return Example(tuple(value for keyword, value in values if not keyword), {k: v for k, v in values if k})


def _is_lazy(returned: object) -> bool:
    """Such as a kernel matrix, which holds only its arguments until it is asked for its values."""
    return not isinstance(returned, torch.Tensor) and hasattr(returned, "to_dense")


def _evaluated(module: Any, /, *args: Any, **kwargs: Any) -> Any:
    returned = module(*args, **kwargs)
    return returned.to_dense() if _is_lazy(returned) else returned


def _declare(recipe: Recipe) -> None:
    """On a new instance, because the trials may have changed the other."""
    torch.manual_seed(0)
    module, example = evaluate(recipe.module), _example(recipe)
    given = _example(recipe)  # The call may write to these.
    versions = [(x, x._version) for x in named_arrays(example).values() if isinstance(x, torch.Tensor)]
    returned = module(*example.args, **example.kwargs)
    constants = data_inputs(module, given, returned.to_dense() if _is_lazy(returned) else returned)
    if _is_lazy(returned):
        recipe.declarations += ".forward(lambda layer, *args, **kwargs: layer(*args, **kwargs).to_dense())"
    if constants:
        names = (name[5:] if re.fullmatch(r"input\d+", name) else f'"{name}"' for name in constants)
        recipe.declarations += f".constant({', '.join(names)})"
    if says_in_place(module) and any(x._version != version for x, version in versions):
        recipe.declarations += ".writes_inputs()"
    recipe.classes = sorted({class_name(type(each)) for each in module.modules()})


def _effects(recipe: Recipe, scratch: Path) -> list[str]:
    """A file of cases runs with no guard, so a case must neither write files nor use the network."""
    with guarded(None, scratch) as effects, suppress(Exception):
        args, kwargs = _example(recipe)
        evaluate(recipe.module)(*args, **kwargs)
    return effects


def _behaviour(recipe: Recipe, scratch: Path) -> list[torch.Tensor] | None:
    """The state and the outputs. None if the case throws, is large, or does what it would have to declare."""
    seen = None
    with guarded(None, scratch) as effects, suppress(Exception, SystemExit), seeded(0):
        module = evaluate(recipe.module)
        torch.manual_seed(0)
        args, kwargs = example = _example(recipe)
        versions = [(x, x._version) for x in named_arrays(example).values() if isinstance(x, torch.Tensor)]
        outputs = [y.to_dense() for y in floating_outputs(_evaluated(module, *args, **kwargs))]
        state = [x for x in (*module.parameters(), *module.buffers()) if not torch.nn.parameter.is_lazy(x)]
        writes = any(x._version != version for x, version in versions)
        if (
            outputs
            and all(y.isfinite().all() for y in outputs)
            and sum(x.numel() for x in state) <= _MOST_WEIGHTS
            and (not writes or "writes_inputs" in recipe.declarations)
        ):
            seen = [x.to_dense() for x in (*state, *outputs)]
    return None if effects else seen


def _is_telling(recipe: Recipe) -> bool:
    """Small, and with outputs that follow a draw of the inputs. An example of all ones shows little."""
    outputs = []
    for seed in (0, 1):
        torch.manual_seed(0)
        module = evaluate(recipe.module)
        torch.manual_seed(seed)
        args, kwargs = example = _example(recipe)
        torch.manual_seed(0)
        try:
            outputs.append(floating_outputs(_evaluated(module, *args, **kwargs)))
        except Exception:
            return False
    inputs = sum(each.numel() for each in named_arrays(example).values())
    weights = sum(x.numel() for x in module.parameters() if not torch.nn.parameter.is_lazy(x))
    small = inputs <= SMALL and weights <= 16 * SMALL
    return bool(small and not all(map(torch.equal, *([y.to_dense() for y in each] for each in outputs))))


def _best_recipe(cls: type) -> Recipe:
    """The author's example shows what is typical, unless it is large or tells little, and guesses work."""
    shown = _Trials(cls, example).run() if (example := documented(cls)) else None
    if shown and not shown.failure and _is_telling(shown):
        return shown
    guessed = _Trials(cls, Documented()).run()
    return shown if shown and not shown.failure and guessed.failure else guessed


def recipe_for(cls: type, scratch: Path) -> Recipe:
    """Call it under the guard, whose folder is `scratch`."""
    recipe = _best_recipe(cls)
    if not recipe.failure and (effects := _effects(recipe, scratch)):
        recipe.failure, recipe.classes = effects[0], []
    if not recipe.failure:
        behaviour = partial(_behaviour, recipe, scratch)
        for name, size in sizes_for_options(cls, behaviour).items():
            start = recipe.module.removesuffix(")")
            recipe.module = f"{start}{'' if start.endswith('(') else ', '}{name}={size})"
        recipe.declarations += declared_options(cls, behaviour)
    recipe.imports = imports_of(" ".join([recipe.module, *(value for _, value in recipe.inputs)]))
    return recipe


def imports_of(source: str) -> list[str]:
    names = re.findall(r"(?<![\w.'\"])[A-Za-z_][\w.]*(?=\.)", source)
    modules = (_module_in(name) for name in names)
    return sorted({"torch" if name.startswith("torch.") else name for name in modules if name})


def _module_in(dotted: str) -> str:
    while dotted and dotted not in sys.modules:
        dotted = dotted.rpartition(".")[0]
    return dotted
