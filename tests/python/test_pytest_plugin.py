"""pytest --gradgate, on a suite that passes without it."""

import json
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
import torch
from gradgate._library import expectations
from gradgate._library.calls import Watcher
from gradgate._library.shelf import Shelf

FLAGS = ["--gradgate", "--gradgate-package", "zoo", "--gradgate-contract", "gradient,tape,clone,purity"]


def run_pytest(folder, *arguments):
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", *arguments]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return shutil.copytree(Path(__file__).parent / "library", tmp_path_factory.mktemp("plugin") / "library")


@pytest.fixture(scope="module")
def run(folder):
    reports = ["--gradgate-json=first.json", "--gradgate-junit=first.xml", "--junitxml=pytest.xml"]
    return run_pytest(folder, "suite.py", *FLAGS, *reports)


def verdicts(path):
    return {
        (each["case"], each["contract"]): each["status"] for each in json.loads(path.read_text())["results"]
    }


def test_failures_are_pytests_own_and_fail_a_suite_whose_tests_pass(run, folder):
    assert run.returncode == 1, run.stdout + run.stderr
    assert "3 failed, 7 passed" in run.stdout
    titles = ["gradgate[test_one_percent_off]", "gradgate[zoo.layers.Cubing]", "gradgate[zoo.layers.Tracked]"]
    failed = [line.split()[1] for line in run.stdout.splitlines() if line.startswith("FAILED")]
    assert failed == [*["suite.py::test_one_percent_off"] * 2, "suite.py::test_tracked"]
    tests = list(ElementTree.parse(folder / "pytest.xml").iter("testcase"))
    assert [each.get("name") for each in tests if each.find("failure") is not None] == titles
    assert len(tests) == 10
    assert "replay: pytest suite.py::test_tracked" in tests[-1].find("failure").text


def test_a_module_is_checked_once_for_each_shape(run, folder):
    cases = {case for case, _ in verdicts(folder / "first.json")}
    assert sorted(case.partition("@")[0] for case in cases if ".Cube(" in case) == [
        "zoo.layers.Cube(2x2)",
        "zoo.layers.Cube(4)",
    ]


def test_a_failure_that_the_test_expects_is_known(run, folder):
    case = "suite.py::test_a_failure_that_is_expected/gradcheck@1"
    assert verdicts(folder / "first.json")[case, "gradient"] == "known_failure"


def test_each_class_has_one_entry_and_those_that_no_test_reached_are_counted(run, folder):
    assert run.stdout.count("zoo.layers.Cube:") == 1
    assert "Tests reached 4 of 12 module classes" in run.stdout
    assert "zoo.layers.Unused" not in run.stdout
    assert "zoo.layers.Unused" in json.loads((folder / "first.json").read_text())["coverage"]["uncovered"]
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
        ("--gradgate-accept=*", "needs --gradgate-baseline"),
        ("--gradgate-timeout=2m", "expected a number of seconds"),
        ("--gradgate-json=test_a.py", "will not write a report"),
        ("--gradgate-baseline=nope", "'nope' is not a file"),
    ],
)
def test_a_bad_flag_is_refused_before_any_test_runs(tmp_path, flag, cause):
    refused = run_pytest(tmp_path, flag)
    assert refused.returncode == pytest.ExitCode.USAGE_ERROR
    assert cause in refused.stderr


MOODS = """
import os, time, torch
class M(torch.nn.Module):
    def __init__(self, kind="good"):
        super().__init__()
        self.kind, self.longest = kind, 4
    def forward(self, x):
        self.longest = max(self.longest, len(x))
        if x.dtype == torch.float64:
            if self.kind == "crash": os.abort()
            if self.kind == "hang": time.sleep(300)
        return x * (x.detach() if self.kind == "wrong" else x)
class Other(M): pass
class Act(torch.nn.Module):
    def forward(self, x): return self.f(x)
"""
HEAD = "import os, pytest, signal, torch, moods\nfrom torch.autograd import gradcheck\n"
MOOD_FLAGS = ["--gradgate-package=moods", "--gradgate-contract=gradient", "--gradgate-json=r.json"]


def run_moods(folder, tests, *arguments):
    """Returns the run and its report."""
    (folder / "moods.py").exists() or (folder / "moods.py").write_text(MOODS)
    (folder / "test_a.py").write_text(HEAD + tests)
    run = run_pytest(folder, *MOOD_FLAGS, *arguments)
    return run, json.loads((folder / "r.json").read_text())


def statuses(report):
    """Without the error that stands for an incomplete run."""
    return sorted(each["status"] for each in report["results"] if each["case"] != "pytest")


def test_a_run_that_verifies_nothing_is_not_green(tmp_path):
    (tmp_path / "test_a.py").write_text("def test_a(): pass\n")
    run = run_pytest(tmp_path, "--gradgate", "--junitxml=pytest.xml")
    assert run.returncode == 3
    assert "nothing was verified" in (tmp_path / "pytest.xml").read_text()
    assert run_pytest(tmp_path, "--gradgate-package=nowhere").returncode == pytest.ExitCode.USAGE_ERROR


@pytest.fixture(scope="module")
def varied(tmp_path_factory):
    tests = """
X = torch.tensor([0.0, 0.5, 1.0], dtype=torch.float64, requires_grad=True)
def cut(x): return x * x.detach()
def test_forgets(): gradcheck(cut, X, raise_exception=False)
def test_point(): gradcheck(lambda x: torch.where(x == 0, 0 * x, x), X, raise_exception=False)
def test_expects(): assert not gradcheck(cut, X, raise_exception=False)
@pytest.mark.xfail
def test_marked(): assert gradcheck(cut, X)
def test_closure():
    teacher = X.detach().cos().requires_grad_()
    assert gradcheck(lambda x: (x - teacher.detach()) ** 2, X)
def test_ours():
    import gradgate
    assert gradgate.gradcheck(torch.sin, X)
def test_hangs(): moods.M("hang")(torch.randn(3))
def test_after(): moods.M()(torch.randn(4))
def test_left_out(): moods.Other("crash")(torch.randn(3))
def test_twins():
    for f in (torch.square, cut):
        layer = moods.Act()
        layer.f = f
        layer(torch.randn(3))
"""
    run, report = run_moods(
        tmp_path_factory.mktemp("varied"), tests, "--gradgate-timeout=4", "--gradgate-skip=Oth*"
    )
    assert "9 passed, 1 xfailed" in run.stdout
    names = (each["case"].removeprefix("test_a.py::test_") for each in report["results"])
    return {
        name.partition("@")[0].partition("/")[0]: r for name, r in zip(names, report["results"], strict=True)
    }


@pytest.mark.parametrize(
    ("case", "status"),
    [
        ("forgets", "fail"),
        ("point", "fail"),
        ("expects", "known_failure"),
        ("marked", "known_failure"),
        ("closure", "pass"),
        ("ours", "pass"),
        ("moods.Act(3)", "fail"),
    ],
)
def test_a_failure_is_known_only_if_the_test_expects_it(varied, case, status):
    assert varied[case]["status"] == status


def test_a_hang_costs_one_result_and_a_class_can_be_left_out(varied):
    assert "timed out after 4 s" in varied["moods.M(3)"]["reason"]
    assert varied["moods.M(4)"]["status"] == "pass"
    assert "moods.Other(3)" not in varied


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("check()", False),
        ("ok = check()\nassert True", False),
        ("if not check(): print('bad')", False),
        ("assert not check()", True),
        ("ok = check()\nassert ok is False", True),
        ("if check(): raise ValueError", True),
        ("def helper(): return check()\nassert not helper()", True),
        ("def helper(): return check()\nhelper()", False),
        ("try: throw()\nexcept KeyError: pass", False),
        ("with pytest.raises(KeyError): throw()", True),
        ("pytest.raises(KeyError, throw)", True),
        ("try: throw()\nexcept KeyError: pass\nelse: pytest.fail()", True),
    ],
)
def test_the_source_says_whether_a_failure_is_expected(tmp_path, source, expected):
    said = []

    def check():
        said.append(expectations.reads_verdict(sys._getframe(1)))
        return False

    def throw():
        said.append(expectations.expects_error(sys._getframe(1)))
        raise KeyError

    (file := tmp_path / "it.py").write_text(source)
    exec(compile(source, file, "exec"), {"check": check, "throw": throw, "pytest": pytest})
    assert said == [expected]


@pytest.mark.parametrize(
    "end", ["raise KeyboardInterrupt", "signal.raise_signal(signal.SIGTERM)", "os.abort()"]
)
def test_an_early_end_loses_no_finding_and_leaves_no_green_report(tmp_path, end):
    (tmp_path / "r.xml").write_text("an older report")
    tests = f"def test_wrong(): moods.M('wrong')(torch.randn(3))\ndef test_end(): {end}\n"
    run, report = run_moods(tmp_path, tests, "--gradgate-junit=r.xml")
    assert (report["complete"], statuses(report)) == (False, ["fail"])
    assert "The run is incomplete" in (tmp_path / "r.xml").read_text()
    assert "abort" in end or "backward is 0.5 times" in run.stdout


def test_a_crashed_worker_loses_no_finding_and_its_check_is_an_error(tmp_path):
    tests = "def test_a():\n    moods.M('wrong')(torch.randn(3))\n    moods.M('crash')(torch.randn(3))\n"
    run, report = run_moods(tmp_path, tests, "-n1", "--max-worker-restart=0")
    assert (run.returncode, report["complete"], statuses(report)) == (1, False, ["error", "fail"])


def test_names_outlast_another_order_a_new_attribute_and_xdist(tmp_path):
    """The package is on the path only of the processes that collect."""
    (folder := tmp_path / "inner").mkdir()
    tests = ["def test_long(): SHARED(torch.randn(8))\n", "def test_short(): SHARED(torch.randn(3))\n"]
    run_moods(folder, "SHARED = moods.M()\n" + "".join(tests))
    edited = MOODS.replace('"good"):', '"good", eps=0):').replace(
        "self.kind,", "self.verbose = True; self.kind,", 1
    )
    (folder / "moods.py").write_text(edited)
    (folder / "test_a.py").write_text(HEAD + "SHARED = moods.M()\n" + "".join(reversed(tests)))
    again = run_pytest(tmp_path, *MOOD_FLAGS, "-n1", "--gradgate-baseline=inner/r.json")
    assert again.returncode == 0, again.stdout
    assert verdicts(tmp_path / "r.json") == verdicts(folder / "r.json")
    assert "1 of 3 module classes" in again.stdout


def test_accept_writes_the_matching_cases_of_a_complete_run_whatever_values_the_tests_draw(tmp_path):
    (tmp_path / "moods.py").write_text(MOODS)
    (tmp_path / "test_a.py").write_text(
        f"{HEAD}def test_a():\n    torch.seed()\n"
        "    for layer in (moods.M('wrong'), moods.Other('wrong')): layer(torch.randn(9))\n"
        "def test_stop(): raise KeyboardInterrupt\n"
    )
    flags = ["--gradgate-package=moods", "--gradgate-baseline=base.json", "--gradgate-json=r.json"]
    run_pytest(tmp_path, *flags, "--gradgate-accept=*", "--gradgate-contract=gradient")
    assert not (tmp_path / "base.json").exists()
    first = run_pytest(tmp_path, *flags, "-k", "not stop", "--gradgate-accept=moods.M(*")
    assert (first.returncode, "added 1 case: moods.M(9)" in first.stdout) == (1, True), first.stdout
    again = run_pytest(tmp_path, *flags, "-k", "not stop", "--gradgate-accept=moods.Other*")
    assert again.returncode == 0, again.stdout


def test_the_copies_that_wait_do_not_grow_with_the_shapes_and_come_back_whole():
    layer = torch.nn.Embedding(20000, 128)
    watcher = Watcher(lambda called: True, shelf=Shelf())
    with watcher.watching_modules(), torch.no_grad():
        for length in range(1, 9):
            layer.weight.fill_(length // 2)
            layer(torch.zeros(length, dtype=torch.long))
    assert sum(call.layer.weight.untyped_storage().nbytes() > 0 for call in watcher.calls) == 1
    for length, call in enumerate(watcher.calls, 1):
        call.unshelve()
        assert (call.layer.weight == length // 2).all()


def test_the_plugin_loads_in_a_pytest_that_lacks_the_newer_names():
    code = "import pytest\ndel pytest.StashKey, pytest.Parser, pytest.Config\nimport pytest_gradgate"
    subprocess.run([sys.executable, "-c", code], check=True)
