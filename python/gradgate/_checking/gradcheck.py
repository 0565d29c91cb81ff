"""A stand-in for `torch.autograd.gradcheck`."""

import inspect
import math
import warnings
from collections.abc import Callable
from typing import Any

from gradgate import _core
from gradgate._adapter.generators import preserved
from gradgate._case import tree
from gradgate._case.inputs import named_arrays
from gradgate._case.layer import Example, Layer, layer
from gradgate._checking.check import Checker

_DEFAULT_EPS, _DEFAULT_ATOL, _DEFAULT_RTOL = 1e-6, 1e-5, 1e-3


def gradient_contracts(forward_mode: bool = False) -> list[str]:
    """Those that bear on what a gradient check asks: one function, at the shapes that it was given."""
    wanted = {"gradient", "subgradient", "tape", "finite", "context"}
    return [
        name for name in _core.contract_names() if name in wanted or (forward_mode and name == "forward_mode")
    ]


def _arguments(inputs: Any) -> tuple[Any, ...]:
    return tuple(inputs) if isinstance(inputs, tuple | list) else (inputs,)


def _trainable(holder: object) -> dict[int, Any]:
    return {id(each): each for each in tree.arrays(holder).values() if getattr(each, "requires_grad", False)}


def _with_constant_closure(func: Callable[..., Any], args: tuple[Any, ...]) -> tuple[Any, tuple[Any, ...]]:
    """Copies in which only the inputs need a gradient, unless the function cannot run so."""
    from gradgate._torch.instance.conversion import TorchReplica

    others = _trainable(func).keys() - _trainable(args).keys()
    if not others:
        return func, args
    frozen = {key: each for key, each in _trainable(func).items() if key in others}
    try:
        for key, each in frozen.items():
            frozen[key] = (
                TorchReplica()(each).requires_grad_(False) if each.is_leaf else each.detach().clone()
            )
        copied, copied_args = TorchReplica(frozen)((func, args))
        trial, trial_args = TorchReplica()((copied, copied_args))
        with preserved():
            trial(*trial_args)
    except Exception:  # It may differentiate what it closes over, or be impossible to copy.
        return func, args
    return copied, copied_args


def _with_held_inputs(func: Callable[..., Any], held: dict[int, Any]) -> Callable[..., Any]:
    """Passes these tensors in these places, whatever stands there."""

    def call(*args: Any) -> Any:
        return func(*(held.get(place, each) for place, each in enumerate(args)))

    return call


def as_checked_by_torch(func: Callable[..., Any], inputs: Any) -> Layer:
    """Only the inputs that require a gradient are differentiated, by whatever way they reach the function."""
    func, args = _with_constant_closure(func, _arguments(inputs))
    reached = _trainable(func)
    # An input that the function also closes over must stay one tensor, so it is checked as a weight.
    if held := {place: each for place, each in enumerate(args) if id(each) in reached and each.is_leaf}:
        func = _with_held_inputs(func, held)
        args = tuple(None if place in held else each for place, each in enumerate(args))
    arrays = named_arrays(Example(args, {}))
    fixed = [name for name, array in arrays.items() if not getattr(array, "requires_grad", False)]
    return layer(func, *args).constant(*fixed)


def _refusal(func: Callable[..., Any], args: tuple[Any, ...], options: dict[str, Any]) -> Exception | None:
    """What PyTorch's check raises. The pytest plugin's wrapper is passed by."""
    import torch
    from torch.autograd.gradcheck import GradcheckError

    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Input #.* is not a double precision")
            inspect.unwrap(torch.autograd.gradcheck)(func, args, **options | {"raise_exception": True})
    except GradcheckError as error:
        return error
    return None


def _is_rounding(func: Callable[..., Any], args: tuple[Any, ...], options: dict[str, Any]) -> bool:
    """Whether PyTorch's check refuses only because its default step is too small for the precision.

    It must then pass on a float64 copy, at the same point. A function that has no such copy is left to the
    contracts, and to the parts of PyTorch's check that take no step.
    """
    from gradgate._checking.widening import Widened

    if options["eps"] > _DEFAULT_EPS or options["atol"] < _DEFAULT_ATOL or options["rtol"] < _DEFAULT_RTOL:
        return False
    with preserved():
        wide = Widened(func, args)
        if not wide.rounds or _refusal(func, args, options | {"atol": math.inf}):
            return False
        if not wide.is_exact:
            return True
        with wide.conditions():
            return _refusal(wide.func, wide.args, options) is None


def gradcheck(
    func: Callable[..., Any],
    inputs: Any,
    *,
    eps: float = _DEFAULT_EPS,
    atol: float = _DEFAULT_ATOL,
    rtol: float = _DEFAULT_RTOL,
    raise_exception: bool = True,
    nondet_tol: float = 0.0,
    check_undefined_grad: bool = True,
    check_grad_dtypes: bool = False,
    check_batched_grad: bool = False,
    check_batched_forward_grad: bool = False,
    check_forward_ad: bool = False,
    check_backward_ad: bool = True,
    fast_mode: bool = False,
    masked: bool | None = None,
) -> bool:
    """Returns True if the gradients of `func` are right. Otherwise raises GradcheckError, or returns False.

    Both PyTorch's own check, with these arguments, and gradgate's contracts must pass. Inputs may be of any
    precision: where rounding defeats PyTorch's check, it is repeated on a float64 copy.
    """
    __tracebackhide__ = True
    options = {name: value for name, value in locals().items() if name in _OPTIONS}
    error = _fault(func, _arguments(inputs), options)
    if error and raise_exception:
        raise error
    return error is None


_OPTIONS = frozenset(gradcheck.__kwdefaults__ or ())


def _fault(func: Callable[..., Any], args: tuple[Any, ...], options: dict[str, Any]) -> Exception | None:
    from torch.autograd.gradcheck import GradcheckError

    __tracebackhide__ = True
    refusal = _refusal(func, args, options)
    if not options["check_backward_ad"]:
        return refusal
    checker = Checker(contracts=gradient_contracts(options["check_forward_ad"]))
    report = checker.check(as_checked_by_torch(func, args))
    failed = {result.contract for result in report if result.status == "fail"}
    if refusal and not failed:
        return None if report.ok and _is_rounding(func, args, options) else refusal
    tolerated = {"gradient"} if options["atol"] > _DEFAULT_ATOL or options["rtol"] > _DEFAULT_RTOL else set()
    if refusal or failed - tolerated:
        return GradcheckError(f"gradgate found a fault\n\n{report}")
    if failed:
        warnings.warn(f"only the given atol and rtol let this pass\n\n{report}", stacklevel=3)
    elif report.summary["error"] or report.summary["inconclusive"]:
        warnings.warn(f"gradgate could not decide, so this verdict is PyTorch's\n\n{report}", stacklevel=3)
    return None
