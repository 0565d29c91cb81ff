"""The counterpart of harness/subject/trainer.h. Arrays of values are borrowed for the length of a call."""

import json
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy
from numpy.typing import NDArray

from gradgate._adapter.errors import Unsupported

Doubles = NDArray[numpy.float64]
Bowl = tuple[Doubles, Doubles] | None  # The curvature and the centre.
Settings = dict[str, list[float]]


class Weight(NamedTuple):
    name: str
    shape: list[int]
    values: Doubles
    dtype: str
    permuted: bool
    frozen: bool


class Group(NamedTuple):
    weights: list[Weight]
    settings: Settings


class Setup(NamedTuple):
    groups: list[Group]
    options: dict[str, str]
    reference: bool
    sparse: bool
    with_graph: bool
    watch_draws: bool
    seed: int


class Entry(NamedTuple):
    name: str
    owner: str
    type: str
    values: Doubles
    saved: bool = True
    registered: bool = False


class Run(ABC):
    @abstractmethod
    def step(self, index: int, seed: int, bowls: Sequence[Bowl]) -> None: ...

    @abstractmethod
    def weights(self) -> list[Entry]: ...

    @abstractmethod
    def state(self) -> list[Entry]: ...

    @abstractmethod
    def save(self) -> bytes: ...

    @abstractmethod
    def load(self, checkpoint: bytes) -> None: ...

    def classes(self) -> list[str]:
        return []

    def has_drawn(self) -> bool:
        return False

    def settings(self) -> Settings:
        return {}

    def set_rate(self, rate: float) -> None:
        raise Unsupported("the learning rate cannot be changed")

    def add_group(self, group: Group) -> None:
        raise Unsupported("the optimiser has no groups")


class Trainer(ABC):
    is_loop = False

    def __init__(self, facts: dict[str, Any]) -> None:
        self._facts = facts

    @abstractmethod
    def start(self, setup: Setup) -> Run: ...

    @abstractmethod
    def layer_classes(self) -> list[str]: ...

    def takes(self, option: str) -> bool:
        return False

    def guessed_options(self) -> dict[str, list[str]]:
        return {}

    def declarations(self) -> str:
        return json.dumps(self._facts | {"examples": 1})
