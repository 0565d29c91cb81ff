"""gradgate in a test suite: `pytest test_layers.py`."""

from collections.abc import Callable

import gradgate
import numpy_dense
import torch
import torch_layers


def test_a_module_as_it_is() -> None:
    gradgate.assert_ok(torch_layers.FeedForward(4), torch.randn(3, 4))


@gradgate.parametrize(torch_layers.case_masked, numpy_dense.case)
def test_each_contract(check: Callable[[], None]) -> None:
    check()
