"""What the pytest plugin keeps of each result, in a form that crosses between processes as JSON."""

import json
from dataclasses import dataclass
from typing import Any

from gradgate import _core

FAILED = ("fail", "error")
GRAVEST_FIRST = (*FAILED, "inconclusive", "known_failure", "pass", "skipped")


@dataclass
class Record:
    check: int  # Counts the checks of one process. A later record of a check and contract replaces this one.
    test: str  # The id of the test, or of the file that was being collected.
    cls: str  # The class of the layer; empty for a gradient check.
    result: dict[str, Any]  # As in a JSON report.
    text: str = ""  # As the command prints it.
    provisional: bool = False  # The contract is running. The result holds only if it ends the process.

    @property
    def key(self) -> tuple[int, str]:
        return self.check, self.result["contract"]

    def to_line(self) -> str:
        return json.dumps(vars(self)) + "\n"


def records_in(journal: str) -> list[Record]:
    """The latest of each. A line that a crash has cut short is left out."""
    records = (Record(**json.loads(line)) for line in journal.split("\n")[:-1])
    return list({record.key: record for record in records}.values())


def result_of(case: str, contract: str, seed: int, **evidence: str) -> dict[str, Any]:
    """For an `error` or a `mismatch` that was seen outside a check."""
    return dict(json.loads(_core.result_of(case, contract, seed, **evidence)))


def declared_to_fail(result: dict[str, Any], reason: str) -> dict[str, Any]:
    return dict(json.loads(_core.declared_to_fail(json.dumps(result), reason)))
