"""Each documented flag and Python name works. test_manual.py checks the manual's list of flags."""

import json
import re

import gradgate
import numpy as np
import pytest

LAYERS = """
import numpy as np, gradgate

@gradgate.tags("slow")
def case(n=3):
    return gradgate.layer(np.sin, np.random.randn(n)).backward(lambda u, x: u * np.cos(x))
"""
SELECTION = "--filter * --tag slow --skip-tag other --shard 1/1"
WORKERS = "--show-output --python python3 --config gradgate.json --load json"
LIMITS = "--jobs 1 --timeout 100 --memory-limit 8G"
VERDICTS = "--engine reference --contract gradient,tape --seed 1 --seeds 2 --set n=5 --strict --no-flush"
MEASURING = "--resolution 0.1 --samples 4 --device 0"
OUTPUT = "--explain --junit r.xml --html r.html"


def test_the_flags_work_together(project):
    project.write("layers.py", LAYERS)
    project.write("gradgate.json", {})
    flags = " ".join([SELECTION, WORKERS, LIMITS, VERDICTS, MEASURING, OUTPUT]).split()
    run = project.reporting("check", "layers.py", *flags)
    assert run.code == 0, run.out + run.err
    assert [(result["seed"], result["parameters"]) for result in run.results] == [
        (1, {"n": "5"}),
        (2, {"n": "5"}),
    ] * 2
    assert run.report["flags"] == {
        "--load": ["json"],
        "--resolution": ["0.1"],
        "--samples": ["4"],
        "--set": ["n=5"],
    }
    assert (project.folder / "r.xml").exists() and (project.folder / "r.html").exists()
    assert "layers:case" in project.run("list", "layers.py", *f"{SELECTION} {WORKERS} {LIMITS}".split()).out
    assert "reference" in project.run("engines", "layers.py", "--device", "0", *WORKERS.split()).out
    assert re.match(r"gradgate \d", project.run("--version").out)


def doubled():
    return gradgate.layer(np.sin, np.random.randn(4)).backward(lambda u, x: 2 * u * np.cos(x))


def test_the_python_names():
    options = {"engines": "reference", "seed": 1, "strict": True, "flush": True, "explain": False}
    report = gradgate.Checker(contracts=["gradient"], **options).check(doubled)
    assert isinstance(report, gradgate.Report) and not report and not report.ok
    assert report.summary == {"fail": 1} and len(report.failures) == len(report.results) == len(list(report))
    assert json.loads(report.to_json())["format"] == 1
    result = report["gradient"]
    assert isinstance(result, gradgate.Result) and result.evaluations > 0 and result.seconds > 0
    assert (result.case, result.engine, result.contract, result.seed) == (
        "doubled",
        "reference",
        "gradient",
        1,
    )
    assert (result.status, result.reason, result.resolution) == ("fail", "", None)
    assert (result.not_measured, result.stopped, result.parameters) == ([], "", {})
    found = result.findings[0]
    assert isinstance(found, gradgate.Finding) and found.message and found.hint and not found.stage
    assert (found.severity, found.tensor, found.kind, found.follows) == ("failure", "input0", "scaled", False)
    assert (found.mode, found.example, found.point, found.exemption) == ("", None, {}, "")
    assert found.shape == (4,) and len(found.index) == 1 and len(found.bracket) == 2
    assert found.analytic == pytest.approx(2 * found.numeric)
    assert isinstance(doubled(), gradgate.Layer) and gradgate.__version__
    with pytest.raises(AssertionError):
        gradgate.assert_ok(doubled)


def test_a_report_that_verified_nothing_is_not_ok():
    report = gradgate.Checker(contracts="residency").check(doubled)
    assert report.summary == {"skipped": 1} and not report.ok


def test_a_line_of_an_error_cannot_pass_for_a_command_to_the_ci_service(project):
    project.write("layers.py", LAYERS)
    project.write("backend.py", 'raise ValueError("a\\n::error::b")')
    run = project.run("check", "layers.py", "--load", "backend.py")
    assert run.code == 2 and "\n  ::error::b" in run.err


def test_shards_that_loaded_different_modules_do_not_merge(project):
    project.check("--shard", "1/2", "--load", "json", to="1.json")
    project.check("--shard", "2/2", to="2.json")
    project.run("merge", "1.json", "2.json").assert_refused("their flags", "--load json")
