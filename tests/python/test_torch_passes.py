"""Forward and backward of a PyTorch subject: repeatable, in any precision, layout and mode."""

import random

import gradgate
import numpy as np
import pytest
import torch
from driver import Driver, assert_same
from torch import nn
from torch.nn import functional
from torch.utils.checkpoint import checkpoint

DRAWS = {
    "dropout": lambda x: functional.dropout(x, 0.5),
    "alpha_dropout": lambda x: functional.alpha_dropout(x, 0.5, training=True),
    "attention": lambda x: functional.scaled_dot_product_attention(x, x, x, dropout_p=0.5),
    "rand": lambda x: x * torch.rand(x.shape),
    "rand_like": lambda x: x * torch.rand_like(x),
    "randn": lambda x: x * torch.randn(5, dtype=x.dtype),
    "randn_like": lambda x: x * torch.randn_like(x),
    "normal": lambda x: x * torch.normal(x.detach(), 2.0),
    "normal_of_a_size": lambda x: x * torch.normal(1.0, 2.0, x.shape),
    "uniform_": lambda x: x * torch.empty_like(x).uniform_(-1, 1),
    "bernoulli": lambda x: x * torch.bernoulli(x.detach().sigmoid()),
    "multinomial": lambda x: x[0].gather(1, torch.multinomial(x[0].softmax(1), 2)),
    "gumbel": functional.gumbel_softmax,
    "distribution": lambda x: torch.distributions.Laplace(x, 1.0).rsample(),
    "fractional_pool": lambda x: functional.fractional_max_pool2d(x, 2, output_size=(4, 3)),
    "numpy": lambda x: x * torch.from_numpy(np.random.rand(5).astype(np.float32)),
    "random": lambda x: x * random.random(),
    "reseeding": lambda x: (torch.seed(), x * torch.rand(5))[1],
}


@pytest.mark.parametrize("name", DRAWS)
def test_draws_repeat_under_one_seed_in_every_precision_and_layout(name):
    narrow, wide = (
        Driver.of(lambda: (DRAWS[name], (torch.randn(2, 6, 5),)), float64=f) for f in (False, True)
    )
    expected = narrow.forward(seed=5)
    assert_same(narrow.forward(seed=5), expected)
    assert_same(wide.forward(seed=5), expected, 1e-5)
    assert_same(narrow.forward(seed=5, inputs="strided"), expected, 1e-5)
    assert narrow.forward(seed=6)["output"].tolist() != expected["output"].tolist()


def test_the_layers_own_generators_are_replayed():
    class Noisy(nn.Module):
        def __init__(self):
            super().__init__()
            self.sources = [
                torch.Generator(),
                np.random.default_rng(),
                np.random.RandomState(),
                random.Random(),
            ]

        def forward(self, x):
            return (
                x * torch.rand(1, generator=self.sources[0]) * np.prod([s.random() for s in self.sources[1:]])
            )

    first, second = (Driver.of(lambda: (Noisy(), (torch.ones(2),))) for _ in range(2))
    assert_same(first.forward(), first.forward())
    assert_same(first.forward(), second.forward())


def test_backward_does_not_get_the_draws_of_forward_again():
    class Redraws(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            return x * torch.rand_like(x)

        @staticmethod
        def backward(ctx, upstream):
            return upstream * torch.rand_like(upstream)

    driver = Driver.of(lambda: (Redraws, (torch.ones(4),)), float64=True)
    assert_same(driver.gradients(), driver.gradients())
    assert not np.allclose(driver.gradients()["input0"], driver.slope("input0"), atol=1e-3)


GLOBAL_MATRIX = torch.eye(3) * 2


class Casting(nn.Module):
    def __init__(self, cast):
        super().__init__()
        self.cast = cast
        self.unregistered = [nn.Linear(3, 3)]

    def forward(self, x):
        return self.cast(self.unregistered[0](x @ GLOBAL_MATRIX)).sin() @ torch.ones(3, 3)


@pytest.mark.parametrize(
    "cast",
    [
        torch.Tensor.float,
        lambda x: x.float(),
        lambda x: x.to(torch.float32),
        lambda x: x.type(torch.FloatTensor),
        lambda x: functional.softmax(x, -1, dtype=torch.float32),
        lambda x: x.type_as(torch.FloatTensor(1)),
        lambda x: checkpoint(lambda y: y.float().exp(), x, use_reentrant=False),
        lambda x: checkpoint(lambda y: y.float().exp(), x, use_reentrant=True),
    ],
)
def test_inner_casts_to_float32_are_promoted(cast):
    driver = Driver.of(lambda: (Casting(cast), (torch.randn(3),)), float64=True)
    np.testing.assert_allclose(driver.gradients()["input0"], driver.slope("input0"), atol=1e-8)
    assert torch.get_default_dtype() is torch.float32


def test_a_half_precision_layer_has_its_own_casts_promoted_too():
    def case():
        layer = gradgate.layer(nn.Linear(3, 2).bfloat16(), torch.randn(3))
        return layer.forward(lambda module, x: module(x.bfloat16()))

    driver = Driver.of(case, float64=True)
    np.testing.assert_allclose(driver.gradients()["weight"], driver.slope("weight"), atol=1e-8)


def test_a_view_of_a_parameter_made_when_building_follows_it_to_float64():
    class Transposed(nn.Linear):
        def __init__(self):
            super().__init__(2, 2)
            self.columns = self.weight.t()

        def forward(self, x):
            return x @ self.columns

    shared = Transposed()
    for case in (lambda: (Transposed(), (torch.randn(2),)), lambda: (shared, (torch.randn(2),))):
        driver = Driver.of(case, float64=True)
        np.testing.assert_allclose(driver.gradients()["weight"], driver.slope("weight"), atol=1e-8)


def test_the_layer_sees_the_layouts_that_are_asked_for():
    seen = []

    class Spy(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            seen.append((x.stride(), x.storage_offset()))
            return x.contiguous() * 2

        @staticmethod
        def backward(ctx, upstream):
            seen.append((upstream.stride(), upstream.storage_offset()))
            return upstream * 2

    driver = Driver.of(lambda: (Spy, (torch.randn(2, 3),)))
    outputs, gradients = driver.forward(), driver.backward()
    for layout in ("strided", "permuted"):
        assert_same(driver.forward(inputs=layout), outputs)
        assert_same(driver.backward(layout), gradients)
    driver.forward()
    assert driver.backward("broadcast")["input0"].tolist() == [2] * 6
    assert seen == [((3, 1), 0)] * 2 + [((2, 4), 1)] * 2 + [((1, 2), 0)] * 2 + [((3, 1), 0), ((0, 0), 0)]


def test_a_layer_that_overwrites_its_input_is_named_and_changes_only_a_copy():
    driver = Driver.of(lambda: ((lambda x, y: x.mul_(2) + y), (torch.ones(2), torch.tensor(float("nan")))))
    driver.forward(watch_inputs=True)
    assert driver.last.overwritten == ["input0"]
    assert driver.read("input0").tolist() == [1, 1]


def test_gradients_are_cleared_unless_they_accumulate():
    driver = Driver.of(lambda: (nn.Linear(2, 2), (torch.randn(2),)))
    once = driver.gradients()
    assert_same(driver.gradients(), once)
    driver.forward()
    assert_same(driver.backward(accumulate=True), {name: 2 * values for name, values in once.items()})


def test_an_input_can_be_held_constant():
    driver = Driver.of(lambda: (torch.mul, (torch.randn(2), torch.randn(2))))
    driver.subject.hold_constant(driver.index("input1"))
    assert driver.slots["input1"].role == "constant"
    assert list(driver.gradients()) == ["input0"]


def test_no_output_claims_a_gradient_with_autograd_off():
    driver = Driver.of(lambda: (nn.Linear(2, 2), (torch.randn(2),)))
    driver.forward(autograd=False)
    assert not driver.last.outputs[0].claims_gradient


def test_going_back_to_the_mode_as_built_restores_each_flag():
    driver = Driver.of(lambda: (nn.Sequential(nn.Dropout(), nn.Dropout().eval()), (torch.ones(2),)))
    flags = []
    for mode in ("train", "eval", "train"):
        driver.forward(mode=mode)
        flags.append([module.training for module in driver.subject.layer])
        assert driver.subject.mode() == mode
    assert flags == [[True, False], [False, False], [True, False]]
    assert Driver.of(lambda: (torch.sin, (torch.ones(1),))).subject.mode() is None
