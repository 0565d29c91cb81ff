"""Enough of torchvision for the libraries to be imported. The layers that are checked use none of it."""

import enum
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType


class _Anything(ModuleType):
    InterpolationMode = enum.Enum("InterpolationMode", "NEAREST BILINEAR BICUBIC BOX HAMMING LANCZOS")

    def __getattr__(self, name: str) -> object:
        if name.startswith("__"):
            raise AttributeError(name)
        return sys.modules.get(f"{self.__name__}.{name}") or type(name, (), {})


_MODELS = [f".models{name}" for name in ("", ".densenet", ".resnet", ".vgg", ".vision_transformer")]
for _name in ("", ".datasets", ".ops", ".ops.misc", ".transforms", ".transforms.functional", *_MODELS):
    sys.modules[f"torchvision{_name}"] = _Anything(f"torchvision{_name}")
sys.modules["torchvision"].__spec__ = ModuleSpec("torchvision", None)
