"""Faults, each beside its repaired twin, and layers that are awkward but right.

A file in planted/ has the fault in `case`, the twin in `fixed`, and its model-labelled verdict in EXPECT.
If the fault needs a declaration, they are `declared` and `declared_fixed`.
"""

import runpy
from pathlib import Path

import gradgate
import pytest

FILES = sorted(Path(__file__).with_name("planted").glob("*.py"))


def complaints(report):
    return [result for result in report.results if result.status in ("fail", "error", "inconclusive")]


def warnings_of(result):
    return [finding for finding in result.findings if finding.severity == "warning"]


@pytest.mark.parametrize("file", FILES, ids=lambda file: file.stem)
def test_the_fault_is_caught_and_its_twin_is_clean(file):
    names = runpy.run_path(str(file))
    expected = names["EXPECT"]
    owners = expected.get("contract", [])
    if expected["verdict"] == "pass":
        for name in (name for name in names if name.startswith("case") or name == "declared"):
            report = gradgate.check(names[name])
            assert report.ok and not complaints(report), report
            if expected.get("quiet"):
                assert not any(map(warnings_of, report.results)), report
            else:
                assert report["gradient"].status == "pass", report
        return
    if expected.get("needs") == "declaration":
        names |= {"case": names["declared"], "fixed": names["declared_fixed"]}
    report = gradgate.check(names["case"])
    caught = [
        result
        for result in report.results
        if result.contract in ([owners] if isinstance(owners, str) else owners)
        and (result.status == "fail" or (expected["verdict"] == "warn" and warnings_of(result)))
    ]
    assert caught, report
    if "tensor" in expected:
        assert expected["tensor"] in {finding.tensor for result in caught for finding in result.findings}
    if "fixed" in names:
        twin = gradgate.check(names["fixed"])
        assert not complaints(twin) and not warnings_of(twin[caught[0].contract]), twin
