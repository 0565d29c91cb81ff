"""The optimisers of three libraries, by name. Nothing here uses gradgate."""

import importlib
import inspect
from functools import partial
from typing import Any

Makers = dict[str, partial[Any]]


def _with_switches(classes: dict[str, Any]) -> Makers:
    """Each class as it comes, with momentum and weight decay, and then with each switch that it has."""
    makers: Makers = {}
    for name, cls in sorted(classes.items()):
        keywords = inspect.signature(cls).parameters
        needs_rate = type(keywords["lr"].default).__name__ == "_RequiredParameter"
        make = makers[name] = partial(cls, lr=0.01) if needs_rate else partial(cls)
        usual = {
            key: value for key, value in {"momentum": 0.9, "weight_decay": 0.01}.items() if key in keywords
        }
        switches = [key for key, each in keywords.items() if each.default is False or key == "fused"]
        for switch in switches:
            # The first two need a GPU or a graph, `parity` switches the next two itself, and the last prints.
            if switch not in ("capturable", "differentiable", "foreach", "maximize", "verbose"):
                makers[f"{name}_{switch}"] = partial(make, **usual, **{switch: True})
        if usual:
            makers[f"{name}_{'_'.join(usual)}"] = partial(make, **usual)
    return makers


def _classes_of(package: str) -> dict[str, Any]:
    base = importlib.import_module("torch.optim").Optimizer
    found = vars(importlib.import_module(package)).values()
    classes = (
        each for each in found if isinstance(each, type) and issubclass(each, base) and each is not base
    )
    return {cls.__name__: cls for cls in classes if cls.__module__.startswith(package)}


def torch_optimizers() -> Makers:
    makers = _with_switches(_classes_of("torch.optim"))
    return makers | {"LBFGS_strong_wolfe": partial(makers["LBFGS"].func, line_search_fn="strong_wolfe")}


def timm_optimizers() -> Makers:
    classes = _classes_of("timm.optim") | _classes_of("timm.optim.kron")
    lookahead, adam = classes.pop("Lookahead"), importlib.import_module("torch.optim").Adam
    return _with_switches(classes) | {"Lookahead": partial(lambda parameters: lookahead(adam(parameters)))}


def optax_optimizers() -> Makers:
    """Every public function that needs nothing but a learning rate."""
    makers: Makers = {}
    for package in ("optax", "optax.contrib"):
        for name, make in sorted(vars(importlib.import_module(package)).items()):
            keywords = inspect.signature(make).parameters if inspect.isfunction(make) else {}
            needed = {key for key, each in keywords.items() if each.default is each.empty}
            if (
                "learning_rate" in keywords
                and needed <= {"learning_rate"}
                and not name.startswith("scale_by")
            ):
                makers[name] = partial(make, **dict.fromkeys(needed, 0.01))
    return makers | {"polyak_sgd": partial(importlib.import_module("optax").polyak_sgd)}
