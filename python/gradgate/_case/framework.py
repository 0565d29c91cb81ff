"""What all Python cases share: their engines, and how their authors declare things."""

import importlib
import os
import platform
import sys
from collections.abc import Callable, Sequence
from functools import cache
from importlib.util import find_spec
from typing import NamedTuple

from gradgate._adapter.errors import CaseError, Unsupported, describe
from gradgate._adapter.versions import supported_versions

_DECLARE = "return gradgate.layer(module, *inputs)"
_HOW_TO = {
    "constant": f"{_DECLARE}.constant(INPUTS)",
    "domain": f"{_DECLARE}.domain(INPUTS, low, high)",
    "flush": f"{_DECLARE}.flush(lambda module: module.drop_caches())",
    "surrogate": f'{_DECLARE}.surrogate("the reason", [TENSORS])',
    "tolerance": f'{_DECLARE}.tolerance(1e-3, "the reason")',
    "fixed_shapes": f"{_DECLARE}.fixed_shapes()",
    "expected_warning": f'{_DECLARE}.expected_warning(KIND, "the reason")',
    "forward": f"{_DECLARE}.forward(lambda module, *inputs: ...)",
    "writes_inputs": f"{_DECLARE}.writes_inputs()",
    "writes_parameters": f"{_DECLARE}.writes_parameters()",
    "options": f"{_DECLARE}.options(name=[value, ...])",
    "clone": "check a torch.nn.Module, or give the layer a clone() method",
    "save": "check a torch.nn.Module, or give the layer save() and load(checkpoint) methods",
    "register": "use torch.nn.Parameter, register_buffer, ModuleList or ModuleDict",
}


class EngineInfo(NamedTuple):
    unavailable: str = ""
    device: str = ""
    driver: str = ""
    devices: Sequence[str] = ()


class Framework(NamedTuple):
    versions: dict[str, str]
    engines: list[str]
    describe: Callable[[str], EngineInfo]
    take_fallbacks: Callable[[], dict[str, int]]
    how_to: dict[str, str]


def _listed_in(variable: str) -> list[str]:
    return [name for name in os.environ.get(variable, "").split(",") if name]


@cache
def load_backends() -> None:
    """Loads what `--load` names: modules, Python files and shared libraries."""
    for name in _listed_in("GRADGATE_LOAD"):
        try:
            if name.endswith(".py"):
                folder, file = os.path.split(os.path.abspath(name))
                os.stat(name)
                sys.path.append(folder)
                importlib.import_module(file.removesuffix(".py"))
            elif os.path.isfile(name) or os.sep in name or name.endswith(".so"):
                importlib.import_module("torch").ops.load_library(name)
            else:
                importlib.import_module(name)
        except (Exception, SystemExit) as error:
            raise CaseError(f"cannot load {name}, which --load names: {describe(error)}") from error


def _engine_names() -> list[str]:
    names = ["reference", "cpu", "vulkan", "cuda"]
    asked = [name for name in _listed_in("GRADGATE_ENGINES") if name not in names]
    if "torch" in sys.modules or (asked and find_spec("torch")):
        from gradgate._torch.devices import engines

        # A device that is asked for and absent is listed too, so that its description can say what is wrong.
        names += [*engines.present_devices(), *filter(engines.is_device, asked)]
    return list(dict.fromkeys(names))


def _describe_engine(name: str) -> EngineInfo:
    if name == "reference":
        return EngineInfo(device=platform.machine())
    if find_spec("torch") is None:
        return EngineInfo(unavailable="it needs PyTorch, which is not installed")
    from gradgate._torch.devices.engines import engine_named

    try:
        engine = engine_named(name)
    except Unsupported as lack:
        return EngineInfo(unavailable=describe(lack))
    return EngineInfo(device=engine.title, driver=engine.driver, devices=engine.choices)


def _take_fallbacks() -> dict[str, int]:
    fallbacks = sys.modules.get("gradgate._torch.dispatch.fallbacks")
    return fallbacks.take() if fallbacks else {}


def framework() -> Framework:
    load_backends()
    if "torch" in sys.modules:
        # Now, so that no result's time includes it.
        importlib.import_module("gradgate._torch.instance.build")
    versions = {"python": platform.python_version(), **supported_versions()}
    return Framework(versions, _engine_names(), _describe_engine, _take_fallbacks, _HOW_TO)
