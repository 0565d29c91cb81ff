"""A package's optimisers in scaffold, coverage, baselines, replay lines and the pytest plugin."""

import json
import shlex
import subprocess
import sys

import pytest
from command import run_check

PACKAGE = '''
import torch


class Base(torch.optim.Optimizer):
    """It has no step, so there is nothing to check."""


class Sign(Base):
    def __init__(self, params, lr, epsilon=1e-8):
        super().__init__(params, {"lr": lr})
        self.epsilon = epsilon

    @torch.no_grad()
    def step(self):
        for group in self.param_groups:
            for p in (p for p in group["params"] if p.grad is not None):
                p -= group["lr"] * p.grad / (p.grad.abs() + self.epsilon)


class Wrapper(torch.optim.Optimizer):
    def __init__(self, base_optimizer):
        self.inner = base_optimizer

    param_groups = property(lambda self: self.inner.param_groups)

    def step(self):
        self.inner.step()


class Picky(Sign):
    def __init__(self, params, secret):
        raise ValueError("wrong secret")
'''
SUITE = """
import steps, torch


def test_two_steps():
    for epsilon in (1e-8, 0.0, 0.0):
        weight = torch.nn.Parameter(torch.ones(2))
        weight.grad = torch.ones(2)
        steps.Sign([weight], 0.1, epsilon=epsilon).step()
"""


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "steps.py").write_text(PACKAGE)
    return tmp_path


def test_scaffold_writes_cases_and_coverage_counts_them(folder):
    printed = subprocess.run(["gradgate", "scaffold", "steps"], cwd=folder, capture_output=True, text=True)
    assert "2 of 3 classes" in printed.stderr
    assert "gradgate.optimizer(steps.Sign, lr=0.01)" in printed.stdout
    assert "steps.Wrapper(torch.optim.Adam(parameters))" in printed.stdout
    assert "steps.Picky has no case" in printed.stdout
    (folder / "cases.py").write_text(printed.stdout)
    run = run_check(folder, "cases.py", "--contract", "finite", "--coverage", "steps", "--jobs", "1")
    assert [result["status"] for result in run.results] == ["pass", "pass"], run.text
    assert json.loads((folder / "report.json").read_text())["coverage"]["uncovered"] == ["steps.Picky"]


def test_a_new_fault_turns_the_gate_red_and_its_replay_shows_it(folder):
    case = "import gradgate, steps\ndef case(): return gradgate.optimizer(steps.Sign, lr=0.1, epsilon={})\n"
    (folder / "cases.py").write_text(case.format(1e-8))
    assert run_check(folder, "cases.py", "--jobs", "1").code == 0
    (folder / "report.json").rename(folder / "baseline.json")
    (folder / "cases.py").write_text(case.format(0))
    run = run_check(folder, "cases.py", "--jobs", "1", "--baseline", "baseline.json")
    (failure,) = run.failures()
    assert (run.code, failure["contract"]) == (1, "finite")
    replay = subprocess.run(shlex.split(failure["replay"]), cwd=folder, capture_output=True, text=True)
    assert failure["findings"][0]["message"] in " ".join(replay.stdout.split())


def test_the_pytest_plugin_checks_each_optimiser_that_a_test_steps(folder):
    (folder / "suite.py").write_text(SUITE)
    flags = ["--gradgate-package", "steps", "--gradgate-json", "found.json", "-p", "no:cacheprovider"]
    run = subprocess.run(
        [sys.executable, "-m", "pytest", "suite.py", *flags], cwd=folder, capture_output=True, text=True
    )
    results = json.loads((folder / "found.json").read_text())["results"]
    assert {each["case"]: each["status"] for each in results if each["contract"] == "finite"} == {
        "steps.Sign(lr=0.1)": "pass",
        "steps.Sign(lr=0.1, epsilon=0.0)": "fail",
    }, run.stdout
    assert run.returncode == 1
