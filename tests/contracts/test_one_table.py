"""Only the verdict table sets a status or a severity, and each of its exemptions has a test."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PRODUCT = ("adapters", "cli", "contracts", "harness", "python", "reports", "runner")
SETS_A_VERDICT = re.compile(
    r"""[.>](status|severity)\s*=(?!=)[^;,]*\b(Status|Severity)::"""
    r"""|"(status|severity)"(:|\] =) "(pass|fail|error|inconclusive|known_failure|failure|warning|note)\""""
)


def sources(*folders):
    return [
        file
        for folder in folders
        for file in (ROOT / folder).rglob("*")
        if file.suffix in (".cpp", ".h", ".py")
    ]


@pytest.mark.parametrize(
    "line",
    [
        "result.status = first ? Status::error : Status::skipped;",
        "return {.severity = Severity::warning,",
        'result | {"status": "known_failure"}',
    ],
)
def test_the_search_knows_a_verdict(line):
    assert SETS_A_VERDICT.search(line)


def test_no_other_file_sets_a_verdict():
    setting = [file for file in sources(*PRODUCT) if SETS_A_VERDICT.search(file.read_text())]
    assert setting == [ROOT / "harness/verdict/table.cpp"]


def test_each_exemption_is_named_by_a_test():
    names = re.findall(r"GRADGATE_EXEMPTION\((\w+),", (ROOT / "harness/verdict/exemptions.def").read_text())
    tests = "".join(file.read_text() for file in sources("tests"))
    assert names and [name for name in names if f'"{name}"' not in tests] == []
