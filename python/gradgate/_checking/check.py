"""Checks in the caller's own process: for scripts, notebooks and test suites."""

import inspect
import json
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, fields
from functools import partial
from typing import Any, TypeVar

from gradgate import _core
from gradgate._adapter.generators import preserved
from gradgate._adapter.settings import torch_settings
from gradgate._black_box import is_black_box
from gradgate._case import tree
from gradgate._case.cases import Builder, factory_case, is_layer, make_case
from gradgate._case.inputs import named_arrays
from gradgate._case.layer import Example, Layer, layer, names_in
from gradgate._checking.report import Report

F = TypeVar("F", bound=Callable[..., object])


def _accepts(function: Any, /, *args: Any, **kwargs: Any) -> bool | None:
    """Whether a call can take these arguments; None where that cannot be told."""
    try:
        signature = inspect.signature(function)
    except (TypeError, ValueError):
        return None
    if any(each.kind is each.VAR_POSITIONAL for each in signature.parameters.values()):
        return None
    try:
        signature.bind(*args, **kwargs)
    except TypeError:
        return False
    return True


def _builds_layers(target: Any, example: Example) -> bool:
    """Whether this is a class, or a function of no arguments, that returns a layer."""
    if isinstance(target, type):
        return not hasattr(target, "_backward_cls")  # An autograd Function is a layer itself.
    if not _accepts(target):
        return False
    if not _accepts(target, *example.args, **example.kwargs):
        return True
    with preserved(), suppress(Exception):  # It may be a layer whose inputs are all optional.
        return is_layer(target())
    return False


def _name(target: object) -> str:
    return str(getattr(target, "__name__", type(target).__name__))


def _case(target: Any, example: Example) -> _core.Case:
    """Tells a layer from a factory."""
    args, kwargs = example
    if isinstance(target, Layer):
        if args or kwargs:
            raise TypeError("gradgate.layer(...) already holds its inputs; add more with .example(...)")
        return make_case(_name(target._target), Builder(lambda: target, shares_state=True))
    if not is_layer(target):
        raise TypeError(f"expected a module, a function or a case function, not {type(target).__name__}")
    if not tree.is_module(target) and not is_black_box(target):
        if not named_arrays(example):
            return factory_case(_name(target), partial(target, *args, **kwargs) if args or kwargs else target)
        if _builds_layers(target, example):
            return factory_case(_name(target), lambda: layer(target(), *args, **kwargs))
    return _case(layer(target, *args, **kwargs), Example((), {}))


@dataclass(frozen=True, kw_only=True)
class Checker:
    """The options of a check, as on the command line. They are apart from `check`, whose keywords are inputs.

    >>> Checker(contracts=["gradient"], seed=3).check(module, x, mask=mask)
    """

    contracts: str | Iterable[str] = ()
    engines: str | Iterable[str] = ()
    seed: int = 0
    strict: bool = False
    flush: bool = True
    explain: bool = False
    resolution: float | None = None
    samples: int | None = None
    effort: int = 1

    def __post_init__(self) -> None:
        if not isinstance(self.seed, int) or not 0 <= self.seed < 2**64:
            raise ValueError(f"the seed must be a whole number from 0 to 2**64 - 1, not {self.seed!r}")
        if not isinstance(self.effort, int) or not 1 <= self.effort <= 10000:
            raise ValueError(f"effort must be a whole number from 1 to 10000, not {self.effort!r}")
        object.__setattr__(self, "contracts", tuple(names_in(self.contracts)))
        object.__setattr__(self, "engines", tuple(names_in(self.engines)))

    def check(self, target: object, /, *args: Any, **kwargs: Any) -> Report:
        """Runs the contracts on a layer and its inputs, or on what a case function returns.

        The layer, its gradients, the inputs and the random generators are left as they were.
        """
        self._refuse_options(target, args, kwargs)
        return self._run(_case(target, Example(args, kwargs)))

    def assert_ok(self, target: object, /, *args: Any, **kwargs: Any) -> Report:
        """Like `check`, but raises AssertionError with the report unless it is `ok`."""
        __tracebackhide__ = True
        report = self.check(target, *args, **kwargs)
        if not report.ok:
            raise AssertionError(f"gradgate could not verify the layer\n\n{report}")
        return report

    def parametrize(self, *cases: Callable[[], object] | Layer) -> Callable[[F], F]:
        """Makes one pytest test for each case, engine and contract. The test calls its argument `check`."""
        import pytest

        if not cases:
            raise ValueError("parametrize needs at least one case")
        tests = []
        for case in (_case(each, Example((), {})) for each in cases):
            for entry in self._plan(_core.Runner(), case):
                tests.append(pytest.param(partial(self._test, case, entry), id="-".join([case.name, *entry])))
        return pytest.mark.parametrize("check", tests)

    def _run(self, case: _core.Case) -> Report:
        runner = _core.Runner()
        return self._report(runner, case, self._plan(runner, case))

    def _options(self) -> str:
        """As runner/options_fields.h reads them."""
        switches = {
            "strict": bool(self.strict),
            "flush": bool(self.flush),
            "explain": bool(self.explain),
        }
        return json.dumps(
            switches
            | {name: getattr(self, name) for name in ("seed", "contracts", "resolution", "samples", "effort")}
        )

    def _plan(self, runner: _core.Runner, case: _core.Case) -> list[tuple[str, str]]:
        with preserved(), torch_settings():
            return runner.plan(case, list(self.engines), self._options())

    def _report(self, runner: _core.Runner, case: _core.Case, plan: list[tuple[str, str]]) -> Report:
        with preserved(), torch_settings():
            results = [runner.run(case, engine, contract, self._options()) for engine, contract in plan]
        return Report(results, strict=bool(self.strict), flush=self.flush, explain=self.explain)

    def _test(self, case: _core.Case, entry: tuple[str, str]) -> None:
        import pytest

        __tracebackhide__ = True
        report = self._report(_core.Runner(), case, [entry])
        (result,) = report.results
        if result.status == "skipped":
            pytest.skip(result.reason)
        if result.status == "known_failure":
            pytest.xfail(result.reason)
        if not report.ok:
            pytest.fail(str(result), pytrace=False)

    def _refuse_options(self, target: object, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        """An option given as a keyword would go to the layer, and come back as a puzzling error."""
        misplaced = [each.name for each in fields(self) if each.name in kwargs]
        if misplaced and _accepts(getattr(target, "forward", target), *args, **kwargs) is False:
            raise TypeError(
                f"keywords are inputs of the layer; write gradgate.Checker({misplaced[0]}=...).check(...)"
            )
