"""Plain programs that show an optimiser's fault, each beside a control that works. None uses gradgate."""

import copy
import importlib
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy

Make = partial[Any]


def _torch() -> Any:
    return importlib.import_module("torch")


def _weights(*shapes: tuple[int, ...]) -> list[Any]:
    torch = _torch()
    draw = [torch.randn(shape, generator=torch.Generator().manual_seed(len(shape))) for shape in shapes]
    return [torch.nn.Parameter(values) for values in draw]


def _laid_out(weight: Any) -> Any:
    """Transposed, or channels-last."""
    axis = 1 if weight.ndim > 2 else 0
    return _torch().nn.Parameter(weight.detach().movedim(axis, -1).contiguous().movedim(-1, axis))


def _train(optimizer: Any, weights: Sequence[Any], steps: int = 4) -> Any:
    """Returns the weights as one vector."""
    torch = _torch()

    def closure() -> Any:
        optimizer.zero_grad()
        with torch.enable_grad():
            loss = sum((weight - 1).cosh().sum() for weight in weights)
            loss.backward(create_graph=getattr(optimizer, "is_second_order", False))
        return loss

    for step in range(steps):
        torch.manual_seed(step)
        optimizer.step(closure)
    return torch.cat([weight.detach().flatten() for weight in weights])


def _throws(run: Callable[[], object]) -> bool:
    try:
        run()
    except Exception:
        return True
    return False


def _differ(one: Any, other: Any) -> bool:
    return bool((one - other).abs().max() > 1e-5)


def _layout_throws(make: Make, shape: tuple[int, ...]) -> bool:
    plain = _weights(shape)
    other = [_laid_out(plain[0])]
    _train(make(plain), plain)
    return _throws(lambda: _train(make(other), other))


def _resumes_wrongly_in_another_layout(make: Make) -> bool:
    weights = _weights((6, 4))
    _train(first := make(weights), weights)
    ends = []
    for copies in (copy.deepcopy(weights), [_laid_out(weights[0])]):
        (resumed := make(copies)).load_state_dict(copy.deepcopy(first.state_dict()))
        ends.append(_train(resumed, copies))
    unbroken = _train(first, weights)
    return not _differ(ends[0], unbroken) and _differ(ends[1], unbroken)


def _late_gradient(make: Make, late: bool = True) -> Any:
    weights = _weights((6, 4), (3, 5))
    _train(optimizer := make(weights), weights[:1] if late else weights)
    return _train(optimizer, weights)


def _late_gradient_throws(make: Make) -> bool:
    _late_gradient(make, late=False)
    return _throws(lambda: _late_gradient(make))


def _foreach_differs_on_a_late_gradient(make: Make) -> bool:
    def differs(late: bool) -> bool:
        return _differ(*(_late_gradient(partial(make, foreach=fast), late) for fast in (False, True)))

    return differs(late=True) and not differs(late=False)


def _added_group_throws(make: Make) -> bool:
    weights = _weights((6, 4), (3, 5))
    _train(optimizer := make(weights[:1]), weights[:1])
    optimizer.add_param_group({"params": weights[1:]})
    return _throws(lambda: _train(optimizer, weights))


def _groups_interfere(make: Make) -> bool:
    def differs(rate: float) -> bool:
        (first, second), (alone,) = _weights((6, 4), (3, 5)), _weights((3, 5))
        _train(make([{"params": [first], "lr": 0.01}, {"params": [second], "lr": rate}]), [first, second])
        return _differ(second.flatten(), _train(make([{"params": [alone], "lr": rate}]), [alone]))

    return differs(0.001) and not differs(0.01)


def _optax_is_finite(
    make: Make, zero_steps: Sequence[int] = (), start: float = 2, shape: tuple[int, ...] = (3, 2)
) -> bool:
    optax, jnp = importlib.import_module("optax"), importlib.import_module("jax.numpy")
    transformation, weight = optax.with_extra_args_support(make()), jnp.full(shape, start, jnp.float32)
    state = transformation.init(weight)
    for step in range(8):

        def loss(point: Any, size: bool = step not in zero_steps) -> Any:
            return size * ((point - 1) ** 2).sum() / 2

        gradient = (step not in zero_steps) * (weight - 1)
        extra = {"value": loss(weight), "grad": gradient, "value_fn": loss}
        update, state = transformation.update(gradient, state, weight, **extra)
        weight = optax.apply_updates(weight, update)
    return bool(numpy.isfinite(weight).all())


def _optax_overflows(make: Make, warm_up: bool = False, **situation: Any) -> bool:
    changed = make
    if warm_up:
        rate = make.keywords.get("learning_rate", 1.0)
        changed = partial(make, learning_rate=importlib.import_module("optax").linear_schedule(0, rate, 3))
    return _optax_is_finite(make) and not _optax_is_finite(changed, **situation)


def _optax_scalar_throws(make: Make) -> bool:
    return _optax_is_finite(make, shape=(1,)) and _throws(lambda: _optax_is_finite(make, shape=()))


# By words of the failure. The first that fits decides.
_OF_TORCH: dict[str, Callable[[Make], bool]] = {
    "into transposed parameters": _resumes_wrongly_in_another_layout,
    "with a transposed parameter, step 1 throws": partial(_layout_throws, shape=(6, 4)),
    "with a channels-last parameter, step 1 throws": partial(_layout_throws, shape=(4, 3, 2, 2)),
    "when a first gradient comes at step 4, step 4 throws": _late_gradient_throws,
    "when a group is added at step 4, step 4 throws": _added_group_throws,
    "foreach=False, with a late first gradient": _foreach_differs_on_a_late_gradient,
    "two groups differ from two optimisers": _groups_interfere,
    "the second group's own `lr` is ignored": _groups_interfere,
}
_OF_OPTAX: dict[str, Callable[[Make], bool]] = {
    "when the first gradients are zero, it is": partial(_optax_overflows, zero_steps=range(3)),
    "when later gradients are zero, it is": partial(_optax_overflows, zero_steps=range(3, 6)),
    "when a parameter starts at zero, it is": partial(_optax_overflows, start=0),
    "in place of a vector of one element, step 1 throws": _optax_scalar_throws,
    "in a warm-up from a rate of 0, it is": partial(_optax_overflows, warm_up=True),
}


def confirms(library: str, make: Make, message: str) -> bool:
    programs = _OF_OPTAX if library == "optax" else _OF_TORCH
    return next((program(make) for words, program in programs.items() if words in message), False)
