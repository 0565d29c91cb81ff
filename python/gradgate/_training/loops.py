"""A training loop, built anew by its case function for every run."""

import io
import pickle
import sys
from collections.abc import Callable, Mapping, MutableMapping, Sequence
from functools import partial
from typing import Any

from gradgate._adapter.errors import CaseError, Unsupported
from gradgate._adapter.generators import Stream, seeded, streams_among
from gradgate._adapter.settings import torch_settings
from gradgate._case.layer import Layer
from gradgate._training.declared import Loop
from gradgate._training.entries import entries_in
from gradgate._training.trainer import Bowl, Entry, Run, Setup, Trainer


def _refill(part: MutableMapping[Any, Any], saved: Mapping[Any, Any]) -> None:
    part.clear()
    part.update(saved)


def _registered_in(part: Any) -> set[str]:
    listings = (getattr(part, name, None) for name in ("named_parameters", "named_buffers"))
    return {name for listing in listings if callable(listing) for name, _ in listing()}


def _checkpointing(name: str, part: Any) -> tuple[Callable[[], Any], Callable[[Any], object]]:
    """How to get a part's state, and how to set it."""
    if hasattr(part, "state_dict") and hasattr(part, "load_state_dict"):
        return part.state_dict, part.load_state_dict
    if isinstance(part, MutableMapping):
        return partial(dict, part), partial(_refill, part)
    for stream in streams_among([part]):
        return stream.get_state, stream.set_state
    raise CaseError(
        f"the part {name} is a {type(part).__name__}; a part has state_dict() and load_state_dict(state), "
        "or is a dictionary or a random generator"
    )


class LoopRun(Run):
    def __init__(self, made: Loop, streams: Sequence[Stream]) -> None:
        self._made, self._parts = made, made._keywords
        self._streams = streams
        self._access = {name: _checkpointing(name, part) for name, part in self._parts.items()}

    def step(self, index: int, seed: int, bowls: Sequence[Bowl]) -> None:
        step: Any = self._made._target
        with seeded(seed, self._streams), torch_settings(self._made._declared.default_dtype):
            step(index)

    def _saved(self) -> list[Entry]:
        entries = []
        for name, (get, _) in self._access.items():
            part = self._parts[name]
            entries += entries_in(get() if hasattr(part, "state_dict") else part, name, self._parts.values())
        return entries

    def weights(self) -> list[Entry]:
        """Without plain numbers: one that matters reaches a tensor, and any other may be a clock."""
        return [entry for entry in self._saved() if entry.type not in ("int", "float", "bool")]

    def state(self) -> list[Entry]:
        entries = self._saved()
        known = {(entry.owner, entry.name) for entry in entries}
        beside = list(self._parts.values())
        for name, part in self._parts.items():
            # An optimiser's parameters are the model's to restore, and its state has been listed.
            held = [each for group in getattr(part, "param_groups", ()) for each in group["params"]]
            held += [part.state] if held and hasattr(part, "state") else []
            found = entries_in(part, name, beside + held, saved=False)
            registered = _registered_in(part)
            entries += [
                entry._replace(registered=entry.name in registered)
                for entry in found
                if (name, entry.name) not in known
            ]
        return entries

    def save(self) -> bytes:
        states, file = {name: get() for name, (get, _) in self._access.items()}, io.BytesIO()
        (sys.modules["torch"].save if "torch" in sys.modules else pickle.dump)(states, file)
        return file.getvalue()

    def load(self, checkpoint: bytes) -> None:
        torch = sys.modules.get("torch")
        states = torch.load(io.BytesIO(checkpoint), weights_only=False) if torch else pickle.loads(checkpoint)
        for name, (_, put) in self._access.items():
            put(states[name])


class LoopTrainer(Trainer):
    is_loop = True

    def __init__(
        self, made: Loop, rebuild: Callable[[int], Layer], engine: str, streams: Sequence[Stream]
    ) -> None:
        if engine != "reference":
            raise Unsupported("a training loop runs where its case function puts it; leave out --engine")
        super().__init__(made._declared.facts)
        self._first, self._rebuild, self._streams = made, rebuild, streams

    def layer_classes(self) -> list[str]:
        return []

    def start(self, setup: Setup) -> Run:
        made = self._rebuild(setup.seed)
        if not isinstance(made, Loop):
            raise CaseError("the case function must return gradgate.loop(...) every time")
        for name, part in made._keywords.items():
            if part is self._first._keywords.get(name):
                raise CaseError(
                    f"the part {name} outlives a run, so the loop cannot be stopped and built again; "
                    "check a case function that builds every part anew and returns gradgate.loop(...)"
                )
        return LoopRun(made, self._streams)
