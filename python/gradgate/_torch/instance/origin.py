"""Finds the line of the forward whose backward throws, which the exception itself does not know."""

import re
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from traceback import FrameSummary

import torch

from gradgate._adapter.errors import blame_forward, user_frames

_FRAME = re.compile(r'File "(.+)", line (\d+), in (\S+)')


@contextmanager
def traced_to_forward(repeat: Callable[[], object]) -> Iterator[None]:
    """Around a backward. If it throws, `repeat` is called to run the same forward and backward again."""
    try:
        yield
    except RuntimeError as error:
        if not user_frames(error):
            # Anomaly mode keeps each node's stack, and tells it in a warning when the node throws.
            with warnings.catch_warnings(record=True) as told, suppress(Exception):
                warnings.simplefilter("always")
                with torch.autograd.set_detect_anomaly(True, check_nan=False):
                    repeat()
            stacks = [text for each in told if "Traceback of forward call" in (text := str(each.message))]
            if stacks:
                frames = [
                    FrameSummary(file, int(line), name) for file, line, name in _FRAME.findall(stacks[0])
                ]
                blame_forward(error, frames)
        raise
