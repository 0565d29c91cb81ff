"""gradgate.check and its relatives, as a user calls them."""

import copy
import functools
import gc
import json
import random
import subprocess
import sys
import threading
import weakref

import gradgate
import numpy as np
import pytest
import torch
from torch import nn

gradient = gradgate.Checker(contracts="gradient").check


class Halved(nn.Linear):
    """Only half of the weight's effect reaches backward."""

    def forward(self, x):
        return nn.functional.linear(x, (self.weight + self.weight.detach()) / 2, self.bias)


def state_of(model, x):
    tensors = [*model.state_dict().values(), *(p.grad for p in model.parameters()), x, torch.get_rng_state()]
    return (
        [None if t is None else (t.dtype, t._version, t.tolist()) for t in tensors],
        [module.training for module in model.modules()],
        (x.requires_grad, random.getstate(), np.random.get_state()[1].tolist(), np.random.get_state()[2:]),
        (torch.get_default_dtype(), torch.is_grad_enabled(), torch.initial_seed()),
    )


GLOBAL_MODEL = nn.Sequential(nn.Linear(3, 4), nn.BatchNorm1d(4), nn.Dropout())


@pytest.mark.parametrize(
    "form",
    [
        lambda model, x: (model, x),
        lambda model, x: (model.forward, x),
        lambda model, x: (lambda y: model(y), x),
        lambda model, x: (lambda y: GLOBAL_MODEL(y), x),
        lambda model, x: (functools.partial(nn.Module.__call__, model), x),
        lambda model, x: (lambda: model, x),
        lambda model, x: (lambda: (model, (x,)),),
        lambda model, x: (
            gradgate.layer(model, x).forward(lambda _, y: model(y)).known_failure("clone", "bound"),
        ),
    ],
)
def test_the_callers_module_gradients_and_random_state_are_untouched(form):
    model, x = GLOBAL_MODEL, torch.randn(5, 3)
    model(x).square().sum().backward()
    model[0].bias.grad = None
    before = state_of(model, x)
    report = gradgate.check(*form(model, x))
    assert report.ok, report
    assert report["tape"].measures["reached"] == 5
    assert state_of(model, x) == before


@pytest.mark.parametrize("context", [torch.no_grad, torch.inference_mode])
def test_a_check_works_where_the_caller_has_switched_autograd_off(context):
    with context():
        assert gradgate.check(nn.Linear(2, 2), torch.randn(3, 2)).ok
        assert not torch.is_grad_enabled()


def test_a_module_that_deepcopy_refuses_fails_only_clone():
    model = nn.Linear(2, 2)
    model.lock = threading.Lock()
    (failure,) = gradgate.check(model, torch.randn(3, 2)).failures
    assert (failure.contract, failure.status) == ("clone", "fail")
    assert "lock" in str(failure)


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_a_scripted_module_is_checked_and_its_deepcopy_does_not_train():
    model = torch.jit.script(nn.Linear(2, 2))
    report = gradgate.check(model, torch.randn(3, 2))
    assert report.ok and report["clone"].status == "known_failure"
    assert model.weight.grad is None
    assert not copy.deepcopy(model).weight.is_leaf


def test_a_lazy_module_stays_lazy():
    model = nn.Sequential(nn.LazyLinear(3), nn.LazyBatchNorm1d())
    gradgate.assert_ok(model, torch.randn(4, 2))
    assert all(module.has_uninitialized_params() for module in model)


def test_a_hook_that_is_bound_to_the_module_follows_the_private_copy():
    model = nn.Linear(2, 2)
    model.register_forward_hook(lambda _, inputs, output: output * model.bias)
    assert [result.contract for result in gradgate.check(model, torch.randn(3, 2)).failures] == ["clone"]
    assert model.bias.grad is None


def test_a_class_or_a_function_with_arguments_can_be_the_factory():
    def case(width):
        return nn.Linear(width, 2), (torch.randn(width),)

    assert gradient(nn.PReLU, torch.randn(4)).ok
    assert gradient(case, width=3).ok
    assert gradient(lambda width=4: nn.Linear(width, 2), torch.randn(4)).ok
    assert gradient(lambda x=None: x.sin(), torch.randn(4)).ok


def test_no_copy_of_the_layer_waits_for_the_garbage_collector():
    weights = []

    def case():
        layer = Halved(3, 2)
        weights.append(weakref.ref(layer.weight))
        return layer, (torch.randn(4, 3),)

    gc.disable()
    try:
        assert gradgate.check(case)["gradient"].findings[0].stage == "Halved"
        assert [weight for weight in weights if weight() is not None] == []
    finally:
        gc.enable()


def test_keywords_are_always_inputs():
    assert gradient(lambda seed, strict, target: seed * target, seed=torch.ones(2), strict=1, target=2.0).ok
    with pytest.raises(TypeError, match=r"gradgate.Checker\(seed=\.\.\.\)"):
        gradgate.check(nn.Linear(2, 2), torch.randn(2), seed=1)


def test_a_report_prints_and_holds_the_evidence():
    report = gradgate.Checker(seed=7).check(Halved(3, 2), torch.randn(4, 3))
    assert not report
    assert [result.contract for result in report.failures] == ["gradient"]
    finding = report["gradient"].findings[0]
    assert (finding.tensor, finding.kind, finding.shape) == ("weight", "scaled", (2, 3))
    assert finding.analytic == pytest.approx(finding.numeric / 2)
    assert finding.message in str(report)
    stored = json.loads(report.to_json())
    assert (stored["seed"], stored["summary"]["fail"], stored["results"][0]["case"]) == (7, 1, "Halved")
    with pytest.raises(KeyError, match="choose from gradient"):
        report["gradiant"]


def test_assert_ok_raises_with_the_report_and_also_when_nothing_was_verified():
    with pytest.raises(AssertionError, match="weight"):
        gradgate.assert_ok(Halved(3, 2), torch.randn(4, 3))
    with pytest.raises(AssertionError, match="skipped"):
        gradgate.Checker(contracts="clone").assert_ok(torch.sin, torch.randn(2))


@pytest.mark.parametrize(
    ("call", "error", "cause"),
    [
        (lambda: gradgate.check(3), TypeError, "not int"),
        (lambda: gradgate.Checker(seed=-1), ValueError, "-1"),
        (lambda: gradgate.Checker(contracts="gradiant").check(nn.Tanh()), ValueError, "gradiant.*gradient"),
        (lambda: gradgate.Checker(engines="vulcan").check(nn.Tanh()), ValueError, "vulcan.*reference"),
        (lambda: gradgate.layer(nn.Tanh()).known_failure("grad", "why"), ValueError, "'grad'.*gradient"),
    ],
)
def test_a_wrong_call_is_refused(call, error, cause):
    with pytest.raises(error, match=cause):
        call()


@pytest.mark.parametrize(
    ("case", "cause"),
    [
        (lambda: None, "the case returned None"),
        (lambda: nn.Tanh(), "the case returned Tanh()"),
        (lambda: (torch.ones(1), nn.Tanh()), "it must return (layer, inputs)"),
        (lambda: gradgate.layer(torch.sin, torch.ones(1)).constant("x"), "'x'; choose from input0"),
        (
            lambda: (lambda x: 1 // 0, (torch.ones(1),)),
            "ZeroDivisionError: integer division or modulo by zero (test_",
        ),
        (lambda: (lambda x: sys.exit(0), (torch.ones(1),)), "SystemExit"),
    ],
)
def test_a_broken_case_is_an_error_that_names_the_cause(case, cause):
    result = gradient(case)["gradient"]
    assert result.status == "error"
    assert cause in result.reason


def test_ctrl_c_stops_the_check():
    calls = []

    def interrupted(x):
        calls.append(None)
        if len(calls) == 4:
            raise KeyboardInterrupt
        return x.sin()

    with pytest.raises(KeyboardInterrupt):
        gradgate.check(interrupted, torch.randn(2))
    assert len(calls) == 4


def test_the_parametrisation_makes_one_test_for_each_contract(tmp_path):
    (tmp_path / "test_it.py").write_text("""
import gradgate, torch

def case_wrong():
    return (lambda x: x * x.detach()), (torch.randn(3),)

def case_known():
    return gradgate.layer(lambda x: x * x.detach(), torch.randn(3)).known_failure("gradient", "on purpose")

@gradgate.Checker(contracts="gradient,tape,clone").parametrize(case_wrong, case_known)
def test_layer(check):
    check()
""")
    run = subprocess.run([sys.executable, "-m", "pytest", "-q"], cwd=tmp_path, capture_output=True, text=True)
    assert "1 failed, 2 passed, 2 skipped, 1 xfailed" in run.stdout
    assert "FAILED test_it.py::test_layer[case_wrong-reference-gradient]" in run.stdout


def test_a_default_check_of_one_linear_builds_it_twenty_times_at_most():
    built = []

    def case():
        built.append(torch.nn.Linear(5, 3))
        return built[-1], torch.randn(2, 5)

    assert gradgate.check(case).ok
    assert len(built) <= 20
