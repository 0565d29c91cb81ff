"""Prints what `gradgate scaffold` would for one class in N: `python sample.py N PACKAGE...`.

A hash of its name decides whether a class is taken. GRADGATE_SCRATCH names an empty folder.
"""

import json
import sys
import zlib
from contextlib import redirect_stdout
from typing import Any

from gradgate._library.prober import answer


def ask(question: list[Any]) -> list[str]:
    with redirect_stdout(sys.stderr):
        return answer(json.dumps(question))


every, packages = int(sys.argv[1]), sys.argv[2:]
pending, answers = ask(["start", packages]), list[dict[str, Any]]()
for question in map(json.loads, pending):
    if question[0] == "class" and zlib.crc32(question[-1].encode()) % every:
        continue
    try:
        found, *raised = ask(question)
    except Exception as error:
        answers.append({"question": question, "error": str(error), "seconds": 0})
    else:
        answers.append({"question": question, "answer": found})
        pending += raised
cases, count = ask(["file", packages, answers])
print(cases)
print(count, file=sys.stderr)
