"""What a scaffold does not guess: adapters on a model, options, and outputs that are evaluated lazily."""

from collections.abc import Callable
from functools import partial
from typing import Any

import gpytorch
import gradgate
import peft
import torch
import torch_geometric
from torch import nn


def adapted(config: Callable[..., Any], convolution: bool = False) -> gradgate.Layer:
    base = nn.Conv2d(4, 6, 3) if convolution else nn.Linear(8, 12)
    x = torch.randn(2, 4, 5, 5) if convolution else torch.randn(2, 3, 8)
    return gradgate.layer(peft.inject_adapter_in_model(config(target_modules=["0"]), nn.Sequential(base)), x)


def kernel(make: Callable[[], Any]) -> gradgate.Layer:
    points = torch.rand(4, 2) / 2, torch.rand(3, 2) / 2
    return gradgate.layer(make(), *points).forward(lambda layer, *inputs: layer(*inputs).to_dense())


ADAPTERS = {
    "lora": partial(peft.LoraConfig, r=2),
    "loha": partial(peft.LoHaConfig, r=2),
    "lokr": partial(peft.LoKrConfig, r=2),
    "ia3": partial(peft.IA3Config, feedforward_modules=[]),
    "oft": partial(peft.OFTConfig, oft_block_size=4),
    "hra": partial(peft.HRAConfig, r=2),
    "vera": partial(peft.VeraConfig, r=2),
    "fourierft": partial(peft.FourierFTConfig, n_frequency=6),
    "c3a": partial(peft.C3AConfig, block_size=4),
    "osf": partial(peft.OSFConfig, effective_rank=2),
    "randlora": partial(peft.RandLoraConfig, r=2),
    "miss": partial(peft.MissConfig, r=2),
    "road": partial(peft.RoadConfig, group_size=4),
    "delora": partial(peft.DeloraConfig, r=2),
}
KERNELS = {
    "rbf": gpytorch.kernels.RBFKernel,
    "matern": gpytorch.kernels.MaternKernel,
    "periodic": gpytorch.kernels.PeriodicKernel,
    "rff": partial(gpytorch.kernels.RFFKernel, 5),
}
globals().update({f"case_peft_{name}": partial(adapted, config) for name, config in ADAPTERS.items()})
globals().update({f"case_gpytorch_{name}": partial(kernel, make) for name, make in KERNELS.items()})


def case_peft_loha_convolution() -> gradgate.Layer:
    return adapted(partial(peft.LoHaConfig, r=2, use_effective_conv2d=True), convolution=True)


def case_geometric_instance_norm() -> gradgate.Layer:
    norm = torch_geometric.nn.InstanceNorm(3, affine=True, track_running_stats=True)
    return gradgate.layer(nn.ModuleList([nn.Linear(3, 3), norm]), torch.randn(8, 3)).forward(
        lambda layers, x: layers[1](layers[0](x), torch.arange(8) // 4)
    )


def case_torch_bicubic() -> gradgate.Layer:
    return gradgate.layer(nn.Upsample(scale_factor=1.2, mode="bicubic"), torch.randn(1, 1, 3, 3))
