"""Straight-through estimators, dropped results and options in JAX. test_examples.py runs these."""

import flax.linen as nn
import gradgate
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import nnx
from jax.lax import stop_gradient


def normal(*shape):
    return jnp.asarray(np.random.randn(*shape), jnp.float32)


def result_of(make, contract):
    return gradgate.Checker(contracts=[contract]).check(make)[contract]


def found(result, kind):
    return [each.severity for each in result.findings if each.kind == kind]


def between(middle):
    return gradgate.layer(lambda x, w: jnp.tanh(middle(x @ w) @ w), normal(4, 6), normal(6, 6) / 2)


def rounded(h):
    return h + stop_gradient(jnp.round(h) - h)


def nearest_code(h):
    codes = jnp.eye(6)
    return h + stop_gradient(codes[jnp.argmax(h @ codes, -1)] - h)


ESTIMATORS = {
    "plain": rounded,
    "cancelling": lambda h: h - stop_gradient(h) + stop_gradient((h > 0).astype(h.dtype)),
    "nearest_code": nearest_code,
    "compiled": jax.jit(rounded),
    "in_a_loop": lambda h: jax.lax.scan(lambda c, x: (jnp.sin(c + rounded(x)),) * 2, h[0], h)[1],
}


@pytest.mark.parametrize("idiom", ESTIMATORS)
def test_an_undeclared_estimator_is_verified(idiom):
    result = result_of(lambda: between(ESTIMATORS[idiom]), "gradient")
    assert result.status == "pass" and result.measures["tensors"] == 2 and found(result, "straight_through")


def stray(h):
    return rounded(h) * jax.nn.sigmoid(stop_gradient(h))


@pytest.mark.parametrize("fault", [stray, lambda h: h + stop_gradient(jnp.sin(h) - h)])
def test_the_idiom_excuses_nothing_else(fault):
    assert result_of(lambda: between(fault), "gradient").status == "fail"


def test_a_surrogate_holds_every_cut_and_excuses_only_a_rule_of_the_users():
    held = result_of(lambda: between(lambda h: jax.nn.relu(stray(h))).surrogate("meant"), "gradient")
    assert held.status == "pass" and held.measures["tensors"] == 2 and not held.not_measured
    sign = jax.custom_jvp(jnp.sign)
    sign.defjvps(lambda tangent, *_: tangent)
    by_hand = result_of(lambda: between(lambda h: stray(sign(h) + h)).surrogate("meant"), "gradient")
    assert by_hand.status != "fail" and "declared" in {each.reason for each in by_hand.not_measured}


def discards(h):
    jax.nn.softmax(h)
    return h


def test_a_dropped_result_fails_at_its_line():
    (finding,) = result_of(lambda: between(discards), "tape").findings
    assert (finding.kind, finding.severity) == ("dropped", "failure")
    assert f"softmax at effect_checks.py:{discards.__code__.co_firstlineno + 1}" in finding.message


def both(h):
    return jnp.sin(h), h @ h.T


def last_turn_unused(h):
    for _ in range(3):
        y, h = h, h @ jnp.eye(6)
    return y


USES = {
    "part": (lambda h: both(h)[0], ["warning"]),
    "part_of_compiled": (lambda h: jax.jit(both)(h)[0], ["warning"]),
    "inside_compiled": (jax.jit(discards), ["failure"]),
    "inside_a_loop": (lambda h: jax.lax.map(discards, h), ["failure"]),
    "loop": (last_turn_unused, []),
    "forces": (jax.grad(lambda h: jnp.sum(jnp.sin(h) @ h.T)), []),
    "logged": (lambda h: (jax.debug.callback(lambda _: None, h @ h.T), h)[1], []),
    "attention": (lambda h: jax.nn.dot_product_attention(*[h[:, None]] * 3)[:, 0], []),
}


@pytest.mark.parametrize("use", USES)
def test_a_result_is_dropped_only_if_nothing_uses_it(use):
    middle, severities = USES[use]
    result = result_of(lambda: between(middle), "tape")
    assert result.status != "error" and found(result, "dropped") == severities


class Block(nn.Module):
    sows: bool
    gain: float = 1.0
    unread: float = 1.0

    @nn.compact
    def __call__(self, x):
        probe = nn.Dense(2, name="probe")(x)
        if self.sows:
            self.sow("intermediates", "probe", probe)
        return self.gain * nn.Dense(3)(x)


def test_what_a_module_sows_is_not_dropped():
    assert not found(result_of(lambda: (Block(True), normal(2, 4)), "tape"), "dropped")
    (finding,) = result_of(lambda: (Block(False), normal(2, 4)), "tape").findings
    assert finding.kind == "dropped" and "probe" in finding.tensor


def test_named_options_reach_a_modules_constructor():
    made = result_of(
        lambda: gradgate.layer(Block(True), normal(2, 4)).options(gain=[2.0], unread=[2.0]), "options"
    )
    assert ["unread" in each.message for each in made.findings] == [True] and made.status == "fail"

    def linear():
        return gradgate.layer(nnx.Linear(4, 3, rngs=nnx.Rngs(0)), normal(2, 4)).options(use_bias=[False])

    assert result_of(linear, "options").status == "pass"
