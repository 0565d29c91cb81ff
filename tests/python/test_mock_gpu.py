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
