import shutil
from pathlib import Path

import pytest


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--fliter", "x"], ["'--fliter'", "--filter, --tag"]),
        (["--engine", "gpu"], ["'gpu'", "reference, twin, absent"]),
        (["--engine", "absent"], ["'absent'", "its driver is not installed", "reference, twin."]),
        (["--engine", "reference,,twin"], ["'reference,,twin'"]),
        (["--contract", "gradeint"], ["'gradeint'", "gradient, subgradient"]),
        (["--filter", "two*"], ["'two*'", "the cases are one"]),
        (["--filter", "one", "--filter", "two"], ["'two'"]),
        (["--tag", "hevy"], ["'hevy'", "the tags are heavy"]),
        (["--skip-tag", "heavy"], ["the selection is empty"]),
        (["--seed=-1"], ["--seed '-1'"]),
        (["--seed", "1.5"], ["--seed '1.5'"]),
        (["--seed", str(2**64)], [str(2**64)]),
        (["--seed", str(2**64 - 1), "--seeds", "2"], ["largest seed"]),
        (["--seeds", "0"], ["--seeds '0'"]),
        (["--jobs", "0"], ["--jobs '0'"]),
        (["--timeout", "nan"], ["--timeout 'nan'"]),
        (["--timeout", "0"], ["--timeout '0'"]),
        (["--memory-limit", "4 apples"], ["'4 apples'", "512M"]),
        (["--shard", "0/3"], ["'0/3'", "from 1"]),
        (["--shard", "4/3"], ["'4/3'"]),
        (["--shard", "2"], ["'2'", "I/N"]),
        (["--html"], ["--html"]),
        (["--html", "--strict"], ["expected FILE"]),
        (["--require-coverage"], ["--coverage-list"]),
        (["nothing.py"], ["'nothing.py' does not exist", "catalogue"]),
        (["script"], ["cannot tell what 'script' is"]),
        (["--junit", "no/such/folder.xml"], ["'no/such/folder.xml'", "No such file"]),
        (["--html", "."], ["'.'", "Is a directory"]),
        (["--html", "./report.json"], ["two reports"]),
        (["--html", "libscripted.so"], ["will not write"]),
        (["--baseline", "none.json"], ["'none.json'", "No such file"]),
        (["--config", "none.json"], ["'none.json'", "No such file"]),
    ],
)
def test_what_cannot_be_done_exits_2_before_anything_runs(project, flags, words):
    project.script("watched heavy one")
    project.check(*flags).assert_refused(*words)
    assert not project.noted("workers")
    assert sorted(path.name for path in project.folder.iterdir()) == [project.plugin, "script"]


@pytest.mark.parametrize("arguments", [[], ["chek"], ["--jobs", "check"]])
def test_an_unknown_command_lists_the_commands(project, arguments):
    project.run(*arguments).assert_refused("check, list, engines, merge")


@pytest.mark.parametrize(
    ("script", "words"),
    [
        ([], ["has no cases", "GRADGATE_CASE"]),
        (["healthy - twice", "wrong - twice"], ["duplicate case name 'twice'"]),
        (["segfault"], ["cannot load", "SIGSEGV", "last words"]),
        (["exit"], ["cannot load", "exited with code 0"]),
    ],
)
def test_a_bad_plugin_is_named_with_the_cause(project, script, words):
    project.script(*script)
    project.check().assert_refused(project.plugin, *words)


def test_a_name_in_two_plugins_is_refused(project):
    shutil.copy(project.folder / project.plugin, project.folder / "libcopy.so")
    project.check("libcopy.so").assert_refused("duplicate case name 'one'", project.plugin, "libcopy.so")


def test_a_file_that_is_no_library_is_refused(project):
    project.write("libtext.so", "not a library")
    project.check("libtext.so").assert_refused("libtext.so")


def test_an_installation_without_the_catalogue_says_so(project):
    (project.folder / "bin").mkdir()
    program = shutil.copy(
        Path(project.environment["GRADGATE_BUILD"]) / "bin/gradgate", project.folder / "bin"
    )
    project.finish(project.start(program, "check")).assert_refused("no 'catalogue'", "wheel")
    assert "leaves out the catalogue" in project.finish(project.start(program, "engines")).out


def test_a_worker_started_by_hand_explains_itself(project):
    project.finish(project.start("gradgate-worker")).assert_refused("gradgate --help")
