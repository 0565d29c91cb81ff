"""Failures that name their stage, and the opt-in contracts, through the real harness."""

import dataclasses

import gradgate
import pytest
import torch
from torch import nn
from torch.utils.checkpoint import checkpoint


class Cube(torch.autograd.Function):
    """Right to first order, but backward hides its dependence on x, and the jvp is half what it should be."""

    @staticmethod
    def forward(ctx, x):
        ctx.slope = 3 * x**2
        return x**3

    @staticmethod
    def backward(ctx, upstream):
        return upstream * ctx.slope

    @staticmethod
    def jvp(ctx, tangent):
        return tangent * ctx.slope / 2


class Negated(Cube):
    @staticmethod
    def backward(ctx, upstream):
        return -upstream * ctx.slope


@torch.library.custom_op("gradgate_test::double", mutates_args=())
def registered_double(x: torch.Tensor) -> torch.Tensor:
    return 2 * x


registered_double.register_autograd(lambda ctx, upstream: upstream)


@dataclasses.dataclass(frozen=True)
class State:
    hidden: torch.Tensor


class Block(nn.Module):
    def __init__(self, activation):
        super().__init__()
        self.up, self.activation, self.down = nn.Linear(4, 6), activation, nn.Linear(6, 4)

    def forward(self, state, log):
        log.append("visited")
        return State(self.down(self.activation(self.up(state.hidden).tanh())))


class Deep(nn.Module):
    def __init__(self, third):
        super().__init__()
        self.blocks = nn.ModuleList(Block(third if place == 2 else torch.sin) for place in range(4))

    def forward(self, x):
        state, log = State(x), []
        for block in self.blocks:
            state = block(state, log)
        assert len(log) == 4
        return state


@pytest.mark.parametrize(
    ("activation", "contract", "stage"),
    [
        (Negated.apply, "gradient", "NegatedBackward (in blocks.2)"),
        (registered_double, "gradient", "gradgate_test_double"),
        (torch.detach, "tape", "blocks.2"),
    ],
)
def test_one_fault_in_a_deep_model_is_blamed_on_its_stage_and_the_rest_follow(activation, contract, stage):
    (failure,) = (
        gradgate.Checker(contracts="gradient,tape").check(Deep(activation), torch.randn(3, 4)).failures
    )
    assert failure.contract == contract
    leader, *followers = failure.findings
    assert stage in leader.stage
    assert len(followers) == 10  # The other tensors before the fault.
    assert {(finding.stage, finding.follows) for finding in followers} == {(leader.stage, True)}


@pytest.mark.parametrize(
    ("fault", "contract"), [(Negated.apply, "gradient"), (torch.detach, "tape")], ids=["backward", "cut"]
)
def test_faults_in_parallel_branches_each_take_their_own_tensors(fault, contract):
    class Faulty(nn.Module):
        def forward(self, x):
            return fault(x)

    class Branches(nn.Module):
        def __init__(self):
            super().__init__()
            self.left, self.right, self.out = nn.Linear(3, 3), nn.Linear(3, 3), nn.Linear(3, 2)
            self.left_gate, self.right_gate = Faulty(), Faulty()

        def forward(self, x):
            left, right = self.left(x), self.right(x)
            return self.out(self.left_gate(left) + self.right_gate(right))

    result = gradgate.Checker(contracts=contract).check(Branches(), torch.randn(4, 3))[contract]
    stages = {finding.tensor: finding.stage for finding in result.findings}
    for side in ("left", "right"):
        assert f"{side}_gate" in stages[f"{side}.weight"]
        assert f"{side}_gate" in stages[f"{side}.bias"]


def test_a_function_inside_a_module_takes_the_blame_for_that_modules_parameters():
    class Activated(nn.Linear):
        def forward(self, x):
            return Negated.apply(super().forward(x))

    result = gradgate.Checker(contracts="gradient").check(Activated(3, 2), torch.randn(4, 3))["gradient"]
    assert [finding.stage for finding in result.findings] == ["NegatedBackward (in Activated)"] * 3


@pytest.mark.parametrize(
    ("function", "replays", "stage"),
    [("Square", False, "Block"), ("WrongSquare", True, "WrongSquareBackward (in Block)")],
)
def test_a_function_is_not_blamed_for_a_checkpoint_that_recomputes_other_values(function, replays, stage):
    class Square(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            ctx.save_for_backward(x)
            return x * x

        @staticmethod
        def backward(ctx, upstream):
            return 2 * upstream * ctx.saved_tensors[0]

    class WrongSquare(Square):
        @staticmethod
        def backward(ctx, upstream):
            return upstream * ctx.saved_tensors[0]

    square = locals()[function]

    class Block(nn.Module):
        def __init__(self):
            super().__init__()
            self.drop, self.up, self.down = nn.Dropout(0.2), nn.Linear(6, 8), nn.Linear(8, 6)

        def inner(self, x):
            return self.down(square.apply(self.up(self.drop(x))))

        def forward(self, x):
            return x + checkpoint(self.inner, x, use_reentrant=False, preserve_rng_state=replays)

    result = gradgate.Checker(contracts="gradient").check(Block(), torch.randn(4, 6))["gradient"]
    assert {finding.stage for finding in result.findings if finding.severity == "failure"} == {stage}


opt_in = gradgate.Checker(contracts="second_order,forward_mode,pipeline").check


@pytest.mark.filterwarnings("ignore::FutureWarning")
class TestOptInContracts:
    @staticmethod
    def statuses(*arguments):
        return [result.status for result in opt_in(*arguments)]

    def test_stock_layers_pass(self):
        convolution = nn.Sequential(nn.Conv1d(2, 3, 2), nn.BatchNorm1d(3), nn.GELU(), nn.Dropout())
        assert self.statuses(convolution, torch.randn(3, 2, 4)) == ["pass"] * 3
        assert opt_in(nn.LSTM(3, 2), torch.randn(2, 1, 3))["pipeline"].status == "pass"

    def test_wrong_higher_derivatives_fail(self):
        assert self.statuses(Cube, torch.randn(4)) == ["fail", "fail", "pass"]

    def test_a_weight_that_is_baked_in_at_capture_fails_the_pipeline(self):
        class Baked(nn.Linear):
            def forward(self, x):
                return x @ torch.from_numpy(self.weight.detach().numpy().copy()).T + self.bias

        result = opt_in(Baked(3, 2), torch.randn(4, 3))["pipeline"]
        assert result.status == "fail"
        assert "weight" in str(result)

    def test_what_pytorch_cannot_do_is_skipped(self):
        statuses = self.statuses(lambda x: checkpoint(torch.sin, x, use_reentrant=True), torch.randn(3))
        assert statuses[:2] == ["skipped", "skipped"]
        scripted = opt_in(torch.jit.script(nn.Linear(2, 2)), torch.randn(2))["pipeline"]
        assert any("traced" in gap.what for gap in scripted.not_measured)


def test_one_flipped_element_among_three_million_is_all_that_is_blamed():
    def flip(gradient):
        gradient = gradient.clone()
        gradient[617, 283] *= -1
        return gradient

    def case():
        network = nn.Sequential(*(part for _ in range(3) for part in (nn.Linear(1000, 1000), nn.ReLU())))
        network[2].weight.register_hook(flip)
        return network, (torch.randn(16, 1000),)

    (finding,) = gradgate.Checker(contracts="gradient").check(case)["gradient"].findings
    assert (finding.tensor, list(finding.index), finding.stage) == ("2.weight", [617, 283], "2")
    assert finding.kind == "localised"
    assert finding.analytic == pytest.approx(-finding.numeric, rel=1e-4)


class TestAForwardThatDependsOnLayout:
    check = staticmethod(gradgate.Checker(contracts="gradient").check)

    def test_fails_even_if_backward_follows_it(self):
        result = self.check(lambda x: x.as_strided((3,), (1,)), torch.randn(2, 3))["gradient"]
        assert [(each.severity, each.kind) for each in result.findings] == [("failure", "layout")]

    def test_fails_if_backward_does_not(self):
        class Dense(torch.autograd.Function):
            forward = staticmethod(lambda ctx, x: 2 * x.as_strided((2, 3), (3, 1)))
            backward = staticmethod(lambda ctx, upstream: 2 * upstream)

        result = self.check(Dense.apply, torch.randn(2, 3))["gradient"]
        assert (result.status, result.findings[0].kind, result.findings[0].tensor) == (
            "fail",
            "layout",
            "input0",
        )


def test_a_gradient_of_zeros_that_have_no_memory_can_be_read():
    report = gradgate.check(torch.sgn, torch.randn(5, 5))
    assert (report["gradient"].status, report["allocation"].status) == ("skipped", "pass")
