"""Counts the operators of a forward, and the bytes of their results."""

from typing import Any

from torch import Tensor, strided

from gradgate._adapter.subject import Cost
from gradgate._torch.dispatch.interception import Interception, Operator


class Counter(Interception):
    def __init__(self) -> None:
        super().__init__()
        self.cost = Cost()

    def intercept(self, operator: Operator, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        result = operator(*args, **kwargs)
        self.cost.operators += 1
        if not getattr(operator, "is_view", False):
            for each in result if isinstance(result, tuple | list) else (result,):
                if isinstance(each, Tensor) and each.layout == strided:
                    self.cost.bytes += each.numel() * each.element_size()
        return result
