"""What all Python cases share: their engines, and how their authors declare things."""

import platform
import sys
from collections.abc import Callable
from importlib.util import find_spec
from typing import NamedTuple

import numpy

_DECLARE = "return gradgate.layer(module, *inputs)"
_HOW_TO = {
    "constant": f"{_DECLARE}.constant(position_or_keyword)",
    "flush": f"{_DECLARE}.flush(lambda module: module.drop_caches())",
    "surrogate": f'{_DECLARE}.surrogate("the reason")',
    "tolerance": f'{_DECLARE}.tolerance(1e-3, "the reason")',
    "fixed_shapes": f"{_DECLARE}.fixed_shapes()",
    "expected_warning": f'{_DECLARE}.expected_warning(KIND, "the reason")',
    "forward": f"{_DECLARE}.forward(lambda module, *inputs: ...)",
    "writes_inputs": f"{_DECLARE}.writes_inputs()",
    "writes_parameters": f"{_DECLARE}.writes_parameters()",
    "clone": "check a torch.nn.Module, or give the layer a clone() method",
    "save": "check a torch.nn.Module, or give the layer save() and load(checkpoint) methods",
    "register": "use torch.nn.Parameter, register_buffer, ModuleList or ModuleDict",
}


class EngineInfo(NamedTuple):
    unavailable: str = ""
    device: str = ""
    driver: str = ""


class Framework(NamedTuple):
    versions: dict[str, str]
    engines: list[str]
    describe: Callable[[str], EngineInfo]
    how_to: dict[str, str]


def _describe_engine(engine: str) -> EngineInfo:
    if engine == "reference":
        return EngineInfo(device=platform.machine())
    if find_spec("torch") is None:
        return EngineInfo(unavailable="it needs PyTorch, which is not installed")
    import torch

    if not torch.cuda.is_available():
        return EngineInfo(unavailable=f"PyTorch {torch.__version__} finds no CUDA device")
    return EngineInfo(device=torch.cuda.get_device_name(), driver=f"CUDA {torch.version.cuda}")


def framework() -> Framework:
    versions = {"python": platform.python_version(), "numpy": numpy.__version__}
    versions |= {name: str(sys.modules[name].__version__) for name in ("torch", "jax") if name in sys.modules}
    return Framework(versions, ["reference", "cuda"], _describe_engine, _HOW_TO)
