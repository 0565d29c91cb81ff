"""Each row of the verdict table: a correct case that needs it, and a fault that it must not excuse."""

import gradgate
import numpy as np
import pytest
import torch
import torch.nn.functional as F
from planting import by_hand, result_of
from torch import nn
from torch.utils.checkpoint import checkpoint


class Around(nn.Module):
    def __init__(self, call):
        super().__init__()
        self.call, self.first, self.second = call, nn.Linear(6, 6), nn.Linear(6, 6)

    def forward(self, x):
        return self.call(self, x)


def around(call, dtype=torch.float32):
    return gradgate.layer(Around(call).to(dtype), torch.randn(4, 6, dtype=dtype))


def refuse(message="not for this"):
    raise ValueError(message)


def stumble():
    return {}["missing"]


class FirstLayer(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, weight):
        ctx.save_for_backward(x, weight)
        return x * weight

    @staticmethod
    def backward(ctx, upstream):
        x, weight = ctx.saved_tensors
        return upstream * weight, (upstream * x).sum(0) if ctx.needs_input_grad[0] else None


class Packed(nn.Linear):
    kept = None

    def forward(self, x):
        if self.kept is None:
            self.kept = self.weight.detach().clone()
        return F.linear(x, self.weight + (self.kept - self.weight).detach(), self.bias)


def packed(flush):
    return gradgate.layer(Packed(3, 3), torch.randn(2, 3)).flush(flush)


def at_zero(call):
    return gradgate.layer(call, torch.zeros(5))


def squash(x):
    return x * x.square().sum(-1, keepdim=True).sqrt()


# The exemption, its contract, the case that needs it, and the fault that it must not excuse.
EXEMPTIONS = [
    ("others_train", "tape", lambda: around(lambda m, x: m.first(x)), lambda: around(lambda m, x: x.sin())),
    (
        "trains_elsewhere",
        "tape",
        lambda: around(lambda m, x: (1 - (x * m.first.bias).square().sum(1) * 1e3).relu() + x[:, 0]),
        lambda: around(lambda m, x: m.first(x).sign() + x),
    ),
    (
        "unused_input",
        "tape",
        lambda: gradgate.layer(lambda x, unused: x.sin(), torch.randn(4), torch.randn(2, 2)),
        lambda: gradgate.layer(lambda x, y: x * y.detach(), torch.randn(4), torch.randn(4)),
    ),
    (
        "flat_input",
        "tape",
        lambda: gradgate.layer(lambda x, like: x.view_as(like).sin(), torch.randn(4), torch.randn(2, 2)),
        lambda: gradgate.layer(lambda x, y: x * y.detach(), torch.randn(4), torch.randn(4)),
    ),
    (
        "reentrant_checkpoint",
        "tape",
        lambda: around(lambda m, x: checkpoint(m.first, x, use_reentrant=True) + m.second(x)),
        lambda: around(lambda m, x: FirstLayer.apply(x, m.first.bias) + m.second(x)),
    ),
    (
        "not_dropout",
        "purity",
        lambda: around(lambda m, x: m.first(x) + torch.randn_like(x)),
        lambda: around(lambda m, x: F.dropout(m.first(x), 0.3) + torch.randn_like(x)),
    ),
    (
        "automatic_backward",
        "subgradient",
        lambda: at_zero(lambda x: x.relu() - (-x).relu()),
        lambda: at_zero(by_hand(torch.sin, lambda x, u: u * x.cos() * (x != 0))),
    ),
    (
        "on_kink",
        "subgradient",
        lambda: at_zero(by_hand(torch.abs, lambda x, u: u * torch.where(x == 0, 9, x.sign()))),
        lambda: at_zero(by_hand(torch.sin, lambda x, u: u * torch.where(x == 0, 9, x.cos()))),
    ),
    (
        "declared_flush",
        "cache",
        lambda: packed(lambda layer: setattr(layer, "kept", None)),
        lambda: packed(lambda layer: None),
    ),
    (
        "undefined_in_float64",
        "values",
        lambda: gradgate.layer(lambda x: x / x.norm(), 2 * torch.randn(3, 4)),
        lambda: gradgate.layer(squash, 2 * torch.randn(3, 4)),
    ),
    (
        "extreme_values",
        "values",
        lambda: gradgate.layer(lambda x: x**3 / (1 + x**2), 2 * torch.randn(3, 4).half()),
        lambda: gradgate.layer(lambda x: x.exp().log1p(), 2 * torch.randn(3, 4)),
    ),
    (
        "no_float64",
        "values",
        lambda: gradgate.layer(lambda x: (30 - x.abs()).sqrt(), 2 * torch.randn(3, 4)),
        lambda: gradgate.layer(
            lambda x: (e := (x**2).exp()) / (1 + e), torch.linspace(-2, 2, 12)[torch.randperm(12)]
        ),
    ),
    (
        "declared",
        "purity",
        lambda: around(lambda m, x: F.dropout(m.first(x), 0.3)).expected_warning("random_in_eval", "meant"),
        lambda: around(lambda m, x: m.first(x.mul_(2))).expected_warning("overwritten", "not expectable"),
    ),
]


@pytest.mark.parametrize(
    ("name", "contract", "correct", "faulty"), EXEMPTIONS, ids=[row[0] for row in EXEMPTIONS]
)
def test_an_exemption(name, contract, correct, faulty):
    excused = result_of(correct, contract)
    assert excused.status == "pass" and name in [finding.exemption for finding in excused.findings], excused
    assert result_of(faulty, contract).status == "fail"


def test_a_cut_excuses_the_slopes_that_it_spoils_but_no_wrong_backward():
    def cut(activation):
        return lambda: around(lambda m, x: activation(x) + m.first(x).detach() + m.second(x))

    behind = gradgate.Checker(contracts=["gradient", "tape"]).check(cut(torch.sin))
    assert behind["gradient"].status == "skipped" and behind["tape"].status == "fail"
    assert "behind_cut" in [finding.exemption for finding in behind["gradient"].findings]
    wrong = by_hand(torch.sin, lambda x, u: -u * x.cos())
    both = gradgate.Checker(contracts=["gradient", "tape"]).check(
        lambda: around(lambda m, x: wrong(m.second(x)) + m.first(x).detach())
    )
    assert both["gradient"].status == "fail"


def in_eval(act):
    return lambda: around(lambda m, x: m.first(x) + m.second(x) if m.training else act())


def when_long(act):
    return lambda: gradgate.layer(
        by_hand(torch.sin, lambda x, u: act() if len(x) > 4 else u * x.cos()), torch.randn(4)
    )


def forward_when_long(act):
    return lambda: gradgate.layer(lambda x: act() if len(x) > 4 else x.sin(), torch.randn(4))


def swept(act, in_forward):
    @gradgate.sweep(n=[1, 2])
    def case(n=1):
        if n == 2 and not in_forward:
            act()
        return gradgate.layer(lambda x: act() if n == 2 else x.sin(), torch.randn(3))

    return case


THROWS = {
    "backward_at_the_example": (
        lambda: at_zero(by_hand(torch.sin, lambda x, u: refuse())),
        "gradient",
        "fail",
    ),
    "backward_worded_as_a_refusal": (
        lambda: around(
            lambda m, x: by_hand(torch.sin, lambda x, u: refuse("is not implemented"))(x) + m.first(x)
        ),
        "gradient",
        "fail",
    ),
    "forward_at_the_example": (lambda: at_zero(lambda x: refuse()), "gradient", "error"),
    "other_mode_on_purpose": (in_eval(refuse), "gradient", "pass"),
    "other_mode_by_accident": (in_eval(stumble), "gradient", "error"),
    "backward_at_another_size_on_purpose": (when_long(refuse), "shapes", "pass"),
    "backward_at_another_size_by_accident": (when_long(stumble), "shapes", "fail"),
    "forward_at_another_size": (forward_when_long(stumble), "shapes", "pass"),
    "swept_value_refused_as_it_is_built": (swept(refuse, in_forward=False), "gradient", "pass"),
    "swept_value_breaks_the_build": (swept(stumble, in_forward=False), "gradient", "error"),
    "swept_value_in_the_forward": (swept(refuse, in_forward=True), "gradient", "error"),
}


@pytest.mark.parametrize("name", THROWS)
def test_a_throw(name):
    make, contract, status = THROWS[name]
    result = result_of(make, contract)
    assert result.status == status, result
    if status == "pass" and contract != "shapes":
        assert [gap.reason for gap in result.not_measured] == ["refused"]


def test_a_backward_that_throws_is_one_failure_and_fails_whichever_contract_is_asked_for():
    make = THROWS["backward_at_the_example"][0]
    assert [result.contract for result in gradgate.check(make).failures] == ["gradient"]
    assert result_of(make, "purity").status == "fail"


def test_autograds_own_refusal_is_no_fault_and_a_backward_of_ones_own_fails():
    assert result_of(lambda: at_zero(torch.tanh), "context").status == "pass"

    class Spent(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            ctx.slopes = [x.cos()]
            return x.sin()

        @staticmethod
        def backward(ctx, upstream):
            return upstream * ctx.slopes.pop()

    assert result_of(lambda: at_zero(Spent.apply), "context").status == "fail"


def test_a_case_with_no_measurable_gradient_is_inconclusive_unless_it_is_forward_only():
    def make():
        return gradgate.layer(torch.argsort, torch.randn(5))

    assert gradgate.check(make)["gradient"].status == "inconclusive"
    assert gradgate.check(lambda: make().forward_only()).ok


def test_forward_only_needs_no_backward_and_still_compares():
    def make(factor):
        layer = gradgate.layer(lambda x: factor * np.sin(x), np.random.randn(5).astype(np.float32))
        return layer.reference(lambda layer, x: np.sin(x)).forward_only()

    assert gradgate.check(lambda: make(1)).ok
    assert gradgate.check(lambda: make(-1))["parity"].status == "fail"


def test_an_expected_warning_must_exist():
    result = result_of(lambda: at_zero(torch.sin).expected_warning("innert", "misspelt"), "gradient")
    assert result.status == "error" and "'innert', which does not exist" in result.reason


def test_a_tolerance_applies_to_outputs_and_to_parity():
    def make(error):
        layer = gradgate.layer(lambda x: (1 + error) * x.sin(), torch.randn(4, 5))
        return layer.reference(lambda layer, x: x.sin()).tolerance(0.01, "a short table")

    assert gradgate.check(lambda: make(0.005)).ok
    assert result_of(lambda: make(0.05), "parity").status == "fail"


def test_what_cannot_be_wrong_is_not_counted_as_unmeasured():
    report = gradgate.Checker(contracts="clone,serialize,context").check(torch.tanh, torch.randn(3))
    assert [result.status for result in report.results] == ["skipped", "skipped", "pass"]
    assert not any(result.not_measured for result in report.results)


@pytest.mark.parametrize("seed", range(8))
def test_cancellation_in_float32_is_not_blamed_on_the_backward_but_another_forward_is(seed):
    def statuses(forward):
        checker = gradgate.Checker(contracts="gradient,parity", seed=seed)
        return {r.status for r in checker.check(lambda: (forward, tuple(torch.randn(2, 4, 4)))).results}

    def off_in_float32(x, y):
        return x * y + 0.05 * (x * y).detach() * (x.dtype == torch.float32)

    assert statuses(lambda x, y: (x - 1e-5 * y) - x) == {"pass"}
    assert statuses(off_in_float32) == {"fail"}


def test_cancellation_is_a_named_warning_that_covers_one_rounding_only():
    def parity(forward):
        return result_of(lambda: (forward, (1 + torch.rand(8, 8), torch.randn(8, 8))), "parity")

    lost = parity(lambda x, y: (x + 3e-8 * y) - x + 1e-6 * x.sin())
    assert (lost.status, [finding.exemption for finding in lost.findings]) == ("pass", ["cancellation"])
    assert (
        parity(lambda x, y: x * y + 0.05 * (x * y).detach().sin() * (x.dtype == torch.float32)).status
        == "fail"
    )


@pytest.mark.parametrize("acts", [False, True])
def test_an_option_need_act_at_one_point_of_a_sweep(acts):
    @gradgate.sweep(scaled=[False, True])
    def case(scaled=False, gain=2.0):
        return gradgate.layer(lambda x: (gain if scaled and acts else 1) * x, torch.randn(3)).options(
            gain=[0.5, 2.0]
        )

    result = result_of(case, "options")
    named = "acts_elsewhere" in [finding.exemption for finding in result.findings]
    assert (result.status, named) == (("pass", True) if acts else ("fail", False))


def test_an_eval_mode_of_integers_is_not_measured_and_excuses_no_wrong_backward():
    def detector(activation):
        return lambda: around(lambda m, x: activation(m.first(m.second(x))) if m.training else x.argmax(1))

    healthy = result_of(detector(torch.sin), "gradient")
    assert (healthy.status, [gap.what for gap in healthy.not_measured]) == ("pass", ["in eval mode"])
    assert result_of(detector(by_hand(torch.sin, lambda x, u: -u * x.cos())), "gradient").status == "fail"


def test_a_mask_that_switches_the_weights_off_is_a_warning():
    class Blend(nn.Linear):
        def forward(self, x, keep):
            return torch.where(keep.bool(), x, super().forward(x))

    result = result_of(lambda: gradgate.layer(Blend(3, 3), torch.randn(2, 3), torch.ones(2, 1)), "tape")
    assert result.status == "pass" and "trains_elsewhere" in [
        finding.exemption for finding in result.findings
    ]


def test_an_output_that_is_a_view_of_a_frozen_parameter_needs_no_backward():
    make = lambda: around(lambda m, x: m.first.bias.expand_as(x))  # noqa: E731
    assert result_of(make, "context").status == "pass"


@pytest.mark.parametrize("seed", range(4))
def test_an_output_that_cancels_to_zero_does_not_discredit_float64(seed):
    def make():
        return gradgate.layer(lambda x: 1 - x.softmax(1).sum(1), torch.randn(4, 7))

    result = result_of(make, "gradient", seed=seed)
    assert result.status != "fail" and "float64" not in [gap.what for gap in result.not_measured]


@pytest.mark.parametrize("shortcut", [False, True])
def test_one_tensor_passed_twice_may_have_shares_of_very_different_sizes(shortcut):
    def uneven(x, y):
        return 1e-5 * x.sin() + (2 if shortcut and x is y else 1) * y.cos()

    result = result_of(lambda: gradgate.layer(uneven, torch.randn(6, 8), torch.randn(6, 8)), "context")
    assert result.status == ("fail" if shortcut else "pass")


@pytest.mark.parametrize(("on_change", "status"), [(refuse, "pass"), (stumble, "fail")])
def test_a_changed_output_excuses_a_refusal_but_no_accident_in_the_backward(on_change, status):
    class Keeps(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            y = x.exp()
            ctx.kept, ctx.slopes = y.detach(), y.clone()
            return y

        @staticmethod
        def backward(ctx, upstream):
            return upstream * ctx.slopes if torch.equal(ctx.kept, ctx.slopes) else on_change()

    result = result_of(lambda: gradgate.layer(Keeps.apply, torch.randn(5)), "context")
    assert result.status == status, result
    assert [finding.kind for finding in result.findings] == (["output_changed"] if status == "fail" else [])


@pytest.mark.parametrize(("slope", "status"), [(1.0, "pass"), (1.5, "fail")])
def test_an_output_below_the_rounding_of_its_inputs_excuses_no_wrong_backward(slope, status):
    faint = by_hand(
        lambda x: 1e-8 * x.sin(), lambda x, u: 1e-8 * u * x.cos() * (slope if x.dtype == torch.float32 else 1)
    )
    assert result_of(lambda: gradgate.layer(faint, torch.randn(4, 7)), "gradient").status == status


def test_an_initial_state_of_zeros_is_not_taken_for_labels():
    def step(x, state):
        return x.sin() + (state + (x != 0)).sqrt()

    result = result_of(lambda: gradgate.layer(step, 2 * torch.randn(3, 4), torch.zeros(4)), "values")
    assert "of_labels" not in [finding.exemption for finding in result.findings]
    assert ("input1", "failure") in [(finding.tensor, finding.severity) for finding in result.findings]


@pytest.mark.parametrize(("bias", "statuses"), [(0.0, {"pass"}), (-50.0, {"fail"})])
def test_a_unit_that_is_dead_by_chance_is_a_warning_and_one_that_is_always_dead_fails(bias, statuses):
    class Gate(nn.Linear):
        def forward(self, x):
            return x * (1 + (super().forward(x.square().mean(0)) + bias).relu())

    make = lambda: gradgate.layer(Gate(4, 1, bias=False), torch.randn(30, 4))  # noqa: E731
    results = [result_of(make, "tape", seed=seed) for seed in range(6)]
    assert {result.status for result in results} == statuses
    named = {finding.exemption for result in results for finding in result.findings}
    assert ("trains_elsewhere" in named) == (bias == 0)


def test_a_forward_that_updates_its_codebook_fails_purity_alone():
    class Codebook(nn.Module):
        def __init__(self):
            super().__init__()
            self.codes = nn.Parameter(torch.randn(4), requires_grad=False)
            self.register_buffer("total", torch.zeros(4))

        def forward(self, x):
            y = x + ((x * self.codes).round() - x).detach() + x * self.codes.clone()
            self.codes.data.copy_(self.total.add_(x.detach().mean(0)))
            return y

    report = gradgate.check(Codebook(), 5 * torch.randn(3, 4))
    assert [result.contract for result in report.failures] == ["purity"]
    assert (report["clone"].status, report["gradient"].status) == ("pass", "pass")
    assert report["values"].findings == []


@pytest.mark.parametrize(("width", "broken", "status"), [(2, False, "pass"), (8, True, "fail")])
def test_a_ratio_that_leaves_no_channel_is_not_measured_and_one_that_breaks_the_layer_fails(
    width, broken, status
):
    class Bottleneck(nn.Sequential):
        def __init__(self, ratio=0.5, bias=True):
            inner = int(width * ratio)
            super().__init__(
                nn.Conv1d(width, inner, 1, bias=bias), nn.Conv1d(width // 2 if broken else inner, width, 1)
            )

    result = result_of(lambda: gradgate.layer(Bottleneck(), torch.randn(3, width, 5)), "options")
    assert result.status == status, result
    assert [gap.what for gap in result.not_measured] == ([] if broken else ["with ratio=0.25"])


@pytest.mark.parametrize("reads_memory", [False, True])
def test_a_sum_of_the_upstream_gradient_may_round_by_its_layout_but_may_not_ignore_strides(reads_memory):
    class Shift(torch.autograd.Function):
        @staticmethod
        def forward(ctx, bias):
            return bias.expand(3, 8, 64).clone()

        @staticmethod
        def backward(ctx, upstream):
            unit = reads_memory and 0 not in upstream.stride()
            return (upstream.as_strided([upstream.numel()], [1]) if unit else upstream).sum().reshape(1)

    # Under these seeds the sum nearly cancels.
    results = [
        result_of(lambda: (Shift.apply, torch.randn(1)), "gradient", seed=seed) for seed in (135, 192, 269)
    ]
    assert {result.status for result in results} == {"fail" if reads_memory else "pass"}
