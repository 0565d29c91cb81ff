"""Prints what the gate needs of a report, one result on a line, so that the baseline's diffs can be read."""

import json
import sys
from pathlib import Path
from typing import Any


def trimmed(result: dict[str, Any]) -> str:
    kept = {key: result[key] for key in ("case", "engine", "contract", "status")}
    if result["contract"] == "allocation" and "measures" in result:
        kept["measures"] = result["measures"]
    return json.dumps(kept, separators=(",", ":"))


if __name__ == "__main__":
    report = json.loads(Path(sys.argv[1]).read_text())
    results = ",\n".join(trimmed(result) for result in report["results"] if result["status"] != "skipped")
    print(f'{{"format":{report["format"]},"seed":{report["seed"]},"results":[\n{results}\n]}}')
