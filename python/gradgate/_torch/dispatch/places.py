"""The lines of a layer's source that are running now."""

import sys
from pathlib import Path
from types import FrameType

import torch

_OURS = str(Path(__file__).parents[2])
_TORCH = str(Path(torch.__file__).parent)


def layer_frames() -> list[FrameType]:
    """Innermost first, up to gradgate's call of the layer."""
    frames = []
    frame: FrameType | None = sys._getframe(1)
    while frame is not None:
        if not frame.f_code.co_filename.startswith(_OURS):
            frames.append(frame)
        elif frame.f_code.co_name == "call_layer":
            break
        frame = frame.f_back
    return frames


def place_of(frames: list[FrameType]) -> str:
    """Such as "model.py:12". It is inside PyTorch only if the layer is one of PyTorch's own."""
    own = [frame for frame in frames if not frame.f_code.co_filename.startswith(_TORCH)]
    frame = next(iter(own or frames), None)
    return f"{Path(frame.f_code.co_filename).name}:{frame.f_lineno}" if frame else "the function itself"
