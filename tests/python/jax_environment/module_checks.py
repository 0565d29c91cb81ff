"""JAX modules and closures. test_examples.py runs these in the environment that has JAX."""

import itertools
import subprocess
import sys

import equinox as eqx
import gradgate
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import linen, nnx


def normal(*shape):
    return jnp.asarray(np.random.randn(*shape), jnp.float32)


def key():
    return jax.random.key(np.random.randint(2**31))


@jax.custom_vjp
def doubled(weight):
    return weight


doubled.defvjp(lambda weight: (weight, None), lambda _, upstream: (2 * upstream,))


def blamed(case, contract="gradient"):
    result = gradgate.Checker(contracts=contract).check(case)[contract]
    assert result.status == "fail", result
    return [finding.tensor for finding in result.findings if finding.severity == "failure"]


def assert_fully_checked(case):
    report = gradgate.Checker(contracts="gradient,tape,clone,serialize,purity,training").assert_ok(case)
    assert [report[name].status for name in ("clone", "serialize", "training")] == ["pass"] * 3
    assert report["gradient"].resolutions["float64"] < 1e-4


@jax.tree_util.register_pytree_node_class
class Dense:
    def __init__(self, w, through=lambda w: w):
        self.w, self.through = w, through

    def __call__(self, x):
        return x @ self.through(self.w)

    def tree_flatten(self):
        return (self.w,), None

    @classmethod
    def tree_unflatten(cls, _, leaves):
        return cls(*leaves)


class NnxBlock(nnx.Module):
    def __init__(self, in_eval=lambda w: w):
        rngs = nnx.Rngs(key())
        self.linear, self.norm = nnx.Linear(3, 2, rngs=rngs), nnx.BatchNorm(2, rngs=rngs)
        self.drop, self.gain = nnx.Dropout(0.25, rngs=rngs), nnx.Param(normal(2))
        self.in_eval = in_eval

    def __call__(self, x):
        gain = self.in_eval(self.gain[...]) if self.drop.deterministic else self.gain[...]
        return self.drop(self.norm(self.linear(x))) * gain


class LinenBlock(linen.Module):
    faulty: bool = False

    @linen.compact
    def __call__(self, x, train: bool):
        gain = self.param("gain", linen.initializers.ones, (2,))
        x = linen.BatchNorm(use_running_average=not train)(linen.Dense(2)(x))
        return linen.Dropout(0.25, deterministic=not train)(x) * (
            doubled(gain) if self.faulty and not train else gain
        )


class EquinoxBlock(eqx.Module):
    linear: eqx.nn.Linear
    norm: eqx.nn.BatchNorm
    drop: eqx.nn.Dropout
    faulty: bool

    def __init__(self, faulty=False):
        self.linear, self.drop = eqx.nn.Linear(3, 2, key=key()), eqx.nn.Dropout(0.25)
        self.norm, self.faulty = eqx.nn.BatchNorm(2, "batch", mode="batch"), faulty

    def __call__(self, x, state, key):
        x = x @ (doubled(self.linear.weight) if self.faulty and self.drop.inference else self.linear.weight).T
        x, state = jax.vmap(self.norm, (0, None), (0, None), "batch")(x, state)
        return self.drop(x + self.linear.bias, key=key), state


def equinox_case(faulty):
    model, state = eqx.nn.make_with_state(EquinoxBlock)(faulty)
    return model, (normal(5, 3), state, jax.random.key(0))


def test_a_callable_pytrees_weights_are_checked_and_its_unflattening_is_its_clone():
    assert_fully_checked(lambda: (Dense(normal(3, 2)), (normal(2, 3),)))
    assert blamed(lambda: (Dense(normal(3, 2), doubled), (normal(2, 3),))) == ["w"]
    assert blamed(lambda: (Dense(normal(3, 2), jnp.tanh), (normal(2, 3),)), "clone")


def test_an_nnx_module_is_checked_in_both_modes():
    assert_fully_checked(lambda: (NnxBlock(), (normal(5, 3),)))
    assert blamed(lambda: (NnxBlock(doubled), (normal(5, 3),))) == ["gain"]


def test_an_nnx_instance_is_left_as_it_was():
    layer = NnxBlock()
    gradgate.Checker(contracts="gradient").assert_ok(layer, normal(5, 3))
    assert not layer.norm.mean[...].any()


def test_random_state_outside_the_variables_fails_serialize():
    def case():
        scale = np.random.rand()
        return NnxBlock(lambda gain: scale * gain), (normal(5, 3),)

    assert blamed(case, "serialize")


def test_a_linen_module_is_checked_in_both_modes_with_or_without_its_variables():
    assert_fully_checked(lambda: (LinenBlock(), (normal(5, 3),)))
    x = normal(5, 3)
    bound = LinenBlock(faulty=True).bind(LinenBlock().init(key(), x, train=False))
    assert blamed(gradgate.layer(bound, x, train=True)) == ["gain"]


def test_an_equinox_module_is_checked_in_both_modes_with_its_state():
    assert_fully_checked(lambda: equinox_case(False))
    assert blamed(lambda: equinox_case(True)) == ["linear.weight"]


@pytest.mark.parametrize("wrap", [lambda function: function, jax.jit, jax.vmap])
def test_arrays_and_modules_in_a_closure_are_checked(wrap):
    def case():
        bias, layer = normal(2), Dense(normal(3, 2), doubled)
        return wrap(lambda x: layer(x) + doubled(bias)), (normal(2, 3),)

    assert sorted(blamed(case)) == ["bias", "layer.w"]


def test_a_closures_constants_are_listed_and_not_blamed():
    def stopped():
        target = normal(3)
        return (lambda x: x * jax.lax.stop_gradient(target)), (normal(3),)

    def inside_a_rule():
        target = normal(3)
        scale = jax.custom_vjp(lambda x: x * target)
        scale.defvjp(lambda x: (x * target, None), lambda _, upstream: (upstream * target,))
        return scale, (normal(3),)

    for case in (stopped, inside_a_rule):
        result = gradgate.Checker(contracts="gradient,tape").assert_ok(case)["gradient"]
        assert any("target" in gap.what for gap in result.not_measured)


def float32_carry(x):
    return jax.lax.scan(lambda c, v: (jnp.tanh(c + v), c), jnp.zeros((), jnp.float32), x)[0]


@pytest.mark.parametrize(
    "function",
    [
        lambda x: (x * x, jax.random.key(0)),
        jax.jit(jnp.sin, donate_argnums=0),
        float32_carry,
        lambda x: jnp.sin(x.astype(jnp.float32))[jnp.array([0, 0, 2])],
        lambda x: jnp.sin(x) if x.sum() < 100 else x,
    ],
)
def test_awkward_functions_are_verified_in_float64(function):
    checker = gradgate.Checker(contracts="gradient,purity,parity,context")
    assert checker.assert_ok(lambda: (function, (normal(4),)))["gradient"].resolutions["float64"] < 1e-4


def test_a_float8_input_is_a_constant():
    gradgate.assert_ok(lambda x, q: x * q.astype(x.dtype), normal(3), normal(3).astype(jnp.float8_e4m3fn))


def test_a_program_is_compiled_once_for_all_its_instances(caplog):
    def compilations():
        caplog.clear()
        with jax.log_compiles():
            gradgate.Checker(contracts="gradient").assert_ok(
                lambda: (lambda x: float32_carry(3 * x), (normal(7),))
            )
        return sum("Compiling" in record.message for record in caplog.records)

    assert compilations() > 0
    assert compilations() == 0


def summed(rule_axis):
    """Its batching rule is right only for the last axis."""
    total = jax.custom_batching.custom_vmap(lambda x: jnp.cumsum(x))
    total.def_vmap(lambda size, batched, x: (jnp.cumsum(x, rule_axis), True))
    function = jax.custom_vjp(lambda x: total(x))
    function.defvjp(lambda x: (total(x), None), lambda _, upstream: (jnp.cumsum(upstream[::-1])[::-1],))
    return gradgate.layer(function, normal(4)).fixed_shapes()


def test_a_batching_rule_is_checked_unasked():
    assert gradgate.assert_ok(summed(-1))["pipeline"].status == "pass"
    assert [finding.kind for finding in gradgate.check(summed(0))["pipeline"].findings] == ["mapped"]


def test_a_function_that_differs_when_compiled_fails_and_one_that_cannot_be_is_listed():
    def pipeline(function):
        return gradgate.Checker(contracts="pipeline").check(function, normal(4))["pipeline"]

    calls = itertools.count()
    assert pipeline(jnp.sin).status == "pass"
    assert "compiled" in [finding.kind for finding in pipeline(lambda x: x * next(calls)).findings]
    assert pipeline(lambda x: x if x.sum() < 100 else -x).status == "skipped"


def test_the_pytest_plugin_repeats_check_grads(tmp_path):
    (tmp_path / "test_it.py").write_text(
        "import jax\n"
        "from jax.test_util import check_grads\n"
        "def test_it():\n"
        "    off = lambda x: x + 0.001 * (x - jax.lax.stop_gradient(x))\n"
        "    check_grads(off, (1.5,), order=1, rtol=0.1)\n"
    )
    command = [sys.executable, "-m", "pytest", "--gradgate"]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert run.returncode == 1
    assert "FAILED test_it.py::test_it - gradient" in run.stdout
