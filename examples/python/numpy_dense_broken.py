"""The layer of numpy_dense.py, with a backward that works in pairs of columns and misses an odd last one."""

import numpy as np
from numpy_dense import Array, Dense


class PairwiseDense(Dense):
    def backward(self, upstream: Array) -> dict[str, Array]:
        gradients = super().backward(upstream)
        covered = upstream.shape[1] // 2 * 2
        gradients["weight"][:, covered:] = 0
        return gradients


def case() -> tuple[Dense, tuple[Array]]:
    return PairwiseDense(5, 7), (np.random.randn(3, 5).astype(np.float32),)
