"""JAX functions and objects. test_examples.py runs these in the environment that has JAX."""

import os
import subprocess
import sys

import gradgate
import jax
import jax.numpy as jnp
import numpy as np
import pytest


def normal(*shape, dtype=jnp.float32):
    return jnp.asarray(np.random.randn(*shape), dtype)


def test_a_function_of_a_pytree_is_verified_in_float64_and_the_setting_is_restored():
    def network(parameters, x, ids):
        y = jnp.tanh(x[ids] @ parameters["weight"]) + parameters["bias"]
        return {"y": y, "best": y.argmax(), "loss": (y**2).mean()}

    def case():
        return jax.jit(network), (
            {"weight": normal(3, 2), "bias": normal(2)},
            normal(4, 3),
            jnp.array([0, 2]),
        )

    assert gradgate.assert_ok(case)["gradient"].resolutions["float64"] < 1e-5
    assert not jax.config.jax_enable_x64


def test_a_stopped_gradient_is_blamed_on_its_leaf():
    def case():
        return (lambda tree: tree["a"] * jax.lax.stop_gradient(tree["b"])), (
            {"a": normal(3), "b": normal(3)},
        )

    assert [(f.tensor, f.kind) for f in gradgate.check(case)["gradient"].findings] == [("input0.b", "zero")]


@pytest.mark.parametrize("dtype", [jnp.bfloat16, jnp.float16, jnp.complex64])
def test_other_types_work(dtype):
    gradgate.assert_ok(lambda: ((lambda x: x * jnp.sin(x)), (normal(5, dtype=dtype),)))


def test_an_objects_immutable_parameters_are_replaced_on_a_copy():
    class Dense:
        def __init__(self):
            self.parameters = {"weight": normal(3, 2)}

        def forward(self, x):
            y, self.pullback = jax.vjp(lambda p, x: jnp.tanh(x @ p["weight"]), self.parameters, x)
            return y

        def backward(self, upstream):
            for_parameters, for_x = self.pullback(upstream)
            return for_parameters | {"input0": for_x}

    layer = Dense()
    weight = layer.parameters["weight"]
    assert gradgate.assert_ok(layer, normal(4, 3))["tape"].measures["reached"] == 2
    assert layer.parameters["weight"] is weight


@pytest.mark.parametrize(("axis", "status"), [(1, "pass"), (0, "fail")])
def test_a_function_is_held_to_what_its_author_meant(axis, status):
    def summed(weight, x):
        return jnp.tanh(x @ weight).cumsum(axis)

    def step(layer, weight, x, state):
        y = layer(weight, x) + (0 if state is None else state)
        return y, y[:, -1:]

    def case():
        layer = gradgate.layer(summed, normal(3, 2), normal(2, 4, 3)).axes(
            "_ _, batch time _ -> batch time _"
        )
        return layer.causal().incremental(step).reference(lambda f, w, x: jnp.tanh(x @ w).cumsum(1))

    report = gradgate.Checker(contracts="causality,batch,incremental,parity").check(case)
    assert [result.status for result in report.results] == ["pass", status, status, status], str(report)


def test_products_are_made_in_full_float32():
    seen = set()

    def product(x):
        seen.add(jax.config.jax_default_matmul_precision)
        return x @ x

    gradgate.Checker(contracts="gradient").check(lambda: (product, normal(2, 2)))
    assert (seen, jax.config.jax_default_matmul_precision) == ({"highest"}, None)


SHARDED = """
import gradgate, jax, jax.numpy as jnp, numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

mesh, rows = Mesh(np.array(jax.devices()), ("d",)), PartitionSpec("d")
spread = NamedSharding(mesh, rows)
for function, place in [
    (jax.shard_map(jnp.sin, mesh=mesh, in_specs=rows, out_specs=rows), jnp.asarray),
    (lambda x: jax.lax.with_sharding_constraint(jnp.sin(x), spread), jnp.asarray),
    (jnp.sin, lambda x: jax.device_put(jnp.asarray(x), spread)),
    (lambda x: x * jax.lax.stop_gradient(x), lambda x: jax.device_put(jnp.asarray(x), spread)),
]:
    case = lambda: (function, place(np.random.randn(4, 3)))
    print(gradgate.Checker(contracts="gradient").check(case)["gradient"].status)
"""


def test_arrays_that_are_sharded_over_devices_are_checked():
    environment = os.environ | {"XLA_FLAGS": "--xla_force_host_platform_device_count=2"}
    printed = subprocess.check_output([sys.executable, "-c", SHARDED], env=environment, text=True)
    assert printed.split() == ["pass", "pass", "pass", "fail"]
