"""What gradgate needs from an array, whichever library made it."""

import array as standard_array
from collections.abc import Mapping
from types import FunctionType
from typing import Any

import numpy

from gradgate import _core, _tree
from gradgate._errors import Unsupported
from gradgate._replica import Replica
from gradgate._subject import Capsule, Values, strides_for

_HOST = (1, 0)  # DLPack's name for the CPU.


def export(array: Any) -> Capsule:
    """Over the array's own memory, if that is writable and on the host."""
    if isinstance(array, numpy.ndarray) or not hasattr(array, "__dlpack__"):
        view = numpy.asarray(array)
        return (view if view.flags.writeable else view.copy()).__dlpack__()
    on_host = array.__dlpack_device__()[0] == _HOST[0]
    return array.__dlpack__() if on_host else array.__dlpack__(dl_device=_HOST, copy=True)


def is_numeric(array: Any) -> bool:
    return not isinstance(array, numpy.ndarray) or array.dtype.kind not in "OSTUMm"


def is_floating(array: Any) -> bool:
    return is_numeric(array) and _core.dtype_of(export(array)) != "integer"


def is_writable(array: Any) -> bool:
    """Other libraries with an array namespace are taken to be like JAX, whose arrays must never change."""
    if isinstance(array, numpy.ndarray):
        return bool(array.flags.writeable)
    return not hasattr(array, "__array_namespace__") and not getattr(array, "readonly", False)


def values_of(array: Any) -> Values:
    capsule = export(array)
    values = numpy.empty(numpy.prod(_core.shape_of(capsule), dtype=int))
    _core.read_elements(capsule, 0, values)
    return values


def like(values: Values, model: Any) -> Any:
    """A new array of the same library, shape and type as `model`."""
    if isinstance(model, numpy.ndarray):
        made = numpy.empty(model.shape, model.dtype)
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
    if hasattr(array, "__array_namespace__"):
        space = array.__array_namespace__()
        return array.astype(space.complex128 if "complex" in str(array.dtype) else space.float64)
    raise Unsupported(f"a {type(array).__name__} cannot be converted to float64; build the layer in float64")


def laid_out(array: Any, layout: str) -> Any:
    """A copy that lies in memory as asked. Only NumPy's arrays have layouts."""
    if layout == "contiguous" or not isinstance(array, numpy.ndarray) or not is_floating(array):
        return Replica()(array)
    if layout == "broadcast":
        return numpy.broadcast_to(array.flat[0], array.shape) if array.size else array
    steps, offset, cells = strides_for(array.shape, layout)
    block = numpy.linspace(1, 2, cells).astype(array.dtype)
    size = array.itemsize
    made = numpy.ndarray(array.shape, array.dtype, block, offset * size, [step * size for step in steps])
    made[...] = array
    return made


def named(tree: object, name: str = "") -> dict[str, Any]:
    """The arrays in a result, where a reduction's bare number counts as one."""
    if isinstance(tree, float):
        tree = numpy.asarray(tree)
    found = {}
    for path, part in _tree.walk(tree, name):
        if isinstance(part, numpy.number) or (_tree.is_array(part) and is_numeric(part)):
            found[path] = numpy.asarray(part) if isinstance(part, numpy.number) else part
    return found


def rebind(root: object, replacements: Mapping[int, Any]) -> None:
    """Puts new arrays wherever `root` holds the old ones, which are given by id."""

    def replaced(value: Any) -> Any:
        if isinstance(value, tuple):
            return _tree.rebuild_tuple(value, [replaced(item) for item in value])
        return replacements.get(id(value), value)

    # The list keeps the old arrays alive, so that their ids are not reused meanwhile.
    for _, holder in list(_tree.walk(root)):
        if isinstance(holder, dict):
            holder.update({key: replaced(value) for key, value in holder.items()})
        elif isinstance(holder, list):
            holder[:] = map(replaced, holder)
        elif not _tree.is_array(holder) and not isinstance(holder, (FunctionType, tuple, *_tree.SINGLETONS)):
            for name, value in _tree.attributes(holder).items():
                if (new := replaced(value)) is not value:
                    object.__setattr__(holder, name, new)
