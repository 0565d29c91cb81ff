import shlex
import sys

LAYERS = """
import torch


class Doubled(torch.autograd.Function):
    forward = staticmethod(lambda context, x: x.clone())
    backward = staticmethod(lambda context, upstream: 2 * upstream)


class Broken(torch.nn.Module):
    def forward(self, x):
        return Doubled.apply(x)


class Forgotten(torch.nn.Module):
    def forward(self, x):
        return x


def case():
    return torch.nn.Linear(3, 2), (torch.randn(4, 3),)


def case_broken():
    return Broken(), (torch.randn(4, 3),)
"""
NEVER_RUN = "raise SystemExit('this file must not be run')\n"


def test_a_folder_is_searched_and_a_replay_names_one_function(project):
    project.write("cases/deep/my layers.py", LAYERS)
    project.write("cases/helper.py", "# Used by each case().\n")
    project.write("cases/train.py", NEVER_RUN + "lowercase = 1  # in any case, so")
    project.write("cases/.hidden/a.py", NEVER_RUN + LAYERS)
    project.write("cases/venv/a.py", NEVER_RUN + LAYERS)
    project.write("cases/venv/pyvenv.cfg", "")
    run = project.reporting(
        "check", "cases", "cases/deep/my layers.py:case", project.plugin, "--contract=gradient"
    )
    assert run.code == 1, run.err
    assert [(result["case"], result["status"]) for result in run.results] == [
        ("my layers:case", "pass"),
        ("my layers:case_broken", "fail"),
        ("one", "pass"),
    ]
    replay = run.results[1]["replay"]
    assert replay == (
        "gradgate check 'cases/deep/my layers.py:case_broken' --engine reference --contract gradient --seed 0"
    )
    assert project.paste(replay).results[0]["findings"] == run.results[1]["findings"]


def test_the_coverage_of_a_package_lists_its_modules(project):
    project.write("ours/__init__.py", LAYERS)
    project.write("cases.py", "import ours\n\ndef case():\n    return ours.case_broken()\n")
    run = project.run("list", "cases.py", "--coverage", "ours", "--require-coverage")
    assert run.code == 1
    assert "1 of 2 layer classes have a case\n  no case: ours.Forgotten" in run.out


def test_a_file_that_cannot_be_used_is_named_with_the_cause(project):
    project.write("empty.py", "")
    project.run("check", "empty.py").assert_refused("empty.py", "no cases")
    project.write("typo.py", "import no_such_module\n")
    project.run("check", "typo.py").assert_refused("typo.py", "no_such_module")
    project.write("nothing/notes.txt", "case")
    project.run("check", "nothing").assert_refused("'nothing' has no cases")


def test_the_flag_chooses_the_interpreter_before_the_launcher_does(project):
    project.write("a.py", "def case(): ...\n")
    project.environment["GRADGATE_PYTHON"] = "no-such-python"
    project.run("list", "a.py").assert_refused("'no-such-python'", "--python")
    assert project.run("list", "a.py", "--python", sys.executable).out == "a:case\n"


def test_the_command_finds_the_python_package_beside_it(project):
    project.write("a.py", "def case(): ...\n")
    project.environment.pop("PYTHONPATH", None)
    assert project.run("list", "a.py").out == "a:case\n"


def test_an_interpreter_without_gradgate_is_explained(project):
    project.write("a.py", "")
    project.write("bare", f'#!/bin/sh\nexec {shlex.quote(sys.executable)} -I -S "$@"\n').chmod(0o755)
    project.run("list", "a.py", "--python", "./bare").assert_refused("Install gradgate for './bare'")
