"""A sweep samples its points, shrinks a failure, and gives one result."""

import itertools
import json
import shlex

import gradgate
import pytest
import torch
from command import run_check


def doubling(x, wrong):
    return 2 * x if not wrong else x + x.detach()


def result_of(case, **options):
    return json.loads(gradgate.Checker(contracts="gradient", **options).check(case).to_json())["results"][0]


def test_the_sample_holds_every_pair_of_short_lists_and_the_awkward_sizes_of_a_range():
    @gradgate.sweep(length=range(1, 40), heads=[1, 2], act=[torch.sin, torch.nn.Tanh()])
    def case(length=12, heads=2, act=torch.sin):
        return act, (torch.randn(heads, length),)

    result = result_of(case, samples=30)
    points = [point["parameters"] for point in result["sweep"]]
    assert (result["status"], len(points), "parameters" in result) == ("pass", 30, False)
    assert {"length": "12", "heads": "2", "act": "sin"} in points
    lengths = map(str, [1, 2, 3, 7, 8, 9, 15, 16, 17, 31, 32, 33, 39])
    assert {(p["length"], p["heads"]) for p in points} >= set(itertools.product(lengths, "12"))
    assert {(p["act"], p["heads"]) for p in points} == set(itertools.product(["sin", "Tanh()"], "12"))


def test_a_failure_is_shrunk_explained_and_replayed(tmp_path):
    (tmp_path / "swept.py").write_text(
        "import gradgate, torch\n"
        "@gradgate.sweep(length=range(1, 20), rows=[1, 2], name=['a b', '3'])\n"
        "def case(length=16, rows=2, name='a b'):\n"
        "    wrong = length > 10 and length % 8 and name == '3'\n"
        "    return (lambda x: x + x.detach() if wrong else 2 * x), (torch.randn(rows, length),)\n"
    )
    (result,) = run_check(tmp_path, "swept.py", "--contract", "gradient", "--samples", "12").results
    assert result["parameters"] == {"length": "11", "rows": "1", "name": "'3'"}
    summary = result["findings"][-1]["message"]
    assert "fails for length 11, 15, 17, 19; passes for 1, 2, 3, 7, 8, 9, 10, 16" in summary
    assert "fails for name '3'; passes for a b" in summary
    assert "fails for rows" not in summary
    (again,) = run_check(tmp_path, *shlex.split(result["replay"])[2:]).results
    del result["findings"][0]["point"]
    assert (again["findings"], "sweep" in again) == (result["findings"][:-1], False)


@pytest.mark.parametrize(("most", "status"), [(3, "pass"), (2, "error")])
def test_a_case_may_refuse_a_point_but_its_forward_may_not_throw(most, status):
    @gradgate.sweep(size=[1, 2, 3, 4])
    def case(size=1):
        assert size < 4
        return (lambda x: x * torch.ones(most)[:size]), (torch.randn(size),)

    result = result_of(case)
    assert [point["status"] for point in result["sweep"]] == ["pass", "pass", status, "skipped"]
    assert result["status"] == status
    assert [gap["what"] for gap in result["not_measured"]] == ["at size=4"]


def test_a_refused_point_is_named_by_a_contract_that_is_skipped_anyway():
    @gradgate.sweep(size=[1, 2])
    def case(size=1):
        assert size < 2
        return torch.sin, (torch.randn(size),)

    result = gradgate.Checker(contracts="fingerprint").check(case)["fingerprint"]
    assert [gap.what for gap in result.not_measured] == ["at size=2"]


def test_a_backward_that_throws_is_no_refusal():
    @gradgate.sweep(in_place=[False, True])
    def case(in_place=False):
        return (lambda x: x.exp().mul_(2) if in_place else x.exp()), (torch.randn(3),)

    result = result_of(case)
    assert (result["status"], result["parameters"]) == ("fail", {"in_place": "True"})


@pytest.mark.parametrize(("values", "status"), [([False, True], "known_failure"), ([False, 0], "fail")])
def test_a_known_failure_must_show_at_some_point(values, status):
    @gradgate.sweep(wrong=values)
    def case(wrong=False):
        return gradgate.layer(doubling, torch.randn(3), wrong).known_failure("gradient", "half is lost")

    assert result_of(case)["status"] == status


def test_a_contract_is_planned_if_any_point_declares_it():
    @gradgate.sweep(causal=[False, True])
    def case(causal=False):
        layer = gradgate.layer(lambda x: x.flip(0), torch.randn(3)).axes("time -> time").fixed_shapes()
        return layer.causal() if causal else layer

    assert [result.contract for result in gradgate.check(case).failures] == ["causality"]


@pytest.mark.parametrize(
    ("values", "complaint"),
    [
        ({"sise": [1]}, "choose from size, bare"),
        ({"size": 3}, "a list or a range"),
        ({"size": []}, "from 1 to"),
        ({"bare": [1]}, "a default for bare"),
    ],
)
def test_a_sweep_that_does_not_fit_its_function_is_refused(values, complaint):
    with pytest.raises(ValueError, match=complaint):
        gradgate.sweep(**values)(lambda size=1, *, bare: None)


def test_shapes_leaves_the_pairs_of_a_complex_point_whole():
    @gradgate.sweep(dtype=[torch.float32, torch.complex64])
    def case(dtype=torch.float32):
        return torch.mul, tuple(torch.randn(2, 3, 4, dtype=dtype))

    (result,) = json.loads(gradgate.Checker(contracts="shapes").check(case).to_json())["results"]
    assert [point["status"] for point in result["sweep"]] == ["pass", "pass"]


@pytest.mark.parametrize("text", ["x\udc80", "two\nlines", "{[1]}"])
def test_any_text_can_be_swept(text):
    seen = set()

    @gradgate.sweep(word=[text])
    def case(word=""):
        seen.add(word)
        return torch.sin, (torch.randn(3),)

    assert result_of(case)["status"] == "pass" and text in seen
