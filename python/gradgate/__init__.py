"""Tells whether a neural-network layer can be trusted to train, copy and restore.

>>> print(gradgate.check(torch.nn.Linear(4, 3), torch.randn(2, 4)))
"""

from gradgate._case.cases import tags
from gradgate._case.layer import Layer, layer
from gradgate._case.sweep import sweep
from gradgate._checking.check import Checker
from gradgate._checking.gradcheck import gradcheck
from gradgate._checking.report import Report
from gradgate._core import Finding, NotMeasured, Result
from gradgate._core import version as __version__
from gradgate._training.declared import Loop, Optimizer, loop, optimizer

_defaults = Checker()
check = _defaults.check
assert_ok = _defaults.assert_ok
parametrize = _defaults.parametrize

__all__ = [
    "Checker",
    "Finding",
    "Layer",
    "Loop",
    "NotMeasured",
    "Optimizer",
    "Report",
    "Result",
    "__version__",
    "assert_ok",
    "check",
    "gradcheck",
    "layer",
    "loop",
    "optimizer",
    "parametrize",
    "sweep",
    "tags",
]
