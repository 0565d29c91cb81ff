"""Prints, as a JSON list, whether JAX's check_grads rejects each plant. Runs in JAX's own environment."""

import json
import sys
from typing import Any

import jax
from jax.test_util import check_grads

from benchmarks.detection.plants import LEAK, Plant, grid


def spoiled(weight: Any, factor: Any) -> Any:
    return weight


spoil = jax.custom_vjp(spoiled)
spoil.defvjp(lambda weight, factor: (weight, factor), lambda factor, gradient: (gradient * factor, None))


def rejects(plant: Plant) -> bool:
    weight, x, factor = plant.arrays()

    def layer(weight: Any) -> Any:
        inner = x @ spoil(weight, factor).T
        return jax.nn.leaky_relu(inner, LEAK) if plant.kinked else jax.numpy.tanh(inner)

    try:
        check_grads(layer, (weight,), order=1, modes=["rev"])
    except AssertionError:
        return True
    return False


if __name__ == "__main__":
    jax.config.update("jax_enable_x64", True)
    print(json.dumps([rejects(plant) for plant in grid(*map(int, sys.argv[1:]))]))
