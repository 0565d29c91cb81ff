"""Optax's transformations as optimisers, and a JAX training loop."""

import gradgate
import jax
import jax.numpy as jnp
import optax


def statuses(case):
    return {result.contract: result.status for result in gradgate.check(case).results}


def counted_outside(learning_rate):
    calls = []

    def update(gradients, state, parameters):
        calls.append(None)
        return jax.tree.map(lambda g: -learning_rate * g / len(calls), gradients), state

    return optax.GradientTransformation(lambda parameters: (), update)


def test_a_transformation_is_held_to_its_reference_and_must_resume():
    adamw = gradgate.optimizer(optax.adamw, learning_rate=0.01)
    assert set(statuses(adamw.reference(optax.adamw)).values()) == {"pass"}
    decayed = gradgate.optimizer(optax.adam, learning_rate=0.01)
    assert (
        statuses(decayed.reference(lambda **given: optax.adamw(**given, weight_decay=0.01)))["parity"]
        == "fail"
    )
    assert statuses(gradgate.optimizer(counted_outside, learning_rate=0.1))["serialize"] == "fail"


def test_a_transformation_that_draws_is_not_blamed_for_the_order_of_its_parameters():
    assert gradgate.check(gradgate.optimizer(optax.noisy_sgd, learning_rate=0.01, key=0)).ok


def training(saves_state):
    adam, saved, apart = optax.adam(0.1), {"weight": jnp.ones(3)}, {}
    held = saved if saves_state else apart
    held["state"] = adam.init(saved["weight"])

    def step(i):
        update, held["state"] = adam.update(saved["weight"] - i, held["state"])
        saved["weight"] = saved["weight"] + update

    return gradgate.loop(step, train_state=saved)


def test_a_loop_keeps_its_state_in_a_dictionary():
    assert statuses(lambda: training(True)) == {"serialize": "pass"}
    assert statuses(lambda: training(False)) == {"serialize": "fail"}
