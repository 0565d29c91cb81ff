"""Re-creations of publicly reported faults and false alarms. Each file's EXPECT is model-labelled."""

import runpy
from pathlib import Path

import gradgate
import pytest

FILES = {
    path.stem: runpy.run_path(str(path)) for path in sorted(Path(__file__).with_name("cases").glob("*.py"))
}
FAULTS = [name for name, file in FILES.items() if file["EXPECT"]["verdict"] == "fail"]
CORRECT = [(name, "fixed" if name in FAULTS else "case") for name in FILES]


@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_is_caught_by_its_contract_and_blamed_on_its_tensor(name):
    expected = FILES[name]["EXPECT"]
    report = gradgate.check(FILES[name]["case"])
    result = report[expected["contract"]]
    assert result.status == "fail", report
    if "tensor" in expected:
        assert expected["tensor"] in [finding.tensor for finding in result.findings], report


@pytest.mark.parametrize(("name", "function"), CORRECT)
def test_a_correct_layer_is_clean(name, function):
    gradgate.assert_ok(FILES[name][function])
