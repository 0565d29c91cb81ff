"""What a GPU would show, on a mock with CUDA's manners. Each run is a process of its own."""

from pathlib import Path

from command import run_check
from gradgate._torch.devices import engines

HERE = Path(__file__).parent
MOCK = ["--load", HERE / "backends/mock_gpu.py", "--jobs", "1"]


def statuses(run):
    return {(r["case"].partition(":")[2], r["contract"]): r["status"] for r in run.results}


def test_correct_layers_pass(tmp_path):
    contracts = "gradient,parity,finite,batch,shapes,residency,serialize"
    run = run_check(tmp_path, HERE / "gpu/correct.py", *MOCK, "--engine", "gpu", "--contract", contracts)
    assert run.code == 0, run.text
    for contract in ("gradient", "parity", "residency"):
        assert {status for (_, each), status in statuses(run).items() if each == contract} == {"pass"}, (
            run.text
        )


def test_a_kernel_that_needs_the_device_is_checked_in_float64_there(tmp_path):
    run = run_check(tmp_path, HERE / "gpu/faulty.py", *MOCK, "--engine", "gpu", "--contract", "gradient")
    assert set(statuses(run).values()) == {"fail"}, run.text


def test_a_lost_device_is_found_by_trying_it_and_costs_one_result(tmp_path):
    run = run_check(tmp_path, HERE / "gpu/lost.py", *MOCK, "--contract", "gradient")
    errors = run.failures()
    assert [each["status"] for each in run.results] == ["error"] * 5 + ["pass"], run.text
    assert [each["case"] for each in errors if "was lost" in each["reason"]] == ["lost:case_c_asserts"]
    assert all("out of bounds" in each["reason"] for each in errors[1:4])


def test_each_rank_takes_a_device_of_its_own(monkeypatch):
    monkeypatch.setenv("LOCAL_RANK", "1")
    assert engines._chosen(["A100", "H100"], None) == 1
    monkeypatch.setenv("GRADGATE_DEVICE", "a100")
    assert engines._chosen(["A100", "H100"], None) == 0


MISALIGNED = """
import sys, torch

def four_at_a_time(x):
    if x.shape[-1] % 4:
        sys.modules["mock_gpu"].fault("misaligned address")
    return x.sin()

def case_a(): return four_at_a_time, torch.randn(3, 8).to("gpu")
def case_b(): return torch.cos, torch.randn(3).to("gpu")
"""


def test_a_size_that_loses_the_device_is_named_and_the_next_case_passes(tmp_path):
    (tmp_path / "cases.py").write_text(MISALIGNED)
    run = run_check(tmp_path, "cases.py", *MOCK, "--contract", "shapes")
    assert [each["status"] for each in run.results] == ["error", "pass"], run.text
    assert "length" in run.text and "misaligned address" in run.text
