"""Makes float32 mean float32. PyTorch and Triton may otherwise round its operands to TF32 or bfloat16."""

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from typing import Any

import torch

_C: Any = torch._C
_OPERATIONS = ("matmul", "conv", "rnn")
# The settings `fp32_precision` of PyTorch 2.9 and later. One that is "none" inherits from one listed before.
_SETTINGS = (
    [("generic", "all"), *((backend, op) for backend in ("cuda", "mkldnn") for op in ("all", *_OPERATIONS))]
    if hasattr(_C, "_get_fp32_precision_getter")
    else []
)
_TRITON = "TRITON_F32_DEFAULT"


def _put_back(precisions: list[str]) -> None:
    """A getter does not say whether its value is inherited, so each inherits wherever that gives the same."""
    for setting, precision in zip(_SETTINGS, precisions, strict=True):
        _C._set_fp32_precision_setter(*setting, "none")
        if _C._get_fp32_precision_getter(*setting) != precision:
            _C._set_fp32_precision_setter(*setting, precision)


def _cudnn_allows_tf32() -> bool:
    """The old flag. Reading it throws unless the new settings agree with it."""
    for op in ("conv", "rnn") if _SETTINGS else ():
        _C._set_fp32_precision_setter("cuda", op, "tf32")
    try:
        return bool(_C._get_cudnn_allow_tf32())
    except RuntimeError:
        return False


@contextmanager
def _full_float32() -> Iterator[None]:
    """Sets the old flags and the new settings alike, so that the layer may read either."""
    with ExitStack() as stack:
        stack.callback(_put_back, [_C._get_fp32_precision_getter(*setting) for setting in _SETTINGS])
        stack.callback(_C._set_cudnn_allow_tf32, _cudnn_allows_tf32())
        for setting in _SETTINGS:
            _C._set_fp32_precision_setter(*setting, "ieee")
        stack.callback(torch.set_float32_matmul_precision, torch.get_float32_matmul_precision())
        _C._set_cudnn_allow_tf32(False)
        torch.set_float32_matmul_precision("highest")
        if _TRITON in os.environ:
            stack.callback(os.environ.__setitem__, _TRITON, os.environ[_TRITON])
        else:
            stack.callback(os.environ.pop, _TRITON, None)
        os.environ[_TRITON] = "ieee"
        yield


def _host_is_coarse() -> bool:
    if not _SETTINGS:
        return torch.get_float32_matmul_precision() != "highest"
    return any(_C._get_fp32_precision_getter("mkldnn", op) in ("tf32", "bf16") for op in _OPERATIONS)


def full_float32(on_device: bool) -> AbstractContextManager[None]:
    """Every setting reads afterwards as it did before."""
    return _full_float32() if on_device or _host_is_coarse() else nullcontext()
