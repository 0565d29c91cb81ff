"""A way to see every operator below autograd."""

from abc import ABC, abstractmethod
from typing import Any, TypeAlias

import torch
from torch.utils._python_dispatch import TorchDispatchMode

Operator: TypeAlias = "torch._ops.OpOverload[..., Any]"


class Interception(TorchDispatchMode, ABC):
    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call]

    @abstractmethod
    def intercept(self, operator: Operator, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any: ...

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # Otherwise the first operator imports the compiler, which takes seconds.

    def __torch_dispatch__(
        self, func: Operator, types: Any, args: tuple[Any, ...] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        return self.intercept(func, args, kwargs or {})
