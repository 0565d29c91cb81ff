"""The contract `fingerprint`, and the baseline that --accept writes."""

import json
import os
import re

import pytest

LAYERS = """
import os, numpy as np, gradgate

def edited(name):
    return name in os.environ.get("EDITS", "").split()

class Dense:
    def __init__(self):
        if edited("refactor"):
            np.random.randn(5)
        self.name = "kernel" if edited("rename") else "weight"
        spread = 2.0 if edited("init") else 0.5
        self.parameters = {self.name: spread * np.random.randn(6, 7 if edited("shape") else 6)}

    def forward(self, x):
        self.x, self.gain = x, 1.01 if edited("gain") else 1 + 1e-5 if edited("faint") else 1
        weight = self.parameters[self.name]
        return (x * self.gain) @ weight if edited("refactor") else self.gain * (x @ weight)

    def backward(self, upstream):
        upstream = upstream * self.gain
        wrong = 2 if edited("backward") else 1
        return {self.name: wrong * self.x.T @ upstream, "input0": upstream @ self.parameters[self.name].T}

def case_dense():
    return Dense(), np.random.randn(3, 6)

def case_sine():
    gain = lambda x: 2 if edited("second") and len(x) == 5 else 1
    made = gradgate.layer(lambda x: gain(x) * np.sin(x), np.random.randn(4))
    made = made.backward(lambda u, x: gain(x) * u * np.cos(x))
    return made if edited("one_example") else made.example(np.random.randn(5))
"""
BASELINE = ["--baseline", "baseline.json"]


def check(project, *flags, edits="", target="checks", contracts="gradient,fingerprint"):
    project.environment["EDITS"] = edits
    return project.reporting("check", target, "--jobs", "1", "--contract", contracts, *flags)


def complaints(run):
    found = [
        each for result in run.results if result["contract"] == "fingerprint" for each in result["findings"]
    ]
    return [each for each in found if each["severity"] != "note"]


@pytest.fixture
def accepted(project):
    project.write("checks/layers.py", LAYERS)
    run = check(project, *BASELINE, "--accept", "*")
    assert run.code == 0 and "added 2 cases: layers:case_dense, layers:case_sine" in run.out
    return project.folder / "baseline.json"


def test_without_a_baseline_it_is_recorded_and_verifies_nothing(project):
    project.write("checks/layers.py", LAYERS)
    run = check(project, contracts="fingerprint")
    assert (run.code, set(run.statuses.values())) == (3, {"skipped"})
    os.rename(project.folder / "report.json", project.folder / "baseline.json")
    run = check(project, *BASELINE, "--seed", "5", edits="refactor", contracts="fingerprint")
    assert (run.code, set(run.statuses.values())) == (0, {"pass"})
    assert check(project, *BASELINE, edits="gain", contracts="fingerprint").code == 1


@pytest.mark.parametrize(
    ("edit", "kind", "tensor", "words"),
    [
        ("gain", "changed", "output", r"by about [\d.]+% of its size"),
        ("faint", "shifted", "output", "differs"),
        ("backward", "changed", "weight", "parameter gradients differ .* though the outputs do not"),
        ("rename", "signature", "kernel", "it was named weight. Only the name changed"),
        ("rename gain", "signature", "kernel", "could not be told"),
        ("shape", "signature", "weight", r"its shape was \[6, 6\]"),
        ("init", "initial_values", "weight", "spread"),
        ("second", "changed", "output", "differs"),
    ],
)
def test_an_edit_turns_the_gate_red_and_says_what_changed(project, accepted, edit, kind, tensor, words):
    run = check(project, *BASELINE, edits=edit)
    found = complaints(run)[0]
    assert (run.code, found["kind"], found["tensor"]) == (1, kind, tensor)
    assert re.search(words, found["message"]), found["message"]
    assert found.get("example") == (2 if edit == "second" else None)
    assert ("accept them" in run.out) == (edit != "backward")


def test_an_example_that_is_gone_is_no_longer_verified(project, accepted):
    run = check(project, *BASELINE, edits="one_example")
    assert run.code == 1 and "no longer measures the fingerprint of example 2" in run.out


def test_a_change_at_one_point_of_a_sweep_is_found(project):
    source = """
import numpy as np, gradgate
@gradgate.sweep(n=range(1, 9))
def case(n=2):
    return gradgate.layer(lambda x: (1 + (n == {})) * x, np.ones(n)).backward(lambda u, x: u)
"""
    project.write("checks/swept.py", source.format(0))
    assert check(project, *BASELINE, "--accept", "*", contracts="fingerprint").code == 0
    project.write("checks/swept.py", source.format(5) + "  # Of another length, so that it is compiled anew.")
    run = check(project, *BASELINE, contracts="fingerprint")
    assert (run.code, complaints(run)[0]["point"]) == (1, {"n": "5"})


def test_random_numbers_that_no_tensor_holds_are_never_taken_for_a_change(project):
    source = """
import os, numpy as np, gradgate
def case():
    x, gain = np.random.randn(2, 4)
    return gradgate.layer(lambda x: gain * x, x).backward(lambda u, x: gain * u)
"""
    project.write("checks/closure.py", source)
    check(project, *BASELINE, "--accept", "*")
    assert check(project, *BASELINE, "--seed", "3").code == 0
    project.write("checks/closure.py", source.replace("def case():", "def case():\n    np.random.randn(3)"))
    run = check(project, *BASELINE)
    assert (run.code, run.statuses["closure:case", "fingerprint"]) == (1, "inconclusive")


def test_the_offered_command_accepts_only_the_changed_case(project, accepted):
    before = accepted.read_text()
    offered = check(project, *BASELINE, edits="gain").out.splitlines()[-1]
    project.environment["EDITS"] = "gain second"
    run = project.paste(offered)
    assert run.code == 1 and "updated 1 case: layers:case_dense" in run.out
    assert [change["case"] for change in run.report["baseline"]["new_failures"]] == ["layers:case_sine"]
    assert before.partition("case_sine")[2] == accepted.read_text().partition("case_sine")[2] != ""
    assert check(project, *BASELINE, edits="gain").code == 0


def test_a_baseline_is_written_with_the_same_bytes_and_holds_nothing_of_the_machine(project, accepted):
    broken = "def case(): raise OSError(f'no {__file__} in process {__import__(\"os\").getpid()}')"
    project.write("checks/broken.py", broken)
    versions = []
    for target in ("checks", str(project.folder / "checks")):
        accepted.unlink()
        check(project, *BASELINE, "--accept", "*", edits="backward", target=target)
        versions.append(accepted.read_text())
    assert versions[0] == versions[1] and json.loads(versions[0])
    assert not re.search(r'seconds|replay|"/|\.py:|pröject|raise', versions[0])
    run = check(project, *BASELINE, "--accept", "*", edits="backward")
    assert (run.code, "nothing has changed" in run.out, accepted.read_text()) == (0, True, versions[0])


def test_accepting_keeps_what_the_run_left_out_and_removes_what_is_gone(project, accepted):
    before = accepted.read_text()
    assert check(project, *BASELINE, "--accept", "*", "--filter", "*sine", contracts="gradient").code == 0
    assert accepted.read_text() == before
    project.write("checks/layers.py", LAYERS.replace("def case_sine", "def sine"))
    assert check(project, *BASELINE).code == 1
    run = check(project, *BASELINE, "--accept", "*sine")
    assert run.code == 0 and "removed 1 case" in run.out and "sine" not in accepted.read_text()


@pytest.mark.parametrize("how", [["--accept", "*", "--baseline"], ["--json"]])
@pytest.mark.parametrize("place", ["baseline.json", "ci/baseline.json"])
def test_the_paths_of_a_baseline_work_from_any_folder(project, how, place):
    project.write("checks/layers.py", LAYERS)
    other = project.write("checks/other.py", LAYERS)
    (project.folder / "ci").mkdir()
    assert project.run("check", "checks", "--contract", "gradient", *how, place).code == 0
    command = f"cd checks && gradgate check layers.py --contract gradient --baseline ../{place}"
    run = project.finish(project.start("bash", "-c", command))
    assert run.code == 0 and "outside the selection 2" in run.out
    other.unlink()
    assert project.finish(project.start("bash", "-c", command)).code == 1


def test_a_merge_compares_and_accepts_what_its_shards_recorded(project, accepted):
    for index in "12":
        check(project, "--shard", f"{index}/2", edits="gain")
        os.rename(project.folder / "report.json", project.folder / f"{index}.json")
    merge = ["merge", "1.json", "2.json", *BASELINE]
    old = json.loads(accepted.read_text())
    project.write("baseline.json", old | {"versions": {"numpy": "1.0"}})
    run = project.run(*merge)
    assert run.code == 1 and "The baseline was written with numpy 1.0 (now " in run.out
    assert project.run(*merge, "--accept", "*dense").code == 0
    assert project.run(*merge).code == 0


def test_a_case_that_is_accepted_into_an_earlier_releases_baseline_is_gated_in_full(project):
    project.write("checks/layers.py", LAYERS)
    old = check(project, contracts="gradient").report | {"revision": 2}
    project.write("baseline.json", old)
    assert check(project, *BASELINE, edits="gain").code == 0
    check(project, *BASELINE, "--accept", "*dense")
    stored = json.loads((project.folder / "baseline.json").read_text())
    assert stored["earlier_release"]["renewed"] == ["layers:case_dense"]
    assert check(project, *BASELINE, edits="gain").code == 1
    check(project, *BASELINE, "--accept", "*")
    assert "earlier_release" not in (project.folder / "baseline.json").read_text()


def test_one_engine_is_held_against_anothers_fingerprint(project):
    assert project.check(*BASELINE, "--accept", "*", contracts="fingerprint").code == 0
    assert project.check(*BASELINE, "--engine", "twin", contracts="fingerprint").code == 0
    project.script("wrong - one")
    run = project.check(*BASELINE, "--engine", "twin", contracts="fingerprint")
    assert run.code == 1 and "the engine reference (now twin)" in run.out


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--accept", "*"], "needs --baseline"),
        ([*BASELINE, "--accept", "typo"], "matches no case"),
        ([*BASELINE, "--accept", "*", "--shard", "1/2"], "gradgate merge"),
        ([*BASELINE, "--accept", "*", "--set", "n=1"], "--set"),
        ([*BASELINE, "--accept", "*", "--json", "./baseline.json"], "is the baseline"),
        (["--baseline", "script", "--accept", "*"], "cannot read the baseline"),
    ],
)
def test_a_mistaken_accept_writes_nothing(project, flags, words):
    project.run("check", project.plugin, *flags).assert_refused(words)
    assert not (project.folder / "baseline.json").exists()
    assert (project.folder / "script").read_text() == "healthy - one"


def test_a_damaged_fingerprint_is_refused_with_its_place(project, accepted):
    project.write("baseline.json", accepted.read_text().replace('"results":[["output",', '"results":[[', 1))
    check(project, *BASELINE).assert_refused("'baseline.json'", "fingerprint", "expected a row")


MODULES = """
import os, torch
from torch import nn
from torch.utils.checkpoint import checkpoint

NEW = bool(os.environ.get("EDITS"))

class Block(nn.Module):
    def __init__(self, edit):
        super().__init__()
        self.edit = edit = edit if NEW else ""
        if edit == "harmless":
            self.register_buffer("cache", torch.randn(3), persistent=False)
        self.embed, self.up = nn.Embedding(30, 6), nn.Linear(6, 6)
        self.act = nn.GELU("tanh" if edit == "activation" else "none")
        self.norm = nn.BatchNorm1d(6, momentum=0.2 if edit == "momentum" else 0.1)
        self.drop = nn.Dropout(0.2 if edit == "dropout" else 0.1)
        self.up.bias.requires_grad_(edit != "frozen")

    def forward(self, tokens):
        x = self.norm(self.act(self.up(self.embed(tokens))))
        return checkpoint(self.drop, x, use_reentrant=False) if self.edit == "harmless" else self.drop(x)
"""
MODULE_EDITS = {
    "harmless": None,
    "activation": ("changed", "output", "act"),
    "momentum": ("changed", "output", None),
    "dropout": ("changed", "output", None),
    "frozen": ("signature", "up.bias", None),
}


def test_edits_of_a_torch_module_are_told_from_a_refactor(project):
    cases = (f"def case_{edit}(): return Block({edit!r}), torch.randint(30, (16,))" for edit in MODULE_EDITS)
    pinned = "def case_fixed_seed(): return torch.manual_seed(0) and case_harmless()"
    project.write("checks/blocks.py", "\n".join([MODULES, *cases, pinned]))
    check(project, *BASELINE, "--accept", "*", contracts="fingerprint")
    seen = {}
    for result in check(project, *BASELINE, edits="new", contracts="fingerprint").results:
        found = result["findings"][0]
        blamed = found["kind"], found["tensor"], found.get("stage")
        seen[result["case"].removeprefix("blocks:case_")] = None if result["status"] == "pass" else blamed
    assert seen == MODULE_EDITS | {"fixed_seed": None}
