"""pytest --gradgate, on a suite that passes without it."""

import json
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

FLAGS = ["--gradgate", "--gradgate-package", "zoo", "--gradgate-contract", "gradient,tape,clone,purity"]


def run_pytest(folder, *arguments):
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", *arguments]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return shutil.copytree(Path(__file__).parent / "library", tmp_path_factory.mktemp("plugin") / "library")


@pytest.fixture(scope="module")
def run(folder):
    return run_pytest(folder, "suite.py", *FLAGS, "--gradgate-json=first.json", "--gradgate-junit=first.xml")


def verdicts(path):
    return {
        (each["case"], each["contract"]): each["status"] for each in json.loads(path.read_text())["results"]
    }


def test_failures_name_their_tests_and_fail_a_suite_whose_own_tests_pass(run):
    assert run.returncode == 1, run.stdout + run.stderr
    assert "7 passed" in run.stdout
    assert sorted(
        line.partition("@")[0] for line in run.stdout.splitlines() if line.startswith("FAILED")
    ) == [
        "FAILED suite.py::test_one_percent_off - gradient of suite.py::test_one_percent_off/gradcheck",
        "FAILED suite.py::test_one_percent_off - gradient of zoo.layers.Cubing(3)",
        "FAILED suite.py::test_tracked - clone of zoo.layers.Tracked(2x3)",
    ]


def test_a_module_is_checked_once_for_each_shape(run, folder):
    cases = {case for case, _ in verdicts(folder / "first.json")}
    assert sorted(case.partition("@")[0] for case in cases if ".Cube(" in case) == [
        "zoo.layers.Cube(2x2)",
        "zoo.layers.Cube(4)",
    ]


def test_a_failure_that_the_test_expects_is_known(run, folder):
    case = "suite.py::test_a_failure_that_is_expected/gradcheck@1"
    assert verdicts(folder / "first.json")[case, "gradient"] == "known_failure"


def test_classes_that_no_test_reached_are_listed(run, folder):
    missed = run.stdout.partition("No test reached:")[2]
    assert "zoo.layers.Unused" in missed
    assert "zoo.layers.Cube\n" not in missed
    assert "<failure" in (folder / "first.xml").read_text()


def test_xdist_gives_the_same_verdicts_and_a_baseline_accepts_them(run, folder):
    again = run_pytest(
        folder, "suite.py", *FLAGS, "-n2", "--gradgate-baseline=first.json", "--gradgate-json=second.json"
    )
    assert again.returncode == 0, again.stdout
    assert verdicts(folder / "second.json") == verdicts(folder / "first.json")


def test_a_replay_line_repeats_its_failure_and_misses_nothing_of_the_baseline(run, folder):
    results = json.loads((folder / "first.json").read_text())["results"]
    (replay,) = {each["replay"] for each in results if "Tracked" in each["case"]}
    again = run_pytest(folder, *shlex.split(replay)[1:], "--gradgate-baseline=first.json")
    assert again.returncode == 0, again.stdout
    assert "clone of zoo.layers.Tracked" in again.stdout


def test_without_its_flags_the_plugin_imports_nothing(tmp_path):
    (tmp_path / "test_it.py").write_text("import sys\ndef test_it(): assert 'gradgate' not in sys.modules\n")
    assert run_pytest(tmp_path).returncode == 0


@pytest.mark.parametrize(
    ("flag", "cause"),
    [
        ("--gradgate-contract=nope", "no contract 'nope'"),
        ("--gradgate-baseline=nope", "'nope' is not a file"),
    ],
)
def test_a_bad_flag_is_refused_before_any_test_runs(tmp_path, flag, cause):
    refused = run_pytest(tmp_path, flag)
    assert refused.returncode == pytest.ExitCode.USAGE_ERROR
    assert cause in refused.stderr
