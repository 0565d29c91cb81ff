"""The search over sizes, values and parameters: no clock, bounded memory, and points that replay."""

import functools
import json
import shlex
import subprocess
import time
import tracemalloc

import gradgate
import numpy as np
import pytest
import torch
from planting import result_of


def sine(wrong_from=np.inf, pause=0.0):
    def forward(x):
        time.sleep(pause)
        return np.sin(x)

    return gradgate.layer(forward, np.random.randn(4)).backward(
        lambda u, x: u * np.cos(x) * (np.arange(len(x)) < wrong_from)
    )


def test_a_slow_layer_gets_the_same_report():
    def report(pause):
        checked = gradgate.Checker(contracts=["shapes", "values"]).check(lambda: sine(200, pause))
        return [result | {"seconds": 0} for result in json.loads(checked.to_json())["results"]]

    fast = report(0)
    assert fast[0]["parameters"] == {"length.input0.0": "201"} and fast[0]["stopped"] == "failure"
    assert report(0.005) == fast


def power(exponent):
    return gradgate.layer(
        lambda x: functools.reduce(np.multiply.outer, [x] * exponent).sum().reshape(1), np.random.rand(4)
    ).backward(lambda u, x: u * exponent * x.sum() ** (exponent - 1) * np.ones_like(x))


def qubits():
    return gradgate.layer(
        lambda t: functools.reduce(np.kron, [np.array([np.cos(a), np.sin(a)]) for a in t])[:1].copy(),
        0.3 * np.random.randn(4),
    ).backward(lambda u, t: -u * np.cos(t).prod() * np.tan(t))


@pytest.mark.parametrize(
    "make", [lambda: power(2), lambda: power(3), qubits], ids=["square", "cube", "exponential"]
)
def test_a_layer_whose_memory_grows_fast_stops_within_the_limit(make):
    peaks = []

    def watched():
        layer = make()
        inner = layer._target

        def forward(x):
            assert len(x) < 10_000, "the search ran away"
            y = inner(x)
            peaks.append(tracemalloc.get_traced_memory()[1])
            return y

        return layer.forward(lambda _, x: forward(x))

    result = result_of(watched, "shapes")
    assert (result.status, result.stopped) == ("pass", "budget")
    assert 2**18 < max(peaks) < 2 * 2**25


def test_effort_looks_further():
    assert result_of(lambda: sine(100_000), "shapes").status == "pass"
    assert result_of(lambda: sine(100_000), "shapes", effort=2).status == "fail"


def test_a_declared_domain_replaces_the_guess():
    def softplus(*bounds):
        layer = gradgate.layer(lambda x: x.exp().log1p(), torch.rand(3, 4))
        return layer.domain(0, *bounds) if bounds else layer

    assert result_of(softplus, "values").status == "pass"
    assert result_of(lambda: softplus(0, 50), "values").status == "pass"
    assert result_of(lambda: softplus(0, 150), "values").status == "fail"
    assert "outside its declared domain" in result_of(lambda: softplus(2, 3), "values").reason


def test_soft_margin_loss_overflows():
    def case():
        return torch.nn.SoftMarginLoss(), (2 * torch.randn(4, 3), torch.randn(4, 3).sign())

    assert [each.kind for each in result_of(case, "values").findings if each.severity != "note"] == ["range"]


def test_a_number_pins_an_axis():
    def case(axes):
        return lambda: gradgate.layer(torch.nn.Linear(3, 2), torch.randn(4, 3)).axes(axes)

    assert result_of(case("batch width -> batch _"), "shapes", strict=True).findings[0].kind == "fixed_axis"
    assert result_of(case("batch 3 -> batch 2"), "shapes", strict=True).status == "pass"
    assert "has length 3, not 5" in result_of(case("batch 5 -> batch 2"), "shapes").reason


@pytest.mark.parametrize("by_lengths", [False, True])
def test_a_padded_sample_gives_what_the_trimmed_one_does(by_lengths):
    def case(right):
        def pool(x, given):
            real = torch.arange(x.shape[1]) < given[:, None] if by_lengths else given
            return (x * real[..., None]).sum(1) / (real.sum(1, keepdim=True) if right else x.shape[1])

        lengths = torch.tensor([5, 3])
        given, axes = (lengths, "batch") if by_lengths else (torch.arange(5) < lengths[:, None], "batch time")
        layer = gradgate.layer(pool, torch.randn(2, 5, 4), given)
        return layer.axes(f"batch time _, {axes} -> batch _").padding(1)

    assert result_of(lambda: case(True), "padding").status == "pass"
    assert "trimmed to 3" in result_of(lambda: case(False), "padding").findings[0].message


CASES = """
import os, time, numpy as np, gradgate

def sine(acts, act, n=4):
    layer = gradgate.layer(lambda x: act() if acts(x) else np.sin(x), 2 * np.random.randn(n))
    return layer.backward(lambda u, x: u * np.cos(x))

def swept(act):
    @gradgate.sweep(n=range(1, 40))
    def case(n=4): return sine(lambda x: n == 17, act, n)
    return case

sweep_crash, sweep_hang = swept(os.abort), swept(lambda: time.sleep(99))
def size_crash(): return sine(lambda x: len(x) > 11, os.abort)
def size_hang(): return sine(lambda x: len(x) > 4, lambda: time.sleep(99))
def value_crash(): return sine(lambda x: not x.any(), os.abort)
def zero_row():
    return gradgate.layer(np.sin, 2 * np.random.randn(3, 2)).backward(lambda u, x: u * np.cos(x) * x / x)
"""


@pytest.mark.parametrize(
    ("case", "contract", "status", "setting", "words"),
    [
        ("sweep_crash", "gradient", "error", "n=17", "at n=17"),
        ("sweep_hang", "gradient", "error", "n=17", "timed out"),
        ("size_crash", "shapes", "error", "length.input0.0=12", "at length 12"),
        ("size_hang", "shapes", "inconclusive", "length.input0.0=5", "timed out"),
        ("value_crash", "values", "error", "values.input0=zeros", "input0 is all zeros"),
        ("zero_row", "values", "fail", "values.input0=zero_row", "when row 0 of input0 is all zeros"),
    ],
)
def test_a_failure_names_its_point_and_replays(tmp_path, case, contract, status, setting, words):
    (tmp_path / "a.py").write_text(CASES)

    def run(*command):
        limit = ["--timeout", "4"] if "hang" in case else []
        done = subprocess.run(
            [*command, *limit, "--json", "r.json"], cwd=tmp_path, capture_output=True, text=True
        )
        (result,) = json.loads((tmp_path / "r.json").read_text())["results"]
        assert result["status"] == status and setting in result["replay"], done.stdout
        return result, done.stdout

    result, text = run("gradgate", "check", f"a.py:{case}", "--contract", contract)
    assert words in text
    if "hang" not in case:
        run(*shlex.split(result["replay"]))


def test_the_gradient_of_labels_is_not_judged_at_other_values():
    def loss(squash):
        def case():
            labels = (torch.rand(4, 6) > 0.5).float()
            bce = torch.nn.functional.binary_cross_entropy
            return (lambda x, y: bce(squash(x), y)), (torch.randn(4, 6), labels)

        return result_of(case, "values")

    excused = loss(torch.sigmoid)
    assert excused.status == "pass" and "of_labels" in [finding.exemption for finding in excused.findings]
    assert loss(lambda x: x.square().sqrt().sigmoid()).status == "fail"
    assert loss(lambda x: x.square().sqrt().sigmoid()).findings[0].tensor == "input0"
    assert result_of(lambda: (torch.nn.BCELoss(), (torch.rand(4), torch.rand(4))), "values").status != "fail"


def test_a_backward_that_is_wrong_in_float32_at_large_values_is_not_put_down_to_rounding():
    class Double(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            ctx.save_for_backward(x)
            return 2 * x

        @staticmethod
        def backward(ctx, upstream):
            (x,) = ctx.saved_tensors
            return 2 * upstream * ((x.abs() < 6) | (x.dtype == torch.float64))

    result = result_of(
        lambda: gradgate.layer(Double.apply, torch.randn(4, 6)).reference(lambda _, x: 2 * x), "values"
    )
    assert (result.status, result.findings[0].tensor) == ("fail", "input0")
