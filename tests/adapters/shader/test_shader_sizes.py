"""Shaders at other sizes than they were tried at: of subgroups, and of tensors."""

import json

import jsonschema
import pytest

HEAD = """#version 450
#extension GL_KHR_shader_subgroup_arithmetic : require
layout(local_size_x = 64) in;
layout(binding = 0) buffer X { float x[]; };
layout(binding = 1) buffer Y { float y[]; };
"""
# Ways to sum over the work group.
SUMS = {
    "any_size": """shared float part[64];
        float total(float v) { v = subgroupAdd(v); if (subgroupElect()) part[gl_SubgroupID] = v; barrier();
          v = 0; for (uint k = 0; k < gl_NumSubgroups; ++k) v += part[k]; return v; }""",
    "two_warps": """shared float part[2];
        float total(float v) { v = subgroupAdd(v); if (subgroupElect()) part[gl_SubgroupID] = v; barrier();
          v = 0; for (uint k = 0; k < gl_NumSubgroups; ++k) v += part[k]; return v; }""",
    "lanes_of_32": """shared float part[2];
        float total(float v) { v = subgroupAdd(v); if (subgroupElect()) part[gl_LocalInvocationID.x / 32] = v;
          barrier(); return part[0] + part[1]; }""",
    "loop": "float total(float v) { v = 0; for (int k = 0; k < 64; ++k) v += x[k]; return v; }",
}


def centring(folder, forward, backward):
    """A manifest whose forward and backward subtract the mean, each with its own way to sum."""
    for name, code in (("forward", forward), ("backward", backward)):
        main = "\nvoid main() { uint i = gl_LocalInvocationID.x; y[i] = x[i] - total(x[i]) / 64; }"
        (folder / f"{name}.comp").write_text(HEAD + code + main)
    content = {
        "tensors": {"x": {"role": "input", "shape": [64]}, "y": {"role": "output", "shape": [64]}},
        "forward": [{"shader": "forward.comp", "bindings": ["x", "y"], "groups": [1]}],
        "backward": [{"shader": "backward.comp", "bindings": ["grad(y)", "grad(x)"], "groups": [1]}],
    }
    (folder / "centre.gradgate.json").write_text(json.dumps(content))
    return folder / "centre.gradgate.json"


CONTRACTS = ("--contract", "gradient", "--contract", "memory")


@pytest.mark.parametrize("name", ["two_warps", "lanes_of_32"])
def test_code_for_subgroups_of_32_is_not_blamed_at_another_size(installation, tmp_path, name):
    run = installation.check(centring(tmp_path, SUMS[name], SUMS["loop"]), *CONTRACTS)
    assert len(run.results) == 2, run.output
    for result in run.results:
        assert result["status"] == "pass" or "depend on the size of subgroups" in result["reason"], run.output
        assert all(finding["severity"] != "failure" for finding in result["findings"])
        if result["status"] == "inconclusive":
            assert "other_device" in [finding.get("exemption") for finding in result["findings"]]
            assert result["reason"].endswith('say which with "subgroup_size" in the manifest')


def test_code_for_any_size_passes_and_has_no_excuse_for_a_fault(installation, tmp_path):
    right = SUMS["any_size"]
    run = installation.check(centring(tmp_path, right, right), *CONTRACTS, "--strict")
    assert run.code == 0, run.output
    run = installation.check(centring(tmp_path, right, right.replace("return v", "return 2 * v")), *CONTRACTS)
    assert list(run.failures()) == [("centre", "gradient")] and run.statuses("gradient") == {"fail"}
    run = installation.check(centring(tmp_path, right, right.replace("barrier();", "")), *CONTRACTS)
    assert run.statuses("memory") == {"fail"}


def test_a_sweep_finds_the_smallest_size_at_which_a_tail_is_dropped(installation, tmp_path):
    main = "void main() { uint i = gl_GlobalInvocationID.x; if (i < y.length()) y[i] = x[i]; }"
    (tmp_path / "copy.comp").write_text(HEAD + main)
    schema = json.loads((installation.prefix / "share/gradgate/schemas/manifest.schema.json").read_text())

    def swept(groups):
        content = {
            "sweep": {"n": {"from": 64, "to": 128, "step": 32}},
            "tensors": {"x": {"role": "constant", "shape": ["n"]}, "y": {"role": "output", "shape": ["n"]}},
            "forward": [{"shader": "copy.comp", "bindings": ["x", "y"], "groups": [groups]}],
        }
        jsonschema.validate(content, schema)
        (tmp_path / "copy.gradgate.json").write_text(json.dumps(content))
        (result,) = installation.check(tmp_path / "copy.gradgate.json", "--contract", "memory").results
        return result

    assert swept("ceil(n / 64)")["status"] == "pass"
    result = swept("n // 64")
    assert result["status"] == "fail"
    assert "n=96" in result["replay"]
