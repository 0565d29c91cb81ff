"""The manual lists exactly the kinds, exemptions and contracts that the source defines."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs/contracts.md").read_text()


def found(pattern, file):
    matches = re.findall(pattern, (ROOT / file).read_text())
    assert matches
    return matches


def test_the_kinds():
    listed = re.findall(r"^\| `(\w+)` \| (\w+) \| (.*) \|$", PAGE.partition("## Kinds of finding")[2], re.M)
    assert listed == found(r'GRADGATE_KIND\((\w+), (\w+), "(.*)"\)', "harness/subject/kinds.def")


def test_the_exemptions():
    listed = re.findall(r"^\| `(\w+)` \| (warning|note) \| (.*) \|$", PAGE.partition("## gradient")[0], re.M)
    assert listed == found(r'GRADGATE_EXEMPTION\((\w+), (\w+), "(.*)"\)', "harness/verdict/exemptions.def")


def test_the_contracts():
    overview = PAGE.partition("| Runs |")[2].partition("\n\n")[0]
    listed = re.findall(r"\[(\w+)\]\(#\1\)", overview)
    assert all(f"\n## {name}\n" in PAGE for name in listed)
    listed += re.findall(r"`(\w+)`", overview)
    assert sorted(listed) == sorted(found(r'\.name = "(\w+)"', "runner/plan.cpp"))
