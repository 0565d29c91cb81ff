"""What a model around a layer would do to it, and would notice of it."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from traceback import walk_stack

from torch import Tensor

from gradgate._adapter.errors import Unsupported
from gradgate._adapter.subject import Watch
from gradgate._torch.instance import memory


def _refuse_for_checkpoint(message: Warning | str, *_: object, **__: object) -> None:
    if any(frame.f_code.co_name == "check_backward_validity" for frame, _ in walk_stack(None)):
        raise Unsupported(str(message))


@contextmanager
def without_gradient(tensors: Sequence[Tensor]) -> Iterator[None]:
    """A reentrant checkpoint warns that it then gives no gradients at all, which counts as refusing."""
    trained = [tensor for tensor in tensors if tensor.requires_grad]
    try:
        for tensor in trained:
            tensor.requires_grad_(False)
        with warnings.catch_warnings():
            warnings.simplefilter("always")
            warnings.showwarning = _refuse_for_checkpoint
            yield
    finally:
        for tensor in trained:
            tensor.requires_grad_(True)


@contextmanager
def watching(
    watch: Watch, upstream: Mapping[str, Tensor], inputs: Mapping[str, Tensor], weights: Mapping[str, Tensor]
) -> Iterator[None]:
    """Around a backward: watches what it is given, and the gradients that it returns."""

    def add(way: str, name: str, tensor: Tensor | None) -> None:
        if tensor is not None and memory.address(tensor):
            watch.add(way, name, partial(memory.same_values, tensor, tensor.detach().clone()))

    for way, tensors in (("upstream", upstream), ("input", inputs)):
        for name, tensor in tensors.items():
            add(way, name, tensor)
    with ExitStack() as hooks:
        for name, tensor in {**weights, **inputs}.items():
            if tensor.requires_grad:
                hooks.callback(tensor.register_hook(partial(add, "returned_gradient", name)).remove)
        yield
