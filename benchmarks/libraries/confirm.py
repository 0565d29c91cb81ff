"""Runs the reproductions of the libraries' faults in docs/findings.md, which do not use gradgate."""

import copy
import re
from collections.abc import Callable
from pathlib import Path

import torch

from benchmarks.table import print_table

FINDINGS = Path(__file__).parents[2] / "docs" / "findings.md"


def error_of(function: Callable[[], object]) -> str:
    try:
        function()
    except Exception as error:
        return str(error)
    return ""


def outcome(program: str) -> str:
    torch.manual_seed(0)
    try:
        exec(program, {"copy": copy, "torch": torch, "error_of": error_of})
    except Exception as error:
        return f"NO: {error!r}"
    return "yes"


section = FINDINGS.read_text().partition("\n## Other libraries\n")[2]
programs = re.findall(r"^### ([^\n]*).*?```python\n(.*?)```", section, re.DOTALL | re.MULTILINE)
print_table(["Fault", "Reproduced"], [(title, outcome(program)) for title, program in programs])
