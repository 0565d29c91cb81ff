"""The same fault gets the same status by every road, and its healthy twin is clean by every road."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import gradgate
import pytest
import torch
from layers import FAULTS, Function, Module

HERE = Path(__file__).parent
BUILD = Path(os.environ.get("GRADGATE_BUILD", "/nonexistent"))
NEEDS_REFERENCE = {"wrong_forward"}
IN_THE_CONSTRUCTOR = {"lost_state", "stuck"}
NEEDS_OPERATORS = {"dropped"}

X = "torch.randn(3, 4)"
# The body of a case function, the command's flags, and the faults that the road cannot express.
PYTHON_ROADS = {
    "numpy": (
        "Array(FAULT), (np.random.randn(3, 4).astype(np.float32),)",
        [],
        NEEDS_REFERENCE | NEEDS_OPERATORS,
    ),
    "with_reference": (f"gradgate.layer(Module(FAULT), {X}).reference(plain)", [], set()),
    "on_an_engine": (f"gradgate.layer(Module(FAULT), {X}).reference(plain)", ["--engine", "cpu"], set()),
    "without_float64": (
        f"gradgate.layer(Module(FAULT), {X}).keep_precision()",
        [],
        NEEDS_REFERENCE | {"wrong_in_float32"},
    ),
    "second_example": (
        f"gradgate.layer(Module(FAULT), {X}, False).example({X}, True)",
        [],
        NEEDS_REFERENCE | IN_THE_CONSTRUCTOR,
    ),
    "point_of_a_sweep": (f"Module(FAULT if planted else ''), ({X},)", [], NEEDS_REFERENCE),
    "parts": (f"torch.nn.Sequential(Module(FAULT)), ({X},)", ["--parts"], NEEDS_REFERENCE),
}
PLUGIN_ROADS = {
    "c_host": ([], NEEDS_REFERENCE | NEEDS_OPERATORS),
    "c_named_engine": ([], NEEDS_REFERENCE | NEEDS_OPERATORS),
    "c_named_engine_with_reference": ([], NEEDS_OPERATORS),
    "libtorch": (["--engine", "reference"], set()),
}


def write_cases(folder, body, faults=("healthy", *FAULTS)):
    shutil.copy(HERE / "layers.py", folder)
    text = "import gradgate, numpy as np, torch\nfrom layers import *\n"
    for fault in faults:
        sweep = "@gradgate.sweep(planted=[False, True])\n" if "planted" in body else ""
        text += f"{sweep}def case_{fault}(planted=False):\n    return {body.replace('FAULT', repr(fault))}\n"
    (folder / "cases.py").write_text(text)


def check(folder, *arguments):
    command = ["gradgate", "check", *map(str, arguments), "--jobs", "1", "--json", "report.json"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert done.returncode in (0, 1, 3), done.stdout + done.stderr
    return done, json.loads((folder / "report.json").read_text())["results"]


def assert_row_by_row(results, fault_of, inexpressible):
    """`results` are dictionaries, as in a report."""
    seen = {}
    for result in results:
        seen.setdefault(fault_of(result["case"]), {}).setdefault(result["contract"], set()).add(
            result["status"]
        )
    healthy = set().union(*seen["healthy"].values())
    assert healthy <= {"pass", "skipped"} and "pass" in seen["healthy"]["gradient"], seen["healthy"]
    wrong = {
        fault: seen[fault]
        for fault, (contract, status) in FAULTS.items()
        if fault not in inexpressible and status not in seen[fault][contract]
    }
    assert not wrong


def assert_options(results, fault_of):
    statuses = {(fault_of(each["case"]), each["contract"]): each["status"] for each in results}
    assert statuses["live_option", "options"] == "pass"
    red = [
        key for key, status in statuses.items() if "option" in key[0] and status not in ("pass", "skipped")
    ]
    assert red == [("ignored_option", "options")]


def named_fault(case):
    return case.removeprefix("cases:case_").partition("/")[0]


@pytest.mark.parametrize("road", PYTHON_ROADS)
def test_a_python_case(road, tmp_path):
    body, flags, inexpressible = PYTHON_ROADS[road]
    if "--engine" in flags and not (BUILD / "lib/libgradgate_bridge.so").exists():
        pytest.skip("this installation has no engines")
    write_cases(tmp_path, body)
    assert_row_by_row(check(tmp_path, "cases.py", *flags)[1], named_fault, inexpressible)


@pytest.mark.parametrize("road", PLUGIN_ROADS)
def test_a_plugin(road, tmp_path):
    flags, inexpressible = PLUGIN_ROADS[road]
    plugin = BUILD / f"tests/libmatrix_{road}.so"
    if not plugin.exists():
        pytest.skip("the plugin is built with the tests")
    results = check(tmp_path, plugin, *flags)[1]
    assert_row_by_row(results, str, inexpressible)
    assert_options(results, str)


@pytest.mark.parametrize(
    "built",
    [f"Module(FAULT), {X}", "Array(FAULT), np.random.randn(3, 4).astype(np.float32)"],
    ids=["torch", "numpy"],
)
def test_an_option_of_a_python_case(built, tmp_path):
    write_cases(
        tmp_path, f"gradgate.layer({built}).options(spread=[1.0, 0.5])", ["live_option", "ignored_option"]
    )
    assert_options(check(tmp_path, "cases.py")[1], named_fault)


def test_in_process():
    results = [
        {"case": fault, "contract": result.contract, "status": result.status}
        for fault in ("healthy", *FAULTS)
        for result in gradgate.check(lambda fault=fault: (Module(fault), (torch.randn(3, 4),)))
    ]
    assert_row_by_row(results, str, NEEDS_REFERENCE)


def test_against_a_baseline(tmp_path):
    write_cases(tmp_path, f"Module('healthy'), ({X},)")
    assert check(tmp_path, "cases.py")[0].returncode == 0
    (tmp_path / "report.json").rename(tmp_path / "baseline.json")
    write_cases(tmp_path, f"Module(FAULT), ({X},)")
    done, results = check(tmp_path, "cases.py", "--baseline", "baseline.json")
    assert done.returncode == 1
    assert_row_by_row(results, named_fault, NEEDS_REFERENCE)
    changes = json.loads((tmp_path / "report.json").read_text())["baseline"]
    blocking = {named_fault(each["case"]) for each in changes["new_failures"] if each["blocks"]}
    assert blocking >= FAULTS.keys() - NEEDS_REFERENCE and "healthy" not in blocking


def test_the_pytest_plugin(tmp_path):
    shutil.copy(HERE / "layers.py", tmp_path)
    # A call that throws is its own test's failure, and is not checked.
    faults = ["healthy", *(FAULTS.keys() - {"forward_throws"})]
    classes = "".join(f"class {fault}(Module): pass\n" for fault in faults)
    (tmp_path / "zoo.py").write_text(f"from layers import Module\n{classes}")
    tests = "".join(f"def test_{fault}(): zoo.{fault}({fault!r})({X})\n" for fault in faults)
    (tmp_path / "test_zoo.py").write_text(f"import torch, zoo\n{tests}")
    flags = ["--gradgate-package", "zoo", "--gradgate-json", "report.json"]
    done = subprocess.run(
        [sys.executable, "-m", "pytest", *flags], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 1, done.stdout + done.stderr
    results = json.loads((tmp_path / "report.json").read_text())["results"]
    assert_row_by_row(
        results,
        lambda case: case.removeprefix("zoo.").partition("(")[0],
        # A watched layer is not built again, so nothing can differ in a new one.
        NEEDS_REFERENCE | IN_THE_CONSTRUCTOR | {"forward_throws"},
    )


@pytest.mark.parametrize("fault", ["healthy", "wrong_backward", "cut", "nan_gradient", "backward_throws"])
def test_gradcheck(fault):
    inputs = [torch.randn(shape, dtype=torch.float64, requires_grad=True) for shape in ((3, 4), (4,))]

    def function(x, weight):
        return Function.apply(x, weight, None, fault)

    if fault == "healthy":
        assert gradgate.gradcheck(function, inputs)
    else:
        with pytest.raises((RuntimeError, KeyError)):
            gradgate.gradcheck(function, inputs)
