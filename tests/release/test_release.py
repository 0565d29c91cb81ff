"""What was written against the first release, or stored by it, still works."""

import json
import os
import runpy
import subprocess
from pathlib import Path

import gradgate
import pytest
import torch

HERE = Path(__file__).parent
CASES = runpy.run_path(str(HERE / "layers.py"))
BUILD = Path(os.environ["GRADGATE_BUILD"])
PLAIN = ["check", "layers.py:case", "--contract", "gradient"]


def run(*command, code=0):
    done = subprocess.run(list(map(str, command)), cwd=HERE, capture_output=True, text=True)
    assert done.returncode == code, done.stdout + done.stderr
    return done.stdout


def read(path):
    return json.loads((HERE / path).read_text())


def holds(new, old):
    """Whether all that was stored is still there."""
    if isinstance(old, dict):
        return all(key in new and holds(new[key], value) for key, value in old.items())
    if isinstance(old, list):
        return len(new) == len(old) and all(map(holds, new, old))
    return new == old


def test_a_stored_report_opens_whole(tmp_path):
    files = ["--json", tmp_path / "r.json", "--junit", tmp_path / "r.xml", "--html", tmp_path / "r.html"]
    run("gradgate", "merge", "stored/report.json", "--explain", *files, code=1)
    assert holds(read(tmp_path / "r.json"), read("stored/report.json"))


def test_stored_shards_merge_and_meet_their_baseline():
    run("gradgate", "merge", "stored/shard1.json", "stored/shard2.json", "--baseline", "stored/report.json")


def test_the_configuration_manifest_and_cases_meet_the_stored_baseline(tmp_path):
    run("gradgate", "check", "--baseline", "stored/report.json", "--json", tmp_path / "r.json")
    now = {(r["case"], r["contract"]): r["status"] for r in read(tmp_path / "r.json")["results"]}
    for before in read("stored/report.json")["results"]:
        assert before["status"] in ("skipped", now[before["case"], before["contract"]]), before


def test_correct_cases_stay_green_under_strict():
    names = [
        "case",
        "case_keywords",
        "case_views",
        "case_float32",
        "case_numpy_function",
        "case_numpy_object",
    ]
    run(
        "gradgate",
        "check",
        *(f"layers.py:{name}" for name in names),
        "shader/softmax.gradgate.json",
        "--strict",
    )


def test_a_c_plugin_built_against_the_first_header_passes(tmp_path):
    includes = ["-I", "c", "-I", BUILD / "include/gradgate"]  # The second is for DLPack.
    run(
        os.environ.get("CC", "cc"),
        "-shared",
        "-fPIC",
        *includes,
        "c/network.c",
        "c/plugin.c",
        "-lm",
        "-o",
        tmp_path / "libold.so",
    )
    run("gradgate", "check", tmp_path / "libold.so")


def test_a_cpp_project_finds_the_package_and_passes(tmp_path):
    run("cmake", "--install", BUILD, "--prefix", tmp_path / "prefix")
    run("cmake", "-S", "cpp", "-B", tmp_path / "b", "-G", "Ninja", f"-Dgradgate_ROOT={tmp_path / 'prefix'}")
    run("cmake", "--build", tmp_path / "b")
    assert "suite/views/cpu/gradient" in run("ctest", "--test-dir", tmp_path / "b", "--output-on-failure")


def test_every_flag_is_still_taken(tmp_path):
    selection = ["--filter", "*", "--tag", "slow", "--skip-tag", "other", "--shard", "1/1"]
    workers = ["--show-output", "--python", "python3", "--config", "gradgate.json"]
    limits = ["--jobs", "1", "--timeout", "100", "--memory-limit", "8G"]
    coverage = ["--coverage", "layers", "--coverage-list", "classes.txt"]
    verdicts = ["--engine", "reference", "--contract", "gradient,tape", "--seed", "1", "--seeds", "2"]
    switches = ["--strict", "--no-flush", "--explain", "--device", "0"]
    files = ["--json", tmp_path / "r.json", "--junit", tmp_path / "r.xml", "--html", tmp_path / "r.html"]
    run("gradgate", "check", "layers.py", *selection, *workers, *limits, *verdicts, *switches, *files)
    assert len(read(tmp_path / "r.json")["results"]) == 4
    listing = ["--require-coverage", "--json", tmp_path / "l.json"]
    assert "case_tagged" in run(
        "gradgate", "list", "layers.py", *selection, *workers, *limits, *coverage, *listing
    )
    assert "reference" in run("gradgate", "engines", "layers.py", "--device", "0", *workers)
    assert run("gradgate", "--version").startswith("gradgate ")


@pytest.mark.parametrize(
    ("code", "arguments"),
    [
        (0, PLAIN),
        (1, ["check", "layers.py:case_broken", "--contract", "gradient"]),
        (1, ["check", "shader/softmax_broken.gradgate.json"]),
        (2, [*PLAIN, "--no-such-flag"]),
        (2, ["check", "absent.py"]),
        (3, ["check", "layers.py:case", "--contract", "residency"]),
    ],
)
def test_exit_codes(code, arguments):
    run("gradgate", *arguments, code=code)


def test_the_python_names():
    options = {"engines": "reference", "seed": 1, "strict": True, "flush": True, "explain": False}
    report = gradgate.Checker(contracts=["gradient"], **options).check(CASES["case_broken"])
    assert isinstance(report, gradgate.Report) and not report and not report.ok
    assert report.summary == {"fail": 1} and len(report.failures) == len(report.results) == len(list(report))
    assert json.loads(report.to_json())["format"] == 1
    result = report["gradient"]
    assert isinstance(result, gradgate.Result) and result.evaluations > 0 and result.seconds > 0
    assert (result.case, result.engine, result.contract, result.seed) == (
        "case_broken",
        "reference",
        "gradient",
        1,
    )
    assert (result.status, result.reason, result.resolution, result.measures) == ("fail", "", None, {})
    found = result.findings[0]
    assert isinstance(found, gradgate.Finding) and found.message and found.hint and not found.stage
    assert (found.severity, found.tensor, found.kind, found.mode, found.follows) == (
        "failure",
        "input0",
        "scaled",
        "",
        False,
    )
    assert found.shape == (4,) and len(found.index) == 1 and len(found.bracket) == 2
    assert found.analytic == pytest.approx(2 * found.numeric)
    assert isinstance(gradgate.layer(torch.sin, torch.ones(2)), gradgate.Layer) and gradgate.__version__
    assert gradgate.check(torch.nn.Linear(2, 2), torch.randn(1, 2)).ok
    with pytest.raises(AssertionError):
        gradgate.assert_ok(CASES["case_broken"])


@gradgate.parametrize(CASES["case"])
def test_parametrize(check):
    check()
