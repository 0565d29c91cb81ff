"""Drives a subject by hand, as the harness would."""

from types import SimpleNamespace

import numpy as np
from gradgate import _core
from gradgate._case.cases import Builder


def a_pass(mode="train", autograd=True, seed=0, inputs="contiguous", watch_inputs=False):
    alone = dict.fromkeys(["inspect", "count", "trace_effects", "refill"], False)
    alone |= {"keep_last": False, "without_gradient": [], "passed_twice": None}
    return SimpleNamespace(
        **alone, mode=mode, autograd=autograd, seed=seed, inputs=inputs, watch_inputs=watch_inputs
    )


def values_in(capsule):
    values = np.empty(np.prod(_core.shape_of(capsule), dtype=int))
    _core.read_elements(capsule, 0, values)
    return values


class Driver:
    def __init__(self, subject):
        self.subject = subject
        self.outputs = {}

    @classmethod
    def of(cls, factory, seed=0, layer_seed=None, example=0, float64=False):
        request = {"seed": seed, "layer_seed": layer_seed, "example": example, "float64": float64}
        return cls(
            Builder(factory)(SimpleNamespace(engine="reference", parameters={}, oracle=False, **request))
        )

    @property
    def slots(self):
        return {slot.name: slot for slot in self.subject.slots()}

    def index(self, name):
        return list(self.slots).index(name)

    def _fetch(self, method, name):
        values = np.empty(np.prod(self.slots[name].shape, dtype=int))
        method(self.index(name), 0, values)
        return values

    def read(self, name):
        return self._fetch(self.subject.read, name)

    def write(self, name, values, offset=0, in_place=True):
        self.subject.write(self.index(name), offset, np.array(values, dtype=float), in_place)

    def forward(self, **options):
        self.last = self.subject.forward(a_pass(**options))
        self.outputs = {output.name: values_in(output.capsule) for output in self.last.outputs}
        return self.outputs

    def upstream(self):
        return [np.cos(np.arange(len(values))) for values in self.outputs.values()]

    def backward(self, layout="contiguous", accumulate=False):
        upstream = [np.ones_like(each) if layout == "broadcast" else each for each in self.upstream()]
        self.subject.backward(upstream, layout, accumulate)
        reached = [name for name in self.slots if self.subject.has_gradient(self.index(name))]
        return {name: self._fetch(self.subject.read_gradient, name) for name in reached}

    def gradients(self, **options):
        self.forward(**options)
        return self.backward()

    def slope(self, name, **options):
        """The measured gradient of one slot, element by element."""
        centre, step, slopes = self.read(name), 1e-6, []
        for place, value in enumerate(centre):
            sides = []
            for moved in (value + step, value - step):
                self.write(name, [moved], place)
                self.forward(**options)
                sides.append(np.concatenate(self.upstream()) @ np.concatenate(list(self.outputs.values())))
            self.write(name, [value], place)
            slopes.append((sides[0] - sides[1]) / (2 * step))
        return np.array(slopes)


def assert_same(first, second, tolerance=0.0):
    assert list(first) == list(second)
    for name in first:
        np.testing.assert_allclose(first[name], second[name], tolerance, tolerance, False, err_msg=name)
