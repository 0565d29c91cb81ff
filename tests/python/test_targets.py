"""Python files as targets of the command. Loading is tested in this process, which has torch already."""

import json
import subprocess
import sys

import gradgate
import pytest
import torch
from command import run_check
from gradgate import _core
from gradgate._adapter.errors import CaseError
from gradgate._loading import targets

HEALTHY = "import torch\n\ndef case():\n    return torch.nn.Linear(3, 2), (torch.randn(4, 3),)\n"


@pytest.fixture
def write(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))

    def write_file(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return str(path)

    return write_file


def names(target):
    return [case.name for case in targets.load(target)]


def status(target):
    (case,) = targets.load(target)
    return _core.Runner().run(case, "reference", "gradient", "{}").status


def test_every_case_function_is_found_and_any_function_can_be_named(write):
    source = HEALTHY + "case_b = case\ncase_size = 3\ndef cases(): ...\ndef other(): ...\n"
    path = write("found.py", source + "import gradgate\n@gradgate.tags('heavy')\ndef case_a(): ...\n")
    assert [(case.name, case.tags) for case in targets.load(path)] == [
        ("found:case", []),
        ("found:case_b", []),
        ("found:case_a", ["heavy"]),
    ]
    assert names(path + ":other") == ["found:other"]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("windows.py", b"\xef\xbb\xbf" + HEALTHY.replace("\n", "\r\n").encode()),
        ("latin.py", b"# coding: latin-1\n# caf\xe9\n" + HEALTHY.encode()),
        ("my layers/übung 1.py", HEALTHY),
        ("a:b/v1.2.py", HEALTHY),
        ("random.py", HEALTHY),
        (
            "records.py",
            "import dataclasses\n@dataclasses.dataclass\nclass A:\n    x: 'int'\n" + HEALTHY,
        ),
    ],
)
def test_a_file_as_people_save_it_works(write, name, content):
    assert status(write(name, content)) == "pass"


def test_a_file_imports_its_neighbours_and_its_package(write):
    write("beside/beside_helper.py", HEALTHY)
    assert status(write("beside/uses.py", "from beside_helper import case\n")) == "pass"
    write("own_package/__init__.py", "")
    write("own_package/layers.py", HEALTHY)
    assert status(write("own_package/checks.py", "from .layers import case\n")) == "pass"


def test_files_of_one_name_in_two_folders_stay_apart(write):
    assert names(write("one/twin.py", "def case_one(): ...")) == ["twin:case_one"]
    assert names(write("two/twin.py", "def case_two(): ...")) == ["twin:case_two"]


def test_a_files_global_settings_apply_to_its_own_cases_only(write):
    settings = "import torch\ntorch.set_default_dtype(torch.float64)\ntorch.set_grad_enabled(False)\n"
    case = "def case():\n    return (lambda x: x @ torch.ones(3, 2)), (torch.randn(3).double(),)\n"
    assert status(write("settings.py", settings + case)) == "pass"
    assert (torch.get_default_dtype(), torch.is_grad_enabled()) == (torch.float32, True)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("syntax.py", "\ndef case(:\n", r"syntax.py:2: SyntaxError"),
        ("missing.py", "import no_such_package\n", r"missing.py.*No module named 'no_such_package'"),
        ("raises.py", "\n\nraise ValueError('no data')\n", r"ValueError: no data \(raises.py:3\)"),
        ("exits.py", "import sys\nsys.exit(0)\n", r"exits.py: SystemExit"),
        ("twice.py", HEALTHY + HEALTHY, r"twice.py defines case 2 times"),
        ("needy.py", "def case(width): ...\n", r"needy.py: case must be callable without arguments.*width"),
        ("binary.py", b"\x00\xff\x01", r"binary.py"),
    ],
)
def test_a_bad_file_is_refused_with_its_name_and_the_cause(write, name, content, cause):
    with pytest.raises(CaseError, match=cause):
        targets.load(write(name, content))


def test_an_unknown_function_lists_the_choices(write):
    with pytest.raises(CaseError, match="no function 'cas'; its functions are: case"):
        targets.load(write("choices.py", HEALTHY) + ":cas")


def test_a_packages_layers_are_named_as_its_cases_name_them(write, tmp_path):
    module = "import torch\nclass {}(torch.nn.Module):\n    def forward(self, x): return x\n"
    write("zoo/__init__.py", "from torch.nn import Linear, Module\nclass Base(Module): ...\n")
    write("zoo/__main__.py", "raise SystemExit\n")
    write("zoo/a.py", module.format("Covered"))
    write("zoo/deep/__init__.py", module.format("Uncovered"))
    write("checks.py", "import torch, zoo.a\ndef case(): return zoo.a.Covered(), (torch.ones(1),)\n")
    assert run_check(tmp_path, "checks.py", "--contract", "tape", "--coverage", "zoo").code == 0
    coverage = json.loads((tmp_path / "report.json").read_text())["coverage"]
    assert (coverage["classes"], coverage["uncovered"]) == (2, ["zoo.deep.Uncovered"])


def test_the_command_checks_a_folder_and_a_failure_replays(write, tmp_path):
    write("my cases/good.py", HEALTHY)
    write("my cases/helper.py", "WIDTH = 3\n")
    write(
        "my cases/bad.py", "import torch\ndef case(): return (lambda x: x * x.detach()), (torch.randn(3),)\n"
    )
    run = run_check(tmp_path, "my cases", "--jobs", "1", command=(sys.executable, "-m", "gradgate"))
    assert run.code == 1
    assert {result["case"] for result in run.results} == {"bad:case", "good:case"}
    (failure,) = run.failures()
    replayed = subprocess.run(failure["replay"], shell=True, cwd=tmp_path, capture_output=True, text=True)
    assert replayed.returncode == 1
    assert failure["findings"][0]["message"] in replayed.stdout


def test_the_command_refuses_a_file_without_cases(write, tmp_path):
    run = run_check(tmp_path, write("empty.py", ""))
    assert run.code == 2
    assert "empty.py" in run.text


def test_the_package_has_the_commands_version():
    assert (
        gradgate.__version__
        in subprocess.run(["gradgate", "--version"], capture_output=True, text=True).stdout
    )
