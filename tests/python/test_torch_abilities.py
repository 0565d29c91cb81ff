"""What a PyTorch subject offers beyond forward and backward."""

import gradgate
import numpy as np
import pytest
import torch
from driver import Driver, a_pass, assert_same, values_in
from gradgate._adapter.errors import Unsupported
from torch import nn
from torch.utils.checkpoint import checkpoint


class Doubled(torch.autograd.Function):
    """sin, with a backward that is twice too large."""

    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return x.sin()

    @staticmethod
    def backward(ctx, upstream):
        return 2 * upstream * ctx.saved_tensors[0].cos()


doubled = Doubled.apply


class Calls(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x):
        return self.function(x)


def network(middle=torch.tanh):
    return nn.Sequential(nn.Linear(3, 4), Calls(middle), nn.Linear(4, 2)), (torch.randn(2, 3),)


def test_a_clone_has_the_present_values_and_its_own_inputs():
    driver = Driver.of(network, float64=True)
    driver.write("input0", [7])
    clone = Driver(driver.subject.clone())
    assert_same(clone.gradients(), driver.gradients())
    clone.write("input0", [8])
    clone.write("0.bias", [8])
    assert driver.read("input0")[0] == 7
    assert driver.read("0.bias")[0] != 8


def test_a_checkpoint_settles_a_lazy_layer():
    saved, loaded = (Driver.of(lambda: (nn.LazyLinear(2), (torch.ones(3),)), float64=True) for _ in range(2))
    expected = saved.forward(seed=1)
    loaded.subject.load(saved.subject.save())
    assert_same(loaded.forward(seed=2), expected)


def test_hidden_tensors_are_found_by_name():
    outside = torch.ones(2, requires_grad=True)

    class Hiding(nn.Linear):
        def __init__(self):
            super().__init__(2, 2)
            self.layers = [nn.Linear(2, 2, bias=False)]
            self.tables = {"noise": torch.randn(2), "unused": torch.ones(1, requires_grad=True)}
            self.offsets = np.ones(3)
            self.view = self.weight.detach()[0]

        def forward(self, x):
            self.last = self.layers[0](x)
            return self.last * outside

    driver = Driver.of(lambda: (Hiding(), (torch.randn(2),)))
    driver.gradients()
    assert {hidden.name: hidden.trainable for hidden in driver.subject.hidden_tensors()} == {
        "layers[0].weight": True,
        "tables.noise": False,
        "tables.unused": False,
        "offsets": False,
        "an unnamed tensor of shape [2]": True,
    }
    assert outside.grad is None


def wrong_stages(driver):
    """Those whose outputs get the right gradient, and whose inputs do not."""
    stages = driver.subject.open_stages(a_pass())
    gradients = driver.gradients()
    right = [np.allclose(gradients.get(name, 0), driver.slope(name), atol=1e-6) for name in driver.slots]
    return [
        s.name for s in stages if all(right[i] for i in s.outputs) and not all(right[i] for i in s.inputs)
    ]


@pytest.mark.parametrize(
    ("middle", "blamed"),
    [
        (torch.tanh, []),
        (nn.ReLU(inplace=True), []),
        (lambda x: Doubled.apply(x), ["DoubledBackward (in 1)", "1", "Sequential"]),
        (lambda x: doubled(x), ["DoubledBackward (in 1)", "1", "Sequential"]),
        (doubled, ["DoubledBackward (in 1)", "1", "Sequential"]),
        (lambda x: x.detach().tanh(), ["1", "Sequential"]),
    ],
)
def test_taps_single_out_the_wrong_stage(middle, blamed):
    assert wrong_stages(Driver.of(lambda: network(middle), float64=True)) == blamed
    assert doubled.__self__ is Doubled


@pytest.mark.parametrize("reentrant", [False, True])
def test_taps_leave_checkpointed_and_repeated_calls_right(reentrant):
    class Repeating(nn.Module):
        def __init__(self):
            super().__init__()
            self.block = nn.Sequential(nn.Linear(2, 2), nn.Tanh())

        def forward(self, x):
            return checkpoint(self.block, self.block(x), use_reentrant=reentrant)

    driver = Driver.of(lambda: (Repeating(), (torch.randn(2),)), float64=True)
    before = driver.gradients()
    assert wrong_stages(driver) == []
    after = driver.gradients()
    assert_same({name: after[name] for name in before}, before, 1e-12)


def test_allocation_counts_the_layers_own_tensors():
    driver = Driver.of(lambda: (torch.exp, (torch.randn(100),)))
    driver.forward()
    # The result of forward, and the gradient that backward returns.
    assert driver.subject.meter(a_pass(), driver.upstream()).allocated_bytes == 2 * 400


def test_the_audit_names_the_operator_that_loses_precision():
    driver = Driver.of(lambda: (lambda x: (x * 2).half().exp(), (torch.randn(50),)))
    driver.forward()
    errors = driver.subject.audit_operators(a_pass(), driver.upstream())
    assert [(each.name, each.error > 1e-5) for each in errors if not each.backward] == [
        ("aten::mul.Tensor", False),
        ("aten::_to_copy", True),
        ("aten::exp", True),
    ]
    assert any(each.backward for each in errors)


def test_a_differentiated_subject_returns_gradients_that_can_be_differentiated():
    driver = Driver.of(network, float64=True)
    driver.subject.variant("gradients", a_pass())
    assert list(driver.slots)[-2:] == ["input0", "upstream0"]
    assert list(driver.forward()) == [f"grad({name})" for name in list(driver.slots)[:-1]]
    assert_same(driver.forward(), driver.forward(autograd=False))
    gradients = driver.gradients()
    for name in ("0.weight", "input0", "upstream0"):
        np.testing.assert_allclose(gradients[name], driver.slope(name), atol=1e-7)


def test_jacobian_vector_products_agree_with_backward():
    driver = Driver.of(network, float64=True)
    gradients = driver.gradients()
    tangents = [np.sin(np.arange(len(values))) for values in gradients.values()]
    weight = driver.subject.layer[0].weight
    (change,) = map(values_in, driver.subject.jacobian_vector_product(a_pass(), tangents))
    expected = np.concatenate(tangents) @ np.concatenate(list(gradients.values()))
    assert change @ driver.upstream()[0] == pytest.approx(expected, rel=1e-12)
    assert driver.subject.layer[0].weight is weight


def test_a_function_without_a_jvp_has_no_forward_mode():
    driver = Driver.of(lambda: (Doubled, (torch.ones(2),)))
    with pytest.raises(Unsupported, match="jvp"):
        driver.subject.jacobian_vector_product(a_pass(), [np.ones(2)])


@pytest.mark.parametrize("float64", [False, True])
@pytest.mark.parametrize("with_backward", [False, True])
def test_a_record_follows_new_weights_unless_they_are_baked_in(with_backward, float64):
    class Scaled(nn.Module):
        def __init__(self, baked):
            super().__init__()
            self.body = nn.Sequential(nn.Linear(3, 4), nn.BatchNorm1d(4), nn.Dropout(), Calls(doubled))
            self.gain = nn.Parameter(torch.tensor(2.0))
            self.baked = baked

        def forward(self, x):
            y = self.body(x) * (self.gain.item() if self.baked else self.gain)
            return y, y.argmax()

    def ratio(baked):
        eager, recorded = (
            Driver.of(lambda: (Scaled(baked), (torch.randn(5, 3),)), float64=float64) for _ in "ab"
        )
        recorded.subject.variant("traced_with_backward" if with_backward else "traced", a_pass())
        for driver in (eager, recorded):
            driver.write("input0", [3])
        assert_same(recorded.gradients(seed=1), eager.gradients(seed=1), 1e-5)
        before = recorded.forward()["output[0]"].sum()
        recorded.write("gain", [4])
        return recorded.forward()["output[0]"].sum() / before

    assert ratio(baked=False) == pytest.approx(2)
    assert ratio(baked=True) == pytest.approx(1)


def test_declared_views_of_the_state_are_passed_on():
    flat, unflat = nn.utils.parameters_to_vector, nn.utils.vector_to_parameters

    def case():
        layer = gradgate.layer(nn.Linear(2, 1), torch.ones(2)).count(lambda m: 3).chunks(nn.Module.parameters)
        layer.flat_vector(lambda m: flat(m.parameters())).set_flat_vector(
            lambda m, v: unflat(v, m.parameters())
        )
        return layer

    subject = Driver.of(case).subject
    assert "surface" in subject.abilities()
    assert subject.set_flat_vector(np.array([1.0, 2, 3]))
    assert values_in(subject.flat_vector()).tolist() == [1, 2, 3]
    assert [values_in(chunk).tolist() for chunk in subject.chunks()] == [[1, 2], [3]]
    assert (subject.declared_count(), subject.flat_gradient()) == (3, None)
