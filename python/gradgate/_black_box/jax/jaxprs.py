"""Reads JAX's traced programs: what identifies one, and the same program in float64."""

import hashlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import jax
import numpy
from jax.extend.core import ClosedJaxpr, Jaxpr, Literal

Widening = Mapping[Any, Any]  # From narrow types to wide ones.

# These only run the program in the named parameter, once nothing is left to differentiate.
_CALLS = {
    "jit": "jaxpr",
    "pjit": "jaxpr",
    "checkpoint": "jaxpr",
    "remat2": "jaxpr",
    "closed_call": "call_jaxpr",
    "custom_jvp_call": "call_jaxpr",
    "custom_vjp_call": "call_jaxpr",
}
# These depend on the very bits, or run code that was written for the narrow type.
_LITERAL = ("bitcast_convert_type", "callback", "ffi_call", "pallas_call")
_TYPE_PARAMETERS = ("dtype", "new_dtype", "preferred_element_type")


def _parameters(equation: Any) -> list[tuple[str, Any]]:
    inner = _CALLS.get(equation.primitive.name)
    return [(name, value) for name, value in equation.params.items() if inner in (None, name)]


def called_by(equation: Any) -> Any:
    """The program that this equation only runs; None for any other equation."""
    name = _CALLS.get(equation.primitive.name)
    return equation.params[name] if name else None


def inside(equation: Any) -> list[Any]:
    """The programs among its parameters, such as the body of a loop, or each branch."""
    values = (x for each in equation.params.values() for x in (each if type(each) is tuple else (each,)))
    return [value for value in values if isinstance(value, ClosedJaxpr | Jaxpr)]


def tokens(value: Any) -> Iterator[Any]:
    """Every operator, type, connection and constant of a program."""
    if isinstance(value, ClosedJaxpr):
        yield from tokens((value.jaxpr, tuple(value.consts)))
    elif isinstance(value, Jaxpr):
        numbers: dict[Any, int] = {}

        def variables(listed: Sequence[Any]) -> Iterator[Any]:
            yield len(listed)
            for each in listed:
                yield from (getattr(each.aval, "dtype", None), getattr(each.aval, "shape", None))
                if isinstance(each, Literal):
                    yield numpy.asarray(each.val).tobytes()
                else:
                    yield numbers.setdefault(each, len(numbers))

        yield from variables([*value.constvars, *value.invars])
        for equation in value.eqns:
            yield equation.primitive.name
            yield from variables([*equation.invars, *equation.outvars])
            yield from tokens(_parameters(equation))
        yield from variables(value.outvars)
    elif isinstance(value, tuple | list):
        yield len(value)
        yield from (token for each in value for token in tokens(each))
    elif isinstance(value, jax.Array) and jax.dtypes.issubdtype(value.dtype, jax.dtypes.prng_key):
        yield from tokens(jax.random.key_data(value))
    elif hasattr(type(value), "__array__") and not isinstance(value, type):
        yield numpy.asarray(value).tobytes()
    else:
        # A callback is known by its address, which the compiled program keeps from being used again.
        yield id(value) if callable(value) and not isinstance(value, type) else value


def digest(program: ClosedJaxpr) -> bytes:
    return hashlib.sha256(repr(list(tokens(program))).encode()).digest()


def needs_widening(program: ClosedJaxpr, widening: Widening) -> bool:
    """Whether a program traced on float64 still narrows, or draws other numbers than it would as shipped."""
    return any(
        token in widening
        if isinstance(token, numpy.dtype)
        else isinstance(token, str) and token == "random_bits"
        for token in tokens(program)
    )


def _cast(value: Any, dtype: Any) -> Any:
    return value if dtype is None else jax.lax.convert_element_type(value, dtype)


def _widened_parameter(name: str, value: Any, widening: Widening) -> Any:
    if isinstance(value, ClosedJaxpr | Jaxpr):
        inputs = [each.aval for each in getattr(value, "jaxpr", value).invars]
        shapes = [jax.ShapeDtypeStruct(each.shape, widening.get(each.dtype, each.dtype)) for each in inputs]
        traced = jax.make_jaxpr(widened(value, widening))(*shapes)
        return traced if isinstance(value, ClosedJaxpr) else traced.jaxpr
    if isinstance(value, tuple) and any(isinstance(each, ClosedJaxpr) for each in value):
        items = [_widened_parameter(name, each, widening) for each in value]
        return value._make(items) if hasattr(value, "_make") else tuple(items)
    return widening.get(value, value) if name in _TYPE_PARAMETERS else value


def widened(program: Any, widening: Widening) -> Callable[..., list[Any]]:
    """The same operators on wide types, whatever casts and constants the program has of its own."""
    jaxpr = getattr(program, "jaxpr", program)

    def wide(variable: Any, value: Any) -> Any:
        return _cast(value, widening.get(getattr(variable.aval, "dtype", None)))

    def run(*inputs: Any) -> list[Any]:
        given = zip(
            [*jaxpr.constvars, *jaxpr.invars], [*getattr(program, "consts", ()), *inputs], strict=True
        )
        values = {variable: wide(variable, value) for variable, value in given}

        def read(variable: Any) -> Any:
            if isinstance(variable, Literal):
                return wide(variable, numpy.asarray(variable.val, variable.aval.dtype))
            return values[variable]

        for equation in jaxpr.eqns:
            results = _apply(equation, list(map(read, equation.invars)), widening)
            values.update({each: wide(each, y) for each, y in zip(equation.outvars, results, strict=True)})
        return list(map(read, jaxpr.outvars))

    return run


def _apply(equation: Any, operands: list[Any], widening: Widening) -> Any:
    primitive, parameters = equation.primitive, equation.params
    if primitive.name in _CALLS:
        return widened(parameters[_CALLS[primitive.name]], widening)(*operands)
    if primitive.name.endswith(_LITERAL):
        types = (getattr(each.aval, "dtype", None) for each in equation.invars)
        operands = [_cast(x, t if t in widening else None) for x, t in zip(operands, types, strict=True)]
    else:
        parameters = {name: _widened_parameter(name, value, widening) for name, value in parameters.items()}
    results = primitive.bind(*operands, **parameters)
    return results if primitive.multiple_results else [results]


def size_of(program: Any) -> tuple[int, int]:
    """How many equations a program has, and how many bytes their results take."""
    equations, size = 0, 0
    for equation in getattr(program, "jaxpr", program).eqns:
        inner = [
            size_of(each)
            for each in equation.params.values()
            if hasattr(getattr(each, "jaxpr", each), "eqns")
        ]
        equations += 1 + sum(count for count, _ in inner)
        size += sum(8 * getattr(each.aval, "size", 0) for each in equation.outvars) + sum(
            held for _, held in inner
        )
    return equations, size
