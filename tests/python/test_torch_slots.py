"""What a PyTorch subject lists, and how its tensors are read and written."""

import dataclasses

import gradgate
import numpy as np
import pytest
import torch
from driver import Driver, assert_same
from torch import nn


def test_slots_are_parameters_then_buffers_then_inputs():
    def case():
        model = nn.Sequential(nn.Linear(3, 2), nn.BatchNorm1d(2))
        model[0].bias.requires_grad_(False)
        return model, (torch.randn(4, 3),)

    listed = [(s.name, s.role, tuple(s.shape), s.dtype) for s in Driver.of(case).slots.values()]
    assert listed == [
        ("0.weight", "parameter", (2, 3), "float32"),
        ("0.bias", "frozen", (2,), "float32"),
        ("1.weight", "parameter", (2,), "float32"),
        ("1.bias", "parameter", (2,), "float32"),
        ("1.running_mean", "buffer", (2,), "float32"),
        ("1.running_var", "buffer", (2,), "float32"),
        ("1.num_batches_tracked", "buffer", (), "integer"),
        ("input0", "input", (4, 3), "float32"),
    ]


def test_nested_and_keyword_inputs_and_outputs_are_named_by_their_paths():
    @dataclasses.dataclass(slots=True)
    class Pair:
        left: torch.Tensor
        right: object

    def function(x, pair, scale, *, ids, extra):
        return Pair(x[0] * scale + pair.left, {"best": ids + 1, "rest": (None, extra["a b"].exp())})

    def case():
        inputs = [torch.randn(2)], Pair(torch.randn(2), "text"), 3
        return gradgate.layer(function, *inputs, ids=torch.arange(2), extra={"a b": torch.ones(1)}).constant(
            1
        )

    driver = Driver.of(case)
    roles = {name: slot.role for name, slot in driver.slots.items()}
    assert roles == {
        "input0[0]": "input",
        "input1.left": "constant",
        "ids": "constant",
        "extra['a b']": "input",
    }
    assert list(driver.forward()) == ["output.left", "output.right.best", "output.right.rest[1]"]
    assert [output.claims_gradient for output in driver.last.outputs] == [True, False, True]
    assert list(driver.backward()) == ["input0[0]", "extra['a b']"]


def test_a_tensor_passed_twice_stays_one_tensor():
    def case():
        x = torch.randn(2)
        return (lambda query, key: query * key if query is key else None), (x, x)

    driver = Driver.of(case)
    assert driver.slots["input0"].aliases == ["input1"]
    assert list(driver.forward()) == ["output"]


@pytest.mark.parametrize("tie", [lambda w: w, lambda w: nn.Parameter(w), lambda w: nn.Parameter(w.t())])
def test_tied_weights_share_a_slot_and_sum_their_gradients(tie):
    def case():
        model = nn.Sequential(nn.Linear(3, 3), nn.Tanh(), nn.Linear(3, 3))
        model[2].weight = tie(model[0].weight)
        return model, (torch.randn(2, 3),)

    driver = Driver.of(case, float64=True)
    assert driver.slots["0.weight"].aliases == ["2.weight"]
    np.testing.assert_allclose(driver.gradients()["0.weight"], driver.slope("0.weight"), atol=1e-7)


@pytest.mark.parametrize("dtype", [torch.float64, torch.float32, torch.float16, torch.bfloat16, torch.int32])
def test_a_range_is_written_in_row_major_order_whatever_the_strides(dtype):
    def case():
        model = nn.Identity()
        model.register_buffer("table", torch.zeros(3, 2, dtype=dtype).t())
        return model, (torch.ones(1),)

    driver = Driver.of(case)
    driver.write("table", [1, 2, 3], offset=2)
    assert driver.subject.layer.table.tolist() == [[0, 0, 1], [2, 3, 0]]
    assert driver.read("table").tolist() == [0, 0, 1, 2, 3, 0]
    with pytest.raises(IndexError):
        driver.write("table", [1, 2], offset=5)


def test_only_an_in_place_write_moves_the_version_counter():
    driver = Driver.of(lambda: (nn.Linear(1, 1), (torch.ones(1),)))
    weight = driver.subject.layer.weight
    before = weight._version
    driver.write("weight", [2], in_place=False)
    assert (weight.item(), weight._version) == (2, before)
    driver.write("weight", [3], in_place=True)
    assert (weight.item(), weight._version) == (3, before + 1)


def test_restoring_a_large_integer_does_not_round_it():
    def case():
        model = nn.Identity()
        model.register_buffer("salt", torch.tensor([2**62 + 1]))
        return model, (torch.ones(1),)

    driver = Driver.of(case)
    driver.write("salt", driver.read("salt"))
    assert driver.subject.layer.salt.item() == 2**62 + 1


def test_a_slot_follows_its_name_when_the_layer_binds_a_new_tensor():
    class Counter(nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("calls", torch.zeros(1))

        def forward(self, x):
            self.calls = self.calls + 1
            return x

    driver = Driver.of(lambda: (Counter(), (torch.ones(1),)))
    slot, values = driver.index("calls"), np.empty(1)
    driver.forward()
    driver.subject.read(slot, 0, values)
    assert values[0] == 1


def test_lazy_parameters_appear_after_a_forward_with_the_same_values_in_both_precisions():
    narrow, wide = (
        Driver.of(lambda: (nn.LazyLinear(2), (torch.randn(3),)), float64=f) for f in (False, True)
    )
    assert list(wide.slots) == ["input0"]
    assert_same(narrow.forward(), wide.forward(), 1e-6)
    assert wide.slots["weight"].dtype == "float64"
    assert narrow.read("weight").tolist() == wide.read("weight").tolist()


def test_padding_rows_are_held():
    ids = torch.tensor([0, 2, 1])
    assert Driver.of(lambda: (nn.Embedding(4, 3, padding_idx=2), (ids,))).slots["weight"].held == (6, 9)
    assert Driver.of(lambda: (nn.Embedding(4, 3), (ids,))).slots["weight"].held == (0, 0)
    for padding, held in ((1, (3, 6)), (None, (0, 0))):
        driver = Driver.of(lambda p=padding: (nn.functional.embedding, (ids, torch.randn(4, 3), p)))
        driver.forward()
        assert driver.slots["input1"].held == held


def test_sparse_gradients_are_read_as_dense():
    driver = Driver.of(lambda: (nn.Embedding(4, 2, sparse=True), (torch.tensor([3, 1, 3]),)), float64=True)
    np.testing.assert_allclose(driver.gradients()["weight"], driver.slope("weight"), atol=1e-8)


def test_a_sparse_parameter_is_its_stored_values():
    class Graph(nn.Module):
        def __init__(self):
            super().__init__()
            self.edges = nn.Parameter(torch.tensor([[0, 2.0], [3, 0]]).to_sparse())

        def forward(self, x):
            return torch.sparse.mm(self.edges, x)

    driver = Driver.of(lambda: (Graph(), (torch.randn(2, 3),)), float64=True)
    assert driver.read("edges").tolist() == [2, 3]
    np.testing.assert_allclose(driver.gradients()["edges"], driver.slope("edges"), atol=1e-8)


def test_complex_tensors_have_a_last_axis_of_two():
    def case():
        model = nn.Linear(2, 3, dtype=torch.complex64)
        return gradgate.layer(model, torch.randn(2, dtype=torch.complex64)).forward(lambda m, x: m(x).conj())

    driver = Driver.of(case, float64=True)
    assert (tuple(driver.slots["weight"].shape), driver.slots["weight"].dtype) == ((3, 2, 2), "float64")
    for name, gradient in driver.gradients().items():
        np.testing.assert_allclose(gradient, driver.slope(name), atol=1e-8)


def test_a_function_has_the_modules_and_tensors_that_it_refers_to_as_slots():
    def case():
        model, shift = nn.Linear(2, 2), torch.randn(2)
        return (lambda x: model(x) + shift), (torch.randn(2),)

    roles = {name: slot.role for name, slot in Driver.of(case).slots.items()}
    assert roles == {
        "model.weight": "parameter",
        "model.bias": "parameter",
        "shift": "buffer",
        "input0": "input",
    }


def test_the_layer_and_the_inputs_can_come_from_different_seeds():
    def case():
        return nn.Linear(2, 2), (torch.randn(2),)

    first, second, mixed = Driver.of(case, 1), Driver.of(case, 2), Driver.of(case, 1, layer_seed=2)
    assert mixed.read("weight").tolist() == second.read("weight").tolist() != first.read("weight").tolist()
    assert mixed.read("input0").tolist() == first.read("input0").tolist() != second.read("input0").tolist()
