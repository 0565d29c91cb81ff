"""Forwards that hold their cuts constant, or tell which of their work is dropped."""

from collections.abc import Callable
from functools import partial

import torch

from gradgate._adapter.subject import Forward
from gradgate._core import Pass
from gradgate._torch.dispatch.cuts import CutFinder, CutHolder
from gradgate._torch.dispatch.dropped import Trace
from gradgate._torch.instance import memory
from gradgate._torch.instance.module_subject import ModuleSubject


def record_cuts(subject: ModuleSubject, run: Pass) -> None:
    subject.recorded_cuts = CutFinder(records=True)
    subject.once = subject.recorded_cuts.watching


def hold_cuts(subject: ModuleSubject, run: Pass, every_cut: bool) -> None:
    subject.once = CutHolder(subject.recorded_cuts.recorded(every_cut)).watching


def _state(subject: ModuleSubject) -> dict[str, torch.Tensor]:
    buffers = subject.registry.named_buffers()
    return {
        name: buffer.detach().clone() for name, buffer in buffers if not torch.nn.parameter.is_lazy(buffer)
    }


def with_dropped_work(subject: ModuleSubject, forward: Callable[[], Forward]) -> Forward:
    """Native code may read a result unseen. So a second forward spoils the results that seem to be dropped,
    and must give the same outputs and buffers."""
    before, trace = _state(subject), Trace()
    subject.once = partial(trace.watching, subject.registry)
    result = forward()
    dropped = trace.dropped(dict(subject.registry.named_parameters()))
    if not dropped:
        return result
    expected = _state(subject) | {name: y.detach().clone() for name, y in subject.outputs.items()}
    for name, buffer in subject.registry.named_buffers():
        if name in before and before[name].shape == buffer.shape:
            buffer.detach().copy_(before[name])
    subject.once = partial(Trace(spoiled=dropped).watching, subject.registry)
    forward()
    # A normalisation whose result is dropped still records the statistics of what it is given.
    stages = tuple(f"{work.stage}." for work in dropped.values())
    actual = _state(subject) | subject.outputs
    if not all(
        name.startswith(stages) or (name in actual and memory.same_values(value, actual[name]))
        for name, value in expected.items()
    ):
        return result
    last_of_each_line = {(work.place, work.by_wrapper): work for work in dropped.values()}
    return result._replace(dropped=list(last_of_each_line.values()))
