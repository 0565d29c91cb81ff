"""Correct layers are not blamed, errors say where they are, and an old fault hides no new one."""

import html

import false_alarms
import gradgate
import pytest
import torch
from torch import nn


def failing(report):
    return {result.contract for result in report.failures}


def test_a_leaf_that_each_forward_makes_anew_is_not_state():
    assert gradgate.check(false_alarms.case_scratch_leaf).ok


def test_a_layer_that_each_forward_makes_anew_is_still_unregistered():
    class Forgetful(nn.Module):
        def forward(self, x):
            return nn.Linear(3, 3)(x)

    report = gradgate.Checker(contracts="surface").check(Forgetful(), torch.randn(3))
    assert report["surface"].findings[0].kind == "unregistered"


def test_a_forward_that_renormalises_its_weight_is_not_taken_for_a_shared_clone():
    class Renormalising(nn.Linear):
        def forward(self, x):
            self.weight.data = self.weight.data * 0.9
            return super().forward(x)

    assert gradgate.Checker(contracts="clone").check(Renormalising(3, 2), torch.randn(3)).ok


def test_a_freed_input_fails_purity_unless_it_is_declared():
    layer = gradgate.layer(false_alarms.Reversible, torch.randn(4, 3))
    (finding,) = gradgate.Checker(contracts="purity").check(layer)["purity"].findings
    assert (finding.tensor, finding.kind) == ("input0", "overwritten")
    assert gradgate.check(layer.writes_inputs()).ok


def test_a_backward_that_throws_names_the_input_the_line_and_the_way_out():
    reason = str(gradgate.Checker(contracts="gradient").check(false_alarms.case_loss_target)["gradient"])
    assert all(part in reason for part in ["input1", ".constant(1)", "false_alarms.py:", ".reciprocal()"]), (
        reason
    )
    assert gradgate.check(
        gradgate.layer(false_alarms.weighted, torch.rand(3, 2), torch.rand(3, 2)).constant(1)
    ).ok


def test_an_exception_shows_the_users_frames():
    def outer(x):
        return false_alarms.needs_matrix(x)

    reason = gradgate.Checker(contracts="gradient").check(outer, torch.randn(3))["gradient"].reason
    first, caller, callee = reason.splitlines()
    assert first.startswith("AssertionError (false_alarms.py:")
    assert "in outer: " in caller
    assert callee.endswith("in needs_matrix: assert x.dim() == 2")


def test_a_wrong_backward_is_not_a_stale_cache():
    assert failing(gradgate.check(false_alarms.case_no_cache_here)) == {"gradient"}


@pytest.mark.parametrize("forward", [lambda x: x.sum().item(), lambda x: None, lambda x: x.tolist()])
def test_a_forward_that_returns_no_tensor_is_an_error(forward):
    report = gradgate.check(forward, torch.randn(3))
    assert not report.ok
    assert "returns no tensor" in report["gradient"].reason


def test_a_mode_without_a_gradient_is_listed():
    class Detector(nn.Linear):
        def forward(self, x):
            return super().forward(x) if self.training else super().forward(x).argmax(-1)

    result = gradgate.Checker(contracts="gradient").check(Detector(3, 2), torch.randn(4, 3))["gradient"]
    assert result.status == "pass"
    assert [gap.what for gap in result.not_measured] == ["in eval mode"]


class Old(torch.autograd.Function):
    @staticmethod
    def forward(context, x, factor):
        context.factor = factor
        return x.clone()

    @staticmethod
    def backward(context, upstream):
        return upstream * context.factor, None


class New(Old):
    pass


class Twice(nn.Module):
    def __init__(self, factor):
        super().__init__()
        self.a, self.b, self.factor = nn.Linear(3, 3), nn.Linear(3, 3), factor

    def forward(self, x):
        return Old.apply(self.b(New.apply(self.a(x), self.factor)), 1.5)


@pytest.mark.parametrize(("factor", "stages"), [(1, ["Old"]), (1.1, ["New", "Old"]), (5, ["New", "Old"])])
def test_a_second_wrong_stage_is_not_folded_under_the_first(factor, stages):
    result = gradgate.Checker(contracts="gradient").check(Twice(factor), torch.randn(2, 3))["gradient"]
    assert sorted({finding.stage[:3] for finding in result.findings if finding.stage}) == stages


def test_a_notebook_gets_the_page_and_failures_come_first():
    layer = gradgate.layer(Twice(1), torch.randn(2, 3))
    layer._target.unused = nn.Parameter(torch.ones(1))
    report = gradgate.Checker(contracts=["tape", "gradient"]).check(layer)
    assert repr(report).startswith("fail") and "warning" in repr(report)
    frame = report._repr_html_()
    assert frame.count("<") == 2
    assert "backward is 1.5 times" in html.unescape(frame)
