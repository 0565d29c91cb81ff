"""`--parts`: a case for each distinct submodule and custom function of a model, with its real inputs."""

from collections import Counter
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import cache, partial
from typing import TYPE_CHECKING, Any

from gradgate import _core
from gradgate._adapter.errors import Unsupported
from gradgate._adapter.generators import seeded
from gradgate._adapter.settings import torch_settings
from gradgate._case import tree
from gradgate._case.cases import Builder, _uses_torch, make_case
from gradgate._case.inputs import Inputs, constant_names
from gradgate._case.layer import Declarations, Layer
from gradgate._loading import targets

if TYPE_CHECKING:
    from gradgate._library.calls import Call

# A container with more weights than this, and most of the model's, is left to its own parts.
_LARGE = 2**22


def load(target: str) -> list[_core.Case]:
    return [part for case in targets.load(target) for part in _parts(target, case) or [case]]


def _parts(target: str, case: _core.Case) -> list[_core.Case]:
    """Empty for a case that has no parts, or cannot run. It is then checked whole, which says why."""
    builder = targets.builder_of(target, case)
    if builder is None or "disruptive" in case.tags:
        return []
    try:
        whole = builder.run_factory(0, {})
        if not _uses_torch(whole):
            return []
        paths, calls = _watch(whole)
    except Exception:
        return []
    total = sum(map(_weights, (each for _, each in _roots(whole))))
    counts: Counter[str] = Counter()
    cases = []
    for call in calls:
        path = paths.get(id(call.layer)) or call.cls.__name__
        counts[path] += 1
        name = f"{case.name}/{path}" + (f"@{counts[path]}" if counts[path] > 1 else "")
        inner = any(paths.get(id(other.layer), "").startswith(f"{path}.") for other in calls)
        too_large = inner and _weights(call.layer) > max(_LARGE, total // 2)
        factory: Callable[[], Layer] = cache(partial(_part, call, path, whole._declared, too_large))
        cases.append(
            make_case(name, Builder(factory, shares_state=True, dtype=call.default_dtype), case.tags)
        )
    return cases


def _weights(layer: Any) -> int:
    return sum(each.numel() for each in layer.parameters()) if tree.is_module(layer) else 0


def _roots(whole: Layer) -> list[tuple[str, Any]]:
    """The model, or the modules that a function refers to."""
    return [each for each in tree.walk(whole._target, into_modules=False) if tree.is_module(each[1])]


def _watch(whole: Layer) -> tuple[dict[int, str], list["Call"]]:
    import torch

    from gradgate._library.calls import Watcher
    from gradgate._torch.dispatch.custom_functions import CustomFunctions

    paths = {id(each): path for name, root in _roots(whole) for path, each in root.named_modules(prefix=name)}

    def run(saving: AbstractContextManager[Any]) -> list["Call"]:
        watcher = Watcher(
            lambda layer: (
                layer is not whole._target and (isinstance(layer, type) or bool(paths.get(id(layer))))
            ),
            copy_layers=False,
            places=lambda layer: set(filter(str.isdigit, paths.get(id(layer), "").split("."))),
        )
        functions = CustomFunctions(part for _, part in tree.walk(whole._target))
        with watcher.watching_modules(), functions.routed(watcher.around), saving:
            for example in range(len(whole._declared.examples)):
                with seeded(0), torch_settings(whole._declared.default_dtype):
                    _call(whole, example)
        return watcher.calls

    try:
        # The graph tells which tensors need a gradient. What it would save is most of the memory.
        return paths, run(torch.autograd.graph.saved_tensors_hooks(lambda tensor: None, _not_saved))
    except Exception:
        return paths, run(nullcontext())


def _not_saved(nothing: None) -> Any:
    raise RuntimeError("the forward differentiates")


def _call(whole: Layer, example: int) -> None:
    import torch

    declared, target = whole._declared, whole._target
    inputs = Inputs(declared.examples[example], lambda x: x.detach() if isinstance(x, torch.Tensor) else None)
    constants = constant_names(declared)
    args, kwargs = inputs.bind(
        {
            name: x.requires_grad_(
                name not in constants and (x.is_floating_point() or x.is_complex())
            ).clone()
            for name, x in inputs.masters.items()
        }
    )
    layer: Any = target.apply if isinstance(target, type) else target  # type: ignore[attr-defined]
    (partial(declared.forward, layer) if declared.forward else layer)(*args, **kwargs)


def _part(call: "Call", path: str, whole: Declarations, too_large: bool) -> Layer:
    from gradgate._library.fitting import fitted

    if too_large:
        raise Unsupported("it holds most of a large model, so only its own parts are checked")
    made = fitted(call, in_model=True)
    made._declared.keeps_precision = whole.keeps_precision
    facts = whole.facts
    made._declare(**{key: facts[key] for key in ("writes_parameters", "expected_warnings") if key in facts})
    if "surrogate" in facts and (surrogate := _within(facts["surrogate"], path)):
        made._declare(surrogate=surrogate)
    return made._declare(tolerances=[t for each in facts.get("tolerances", ()) if (t := _within(each, path))])


def _within(declared: dict[str, Any], path: str) -> dict[str, Any] | None:
    """A declaration about the model's tensors, as it reads for one part."""
    own = [name.removeprefix(f"{path}.") for name in declared["tensors"] if name.startswith(f"{path}.")]
    return declared | {"tensors": own} if own or not declared["tensors"] else None
