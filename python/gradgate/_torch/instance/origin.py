"""Finds out why a backward threw, and for which line of the forward. Autograd's exceptions tell neither."""

import dis
import re
import warnings
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from traceback import FrameSummary

import torch
from torch import Tensor

from gradgate._adapter import errors
from gradgate._torch.instance import graph

_FRAME = re.compile(r'File "(.+)", line (\d+), in (\S+)')
_OUR_ENGINE = graph.run_backward.__code__
_NESTED_ENGINE = torch.autograd.graph._engine_run_backward.__code__


def explain(error: RuntimeError, outputs: Iterable[Tensor], run: Callable[[bool], object]) -> None:
    """`run` repeats the forward and backward. Given True, it includes an earlier backward of the graph."""
    last = errors.innermost(error)
    if last is None or errors.is_out_of_memory(error):
        return
    code = last.tb_frame.f_code
    if code not in (_OUR_ENGINE, _NESTED_ENGINE):
        *_, throwing = (each for each in dis.Bytecode(code) if each.offset <= last.tb_lasti)
        if throwing.argval == "saved_tensors":
            errors.mark_deliberate(error)
        return
    # We retain our graph for a second backward. One that the layer differentiates itself may have been freed.
    repeat = partial(run, code is _OUR_ENGINE)
    no_derivative = isinstance(error, NotImplementedError) or graph.summarise(outputs).lacks_derivative
    # No code of the layer's threw. So if a repeat runs, autograd objected to what came between the passes.
    if _runs(repeat, nullcontext()):
        return errors.mark_deliberate(error)
    # Autograd does not watch for changes in place of what goes through these hooks.
    if _runs(repeat, torch.autograd.graph.saved_tensors_hooks(Tensor.detach, lambda saved: saved)):
        errors.mark_deliberate(error)
    elif no_derivative:
        errors.mark_no_derivative(error)
    if not errors.user_frames(error):
        _find_forward(error, repeat)


def _runs(repeat: Callable[[], object], conditions: AbstractContextManager[object]) -> bool:
    try:
        with conditions:
            repeat()
    except Exception:
        return False
    return True


def _find_forward(error: RuntimeError, repeat: Callable[[], object]) -> None:
    """Anomaly mode keeps each node's stack, and tells it in a warning when the node throws."""
    with warnings.catch_warnings(record=True) as told:
        warnings.simplefilter("always")
        _runs(repeat, torch.autograd.set_detect_anomaly(True, check_nan=False))
    if stacks := [text for each in told if "Traceback of forward call" in (text := str(each.message))]:
        frames = [FrameSummary(file, int(line), name) for file, line, name in _FRAME.findall(stacks[0])]
        errors.blame_forward(error, frames)
