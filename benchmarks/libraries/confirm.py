"""Runs the reproductions of the libraries' faults in docs/findings.md, which do not use gradgate."""

import re
from pathlib import Path

import torch

from benchmarks.table import print_table

FINDINGS = Path(__file__).parents[2] / "docs" / "findings.md"


def outcome(program: str) -> str:
    torch.manual_seed(0)
    try:
        exec(program, {"torch": torch})
    except Exception as error:
        return f"NO: {error!r}"
    return "yes"


section = FINDINGS.read_text().partition("\n## Other libraries\n")[2]
programs = re.findall(r"^### ([^\n]*).*?```python\n(.*?)```", section, re.DOTALL | re.MULTILINE)
print_table(["Fault", "Reproduced"], [(title, outcome(program)) for title, program in programs])
