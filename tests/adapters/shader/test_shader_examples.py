"""The shader examples, checked as a user would."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import jsonschema
import pytest

ROOT = Path(__file__).resolve().parents[3]
SCHEMA = jsonschema.Draft202012Validator(
    json.loads((ROOT / "reports/schemas/manifest.schema.json").read_text())
)
EXAMPLES = ROOT / "examples/shader"


def manifest(name, twin=""):
    return f"shader/{name}/{name}{twin}.gradgate.json"


def wrong_gradients(installation, name):
    """The one failing finding of each case that fails, where nothing but `gradient` does."""
    run = installation.check(manifest(name, "_broken"))
    assert run.code == 1, run.output
    assert {contract for _, contract in run.failures()} == {"gradient"}
    return {case.split("/")[1]: finding for (case, _), (finding,) in run.failures().items()}


def edited(installation, name, edit):
    original = installation.examples / manifest(name)
    content = json.loads(original.read_text())
    edit(content)
    copy = original.with_name("edited.gradgate.json")
    copy.write_text(json.dumps(content))
    return copy


@pytest.mark.parametrize("name", ["dense", "softmax", "bilinear"])
def test_a_healthy_example_passes_without_a_warning(installation, name):
    run = installation.check(manifest(name), "--strict")
    assert run.code == 0, run.output
    assert run.statuses("gradient") == run.statuses("memory") == {"pass"}


def test_the_broken_dense_layer_is_wrong_in_its_border_tile(installation):
    findings = wrong_gradients(installation, "dense")
    assert set(findings) == {"k=7,m=5,n=11", "k=13,m=19,n=18"}
    for finding in findings.values():
        assert (finding["tensor"], finding["kind"]) == ("weight", "localised")
        assert finding["index"][0] >= finding["shape"][0] // 8 * 8


def test_the_broken_softmax_is_wrong_at_every_size(installation):
    findings = wrong_gradients(installation, "softmax")
    assert [(finding["tensor"], len(finding["index"])) for finding in findings.values()] == [("x", 2)] * 3


def test_the_broken_sampling_is_wrong_at_the_edge(installation):
    findings = wrong_gradients(installation, "bilinear")
    assert len(findings) == 2
    for finding in findings.values():
        assert finding["tensor"] == "image"
        assert any(
            at in (0, length - 1) for at, length in zip(finding["index"], finding["shape"], strict=True)
        )


def test_the_float16_example_passes_and_its_racy_twin_fails_memory(installation):
    run = installation.check(manifest("rms_norm"))
    assert run.code == 0, run.output
    assert run.statuses("gradient") == run.statuses("memory") == {"pass"}
    run = installation.check(manifest("rms_norm", "_racy"), "--contract", "memory")
    assert run.statuses("memory") == {"fail"}
    for (finding,) in run.failures().values():
        assert (finding["kind"], finding["tensor"]) == ("race", "partial")
        assert "row.glsl:18" in finding["message"] and "row.glsl:21" in finding["message"]


def test_each_barrier_of_the_examples_is_missed_when_it_is_removed(installation, tmp_path):
    manifests = []
    for source in sorted(EXAMPLES.glob("*/*.glsl")):
        name, text = source.parent.name, source.read_text()
        for found in re.finditer(r"\bbarrier\(\);", text):
            folder = shutil.copytree(source.parent, tmp_path / f"{name}{found.start()}")
            (folder / source.name).write_text(text[: found.start()] + text[found.end() :])
            content = json.loads((folder / f"{name}.gradgate.json").read_text())
            content.update(name=folder.name, sizes=content["sizes"][-1:])
            manifests.append(folder / "planted.gradgate.json")
            manifests[-1].write_text(json.dumps(content))
    failures = installation.check(*manifests, "--contract", "memory").failures()
    assert len(failures) == len(manifests) == 7
    assert all(findings[0]["kind"] == "race" for findings in failures.values())


@pytest.mark.parametrize(("debug", "words"), [("-gVS", "at row.glsl:18"), ("-g0", "with -g to see")])
def test_a_race_in_spirv_has_its_line_if_the_compiler_kept_it(installation, tmp_path, debug, words):
    folder = shutil.copytree(EXAMPLES / "rms_norm", tmp_path / "rms_norm")
    command = ["glslang", "--target-env", "vulkan1.1", debug, "-DRACY", "backward.comp", "-o", "backward.spv"]
    subprocess.run([*command, "-P#extension GL_GOOGLE_include_directive : enable"], cwd=folder, check=True)
    path = folder / "rms_norm.gradgate.json"
    content = json.loads(path.read_text())
    content["backward"][0].update(shader="backward.spv", push_constants=[64, 1e-5])
    path.write_text(json.dumps({**content, "sizes": content["sizes"][:1]}))
    ((finding,),) = installation.check(path, "--contract", "memory").failures().values()
    assert words in finding["message"] + finding["hint"]


def engine_kernel(folder, kernel, shape, strides, arguments, invocations, variant=1, indices=False):
    """A manifest that launches one kernel of the Vulkan engine as the engine does."""
    tensors = {name: {"role": "constant", "shape": [256], "packed": True} for name in "ab"}
    tensors["c"] = {"role": "buffer", "shape": [256], "packed": True}
    tensors["out"] = {"role": "output", "shape": [256], "packed": True}
    if indices:
        tensors["b"].update(dtype="int32", range=[0, 7])
    parameters = {
        "invocations": invocations,
        "rank": len(shape),
        "arguments": arguments,
        "strides": [*strides, *[0] * (48 - len(strides))],
        "shape": [*shape, *[0] * (12 - len(shape))],
        "*": 0,
    }
    step = {
        "shader": str(ROOT / f"engines/vulkan/shaders/{kernel}.comp"),
        "bindings": ["out", "a", "b", "c", parameters],
        "specialization": {"1": variant, "kind2": 2 if indices else 0},
        "groups": [2],
    }
    path = folder / f"{kernel}{strides[0]}.gradgate.json"
    path.write_text(json.dumps({"tensors": tensors, "forward": [{"clear": "out"}, step]}))
    return path


def test_the_kernels_of_the_vulkan_engine_race_only_if_their_outputs_overlap(installation, tmp_path):
    rows = [8, 8, 8, 0, 1, 1, 1, 0]
    run = installation.check(
        engine_kernel(tmp_path, "reduce", [4, 64], [32, 64, 0, 0, 0, 1, 0, 0], [1, 64, 32, 0], 128),
        engine_kernel(tmp_path, "scan", [32, 8], rows, [0, 8, 0, 0], 32),
        engine_kernel(
            tmp_path, "matmul", [1, 15, 15], [1, 0, 0, 0, 15, 9, 1, 0, 1, 1, 9, 0], [9, 0, 0, 0], 64, 2
        ),
        engine_kernel(tmp_path, "gather", [16, 8], [8, 8, 8, 0, 1, 0, 1, 0], [0, 0, 8, 1], 128, indices=True),
        engine_kernel(tmp_path, "scatter", [32, 8], [8, 8, 8, 0, 0, 1, 1, 0], [0, 8, 8, 1], 32, indices=True),
        engine_kernel(tmp_path, "scatter", [32, 8], [0, 8, 8, 0, 0, 1, 1, 0], [0, 8, 8, 1], 32, indices=True),
        *("--contract", "memory"),
    )
    assert [result["status"] for result in run.results].count("pass") == 5, run.output
    assert [finding["kind"] for finding in run.failures()["scatter0", "memory"]] == ["race"]


@pytest.mark.parametrize("name", ["softmax", "rms_norm"])
def test_a_scaffold_binds_the_tensors_as_the_example_does(installation, name):
    folder = installation.examples / "shader" / name
    command = [installation.prefix / "bin/gradgate", "scaffold", "forward.comp", "backward.comp"]
    text = subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stdout
    scaffold, example = json.loads(text), json.loads((folder / f"{name}.gradgate.json").read_text())
    SCHEMA.validate(scaffold)
    for step in ("forward", "backward"):
        assert list(scaffold[step][0]["bindings"].values()) == example[step][0]["bindings"]
        scaffold[step][0]["groups"] = [1]
    (folder / "scaffold.gradgate.json").write_text(json.dumps(scaffold))
    run = installation.check(folder / "scaffold.gradgate.json", "--contract", "gradient")
    assert run.statuses("gradient") == {"pass"}, run.output


def test_a_missing_clear_fails_memory_alone(installation):
    run = installation.check(edited(installation, "bilinear", lambda content: content["backward"].pop(0)))
    assert run.code == 1
    blamed = {
        (contract, f["kind"], f["tensor"]) for (_, contract), found in run.failures().items() for f in found
    }
    assert blamed == {("memory", "uninitialised", "grad(image)")}


def test_a_python_reference_adds_parity_and_sees_a_wrong_forward(installation):
    pytest.importorskip("gradgate")
    pytest.importorskip("torch")
    path = edited(installation, "dense", lambda content: content.update(reference={"target": "reference.py"}))
    run = installation.check(path, "--python", sys.executable)
    assert run.code == 0, run.output
    assert run.statuses("parity") == run.statuses("gradient") == {"pass"}

    reference = path.with_name("reference.py")
    path.with_name("leaky.py").write_text(reference.read_text().replace("torch.relu", "torch.nn.LeakyReLU()"))
    path = edited(
        installation, "dense", lambda content: content.update(reference={"target": "leaky.py:case"})
    )
    run = installation.check(path, "--python", sys.executable, "--contract", "parity")
    assert run.statuses("parity") == {"fail"}


def test_a_registered_cpp_case_serves_as_the_reference(installation):
    if not (installation.prefix / "lib/libgradgate_catalogue.so").exists():
        pytest.skip("built without LibTorch")

    def edit(content):
        content["sizes"] = [{"rows": 6, "columns": 7}]
        content["reference"] = {"target": "catalogue", "case": "torch/softmax"}
        for tensor in content["tensors"].values():
            tensor["shape"] = [2, 3, 7]

    run = installation.check(edited(installation, "softmax", edit))
    assert run.code == 0, run.output
    assert run.statuses("parity") == {"pass"}


@pytest.mark.parametrize("path", sorted(EXAMPLES.glob("*/*.gradgate.json")), ids=lambda path: path.name)
def test_the_schema_accepts_each_example(path):
    SCHEMA.validate(json.loads(path.read_text()))


@pytest.mark.parametrize(
    "edit",
    [
        lambda content: content.update(foward=[]),
        lambda content: content.update(sizes=[]),
        lambda content: content["tensors"]["x"].update(role="weight"),
        lambda content: content["tensors"]["y"].update(range=[0, 1]),
        lambda content: content["forward"][0].pop("groups"),
        lambda content: content["forward"][0].update(groups=[1, 1, 1, 1]),
        lambda content: content["forward"][0].update(clear="y"),
    ],
)
def test_the_schema_and_the_command_refuse_the_same_mistakes(installation, edit):
    path = edited(installation, "softmax", edit)
    assert not SCHEMA.is_valid(json.loads(path.read_text()))
    run = installation.check(path)
    assert run.code == 2
    assert path.name in run.output
