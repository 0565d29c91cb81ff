"""Checks what a test suite calls, in the process that runs the tests."""

import importlib.abc
import importlib.util
import io
import json
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext, redirect_stderr, redirect_stdout
from dataclasses import replace
from functools import cache, partial, wraps
from importlib.machinery import ModuleSpec
from typing import TYPE_CHECKING, Any

from gradgate import _core
from gradgate._adapter.replica import with_own_variables
from gradgate._adapter.subject import class_name
from gradgate._case.cases import Builder, make_case
from gradgate._case.framework import framework
from gradgate._case.inputs import named_arrays
from gradgate._case.layer import Layer, layer
from gradgate._checking.check import Checker
from gradgate._checking.gradcheck import as_checked_by_torch, gradient_contracts
from gradgate._library.classes import lies_in

if TYPE_CHECKING:
    from gradgate._library.calls import Watcher

Record = dict[str, Any]  # A JSON report of one case, with what the suite adds. It must cross xdist's channel.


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
    """Gradient checks are repeated at once, under the test's settings. Other calls wait for `collect`."""

    def __init__(self, packages: Sequence[str], checker: Checker) -> None:
        self.test = "collection"
        self._packages, self._checker = packages, checker
        self._records: list[Record] = []
        self._counts: dict[str, int] = {}
        self._watcher: Watcher | None = None
        self._busy = False
        self._patches = ExitStack()
        finder = _AfterImport({"torch": self._patch_torch, "jax.test_util": self._patch_jax})
        sys.meta_path.insert(0, finder)
        self._patches.callback(sys.meta_path.remove, finder)

    def close(self) -> None:
        self._patches.close()

    def collect(self) -> list[Record]:
        """What was checked since the last time."""
        while self._watcher and self._watcher.calls:
            from gradgate._library.fitting import fitted

            call = self._watcher.calls.pop(0)
            shapes = ",".join("x".join(map(str, x.shape)) for x in named_arrays(call.example).values())
            name = f"{class_name(call.cls)}({shapes[:60]})@{call.digest[:8]}"
            record = self._check(name, partial(fitted, call, in_model=False), (), call.default_dtype)
            record["class"] = class_name(call.cls)
        records, self._records = self._records, []
        return records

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
        self, name: str, make: Callable[[], Layer], contracts: Sequence[str], dtype: Any = None
    ) -> Record:
        case = make_case(name, Builder(cache(make), shares_state=True, dtype=dtype))
        checker = replace(self._checker, contracts=self._checker.contracts or contracts)
        with self._unnoticed():
            record: Record = json.loads(checker._run(case).to_json())
        record |= {"test": self.test, "versions": _versions()}
        self._records.append(record)
        return record

    def _replace(self, holders: Sequence[Any], name: str, make: Callable[[Any], Any]) -> None:
        original = vars(holders[0])[name]
        replacement = make(original)
        for holder in holders:
            self._patches.callback(setattr, holder, name, original)
            setattr(holder, name, replacement)

    def _repeating(self, original: Any, case_of: Callable[..., tuple[Layer, list[str]] | None]) -> Any:
        @wraps(original)
        def check(*args: Any, **kwargs: Any) -> Any:
            __tracebackhide__ = True
            if self._busy:
                return original(*args, **kwargs)
            try:
                verdict = original(*args, **kwargs)
            except Exception:
                self._repeat(original.__name__, partial(case_of, *args, **kwargs), refused=True)
                raise
            self._repeat(original.__name__, partial(case_of, *args, **kwargs), refused=verdict is False)
            return verdict

        return check

    def _repeat(
        self, kind: str, case_of: Callable[[], tuple[Layer, list[str]] | None], refused: bool
    ) -> None:
        try:
            found = case_of()
        except TypeError:  # The suite's own call has said what is wrong with the arguments.
            return
        if found is not None:
            made, contracts = found
            made._target = with_own_variables(made._target)
            count = self._counts[self.test] = self._counts.get(self.test, 0) + 1
            self._check(f"{self.test}/{kind}@{count}", lambda: made, contracts)["refused"] = refused

    def _patch_jax(self) -> None:
        def case_of(
            f: Any, args: Any, order: int, modes: Sequence[str] = ("rev",), *steps: Any, **tolerances: Any
        ) -> tuple[Layer, list[str]] | None:
            import jax

            if "rev" not in modes:  # It may have no backward.
                return None
            return layer(f, *jax.tree_util.tree_map(jax.numpy.asarray, tuple(args))), gradient_contracts()

        self._replace(
            [sys.modules["jax.test_util"]], "check_grads", partial(self._repeating, case_of=case_of)
        )

    def _patch_torch(self) -> None:
        import torch

        def case_of(func: Any, inputs: Any, **options: Any) -> tuple[Layer, list[str]] | None:
            inner = getattr(func, "__module__", "") == "torch.autograd.gradcheck"  # That of gradgradcheck.
            if inner or not options.get("check_backward_ad", True):
                return None
            return as_checked_by_torch(func, inputs), gradient_contracts(
                options.get("check_forward_ad", False)
            )

        holders = [torch.autograd, sys.modules["torch.autograd.gradcheck"]]
        self._replace(holders, "gradcheck", partial(self._repeating, case_of=case_of))
        if not self._packages:
            return
        from gradgate._library.calls import Watcher

        def wanted(called: Any) -> bool:
            return lies_in((called if isinstance(called, type) else type(called)).__module__, self._packages)

        watcher = self._watcher = Watcher(wanted, copy_layers=True)
        self._patches.enter_context(watcher.watching_modules())

        def watching(original: Any) -> Any:
            def apply(cls: type, /, *args: Any, **kwargs: Any) -> Any:
                return watcher.around(cls, original.__get__(None, cls), args, kwargs)

            return classmethod(apply)

        self._replace([torch.autograd.Function], "apply", watching)


def _versions() -> dict[str, str]:
    return {"gradgate": _core.version} | framework().versions
