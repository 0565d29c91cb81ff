"""Someone else's engine, checked as its author would: through C, and through <gradgate/engine.h>."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[2]
WRONG = ["doubled", "negated", "off_by_3_percent", "short_output"]


def built(name):
    return Path(os.environ["GRADGATE_BUILD"]) / f"tests/lib{name}.so"


def statuses(run, contract):
    return {(r["case"], r["engine"]): r["status"] for r in run.results if r["contract"] == contract}


def result(run, case, engine, contract):
    (found,) = (r for r in run.results if (r["case"], r["engine"], r["contract"]) == (case, engine, contract))
    return found


def gradgate(installation, *arguments):
    return subprocess.run([installation.prefix / "bin/gradgate", *arguments], capture_output=True, text=True)


@pytest.fixture
def compile_c(installation, tmp_path):
    def compile_c(source, name, *definitions):
        flags = ["-shared", "-fPIC", "-I", installation.prefix / "include", *(f"-D{d}" for d in definitions)]
        plugin = tmp_path / f"lib{name}.so"
        subprocess.run(
            [os.environ.get("CC", "cc"), *flags, HERE / "inputs" / source, "-o", plugin], check=True
        )
        return plugin

    compile_c("wrong_forward.c", "ref", "REF")
    shutil.copy(HERE / "inputs/square.py", tmp_path)
    (tmp_path / "plain.py").write_text("def square(values): return values * values\n")
    (tmp_path / "short.py").write_text("import torch\ndef case(): return torch.square, (torch.randn(3),)\n")
    return compile_c


@pytest.mark.parametrize(
    ("engine", "target"),
    [
        ("NULL", "libref.so"),
        *(('"mine"', each) for each in ("libref.so", "square.py", "short.py", "plain.py:square")),
    ],
)
def test_a_wrong_forward_fails_parity_whatever_the_engine_and_the_reference(
    installation, compile_c, engine, target
):
    plugin = compile_c("wrong_forward.c", "mine", f"ENGINE={engine}", f'TARGET="{target}"')
    run = installation.check(plugin, "--contract", "parity", "--jobs", "1")
    assert {r["case"]: r["status"] for r in run.results} == {"right": "pass"} | dict.fromkeys(WRONG, "fail")


def test_plugins_of_two_backends_give_each_case_two_engines(installation, compile_c):
    cpu, gpu = (compile_c("wrong_forward.c", name, f'ENGINE="{name}"') for name in ("cpu", "gpu"))
    run = installation.check(cpu, gpu, "--contract", "parity")
    assert statuses(run, "parity")["right", "cpu"] == statuses(run, "parity")["right", "gpu"] == "pass"
    assert "libgpu.so" in result(run, "negated", "gpu", "parity")["replay"]
    same = installation.check(cpu, compile_c("wrong_forward.c", "again", 'ENGINE="cpu"'))
    assert same.code == 2 and "duplicate case name" in same.output


def test_a_float32_plugin_serves_as_the_reference(installation, compile_c):
    compile_c("wrong_forward.c", "cpu", 'ENGINE="cpu"')
    plugin = compile_c(
        "wrong_forward.c", "against", "ENGINE=NULL", r'TARGET="libcpu.so\", \"case\": \"right"'
    )
    run = installation.check(plugin, "--contract", "parity")
    assert {r["case"]: r["status"] for r in run.results} == {"right": "pass"} | dict.fromkeys(WRONG, "fail")


def test_a_case_covers_its_own_name(installation, compile_c, tmp_path):
    (tmp_path / "ops.txt").write_text("right\n")
    plugin = compile_c("wrong_forward.c", "cpu", 'ENGINE="cpu"')
    done = gradgate(
        installation, "list", plugin, "--coverage-list", tmp_path / "ops.txt", "--require-coverage"
    )
    assert done.returncode == 0 and "1 of 1" in done.stdout


def test_an_operator_with_no_backward_is_compared(installation, compile_c):
    run = installation.check(compile_c("forward_only.c", "forward"))
    assert run.code == 1
    assert [f["kind"] for f in run.failures()["square", "parity"]] == ["scaled"]


@pytest.mark.parametrize("lazy", [[], ["LAZY"]])
def test_a_pack_that_survives_a_load_fails(installation, compile_c, lazy):
    contracts = ["--contract", "cache,serialize"]
    assert installation.check(compile_c("load_keeps_pack.c", "keeps", *lazy), *contracts).code == 1
    assert installation.check(compile_c("load_keeps_pack.c", "drops", "RIGHT", *lazy), *contracts).code == 0


def test_a_reference_that_wants_other_tensors_is_an_error_that_names_them(installation, compile_c, tmp_path):
    (tmp_path / "two.py").write_text("def square(x, gain): return x * gain\n")
    plugin = compile_c("wrong_forward.c", "mine", "ENGINE=NULL", 'TARGET="two.py:square"')
    run = installation.check(plugin, "--filter", "right", "--contract", "parity")
    assert run.code == 1 and "takes gain, and the case has only the tensors x" in run.output


@pytest.fixture(scope="module")
def toy(installation):
    run = installation.check(built("toy_engine"))
    run.report = json.loads((installation.examples / "report.json").read_text())
    return run


def test_each_planted_fault_of_the_toy_engine_fails_its_contract_and_the_healthy_cases_none(toy):
    red = {(r["case"], r["engine"], r["contract"]) for r in toy.results if r["status"] == "fail"}
    assert red >= {
        ("square/wrong_on_gpu", "gpu", "parity"),
        ("square/against_gpu", "cpu", "parity"),
        ("adds/overwrites", "cpu", "purity"),
        ("tail", "gpu", "parity"),
        ("tail/unswept", "gpu", "shapes"),
        ("gain/shallow_copy", "cpu", "clone"),
        ("gain/forgetful_load", "cpu", "serialize"),
        ("gain/stale_pack", "cpu", "cache"),
    }
    healthy = {"square", "square/falls_back", "square/cpu_only", "adds", "gain"}
    assert {r["status"] for r in toy.results if r["case"] in healthy} == {"pass", "skipped"}, toy.output
    for contract in ("gradient", "parity", "clone", "serialize", "cache", "purity"):
        assert result(toy, "gain", "gpu", contract)["status"] == "pass"


def test_an_engine_is_not_compared_with_itself(toy):
    assert result(toy, "square", "cpu", "parity")["status"] == "skipped"
    assert result(toy, "square/against_gpu", "gpu", "parity")["status"] == "skipped"


def test_an_engine_names_its_device_its_fallbacks_and_what_it_lacks(toy):
    assert [(e["name"], e["device"], e["driver"]) for e in toy.report["engines"]] == [
        ("cpu", "toy cpu", "driver 7"),
        ("gpu", "toy gpu", "driver 7"),
    ]
    fell_back = {(r["case"], r["engine"], name) for r in toy.results for name in r.get("fallbacks", ())}
    assert fell_back == {("square/falls_back", "gpu", "SQR")}
    assert "no kernel yet" in json.dumps(result(toy, "square/cpu_only", "gpu", "parity"))


def test_an_exception_is_an_error_with_its_message(toy):
    thrown = result(toy, "square/throws", "cpu", "finite")
    assert thrown["status"] == "error" and 'a "bad" launch' in thrown["reason"]


def test_an_abort_is_reported_once_and_only_on_its_engine(toy):
    (error,) = (r for r in toy.results if r["case"] == "square/aborts" and r["status"] == "error")
    assert error["engine"] == "gpu" and "SIGABRT" in error["reason"] and "assertion failed" in error["reason"]
    assert result(toy, "square/aborts", "cpu", "gradient")["status"] == "pass"


def test_a_sweep_finds_the_smallest_failing_point_and_set_picks_one(installation, toy):
    assert result(toy, "tail", "gpu", "parity")["parameters"] == {"n": "5"}
    flags = [built("toy_engine"), "--filter", "tail", "--engine", "gpu", "--contract", "parity", "--set"]
    assert statuses(installation.check(*flags, "n=12"), "parity")["tail", "gpu"] == "pass"
    assert statuses(installation.check(*flags, "n=13"), "parity")["tail", "gpu"] == "fail"


def test_a_failure_names_the_first_operator_to_depart(toy):
    assert result(toy, "staged", "gpu", "parity")["findings"][0]["stage"] == "second"


def test_required_coverage_fails_for_a_registered_operator_with_no_case(installation):
    done = gradgate(installation, "list", built("toy_engine"), "--require-coverage")
    assert done.returncode == 1
    assert "3 of 4" in done.stdout and "softmax" in done.stdout


def test_a_libtorch_lambda_is_a_reference(installation):
    run = installation.check(built("toy_beside_libtorch"), "--contract", "parity", "--jobs", "1")
    assert result(run, "right", "mine", "parity")["status"] == "pass"
    assert [f["tensor"] for f in run.failures()["wrong_forward", "parity"]] == ["output"]
    assert [f["tensor"] for f in run.failures()["wrong_backward", "parity"]] == ["weight"]


def test_a_small_error_in_a_smooth_backward_fails_on_every_engine(installation):
    flags = ["--engine", "reference,cpu,vulkan", "--contract", "gradient", "--jobs", "1"]
    run = installation.check(built("softcap"), *flags)
    for engine in ("reference", "cpu", "vulkan"):
        assert result(run, "softcap", engine, "gradient")["status"] == "pass"
        assert result(run, "softcap_bug", engine, "gradient")["status"] == "fail"


def test_the_first_plugin_of_the_manual_passes(installation, tmp_path):
    manual = (ROOT / "docs/own-engine.md").read_text()
    for language, name in (("cpp", "mine.cpp"), ("python", "reference.py")):
        (tmp_path / name).write_text(re.search(rf"```{language}\n(.*?)```", manual, re.DOTALL)[1])
    flags = [
        "-std=c++20",
        "-Wall",
        "-Wextra",
        "-Werror",
        "-shared",
        "-fPIC",
        "-I",
        installation.prefix / "include",
    ]
    subprocess.run(
        [os.environ.get("CXX", "c++"), *flags, "mine.cpp", "-o", "libmine.so"], cwd=tmp_path, check=True
    )
    run = installation.check(tmp_path / "libmine.so", "--strict", "--jobs", "1")
    assert run.code == 0, run.output
    assert run.statuses("gradient") == run.statuses("parity") == run.statuses("shapes") == {"pass"}


def example(name, tmp_path, *flags):
    report = tmp_path / "report.json"
    command = [ROOT / "examples" / name / "run", *flags, "--jobs", "1", "--json", report]
    done = subprocess.run(
        command, env=os.environ | {"GRADGATE_NO_BUILD": "1"}, capture_output=True, text=True
    )
    assert report.exists(), done.stderr
    return done.returncode, json.loads(report.read_text())["results"]


def test_ten_faults_planted_in_ggml_graphs_are_each_caught_in_the_output(tmp_path):
    # On the CPU, since Vulkan's float16 products differ from the reference without any planted fault.
    _, results = example("ggml", tmp_path, "--planted", "--contract", "parity,shapes", "--engine", "cpu")
    one_backend = ["--filter", "pool_2d/one_backend", "--contract", "parity", "--engine", "vulkan"]
    results += example("ggml", tmp_path, "--planted", *one_backend)[1]
    steps = [r for r in results if r["case"] == "opt_step_adamw/no_decay"]
    assert "fail" in {r["status"] for r in steps}
    results = [r for r in results if r not in steps]
    caught = {
        r["case"]: f
        for r in results
        if r["status"] == "fail"
        for f in r["findings"]
        if f.get("tensor") == "output"
    }
    assert set(caught) == {r["case"] for r in results} and len(caught) == 10
    stages = {case: finding.get("stage") for case, finding in caught.items() if case.startswith("block/")}
    assert stages == {
        "block/rotation_base": "query",
        "block/rotation_mode": "query",
        "block/unscaled_scores": "attention",
    }


def test_eight_dlib_layers_train_copy_and_restore(tmp_path):
    code, results = example("dlib", tmp_path)
    assert code == 0
    passed = [r["contract"] for r in results if r["status"] == "pass"]
    assert [passed.count(name) for name in ("gradient", "purity", "clone", "serialize")] == [8] * 4
    assert passed.count("cache") >= 6  # Two have no weights.
