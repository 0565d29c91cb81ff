"""What gradgate needs from an array, whichever library made it."""

import array as standard_array
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy

from gradgate import _core
from gradgate._adapter.errors import Unsupported
from gradgate._adapter.replica import Replica
from gradgate._adapter.subject import Capsule, Values, strides_for
from gradgate._case import tree

_HOST = (1, 0)  # DLPack's name for the CPU.


def _is_sharded(array: Any) -> bool:
    """Whether this is a JAX array on several devices, of which DLPack can say nothing."""
    return len(getattr(getattr(array, "sharding", None), "device_set", ())) > 1


def _gathered(array: Any) -> Any:
    """On one device."""
    if not _is_sharded(array):
        return array
    return sys.modules["jax"].device_put(array, array.addressable_shards[0].device)


def device_of(array: Any) -> str | None:
    """A name for its device; None for the host."""
    return None if _on_host(array) else str(getattr(array, "device", type(array).__name__))


def _on_host(array: Any) -> bool:
    array = array.addressable_shards[0].data if _is_sharded(array) else array
    return not hasattr(array, "__dlpack_device__") or array.__dlpack_device__()[0] == _HOST[0]


def export(array: Any) -> Capsule:
    """Over the array's own memory, if that is writable and on the host."""
    if isinstance(array, numpy.ndarray) or not hasattr(array, "__dlpack__"):
        view = numpy.asarray(array)
        return (view if view.flags.writeable else view.copy()).__dlpack__()
    array = _gathered(array)
    return array.__dlpack__() if _on_host(array) else array.__dlpack__(dl_device=_HOST, copy=True)


def is_numeric(array: Any) -> bool:
    return not isinstance(array, numpy.ndarray) or array.dtype.kind not in "OSTUMm"


def is_floating(array: Any) -> bool:
    return is_numeric(array) and _core.dtype_of(export(array)) != "integer"


def is_writable(array: Any) -> bool:
    """Through `export`. Other libraries with an array namespace are taken to be, like JAX, immutable."""
    if isinstance(array, numpy.ndarray):
        return bool(array.flags.writeable)
    return (
        _on_host(array)
        and not hasattr(array, "__array_namespace__")
        and not getattr(array, "readonly", False)
    )


def assign(array: Any, source: Any) -> bool:
    """Writes to an array on a device in place, if its library can, so that its views see the write."""
    if not _on_host(array):
        with suppress(TypeError, NotImplementedError):
            array[...] = source
            return True
    return False


def values_of(array: Any) -> Values:
    capsule = export(array)
    values = numpy.empty(numpy.prod(_core.shape_of(capsule), dtype=int))
    _core.read_elements(capsule, 0, values)
    return values


def _library_of(array: Any) -> Any:
    if hasattr(array, "__array_namespace__"):
        return array.__array_namespace__()
    return sys.modules.get(type(array).__module__.partition(".")[0])


def _on_device(values: Values, model: Any) -> Any:
    """Made by the array's own library, from a host array of the same type, and read back to be sure."""
    capsule, library = export(model), _library_of(model)
    kind, shape = _core.dtype_of(capsule), _core.shape_of(capsule)
    host = values.astype(
        kind if kind in ("float16", "float32") else "int64" if kind == "integer" else "float64"
    )
    host = host.reshape(shape)
    if "complex" in str(getattr(model, "dtype", "")):
        host = host[..., 0] + 1j * host[..., 1]
    makers: tuple[Callable[[], Any], ...] = (
        lambda: library.asarray(host, dtype=model.dtype, device=model.device),
        lambda: library.asarray(host, dtype=model.dtype),
        lambda: type(model)(host),
    )
    for make in makers:
        with suppress(Exception):
            made = make()
            rounding = 2**-7 if kind == "bfloat16" else 0
            same = (_core.dtype_of(export(made)), _core.shape_of(export(made))) == (kind, shape)
            wanted = values.astype(host.real.dtype)
            if same and not _on_host(made) and numpy.allclose(values_of(made), wanted, rounding, 0, True):
                return made
    raise Unsupported(
        f"a {type(model).__name__} on a device cannot be written: its library has no asarray, "
        "and its class takes no NumPy array"
    )


def like(values: Values, model: Any) -> Any:
    """A new array of the same library, shape and type as `model`."""
    if isinstance(model, numpy.ndarray):
        made = numpy.empty(model.shape, model.dtype)
    elif _is_sharded(model):
        return sys.modules["jax"].device_put(like(values, _gathered(model)), model.sharding)
    elif not _on_host(model):
        return _on_device(values, model)
    elif hasattr(model, "__array_namespace__"):
        numbers = values.copy().view(complex) if "complex" in str(model.dtype) else values.copy()
        return model.__array_namespace__().asarray(numbers.reshape(model.shape), dtype=model.dtype)
    else:
        made = Replica()(model)
    _core.write_elements(export(made), 0, values)
    return made


def widened(array: Any) -> Any:
    """In float64, if it is floating."""
    if not is_floating(array) or _core.dtype_of(export(array)) == "float64":
        return array
    if isinstance(array, standard_array.array):
        return standard_array.array("d", array)
    if hasattr(array, "astype") and hasattr(space := _library_of(array), "float64"):
        return array.astype(space.complex128 if "complex" in str(array.dtype) else space.float64)
    raise Unsupported(f"a {type(array).__name__} cannot be converted to float64; build the layer in float64")


def laid_out(array: Any, layout: str) -> Any:
    """A copy that lies in memory as asked. Only NumPy's arrays have layouts."""
    if layout == "contiguous" or not isinstance(array, numpy.ndarray) or not array.size:
        return Replica()(array)
    if layout == "broadcast":
        return numpy.broadcast_to(array.flat[0], array.shape)
    steps, offset, cells = strides_for(array.shape, layout)
    # The gaps between integers hold the same integers, since any others might be indices out of range.
    block = (numpy.linspace(1, 2, cells) if is_floating(array) else numpy.resize(array, cells)).astype(
        array.dtype
    )
    size = array.itemsize
    made = numpy.ndarray(array.shape, array.dtype, block, offset * size, [step * size for step in steps])
    made[...] = array
    return made


def named(value: object, name: str = "") -> dict[str, Any]:
    """The arrays in a result, where a reduction's bare number counts as one."""
    if isinstance(value, float):
        value = numpy.asarray(value)
    found = {}
    for path, part in tree.walk(value, name):
        if isinstance(part, numpy.number) or (tree.is_array(part) and is_numeric(part)):
            found[path] = numpy.asarray(part) if isinstance(part, numpy.number) else part
    return found
