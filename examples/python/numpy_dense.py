"""A NumPy layer with a hand-written backward: `gradgate check numpy_dense.py`. PyTorch is not needed."""

import copy

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.floating]


class Dense:
    """tanh(x @ weight + bias). `parameters`, `forward` and `backward` are all that gradgate requires."""

    def __init__(self, fan_in: int, fan_out: int) -> None:
        self.parameters: dict[str, Array] = {
            "weight": (np.random.randn(fan_in, fan_out) / fan_in**0.5).astype(np.float32),
            "bias": np.zeros(fan_out, np.float32),
        }

    def forward(self, x: Array) -> Array:
        self.x = x
        self.y: Array = np.tanh(x @ self.parameters["weight"] + self.parameters["bias"])
        return self.y

    def backward(self, upstream: Array) -> dict[str, Array]:
        inner = upstream * (1 - self.y**2)
        return {
            "weight": self.x.T @ inner,
            "bias": inner.sum(0),
            "input0": inner @ self.parameters["weight"].T,
        }

    # These three enable the contracts `clone` and `serialize`.

    def clone(self) -> "Dense":
        return copy.deepcopy(self)

    def save(self) -> dict[str, Array]:
        return self.parameters

    def load(self, checkpoint: dict[str, Array]) -> None:
        self.parameters = checkpoint


def case() -> tuple[Dense, tuple[Array]]:
    return Dense(5, 7), (np.random.randn(3, 5).astype(np.float32),)
