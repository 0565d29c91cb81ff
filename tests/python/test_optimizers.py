"""Optimisers and training loops: each planted fault fails the contract that owns it, and its twin passes."""

import itertools

import gradgate
import pytest
import torch
from command import run_check


class Adam(torch.optim.Optimizer):
    """AdamW, with at most one planted fault."""

    def __init__(
        self, parameters, lr=1e-3, weight_decay=0.01, amsgrad=False, maximize=False, fault="", clip=False
    ):
        super().__init__(parameters, {"lr": lr, "weight_decay": weight_decay, "maximize": maximize})
        self.amsgrad, self.fault, self.clip, self.count = amsgrad, fault, clip, 0
        self.first = list(self.param_groups)

    @torch.no_grad()
    def step(self):
        fault = self.fault
        self.count += 1
        gradients = [p.grad for group in self.param_groups for p in group["params"] if p.grad is not None]
        scale = 1 / (1 + sum(g.square().sum() for g in gradients).sqrt()) if self.clip else 1
        for group in self.first if fault == "added_group" else self.param_groups:
            lr = self.defaults["lr"] if fault == "default_rate" else group["lr"]
            decay = self.param_groups[0]["weight_decay"] if fault == "first_decay" else group["weight_decay"]
            for p in group["params"]:
                if fault == "decays_idle" and p.grad is None:
                    p.mul_(1 - lr * decay)
                if p.grad is not None:
                    self.update(p, p.grad * (-scale if group["maximize"] else scale), lr, decay)

    def update(self, p, g, lr, decay):
        fault = self.fault
        state = self.state[p]
        if fault == "state_by_shape":
            state = self.state[next(q for q in self.param_groups[0]["params"] + [p] if q.shape == p.shape)]
        if not state:
            state.update(step=0, exp_avg=torch.zeros_like(p), exp_avg_sq=torch.zeros_like(p))
            state.update(largest=torch.zeros_like(p))
        state["step"] += 1
        count = self.count if fault == "count_not_saved" else state["step"]
        mean = state["exp_avg"].lerp_(g, 0.1) / (1 - 0.9**count)
        square = state["exp_avg_sq"].lerp_(g * g, 0.001)
        if self.amsgrad and fault != "amsgrad":
            square = torch.maximum(state["largest"], square, out=state["largest"])
        square = square / (1 - 0.999**count)
        root = (
            (square + 1e-8).sqrt()
            if fault == "epsilon_inside"
            else square.sqrt() + 1e-8 * (fault != "no_epsilon")
        )
        if fault == "late_boost" and self.count > 40:
            lr *= 2
        if fault != "no_decay":
            p.mul_(1 - lr * decay * (-1 if fault == "maximize" and self.defaults["maximize"] else 1))
        update = lr * mean / root
        if fault == "divides_by_rate":
            update = update / lr * lr
        if fault == "reshaped_copy":
            p, update = p.reshape(-1), update.reshape(-1)
        p.sub_(-update if fault == "uphill" else update)


def adamw(parameters, fault, **options):
    return torch.optim.AdamW(parameters, **options)


def check(contract, case):
    return gradgate.Checker(contracts=contract).check(case)[contract]


def messages(result):
    return "\n".join(finding.message for finding in result.findings)


def exemptions(result):
    return [finding.exemption for finding in result.findings]


@pytest.mark.parametrize(
    ("fault", "contract", "words"),
    [
        ("no_epsilon", "finite", "when the first gradients are zero, it is NaN after step 1"),
        ("divides_by_rate", "finite", "in a warm-up"),
        ("count_not_saved", "serialize", "resumed at step 7, `count` of the optimiser is 0 and was 7"),
        ("late_boost", "serialize", "after step 41"),
        ("added_group", "context", "when a group is added at step 4, the parameter never moves"),
        ("default_rate", "context", "own `lr` is ignored"),
        ("first_decay", "context", "own `weight_decay` is ignored"),
        ("decays_idle", "context", "it is frozen, and the steps change it"),
        ("state_by_shape", "context", "in reverse order"),
        ("reshaped_copy", "context", "with a channels-last parameter"),
        ("no_decay", "parity", "against the reference"),
        ("epsilon_inside", "parity", "against the reference"),
        ("maximize", "parity", "`maximize`"),
    ],
)
def test_a_planted_fault_fails_its_contract(fault, contract, words):
    result = check(contract, gradgate.optimizer(Adam, fault=fault).reference(adamw))
    assert result.status == "fail"
    assert words in messages(result)


def test_the_healthy_twin_passes_the_five_contracts_and_no_other_is_listed():
    report = gradgate.check(gradgate.optimizer(Adam, fault="", amsgrad=True).reference(adamw))
    assert {result.contract: result.status for result in report.results} == dict.fromkeys(
        ["finite", "serialize", "parity", "context", "training"], "pass"
    )
    assert report["parity"].resolution < 1e-3
    assert check("gradient", gradgate.optimizer(Adam)).status == "skipped"


def test_a_global_norm_is_measured_and_excuses_only_the_comparison_with_two_optimisers():
    healthy = check("context", gradgate.optimizer(Adam, clip=True))
    assert healthy.status == "pass"
    assert [gap.what for gap in healthy.not_measured] == ["two groups against two optimisers"]
    assert check("context", gradgate.optimizer(Adam, clip=True, fault="default_rate")).status == "fail"


class MeanNorm(torch.optim.Optimizer):
    """Divides the rate by the mean, over all parameters, of the gradients' norms."""

    def __init__(self, parameters, lr=0.01, fault=""):
        super().__init__(parameters, {"lr": lr})
        self.fault = fault

    @torch.no_grad()
    def step(self):
        pairs = [(p, group["lr"]) for group in self.param_groups for p in group["params"]]
        total = sum(p.grad.norm() for p, _ in pairs if p.grad is not None)
        mean = (1 if self.fault == "counts_only" else total) / len(pairs)
        for p, lr in pairs:
            if p.grad is not None:
                p.sub_(lr * p.grad / (1 + mean))
            elif self.fault == "stops":
                return


def test_a_global_mean_may_count_an_idle_parameter_but_not_halt_the_others():
    healthy = check("context", gradgate.optimizer(MeanNorm))
    assert healthy.status == "pass" and "coupled" in exemptions(healthy)
    assert "beside a frozen parameter" in [gap.what for gap in healthy.not_measured]
    for fault in ("stops", "counts_only"):
        result = check("context", gradgate.optimizer(MeanNorm, fault=fault))
        assert result.status == "fail" and "beside a" in result.findings[0].message


def test_going_uphill_is_a_warning_that_excuses_no_difference_from_the_reference():
    case = gradgate.optimizer(Adam, fault="uphill").reference(adamw)
    result = check("training", case)
    assert (result.status, [each.severity for each in result.findings]) == ("pass", ["warning"])
    assert exemptions(result) == ["on_bowl"]
    assert check("parity", case).status == "fail"


def test_a_named_option_must_change_the_steps_and_a_guessed_one_warns():
    assert check("options", gradgate.optimizer(Adam).options(amsgrad=[False, True])).status == "pass"
    ignored = check("options", gradgate.optimizer(Adam, fault="amsgrad").options(amsgrad=[False, True]))
    assert (ignored.status, ignored.findings[0].tensor) == ("fail", "amsgrad")
    guessed = check("options", gradgate.optimizer(Adam, fault="amsgrad").options())
    assert [(each.tensor, each.severity) for each in guessed.findings] == [("amsgrad", "warning")]
    assert exemptions(guessed) == ["guessed_switch"]


def test_each_value_of_an_option_meets_every_contract():
    case = gradgate.optimizer(torch.optim.SGD, momentum=0.9).options(fused=[False, True])
    found = messages(check("options", case))
    assert "with fused=True, when a first gradient comes at step 4" in found
    assert "with fused=True, resumed at step 7 into transposed parameters" in found
    assert "fused=False" not in found


class Momentum(torch.optim.Optimizer):
    def __init__(self, parameters, dtype):
        super().__init__(parameters, {"lr": 0.1})
        self.dtype = dtype

    @torch.no_grad()
    def step(self):
        for p in (p for group in self.param_groups for p in group["params"] if p.grad is not None):
            mean = self.state[p].setdefault("exp_avg", torch.zeros_like(p, dtype=self.dtype))
            p.sub_(0.1 * mean.copy_(0.9 * mean.float() + 0.1 * p.grad))


def test_a_state_that_the_load_casts_fails_in_float32_and_warns_in_bfloat16():
    widened = check("serialize", gradgate.optimizer(Momentum, dtype=torch.bfloat16))
    assert widened.status == "fail"
    assert "resumed at step 7, `exp_avg` of parameter 0 is float32 and was bfloat16" in messages(widened)
    narrowed = check("serialize", gradgate.optimizer(Momentum, dtype=torch.float32))
    assert (narrowed.status, [each.severity for each in narrowed.findings]) == ("pass", ["warning"])
    assert exemptions(narrowed) == ["narrow_weights"]


def test_a_deliberate_refusal_of_vectors_is_not_a_failure():
    assert gradgate.check(gradgate.optimizer(torch.optim.Muon)).ok


def test_an_optimiser_that_cannot_be_built_is_an_error_and_a_layers_declaration_is_refused():
    result = check("finite", gradgate.optimizer(Adam, rate=1))
    assert (result.status, "rate" in result.reason) == ("error", True)
    with pytest.raises(ValueError, match="does not apply to an optimiser"):
        gradgate.optimizer(Adam).causal()
    with pytest.raises(ValueError, match="already built"):
        gradgate.optimizer(torch.optim.SGD([torch.zeros(1)]))


class Halving:
    """Halves the rate at step 30."""

    def __init__(self, optimizer, saves):
        self.optimizer, self.count, self.saves = optimizer, 0, saves

    def step(self):
        self.count += 1
        self.optimizer.param_groups[0]["lr"] = 0.01 if self.count < 30 else 0.005

    def state_dict(self):
        return {"count": self.count} if self.saves else {}

    def load_state_dict(self, state):
        vars(self).update(state)


def training(fault="", batches=1000, noise=None):
    model = torch.nn.Sequential(torch.nn.Linear(4, 8), torch.nn.Dropout(0.1), torch.nn.Linear(8, 1))
    model.register_buffer("features", torch.randn(4), persistent=fault != "buffer")
    optimizer = torch.optim.AdamW(model.parameters())
    parts = {"model": model, "optimizer": optimizer, "schedule": Halving(optimizer, fault != "count")}
    data = torch.randn(batches, 6, 4)

    def step(i):
        optimizer.zero_grad()
        model(data[i] * model.features + (next(noise) % 7 * 1e-7 if noise else 0)).square().mean().backward()
        parts["schedule"].step()
        optimizer.step()

    return gradgate.loop(step, **{name: part for name, part in parts.items() if name != fault})


@pytest.mark.parametrize("batches", [1000, 6])
def test_a_loop_resumes_though_its_data_are_drawn_anew_or_run_out(batches):
    report = gradgate.check(lambda: training(batches=batches))
    assert [(result.contract, result.status) for result in report.results] == [("serialize", "pass")]


@pytest.mark.parametrize(
    ("fault", "words", "hint"),
    [
        ("count", "`count` of schedule is 0 and was 7; after step 30", "state of schedule"),
        ("buffer", "`features` of model holds other values; after step 8", "state of model"),
        ("optimizer", "after step 8 `0.weight` of model", ""),
    ],
)
def test_a_loop_that_loses_state_names_the_step_the_tensor_and_the_part(fault, words, hint):
    result = check("serialize", lambda: training(fault))
    assert result.status == "fail"
    assert words in messages(result)
    assert hint in result.findings[0].hint


@pytest.mark.parametrize("steers", [False, True])
def test_an_unsaved_statistic_warns_unless_it_steers_the_steps(steers):
    class Meter:
        def __init__(self):
            self.total = torch.zeros(6, 1)

        def state_dict(self):
            return {}

        def load_state_dict(self, state):
            pass

    def case():
        model, meter, data = torch.nn.Linear(4, 1), Meter(), torch.randn(6, 4)
        optimizer = torch.optim.SGD(model.parameters(), lr=0.01)

        def step(i):
            optimizer.zero_grad()
            loss = model(data).square().mean()
            meter.total += loss.detach()
            (loss / (1 + meter.total.mean() * steers)).backward()
            optimizer.step()

        return gradgate.loop(step, model=model, optimizer=optimizer, meter=meter)

    result = check("serialize", case)
    assert (result.status, exemptions(result)) == (
        ("fail", [""]) if steers else ("pass", ["plain_attribute"])
    )


def test_a_loop_that_does_not_repeat_is_not_verified_and_still_shows_a_large_loss():
    noise = itertools.count()
    assert check("serialize", lambda: training(noise=noise)).status != "fail"
    assert check("serialize", lambda: training("optimizer", noise=noise)).status == "fail"


def test_a_loop_that_cannot_be_built_again_is_an_error_and_is_not_trained():
    built = training()
    before = built._keywords["model"][0].weight.clone()
    result = check("serialize", built)
    assert (result.status, "builds every part anew" in result.reason) == ("error", True)
    assert built._keywords["model"][0].weight.equal(before)


def test_the_command_lists_only_the_contracts_that_apply(tmp_path):
    (tmp_path / "cases.py").write_text(
        "import gradgate, torch\n"
        "def case():\n"
        "    return gradgate.optimizer(torch.optim.SGD, fused=True).known_failure('context', 'why', 'cuda')\n"
    )
    run = run_check(tmp_path, "cases.py", "--jobs", "1")
    assert run.code == 0, run.text
    assert sorted(result["contract"] for result in run.results) == [
        "context",
        "finite",
        "parity",
        "serialize",
        "training",
    ]
