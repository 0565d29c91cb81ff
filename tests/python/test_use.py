"""The contracts that check a layer as it is used: at other sizes, in other ranges, and along other routes."""

import gradgate
import pytest
import torch
import torch.nn.functional as F
from command import run_check


def check(contract, *what, **options):
    return gradgate.Checker(contracts=contract, **options).check(*what)[contract]


def kinds(result, severity):
    return [finding.kind for finding in result.findings if finding.severity == severity]


class Blocked(torch.autograd.Function):
    """A sine whose backward forgets the rows past the twentieth."""

    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return x.sin()

    @staticmethod
    def backward(ctx, upstream):
        gradient = upstream * ctx.saved_tensors[0].cos()
        gradient[20:] = 0
        return gradient


def test_a_failing_size_is_shrunk_and_its_neighbours_are_listed():
    finding = check("shapes", lambda x: Blocked.apply(x), torch.randn(4, 7)).findings[0]
    assert finding.message.startswith("with axis 0 of input0 at length 21, ")
    assert finding.hint.startswith("fails at 21, 23, 29, 41, 65; passes at 1, 2, 3, 4, 5, 8, 17, 19, 20.")


def test_fixed_shapes_turn_it_off():
    assert (
        check("shapes", lambda: gradgate.layer(Blocked.apply, torch.randn(4, 7)).fixed_shapes()).status
        == "skipped"
    )


def test_a_reference_is_held_to_at_other_sizes():
    def case():
        return gradgate.layer(lambda x: x[:8].sum(0), torch.randn(4, 7)).reference(lambda _, x: x.sum(0))

    assert check("parity", case).status == "pass"
    assert "at length 9, " in check("shapes", case).findings[0].message


def test_a_crash_names_the_size_and_costs_one_result(tmp_path):
    (tmp_path / "cases.py").write_text(
        "import os, torch\n"
        "def case():\n"
        "    return (lambda x: x.sin() if len(x) != 17 else os.abort()), (torch.randn(4, 7),)\n"
    )
    (failure,) = run_check(tmp_path, "cases.py").failures()
    assert failure["contract"] == "shapes" and failure["reason"].startswith(
        "with axis 0 of input0 at length 17, the worker was killed"
    )


class ScaleChannels(torch.autograd.Function):
    """It trusts `scale` to have an entry for each channel. Given too few, it takes some twice."""

    @staticmethod
    def forward(ctx, x, scale, rows):
        ctx.rows, ctx.channels = rows, len(scale)
        ctx.scale = scale[torch.arange(x.shape[1]) % len(scale)]
        return x * ctx.scale[:, None]

    @staticmethod
    def backward(ctx, upstream):
        gradient = upstream * ctx.scale[:, None]
        gradient[:, ctx.channels :] = gradient[ctx.rows :] = 0
        return gradient, None, None


@pytest.mark.parametrize(("rows", "status"), [(10**6, "pass"), (16, "fail")])
def test_more_channels_than_scales_are_not_measured_and_hide_no_other_size(rows, status):
    inputs = torch.randn(3, 5, 7), torch.randn(5), rows
    result = check("shapes", gradgate.layer(ScaleChannels, *inputs).constant(1))
    assert result.status == status
    assert status == "fail" or "other lengths of axis 1 of input0" in [
        gap.what for gap in result.not_measured
    ]


@pytest.mark.parametrize("seed", range(4))
def test_indices_that_come_to_repeat_are_not_blamed_on_the_size(seed):
    def unpool(x, indices):
        return F.max_unpool1d(x, indices, 2, output_size=(4,))

    assert check("shapes", unpool, torch.randn(1, 1, 2), torch.tensor([[[3, 0]]]), seed=seed).status != "fail"


UNVALIDATED = """
import os, torch

def kernel(x, y):
    return x * y if x.shape == y.shape and len(x) != {fatal} else os.abort()

def case():
    return kernel, (torch.randn(4), torch.randn(4))
"""


def test_a_crash_on_lengths_that_disagree_is_not_measured(tmp_path):
    (tmp_path / "cases.py").write_text(UNVALIDATED.format(fatal=0))
    (result,) = run_check(tmp_path, "cases.py", "--contract", "shapes", "--strict").results
    assert result["status"] == "pass"
    assert {gap["reason"] for gap in result["not_measured"]} == {"crashed"}


def test_the_same_kernel_is_blamed_for_a_crash_on_lengths_that_agree(tmp_path):
    (tmp_path / "cases.py").write_text(UNVALIDATED.format(fatal=17))
    (result,) = run_check(tmp_path, "cases.py", "--contract", "shapes").results
    assert result["status"] == "error" and "at length 17" in result["reason"]


@pytest.mark.parametrize(
    ("function", "status"), [(lambda x: (1 + x.exp()).log(), "fail"), (F.softplus, "pass")]
)
def test_larger_inputs_that_overflow_fail_values(function, status):
    what = (lambda x: function(x)), torch.linspace(-2, 2, 20)
    assert check("finite", *what, strict=True).status == "pass"
    assert check("values", *what).status == status


class Dropping(torch.nn.Linear):
    def __init__(self, told):
        super().__init__(4, 16)
        self.told = told

    def forward(self, x):
        return F.dropout(super().forward(x), training=self.training or not self.told)


@pytest.mark.parametrize(("told", "failures"), [(False, ["random_in_eval"]), (True, [])])
def test_dropout_in_eval_mode_fails(told, failures):
    assert kinds(check("purity", Dropping(told), torch.randn(3, 4)), "failure") == failures


class Positions(torch.nn.Linear):
    def __init__(self, resets):
        super().__init__(4, 4)
        self.register_buffer("rates", torch.arange(4.0), persistent=False)
        self.resets = resets

    def reset_parameters(self):
        super().reset_parameters()
        if getattr(self, "resets", False):
            self.rates.copy_(torch.arange(4.0))

    def forward(self, x):
        return super().forward(x * self.rates)


@pytest.mark.parametrize(("resets", "failures"), [(False, ["materialised"]), (True, [])])
def test_a_buffer_must_survive_the_meta_device(resets, failures):
    result = check("pipeline", Positions(resets), torch.randn(3, 4))
    assert kinds(result, "failure") == failures and "unchecked" not in kinds(result, "note"), result


class Tallying(torch.nn.Linear):
    def __init__(self, feeds_back):
        super().__init__(4, 4)
        self.register_buffer("tally", torch.ones(()))
        self.feeds_back = feeds_back

    def forward(self, x):
        self.tally.add_(1)
        return (super().forward(x) * (self.tally.clone() if self.feeds_back else 1)).sin()


def test_a_buffer_that_recomputation_updates_is_a_warning_until_it_changes_a_gradient():
    counted = check("pipeline", Tallying(False), torch.randn(3, 4))
    assert counted.status == "pass" and kinds(counted, "warning") == ["recomputed"], counted
    assert "checkpointed" in kinds(check("pipeline", Tallying(True), torch.randn(3, 4)), "failure")


@pytest.mark.parametrize(("extra", "status"), [(1, "fail"), (0, "pass")])
def test_a_fake_kernel_must_give_the_real_shapes(extra, status):
    operator = torch.library.custom_op(
        f"use::double{extra}", lambda x: 2 * x, mutates_args=(), schema="(Tensor x) -> Tensor"
    )
    operator.register_fake(lambda x: x.new_empty(len(x) + extra, x.shape[1]))
    operator.register_autograd(lambda ctx, upstream: 2 * upstream)
    result = gradgate.check(lambda x: operator(x), torch.randn(3, 4))["pipeline"]
    assert result.status == status and ("custom_operator" in kinds(result, "failure")) == (extra == 1), result
