"""Enough of torchvision for timm to be imported. Its layers use none of it."""

import enum
import sys
from types import ModuleType


class _Anything(ModuleType):
    InterpolationMode = enum.Enum("InterpolationMode", "NEAREST BILINEAR BICUBIC BOX HAMMING LANCZOS")

    def __getattr__(self, name: str) -> object:
        if name.startswith("__"):
            raise AttributeError(name)
        return sys.modules.get(f"{self.__name__}.{name}") or type(name, (), {})


for _name in ("", ".datasets", ".ops", ".ops.misc", ".transforms", ".transforms.functional"):
    sys.modules[f"torchvision{_name}"] = _Anything(f"torchvision{_name}")
