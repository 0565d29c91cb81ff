"""A float atomic needs the feature of the memory that it works on, and no other."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

SHADER = """#version 450
#extension GL_EXT_shader_atomic_float : require
layout(local_size_x = 4) in;
layout(binding = 0) readonly buffer X { float x[]; };
layout(binding = 1) buffer Y { float y[]; };
shared float total;
void main() {
  uint i = gl_LocalInvocationIndex;
  if (i == 0) total = 0;
  barrier();
  atomicAdd(SUM, x[i]);
  barrier();
  y[i] += total;
}
"""


@pytest.mark.parametrize("lacks", ["Shared", "Buffer"])
@pytest.mark.parametrize("uses", ["Shared", "Buffer"])
def test_a_lack_is_an_error_only_where_the_shader_adds(tmp_path, uses, lacks):
    mock = Path(os.environ["GRADGATE_BUILD"]) / "tests/libatomics_driver.so"
    files = {
        "driver.json": {
            "file_format_version": "1.0.0",
            "ICD": {"library_path": str(mock), "api_version": "1.3.0"},
        },
        "sum.gradgate.json": {
            "tensors": {"x": {"role": "constant", "shape": [4]}, "y": {"role": "output", "shape": [4]}},
            "forward": [{"clear": "y"}, {"shader": "sum.comp", "bindings": ["x", "y"], "groups": [1]}],
        },
    }
    for name, contents in files.items():
        (tmp_path / name).write_text(json.dumps(contents))
    (tmp_path / "sum.comp").write_text(SHADER.replace("SUM", "total" if uses == "Shared" else "y[0]"))
    driver = {
        "VK_DRIVER_FILES": str(tmp_path / "driver.json"),
        "MOCK_DRIVER": str(Path(sys.prefix) / "lib/libvulkan_lvp.so"),
        "MOCK_LACKS": lacks,
    }
    command = ["gradgate", "check", "sum.gradgate.json", "--contract", "memory", "--jobs", "1"]
    run = subprocess.run(command, cwd=tmp_path, env=os.environ | driver, capture_output=True, text=True)
    assert run.returncode == (uses == lacks), run.stdout + run.stderr
    assert (f"the device lacks shader{uses}Float32AtomicAdd" in run.stdout) == (uses == lacks)
