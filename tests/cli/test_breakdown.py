"""Running out of memory and losing a device are errors, and cost one result."""

import json
import os
import sys
from pathlib import Path

GREEDY = """
import os
import numpy as np
import gradgate

def double(x):
    print(os.getpid(), file=open("workers", "a"))
    if x.dtype == np.float64:
        np.empty(2**45)
    return 2 * x

def case():
    return gradgate.layer(double, np.ones(3, np.float32)).backward(lambda upstream, x: 2 * upstream)
"""


def test_memory_that_runs_out_in_float64_is_not_a_lack_of_float64(project):
    project.write("greedy.py", GREEDY)
    run = project.reporting("check", "greedy.py", "--contract", "gradient,purity", "--jobs", "1")
    assert [result["status"] for result in run.results] == ["error", "pass"]
    assert "MemoryError" in run.results[0]["reason"]
    assert len(set((project.folder / "workers").read_text().split())) == 2


def test_a_lost_device_costs_one_result(project, root):
    mock = Path(os.environ["GRADGATE_BUILD"]) / "tests/libmock_driver.so"
    driver = {"file_format_version": "1.0.0", "ICD": {"library_path": str(mock), "api_version": "1.3.0"}}
    project.environment |= {
        "VK_DRIVER_FILES": str(project.write("driver.json", json.dumps(driver))),
        "MOCK_DRIVER": str(Path(sys.prefix) / "lib/libvulkan_lvp.so"),
        "MOCK_ONCE": str(project.folder / "lost"),
        "MOCK_LOSE": "30",
    }
    run = project.reporting("check", root / "examples/shader/softmax/softmax.gradgate.json", "--jobs", "1")
    (lost,) = [result for result in run.results if result["status"] not in ("pass", "skipped")]
    assert lost["status"] == "error" and "device was lost" in lost["reason"]
