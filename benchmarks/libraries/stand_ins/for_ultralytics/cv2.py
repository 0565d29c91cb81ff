"""Enough of OpenCV for Ultralytics to be imported. The layers that are checked use none of it."""

from collections.abc import Callable


def __getattr__(name: str) -> Callable[..., None]:
    if name.startswith("__"):
        raise AttributeError(name)
    return lambda *_, **__: None
