"""PyTorch layers on other devices. Each run is a process of its own, which has room for one backend."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from command import run_check
from gradgate._adapter.errors import Unsupported
from gradgate._torch.devices import bridge

HERE = Path(__file__).parent
EXAMPLE = HERE.parents[1] / "examples/python/torch_layers.py"
TOY = ["--load", HERE / "backends/toy_backend.py", "--jobs", "1"]
BRIDGE = Path(shutil.which("gradgate")).parents[1] / "lib/libgradgate_bridge.so"

needs_bridge = pytest.mark.skipif(not BRIDGE.exists(), reason="this build has no LibTorch")


def statuses(run):
    return {(r["case"].partition(":")[2], r["engine"], r["contract"]): r["status"] for r in run.results}


@needs_bridge
def test_the_example_passes_on_every_engine(tmp_path):
    run = run_check(tmp_path, EXAMPLE, "--engine", "reference,cpu,vulkan", "--jobs", "1")
    assert run.code == 0, run.text
    for engine in ("cpu", "vulkan"):
        for contract in ("gradient", "parity", "residency", "clone", "serialize"):
            assert statuses(run)["case", engine, contract] == "pass"
    assert not any(result["fallbacks"] for result in run.results)


@needs_bridge
def test_the_engines_match_pytorch_at_ties_and_edges(tmp_path):
    options = ["--engine", "cpu,vulkan", "--contract", "parity", "--jobs", "1"]
    run = run_check(tmp_path, HERE / "engine_cases.py", *options)
    assert set(statuses(run).values()) == {"pass"}, run.text
    fallbacks = {result["case"].partition(":")[2]: result["fallbacks"] for result in run.results}
    assert "aten::_fft_r2c" in fallbacks["case_fourier"]
    assert fallbacks["case_distances_with_ties"] == []


COUNTED = """
import gradgate, torch
from gradgate._torch.devices import bridge

def case():
    return gradgate.layer(torch.nn.Linear(512, 512, bias=False), torch.randn(4, 512)).keep_precision()

result = gradgate.Checker(contracts="gradient", engines="cpu").check(case)["gradient"]
print(result.status, bridge.load().traffic() / result.evaluations / (4 * 512 * 512))
"""


@needs_bridge
def test_a_weight_with_no_float64_twin_is_checked_on_its_device():
    status, copies_for_each_forward = subprocess.check_output([sys.executable, "-c", COUNTED]).split()
    assert status == b"pass"
    assert 0 < float(copies_for_each_forward) < 0.1


def test_engines_built_for_another_pytorch_are_refused_unloaded(tmp_path):
    library = tmp_path / "bridge.so"
    with pytest.raises(Unsupported, match="build gradgate from source"):
        bridge.require_match(library)
    library.write_bytes(b"\0@(#)gradgate engines built with PyTorch 1.2.3, C++11 ABI 1\0")
    with pytest.raises(Unsupported, match=r"built with PyTorch 1\.2\.3.*but this is PyTorch 2"):
        bridge.require_match(library)


def test_operators_finds_the_faults_of_a_backend_and_names_its_fallbacks(tmp_path):
    names = ["sigmoid", "floor", "tanh", "sin", "nn.Linear", "nn.functional.dropout", "nn.CTCLoss"]
    names += ["__rpow__", "broadcast_shapes", "argmax"]  # With NaN, with no tensor, and with no slope.
    filters = [word for name in names for word in ("--filter", f"operators:{name}")]
    run = run_check(tmp_path, "operators", "--engine", "toy", *TOY, *filters)
    assert run.code == 1, run.text
    failed = {(r["case"], r["contract"]): r["findings"][0] for r in run.failures()}
    assert failed.keys() == {
        ("operators:sigmoid", "gradient"),
        ("operators:sigmoid", "parity"),
        ("operators:floor", "parity"),
    }
    assert failed["operators:sigmoid", "parity"]["stage"] == "aten::sigmoid_backward"
    results = {(r["case"].partition(":")[2], r["contract"]): r for r in run.results}
    assert results["tanh", "gradient"]["status"] == results["nn.Linear", "gradient"]["status"] == "pass"
    assert "warning" not in {finding["severity"] for finding in results["argmax", "gradient"]["findings"]}
    assert "aten::sin" in results["sin", "parity"]["fallbacks"]
    assert "aten::tanh" not in results["tanh", "parity"]["fallbacks"]
    # Its gradient is right only through a log_softmax, on the CPU too.
    assert "PyTorch's own" in results["nn.CTCLoss", "gradient"]["reason"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--engine", "toy", "--device", "3", *TOY], "there is no toy:3"),
        (["--engine", "vulkan", *TOY], "'toy' has taken it"),
        (["--engine", "xpu:7"], "XPU device"),
        (["--load", "no_such_backend"], "cannot load no_such_backend"),
    ],
)
def test_an_engine_that_cannot_run_says_why(tmp_path, options, cause):
    run = run_check(tmp_path, EXAMPLE, *options)
    assert run.code == 2
    assert cause in run.text


ONE_FITS = """
import fcntl, torch
memory = open("memory", "w")

def double(x):
    try:
        fcntl.flock(memory, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError:
        raise torch.OutOfMemoryError("the device is out of memory") from None
    return 2 * x

def case_first(): return double, torch.randn(3)
def case_second(): return double, torch.randn(3)
"""


@needs_bridge
def test_the_workers_become_as_few_as_the_memory_of_the_device_holds(tmp_path):
    (tmp_path / "cases.py").write_text(ONE_FITS)
    run = run_check(tmp_path, "cases.py", "--engine", "cpu", "--contract", "parity", "--jobs", "2")
    assert [result["status"] for result in run.results] == ["pass", "pass"], run.text
