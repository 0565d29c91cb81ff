"""Checks what a test suite calls, in the process that runs the tests."""

import importlib.abc
import importlib.util
import io
import itertools
import json
import sys
import warnings
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext, redirect_stderr, redirect_stdout
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import cache, partial, wraps
from importlib.machinery import ModuleSpec
from typing import TYPE_CHECKING, Any, NamedTuple

import gradgate
from gradgate import _core
from gradgate._adapter.errors import describe
from gradgate._adapter.replica import with_own_variables
from gradgate._adapter.subject import class_name
from gradgate._case.cases import Builder, make_case
from gradgate._case.layer import Layer, layer
from gradgate._checking.check import Checker
from gradgate._checking.gradcheck import as_checked_by_torch, gradient_contracts
from gradgate._library import expectations
from gradgate._library.classes import lies_in
from gradgate._library.guard import OutOfTime, time_limit
from gradgate._library.records import FAILED, Record, declared_to_fail, result_of

if TYPE_CHECKING:
    from gradgate._library.calls import Watcher
    from gradgate._library.optimizers import OptimizerWatcher
    from gradgate._library.shelf import Shelf

CaseOf = Callable[
    ..., tuple[Layer, list[str]] | None
]  # From a gradient check's arguments, with the contracts.
_MOST_TRIES = 4  # For a kind of call that has so far had arguments that cannot be checked.


class _Refusal(NamedTuple):
    """A gradient check of the suite's own that failed."""

    records: list[Record]
    expected: bool  # The test would fail if the check passed.
    trusted: bool  # It found a mismatch, and in float64.


class _AfterImport(importlib.abc.MetaPathFinder):
    """Patches a module before anyone can take a name from it, yet never imports it before the suite would."""

    def __init__(self, patches: dict[str, Callable[[], None]]) -> None:
        self._patches = patches
        for name in [name for name in patches if name in sys.modules]:
            patches.pop(name)()

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if (patch := self._patches.pop(name, None)) is None:
            return None
        try:
            spec = importlib.util.find_spec(name)
        finally:
            self._patches[name] = patch  # This may be someone who only asks whether it is installed.
        if spec is not None and spec.loader is not None:
            execute = spec.loader.exec_module

            def execute_and_patch(module: Any) -> None:
                execute(module)
                if module.__name__ == name:
                    self._patches.pop(name, lambda: None)()

            spec.loader.exec_module = execute_and_patch  # type: ignore[method-assign]
        return spec


class Observer:
    """Gradient checks are repeated at once, under the test's settings. Other calls wait for `check_calls`."""

    def __init__(
        self,
        checker: Checker,
        keep: Callable[[Record], None],
        *,
        packages: Sequence[str],
        skipped: Sequence[str],
        seconds: float,
    ) -> None:
        """`skipped` are globs of the classes to leave out, and `seconds` is the limit for one result."""
        self.test = ""
        self.origin = ""  # Names gradient checks: the test, or a fixture that several tests share.
        self.left_out: set[str] = set()
        self.stderr = 2
        self._checker, self._keep = checker, keep
        self._packages, self._skipped, self._seconds = packages, skipped, seconds
        self._numbers = itertools.count()
        self._counts: Counter[str] = Counter()
        self._refusals: list[_Refusal] = []
        self._watcher: Watcher | None = None
        self._shelf: Shelf | None = None
        self._optimizers: OptimizerWatcher | None = None
        self._busy = False
        self._patches = ExitStack()
        finder = _AfterImport({"torch": self._patch_torch, "jax.test_util": self._patch_jax})
        sys.meta_path.insert(0, finder)
        self._patches.callback(sys.meta_path.remove, finder)
        self._replace([gradgate], "gradcheck", partial(self._repeating, case_of=_torch_case))

    def close(self) -> None:
        self._patches.close()

    def check_calls(self) -> None:
        """Those since the last time."""
        if not self._watcher or not self._shelf:
            return
        from gradgate._library.fitting import fitted

        while self._watcher.calls:
            call = self._watcher.calls.pop(0)
            call.unshelve()
            make = partial(fitted, call, in_model=False)
            records = self._check(call.name, class_name(call.cls), make, (), call.default_dtype)
            if all(record.result["status"] == "skipped" for record in records):
                self._counts[call.digest] += 1
                if self._counts[call.digest] < _MOST_TRIES:
                    self._watcher.forget(call)
        self._shelf.clear()
        while self._optimizers and self._optimizers.stepped:
            name, cls, options = self._optimizers.stepped.pop(0)
            self._check(name, class_name(cls), partial(gradgate.optimizer, cls, **options), ())

    def settle(self, *, passed: bool, expected_to_fail: bool) -> None:
        """Weighs the suite's own gradient checks that failed, now that the test's outcome is known."""
        refusals, self._refusals = self._refusals, []
        for records, expected, trusted in refusals:
            failed = [record for record in records if record.result["status"] in FAILED]
            if expected_to_fail or (expected and passed):
                for record in failed:
                    known = declared_to_fail(record.result, "the test expects its own check to fail too")
                    self._keep(replace(record, result=known, text=""))
            elif trusted and records and not failed:
                message = "the test's own gradient check failed at the point that it was given"
                first = records[0].result
                result = result_of(first["case"], first["contract"], first["seed"], mismatch=message)
                self._keep(replace(records[0], result=result, text=""))

    @contextmanager
    def _unnoticed(self) -> Iterator[None]:
        self._busy = True
        try:
            with (
                self._watcher.paused() if self._watcher else nullcontext(),
                warnings.catch_warnings(),
                redirect_stdout(io.StringIO()),
                redirect_stderr(io.StringIO()),
            ):
                warnings.simplefilter("ignore")
                yield
        finally:
            self._busy = False

    def _check(
        self, name: str, cls: str, make: Callable[[], Layer], contracts: Sequence[str], dtype: Any = None
    ) -> list[Record]:
        """Each result is kept as soon as it is known."""
        case = make_case(name, Builder(cache(make), shares_state=True, dtype=dtype))
        checker = replace(self._checker, contracts=self._checker.contracts or contracts)
        number, runner, records = next(self._numbers), _core.Runner(), []

        def attempt(contract: str, step: Callable[[], Any]) -> Any:
            """None if the step does not return, which is then the contract's result."""
            nonlocal runner
            reason = "the check ended pytest's process: the layer crashed, or outlasted --gradgate-timeout"
            record = Record(number, self.test, cls, result_of(name, contract, checker.seed, error=reason))
            self._keep(replace(record, provisional=True))
            try:
                with self._unnoticed(), time_limit(self._seconds, self.stderr):
                    return step()
            except KeyboardInterrupt:
                raise
            except BaseException as error:  # Also a pytest.skip or pytest.fail in the layer.
                late = f"timed out after {self._seconds:g} s (--gradgate-timeout)"
                record.result["reason"] = late if isinstance(error, OutOfTime) else describe(error)
            runner = _core.Runner()  # What the other has learnt of the case may be cut short.
            self._keep(record)
            records.append(record)
            return None

        # Planning runs the layer. The plan's first contract answers for that.
        first = next(iter(checker.contracts or _core.contract_names()))
        for entry in attempt(first, lambda: checker._plan(runner, case)) or ():
            # It would take a test's random weights and inputs for the layer's own, and find them changed.
            if entry[1] == "fingerprint" and not checker.contracts:
                continue
            if (report := attempt(entry[1], partial(checker._report, runner, case, [entry]))) is not None:
                (result,) = json.loads(report.to_json())["results"]
                records.append(Record(number, self.test, cls, result, str(report.results[0])))
                self._keep(records[-1])
        return records

    def _replace(self, holders: Sequence[Any], name: str, make: Callable[[Any], Any]) -> None:
        original = vars(holders[0])[name]
        replacement = make(original)
        for holder in holders:
            self._patches.callback(setattr, holder, name, original)
            setattr(holder, name, replacement)

    def _repeating(self, original: Any, case_of: CaseOf) -> Any:
        @wraps(original)
        def check(*args: Any, **kwargs: Any) -> Any:
            __tracebackhide__ = True
            if self._busy:
                return original(*args, **kwargs)
            repeat = partial(self._repeat, original.__name__, partial(case_of, *args, **kwargs))
            try:
                verdict = original(*args, **kwargs)
            except Exception as error:
                records, wide = repeat()
                mismatch = type(error).__name__ == "GradcheckError"
                expected = expectations.expects_error(sys._getframe(1))
                self._refusals.append(_Refusal(records, expected, wide and mismatch))
                raise
            records, wide = repeat()
            if verdict is False:
                self._refusals.append(_Refusal(records, expectations.reads_verdict(sys._getframe(1)), wide))
            return verdict

        return check

    def _repeat(
        self, kind: str, case_of: Callable[[], tuple[Layer, list[str]] | None]
    ) -> tuple[list[Record], bool]:
        """Also says whether the inputs that need a gradient are all in double precision."""
        try:
            with self._unnoticed():
                found = case_of()
        except TypeError:  # The suite's own call has said what is wrong with the arguments.
            found = None
        if found is None:
            return [], False
        made, contracts = found
        self._counts[self.origin] += 1
        moving = [x for x in made._declared.examples[0].args if getattr(x, "requires_grad", False)]
        wide = all(str(x.dtype) in ("torch.float64", "torch.complex128") for x in moving)
        name = f"{self.origin}/{kind}@{self._counts[self.origin]}"
        return self._check(name, "", lambda: made, contracts), wide

    def _patch_jax(self) -> None:
        self._replace(
            [sys.modules["jax.test_util"]], "check_grads", partial(self._repeating, case_of=_jax_case)
        )

    def _is_wanted(self, called: Any) -> bool:
        cls = called if isinstance(called, type) else type(called)
        if not lies_in(cls.__module__, self._packages):
            return False
        name = class_name(cls)
        if any(fnmatchcase(name, glob) or fnmatchcase(name, f"*.{glob}") for glob in self._skipped):
            self.left_out.add(name)
        return name not in self.left_out

    def _patch_torch(self) -> None:
        import torch

        holders = [torch.autograd, sys.modules["torch.autograd.gradcheck"]]
        self._replace(holders, "gradcheck", partial(self._repeating, case_of=_torch_case))
        if not self._packages:
            return
        from gradgate._library.calls import Watcher
        from gradgate._library.names import Names
        from gradgate._library.optimizers import OptimizerWatcher
        from gradgate._library.shelf import Shelf

        self._optimizers = OptimizerWatcher(lambda optimizer: not self._busy and self._is_wanted(optimizer))
        self._patches.enter_context(self._optimizers.watching())
        names, self._shelf = Names(), Shelf()
        watcher = self._watcher = Watcher(self._is_wanted, shelf=self._shelf, name=names.of_call)
        self._patches.enter_context(names.watching_constructors(lambda: not self._busy))
        self._patches.enter_context(watcher.watching_modules())

        def watching(original: Any) -> Any:
            def apply(cls: type, /, *args: Any, **kwargs: Any) -> Any:
                return watcher.around(cls, original.__get__(None, cls), args, kwargs)

            return classmethod(apply)

        self._replace([torch.autograd.Function], "apply", watching)


def _jax_case(
    f: Any, args: Any, order: int, modes: Sequence[str] = ("rev",), *steps: Any, **tolerances: Any
) -> tuple[Layer, list[str]] | None:
    import jax

    if "rev" not in modes:  # It may have no backward.
        return None
    arrays = jax.tree_util.tree_map(jax.numpy.asarray, tuple(args))
    return layer(with_own_variables(f), *arrays), gradient_contracts()


def _torch_case(func: Any, inputs: Any, **options: Any) -> tuple[Layer, list[str]] | None:
    inner = getattr(func, "__module__", "") == "torch.autograd.gradcheck"  # That of gradgradcheck.
    if inner or not options.get("check_backward_ad", True):
        return None
    contracts = gradient_contracts(options.get("check_forward_ad", False))
    return as_checked_by_torch(with_own_variables(func), inputs), contracts
