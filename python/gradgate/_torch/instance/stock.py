"""What PyTorch's own layers do by design, and would otherwise have to be declared."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import torch
from torch import nn
from torch.nn.utils.parametrizations import _SpectralNorm
from torch.nn.utils.prune import BasePruningMethod
from torch.nn.utils.spectral_norm import SpectralNorm
from torch.nn.utils.weight_norm import WeightNorm

from gradgate._case.layer import Declarations

_POWER_ITERATION = "spectral_norm treats its power iteration as a constant"
_STRIDED_INDICES = {"layout": "the backward of unpooling takes only indices as pooling returns them"}
_EXPECTED: dict[type, dict[str, str]] = {
    nn.BCELoss: {"infinite": "BCELoss clamps its logarithm in the loss, and not in the target's gradient"},
    nn.MaxUnpool2d: _STRIDED_INDICES,
    nn.MaxUnpool3d: _STRIDED_INDICES,
}


def _surrogates(module: nn.Module) -> Iterator[tuple[nn.Parameter, str]]:
    if isinstance(module, nn.utils.parametrize.ParametrizationList):
        if any(isinstance(each, _SpectralNorm) for each in module):
            yield from ((weight, _POWER_ITERATION) for weight in module.parameters(recurse=False))
    elif _renormalises(module):
        yield from ((weight, "max_norm rescales the table in place") for weight in module.parameters())
    elif isinstance(module, nn.Embedding | nn.EmbeddingBag) and module.scale_grad_by_freq:
        yield from ((weight, "scale_grad_by_freq divides the gradient") for weight in module.parameters())
    for hook in module._forward_pre_hooks.values():
        if isinstance(hook, SpectralNorm):
            yield getattr(module, f"{hook.name}_orig"), _POWER_ITERATION


def _renormalises(module: nn.Module) -> bool:
    return isinstance(module, nn.Embedding | nn.EmbeddingBag) and module.max_norm is not None


def _cannot_be_copied(module: nn.Module) -> str | None:
    hooks = module._forward_pre_hooks.values()
    if not any(weight.requires_grad for weight in module._parameters.values() if weight is not None):
        return None
    if isinstance(module, torch.jit.ScriptModule):
        return "the parameters of a TorchScript module's deep copy are not leaves"
    if any(isinstance(hook, SpectralNorm | WeightNorm | BasePruningMethod) for hook in hooks):
        return "this hook of torch.nn.utils keeps a derived weight that copy.deepcopy refuses"
    return None


def _starts_in_place(module: Any) -> bool:
    while type(module) is nn.Sequential and len(module):
        module = module[0]
    return type(module).__module__.startswith("torch.nn.") and bool(getattr(module, "inplace", False))


def _only_fakes_quantisation(modules: list[nn.Module]) -> bool:
    """Any gradient may pass through it. So the surrogate is for all, and must cover no code of the user's."""
    homes = [type(module).__module__ for module in modules]
    stock = all(home.startswith("torch.") for home in homes)
    return stock and any(home.endswith("quantization.fake_quantize") for home in homes)


def with_stock_declarations(layer: Any, declared: Declarations) -> Declarations:
    """What the case declares itself comes first."""
    if not isinstance(layer, nn.Module):
        return declared
    facts, modules = dict(declared.facts), list(layer.modules())
    known = list(facts.get("known_failures", ()))
    failing = {failure["contract"] for failure in known}
    if _starts_in_place(layer):
        facts["writes_inputs"] = True
    if expected := _EXPECTED.get(type(layer)):
        facts["expected_warnings"] = expected | facts.get("expected_warnings", {})
    if "purity" not in failing and any(map(_renormalises, modules)):
        facts["writes_parameters"] = True
    if "purity" not in failing and type(layer) is nn.TransformerEncoder:
        layer.use_nested_tensor = False  # Without autograd, nested tensors give zeros at padded positions.

    if "gradient" not in failing and "surrogate" not in facts and _only_fakes_quantisation(modules):
        facts["surrogate"] = {"reason": "FakeQuantize passes the gradient straight through", "tensors": []}
    reasons = {id(weight): reason for module in modules for weight, reason in _surrogates(module)}
    earlier = facts.get("surrogate")
    if reasons and "gradient" not in failing and (earlier is None or earlier["tensors"]):
        earlier = earlier or {"reason": next(iter(reasons.values())), "tensors": []}
        names = [name for name, weight in layer.named_parameters() if id(weight) in reasons]
        facts["surrogate"] = earlier | {"tensors": [*earlier["tensors"], *names]}
    if "clone" not in failing and (reason := next(filter(None, map(_cannot_be_copied, modules)), None)):
        facts["known_failures"] = [*known, {"contract": "clone", "reason": reason}]
    return replace(declared, facts=facts)
