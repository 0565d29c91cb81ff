"""Cases for a package's optimisers: guessed for `gradgate scaffold`, or as a test suite builds them."""

import inspect
import itertools
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import wraps
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

import torch
from torch.optim.optimizer import register_optimizer_step_post_hook

from gradgate._adapter.errors import describe
from gradgate._adapter.subject import class_name
from gradgate._case.guesses import keywords_of
from gradgate._library.guard import guarded, names_a_resource
from gradgate._library.guesses import reference_to
from gradgate._library.recipes import Recipe
from gradgate._library.search import evaluate, imports_of

_NUMBERS = ["0.01", "0.9", "4", "(0.9, 0.99)"]
_RATES = ("lr", "learning_rate")
_MOST_TRIALS = 64


def is_optimizer(cls: type) -> bool:
    return issubclass(cls, torch.optim.Optimizer)


def _is_required(parameter: inspect.Parameter) -> bool:
    return parameter.default is parameter.empty or type(parameter.default).__name__ == "_RequiredParameter"


def _wraps(parameter: inspect.Parameter) -> bool:
    return "optim" in parameter.name.lower() or "Optimizer" in str(parameter.annotation)


def _guesses(parameter: inspect.Parameter) -> list[str]:
    if names_a_resource(parameter.name):
        return []
    if _wraps(parameter):
        return ["torch.optim.Adam"]
    return _NUMBERS[:1] if parameter.name in _RATES else _NUMBERS


def _candidates(cls: type) -> Iterator[str]:
    """The arguments of gradgate.optimizer, as source."""
    name, parameters = reference_to(cls), list(keywords_of(cls).values())
    required = [each for each in parameters[1:] if _is_required(each)]
    for values in itertools.product(*map(_guesses, required)):
        options = "".join(f", {each.name}={value}" for each, value in zip(required, values, strict=True))
        if not parameters or not _wraps(parameters[0]):
            yield name + options
        yield f"lambda parameters: {name}(torch.optim.Adam(parameters){options})"


def _build(arguments: str) -> Any:
    def build(make: Any, /, **options: Any) -> Any:
        return make([torch.nn.Parameter(torch.ones(6, 4))], **options)

    return evaluate(f"lambda build: build({arguments})")(build)


def recipe_for(cls: type, scratch: Path) -> Recipe:
    """Call it under the guard, whose folder is `scratch`. It is for the check to find steps that throw."""
    failed = []
    for arguments in itertools.islice(_candidates(cls), _MOST_TRIALS):
        recipe = Recipe(arguments, imports=imports_of(arguments), is_optimizer=True)
        try:
            with guarded(None, scratch) as effects:
                optimizer = _build(arguments)
                with suppress(Exception):
                    for parameter in (p for group in optimizer.param_groups for p in group["params"]):
                        parameter.grad = torch.ones_like(parameter)
                    optimizer.step()
        except (Exception, SystemExit) as error:
            recipe.failure = f"building it throws: {describe(error)}"
            failed.append(recipe)
            continue
        # A file of cases runs with no guard, so a case must neither write files nor use the network.
        recipe.failure = next(iter(effects), "")
        return recipe
    unguessed = "gradgate has no guess for one of its arguments"
    return failed[0] if failed else Recipe(reference_to(cls), failure=unguessed, is_optimizer=True)


def _is_plain(value: object) -> bool:
    if isinstance(value, tuple | list):
        return all(map(_is_plain, value))
    return isinstance(value, bool | int | float | str | type | torch.dtype | None)


def _arguments_of(optimizer: Any) -> dict[str, Any] | None:
    """Those of the outermost constructor that is running, unless one of them cannot be given again."""
    frame: Any = sys._getframe(2)
    found = None
    while frame and frame.f_code.co_name == "__init__" and frame.f_locals.get("self") is optimizer:
        found, frame = dict(frame.f_locals), frame.f_back
    keywords = list(keywords_of(type(optimizer)).values())
    if found is None or not keywords or _wraps(keywords[0]):
        return None
    given = found | found.get("kwargs", {})
    options = {each.name: given[each.name] for each in keywords[1:] if each.name in given}
    defaults = {each.name: each.default for each in keywords}
    changed = {name: value for name, value in options.items() if value is not defaults[name]}
    if not all(map(_is_plain, changed.values())):
        return None
    return {name: value for name, value in changed.items() if value != defaults[name]}


class OptimizerWatcher:
    """Collects in `stepped` the name, class and options of each kind of optimiser that has taken a step."""

    def __init__(self, wanted: Callable[[Any], bool]) -> None:
        self.stepped: list[tuple[str, type, dict[str, Any]]] = []
        self._wanted = wanted
        self._built: WeakKeyDictionary[Any, dict[str, Any] | None] = WeakKeyDictionary()
        self._seen: set[str] = set()

    def _after_step(self, optimizer: Any, *_: object) -> None:
        if torch.compiler.is_compiling() or (options := self._built.pop(optimizer, None)) is None:
            return
        cls = type(optimizer)
        shown = {name: getattr(value, "__name__", None) or repr(value) for name, value in options.items()}
        name = f"{class_name(cls)}({', '.join(f'{key}={text}' for key, text in shown.items())})"
        if name not in self._seen:
            self._seen.add(name)
            self.stepped.append((name, cls, options))

    @contextmanager
    def watching(self) -> Iterator[None]:
        base: Any = torch.optim.Optimizer
        original = base.__init__

        @wraps(original)
        def construct(optimizer: Any, /, *args: Any, **kwargs: Any) -> None:
            if self._wanted(optimizer):
                with suppress(Exception):  # The program that is watched must go on.
                    self._built[optimizer] = _arguments_of(optimizer)
            original(optimizer, *args, **kwargs)

        base.__init__ = construct
        try:
            with register_optimizer_step_post_hook(self._after_step):
                yield
        finally:
            base.__init__ = original
