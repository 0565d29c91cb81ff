"""A stand-in for `torch.autograd.gradcheck`."""

import warnings
from collections.abc import Callable
from typing import Any

from gradgate import _core
from gradgate._case.inputs import named_arrays
from gradgate._case.layer import Example, Layer, layer
from gradgate._checking.check import Checker

_DEFAULT_ATOL, _DEFAULT_RTOL = 1e-5, 1e-3


def gradient_contracts(forward_mode: bool = False) -> list[str]:
    """Those that bear on what a gradient check asks: one function, at the shapes that it was given."""
    wanted = {"gradient", "subgradient", "tape", "finite", "context"}
    return [
        name for name in _core.contract_names() if name in wanted or (forward_mode and name == "forward_mode")
    ]


def as_checked_by_torch(func: Callable[..., Any], inputs: Any) -> Layer:
    """Only the inputs that require a gradient are differentiated."""
    args = tuple(inputs) if isinstance(inputs, tuple | list) else (inputs,)
    arrays = named_arrays(Example(args, {}))
    fixed = [name for name, array in arrays.items() if not getattr(array, "requires_grad", False)]
    return layer(func, *args).constant(*fixed)


def gradcheck(
    func: Callable[..., Any],
    inputs: Any,
    *,
    eps: float = 1e-6,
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

    Steps and rounding are measured, so inputs may be of any precision. PyTorch's own check also runs, with
    these arguments, where they ask for something that gradgate does not measure or cannot decide, and where
    a loosened `atol` or `rtol` may accept a mismatch.
    """
    __tracebackhide__ = True
    options = {name: value for name, value in locals().items() if name in gradcheck.__kwdefaults__}  # type: ignore[operator]
    import torch
    from torch.autograd.gradcheck import GradcheckError

    checked = as_checked_by_torch(func, inputs)
    arrays = named_arrays(checked._declared.examples[0]).values()
    moving = [array for array in arrays if getattr(array, "requires_grad", False)]
    if not moving or not check_backward_ad:
        return torch.autograd.gradcheck(func, inputs, **options)
    report = Checker(contracts=gradient_contracts(check_forward_ad)).check(checked)
    failed = {result.contract for result in report if result.status == "fail"}
    tolerable = failed == {"gradient"} and (atol > _DEFAULT_ATOL or rtol > _DEFAULT_RTOL)
    if tolerable and torch.autograd.gradcheck(func, inputs, **options | {"raise_exception": False}):
        warnings.warn(f"only the given atol and rtol let this pass\n\n{report}", stacklevel=2)
        return True
    if failed:
        if raise_exception:
            raise GradcheckError(f"gradgate found a fault\n\n{report}")
        return False
    sparse = any(array.layout is not torch.strided for array in moving)
    if report.ok and not (sparse or check_grad_dtypes or check_batched_grad or check_batched_forward_grad):
        return True
    verdict = torch.autograd.gradcheck(func, inputs, **options)
    if verdict and (report.summary["error"] or report.summary["inconclusive"]):
        warnings.warn(f"gradgate could not decide, so this verdict is PyTorch's\n\n{report}", stacklevel=2)
    return verdict
