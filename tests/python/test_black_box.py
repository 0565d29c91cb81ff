"""Layers outside PyTorch: any arrays, a forward and a backward."""

import array
import subprocess
import sys

import gradgate
import numpy as np
import pytest
from driver import Driver

gradient = gradgate.Checker(contracts="gradient").check


class Scale:
    def __init__(self, error=1.0):
        self.weight = np.random.randn(3).astype(np.float32)
        self.error = error

    def parameters(self):
        return {"inner": [self.weight]}

    def forward(self, x):
        self.x = x
        return x * self.weight

    def backward(self, upstream):
        return {"inner": [self.error * (upstream * self.x).sum(0)], "input0": upstream * self.weight}


def rows():
    return np.linspace(-1, 2, 6, dtype=np.float32).reshape(2, 3)


def test_a_float32_layer_is_verified_in_float64_and_left_as_it_was():
    layer = Scale()
    weight = layer.weight.copy()
    report = gradgate.assert_ok(layer, rows())
    assert report["gradient"].resolutions["float64"] < 1e-5
    assert report["clone"].status == report["serialize"].status == "skipped"
    assert layer.weight.tobytes() == weight.tobytes()
    assert not hasattr(layer, "x")


def test_a_wrong_backward_is_blamed_on_its_nested_parameter():
    (finding,) = gradient(Scale(error=1.001), rows())["gradient"].findings
    assert (finding.tensor, finding.kind) == ("inner[0]", "scaled")


def test_a_function_declares_its_backward():
    def case(factor):
        layer = gradgate.layer(lambda x, y: (x * y).sum(), np.random.randn(4), np.random.randn(4))
        return layer.backward(lambda upstream, x, y: (upstream * y, factor * upstream * x))

    gradgate.assert_ok(case(1))
    assert [(f.tensor, f.kind) for f in gradient(case(-1))["gradient"].findings] == [("input1", "sign")]


def test_a_missing_gradient_is_a_severed_tape():
    layer = gradgate.layer(np.multiply, rows(), rows() + 1).backward(lambda upstream, x, y: upstream * y)
    assert [finding.tensor for finding in gradgate.check(layer)["tape"].findings] == ["input1"]
    gradgate.assert_ok(layer.constant(1))


def test_a_backward_that_ignores_strides_fails_on_layouts():
    def backward(upstream, x):
        return upstream.ravel(order="K").reshape(x.shape) * np.cos(x)

    findings = gradient(gradgate.layer(np.sin, rows()).backward(backward))["gradient"].findings
    assert {finding.kind for finding in findings} == {"layout"}


def test_a_cache_is_stale_unless_the_layer_has_a_flush():
    class Packed(Scale):
        packed = None

        def forward(self, x):
            self.x = x
            if self.packed is None:
                self.packed = self.weight.copy()
            return x * self.packed

    class Flushed(Packed):
        def flush(self):
            self.packed = None

    assert [result.contract for result in gradgate.check(Packed, rows()).failures] == ["cache"]
    gradgate.assert_ok(Flushed, rows())


def test_buffers_modes_and_checkpoints_are_checked():
    class Centred(Scale):
        def __init__(self, saved):
            super().__init__()
            self.buffers = {"mean": np.zeros(3, np.float32)}
            self.training = True
            self.saved = saved

        def forward(self, x):
            if self.training:
                self.buffers["mean"] += 0.1 * (x.mean(0) - self.buffers["mean"])
            return super().forward(x if self.training else x - self.buffers["mean"])

        def save(self):
            return [self.weight, self.buffers["mean"]][: self.saved]

        def load(self, checkpoint):
            for target, values in zip([self.weight, self.buffers["mean"]], checkpoint, strict=False):
                target[...] = values

    gradgate.assert_ok(lambda: (Centred(saved=2), (rows(),)))
    (failure,) = gradgate.check(lambda: (Centred(saved=1), (rows(),))).failures
    assert (failure.contract, failure.findings[0].tensor) == ("serialize", "mean")


def test_arrays_of_the_buffer_protocol_are_enough():
    def square(x):
        return array.array(x.typecode, [value * value for value in x])

    def backward(upstream, x):
        return array.array(x.typecode, [2 * g * value for g, value in zip(upstream, x, strict=True)])

    layer = gradgate.layer(square, array.array("f", [1, -2, 3])).backward(backward)
    assert gradgate.assert_ok(layer)["gradient"].resolutions["float64"] < 1e-5


def test_arrays_that_only_speak_dlpack_are_enough():
    class Foreign:
        def __init__(self, values):
            self.values = np.array(values)

        def __dlpack__(self):
            return self.values.__dlpack__()

        def __dlpack_device__(self):
            return self.values.__dlpack_device__()

    layer = gradgate.layer(lambda x: Foreign(np.sin(x.values)), Foreign([0.1, 0.7]))
    gradgate.assert_ok(layer.backward(lambda upstream, x: Foreign(upstream.values * np.cos(x.values))))


def test_a_read_only_parameter_is_replaced_where_it_is_held():
    def case():
        layer = Scale()
        layer.weight.flags.writeable = False
        return layer, (rows(),)

    driver = Driver.of(case)
    driver.write("inner[0]", [5], offset=1)
    assert driver.subject.layer.weight[1] == 5


def test_keep_precision_never_shows_the_layer_float64():
    seen = set()

    def forward(x):
        seen.add(x.dtype.name)
        return 3 * x

    gradgate.assert_ok(gradgate.layer(forward, rows()).backward(lambda g, x: 3 * g).keep_precision())
    assert seen == {"float32"}


@pytest.mark.parametrize(
    ("backward", "cause"),
    [
        (None, "the case must give the backward"),
        (lambda upstream, x: {"x": upstream}, "a gradient for 'x'; choose from input0"),
        (lambda upstream, x: upstream.T, "the shape [3, 2] for input0, whose shape is [2, 3]"),
    ],
)
def test_a_malformed_backward_is_red_and_names_the_cause(backward, cause):
    result = gradient(gradgate.layer(np.sin, rows()).backward(backward))["gradient"]
    assert result.status == ("fail" if backward else "error")
    assert cause in str(result)


def test_torch_is_never_imported():
    program = """
import sys, gradgate, numpy as np
gradgate.assert_ok(gradgate.layer(np.sin, np.ones(2)).backward(lambda g, x: g * np.cos(x)))
assert "torch" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", program], check=True)


def check_one(contract, function, backward):
    x = np.array([[0.3, -1.2, 0.8], [1.1, 0.2, -0.5]])
    return gradgate.Checker(contracts=contract).check(gradgate.layer(function, x).backward(backward))[
        contract
    ]


def test_a_backward_that_overwrites_what_its_neighbours_hold_fails_context():
    def in_place(upstream, x):
        return np.multiply(upstream, 3, out=upstream)

    assert check_one("context", lambda x: 3 * x, lambda upstream, x: 3 * upstream).status == "pass"
    assert check_one("context", lambda x: 3 * x, in_place).status == "fail"


def test_a_backward_that_is_right_only_at_the_examples_shape_fails_shapes():
    def mean(x):
        return x.mean(0)

    assert check_one("shapes", mean, lambda upstream, x: upstream / len(x) + 0 * x).status == "pass"
    assert check_one("shapes", mean, lambda upstream, x: upstream / 2 + 0 * x).status == "fail"


class OnDevice:
    """As CuPy's and PyTorch's arrays are on a GPU: mutable, and copied to reach the host."""

    def __init__(self, values):
        self.memory = bytearray(np.asarray(values, np.float64).tobytes())

    def get(self):
        return np.frombuffer(self.memory)

    def __dlpack_device__(self):
        return (2, 0)

    def __dlpack__(self, *, dl_device=None, copy=None):
        return self.get().copy().__dlpack__()


@pytest.mark.parametrize(("factor", "status"), [(1, "pass"), (0, "fail")])
def test_an_array_on_a_device_is_written_through_its_own_library(factor, status):
    layer = gradgate.layer(lambda x: OnDevice(np.sin(x.get())), OnDevice([0.1, 0.7]))
    layer.backward(lambda upstream, x: OnDevice(factor * upstream.get() * np.cos(x.get())))
    assert gradient(layer)["gradient"].status == status


def test_an_array_on_a_device_that_cannot_be_written_is_refused():
    class Sealed(OnDevice):
        def __init__(self, values, secret):
            super().__init__(values)

    layer = gradgate.layer(lambda x: x, Sealed([0.1, 0.7], None)).backward(lambda upstream, x: upstream)
    report = gradient(layer)
    assert not report.ok
    assert "cannot be written" in report["gradient"].reason


@pytest.mark.parametrize("writable", [True, False])
def test_a_layer_is_not_asked_for_its_tensors_once_for_each_of_them(writable):
    asked = []

    class Many:
        def __init__(self):
            self.weights = {f"w{i}": np.full(2, 1 + i / 100) for i in range(100)}
            for weight in self.weights.values():
                weight.flags.writeable = writable

        def parameters(self):
            asked.append(1)
            return self.weights

        def forward(self, x):
            return x * sum(self.weights.values())

        def backward(self, upstream):
            return {}

    subject = Driver.of(lambda: (Many(), (np.ones(2),))).subject
    asked.clear()
    for slot in range(len(subject.slots())):
        subject.write(slot, 0, np.ones(2), True)
    assert len(asked) == 1
    assert subject.layer.forward(1).tolist() == [100, 100]
