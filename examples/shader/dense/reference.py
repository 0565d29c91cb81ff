"""The dense layer in PyTorch, which gradgate runs in float64 as the reference of the shaders."""

import gradgate
import torch


def dense(x: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor) -> torch.Tensor:
    return torch.relu(x @ weight.T + bias)


def tensors(m: int, k: int, n: int) -> dict[str, torch.Tensor]:
    """For the shaders only the names and shapes matter: the values come from the manifest."""
    return {"x": torch.randn(m, k), "weight": torch.randn(n, k), "bias": torch.randn(n)}


def case() -> gradgate.Layer:
    layer = gradgate.layer(dense, **tensors(8, 16, 24))
    return layer.example(**tensors(5, 7, 11)).example(**tensors(19, 13, 18))
