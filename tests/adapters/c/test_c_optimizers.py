"""Optimisers from a C plugin and from <gradgate/engine.h>."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

HERE = Path(__file__).resolve().parent
SGD = "import gradgate, torch\ndef case(): return gradgate.optimizer(torch.optim.SGD, lr=0.05)\n"


def compiled(installation, source, plugin, *flags):
    include = ["-I", installation.prefix / "include"]
    subprocess.run(
        [os.environ.get("CC", "cc"), "-shared", "-fPIC", *include, *flags, source, "-o", plugin, "-lm"],
        check=True,
    )
    return plugin


def contracts_of(run, case):
    return {result["contract"]: result["status"] for result in run.results if result["case"] == case}


def test_each_fault_fails_its_contract_and_the_twins_pass_those_that_apply(installation, tmp_path):
    (tmp_path / "sgd.py").write_text(SGD)
    plugin = compiled(installation, HERE / "optimizers.c", tmp_path / "libmomentum.so")
    run = installation.check(plugin, "--python", sys.executable, "--jobs", "1")
    assert {key: findings[0]["kind"] for key, findings in run.failures().items()} == {
        ("skips_tail", "parity"): "mismatch",
        ("overruns", "memory"): "out_of_bounds",
        ("divides_by_norm", "finite"): "nan",
        ("loses_state", "serialize"): "differs",
        ("stops_at_missing", "context"): "mismatch",
    }, run.output
    assert "`velocity` of parameter 2 holds other values" in run.output
    of_kernel = ["finite", "parity", "training", "memory", "options"]
    assert contracts_of(run, "kernel") == dict.fromkeys(of_kernel, "pass")
    assert contracts_of(run, "owning") == dict.fromkeys([*of_kernel, "serialize", "context"], "pass")


@pytest.mark.parametrize(("flags", "failing"), [([], set()), (["-DBROKEN_DECAY"], {("adamw", "parity")})])
def test_the_example_is_held_to_the_decay_of_pytorchs_adamw(installation, flags, failing):
    folder = installation.examples / "c"
    plugin = compiled(installation, folder / "adamw.c", folder / "libadamw.so", *flags)
    run = installation.check(plugin, "--python", sys.executable, "--jobs", "1", "--strict")
    assert (run.code, set(run.failures())) == (len(failing), failing), run.output


@pytest.mark.parametrize(
    ("declared", "cause"),
    [
        ({"forward_only": True}, "does not apply to an optimiser"),
        ({"reference": {"target": "plain.py:square"}}, "is no optimiser"),
    ],
)
def test_what_is_meant_for_a_layer_is_refused(installation, tmp_path, declared, cause):
    (tmp_path / "plain.py").write_text("def square(x): return x * x\n")
    flag = f"-DDECLARED={json.dumps(json.dumps(declared))}"
    plugin = compiled(installation, HERE / "optimizers.c", tmp_path / "libmomentum.so", flag)
    run = installation.check(plugin, "--python", sys.executable)
    assert (run.code, cause in run.output) == (2, True), run.output


def test_an_engines_optimisers_run_on_each_backend_and_are_held_to_the_first(installation):
    run = installation.check(Path(os.environ["GRADGATE_BUILD"]) / "tests/libtoy_optimizers.so", "--jobs", "1")
    statuses = {(r["case"], r["engine"], r["contract"]): r["status"] for r in run.results}
    assert {key for key, status in statuses.items() if status not in ("pass", "skipped")} == {
        ("no_decay_on_gpu", "gpu", "parity"),
        ("loses_count", "cpu", "serialize"),
        ("loses_count", "gpu", "serialize"),
    }, run.output
    assert statuses["kernel", "gpu", "parity"] == statuses["owning", "gpu", "serialize"] == "pass"
