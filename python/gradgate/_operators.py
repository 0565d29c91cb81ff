"""The target `operators`: PyTorch's own samples of its operators and modules, as cases."""

import json
from importlib.util import find_spec
from typing import TYPE_CHECKING, cast

from gradgate import _core
from gradgate._adapter.errors import CaseError, describe
from gradgate._adapter.generators import preserved
from gradgate._adapter.subject import Subject
from gradgate._case.cases import Builder, make_case
from gradgate._case.framework import load_backends
from gradgate._case.inputs import named_arrays
from gradgate._case.layer import Layer, layer

if TYPE_CHECKING:
    from gradgate._torch.samples import Entry


class _EntryBuilder(Builder):
    """Makes each sample of an entry an example, although each has a layer of its own."""

    def __init__(self, entry: "Entry") -> None:
        super().__init__(self._layer, shares_state=True)
        self._entry = entry
        self._build: _core.Build | None = None
        self._wrong_on_host: dict[str, bool] = {}

    def __call__(self, build: _core.Build) -> Subject:
        self._build = build
        return cast(Subject, super().__call__(build))

    def _layer(self, samples: int = 6) -> Layer:
        build = self._build
        assert build is not None
        if not isinstance(samples, int) or samples < 1:
            raise CaseError(f"samples must be a whole number above 0, not {samples!r}")
        chosen = self._entry.samples(samples)
        sample = chosen[build.example]
        args, kwargs = sample.arguments(build.engine)
        made = layer(sample.layer, *args, **kwargs)
        made._declared.examples *= len(chosen)
        made.expected_warning("unverified", "many operators have no slope to verify")
        inputs = named_arrays(made._declared.examples[0])
        made.constant(*(name for name, tensor in inputs.items() if not tensor.requires_grad))
        if build.engine != "reference" and self._is_wrong_on_host(build):
            reason = "PyTorch's own CPU kernels do not pass `gradient` here; `parity` compares with them"
            made.surrogate(reason).expected_warning("layout", reason)
        return made

    def _is_wrong_on_host(self, build: _core.Build) -> bool:
        """A backend is not to blame for what it does just as PyTorch does."""
        options = json.dumps({"seed": build.seed, "parameters": build.parameters})
        if options not in self._wrong_on_host:
            case = make_case(self._entry.name, _EntryBuilder(self._entry))
            with preserved():
                status = _core.Runner().run(case, "reference", "gradient", options).status
            self._wrong_on_host[options] = status in ("fail", "inconclusive")
        return self._wrong_on_host[options]


def cases() -> list[_core.Case]:
    if find_spec("torch") is None:
        raise CaseError("the target 'operators' needs PyTorch, which is not installed")
    load_backends()
    try:
        from gradgate._torch.samples import entries

        listed = entries()
    except ImportError as error:
        raise CaseError(f"cannot import PyTorch's samples: {describe(error)}") from error
    return [make_case(f"operators:{entry.name}", _EntryBuilder(entry), [entry.tag]) for entry in listed]
