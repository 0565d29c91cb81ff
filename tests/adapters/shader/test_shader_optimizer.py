"""An optimiser's update, from a manifest."""

import json
import shutil
import sys

import pytest


def edited(installation, tmp_path, edit=lambda content: None, old="", new=""):
    """Without the reference, which would cost an import of PyTorch."""
    folder = shutil.copytree(installation.examples / "shader/adamw", tmp_path / "adamw")
    path, source = folder / "adamw.gradgate.json", (folder / "adamw.comp").read_text()
    content = json.loads(path.read_text())
    del content["reference"]
    edit(content)
    path.write_text(json.dumps(content))
    assert old in source
    (folder / "adamw.comp").write_text(source.replace(old, new))
    return path


def test_the_example_passes_and_its_twin_fails_parity(installation):
    manifests = [f"shader/adamw/adamw{twin}.gradgate.json" for twin in ("", "_broken")]
    run = installation.check(*manifests, "--python", sys.executable, "--strict", "--jobs", "1")
    healthy = {result["contract"]: result["status"] for result in run.results if result["case"] == "adamw"}
    assert healthy == dict.fromkeys(["finite", "parity", "training", "memory", "options"], "pass"), run.output
    assert set(run.failures()) == {("adamw_broken", "parity")}


@pytest.mark.parametrize(
    ("old", "new", "contract", "kind"),
    [
        ("if (i >= n) return;", "", "memory", "out_of_bounds"),
        (" + 1e-8", "", "finite", "nan"),
        ("weight_decay * weight[i]", "0.1 * weight[i]", "options", "inert"),
    ],
)
def test_a_planted_fault_fails_its_contract(installation, tmp_path, old, new, contract, kind):
    run = installation.check(edited(installation, tmp_path, old=old, new=new), "--contract", contract)
    assert run.failures()["adamw", contract][0]["kind"] == kind, run.output


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (lambda content: content["tensors"].pop("gradient"), 'one "input" that is its gradient'),
        (lambda content: content["tensors"]["weight"].update(shape=[24]), "gradgate chooses the size"),
        (lambda content: content.update(constants={"step": 1}), 'gradgate gives "step" its value'),
        (lambda content: content.update(constants={"lr": 1}), "defines this name too"),
        (lambda content: content.update(forward=content["update"]), "forward"),
        (lambda content: content.pop("lr"), 'unknown name "lr"'),
    ],
)
def test_a_mistake_in_the_manifest_is_refused_with_its_cause(installation, tmp_path, edit, cause):
    run = installation.check(edited(installation, tmp_path, edit))
    assert (run.code, cause in run.output) == (2, True), run.output
