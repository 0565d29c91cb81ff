"""Runs the gradgate command."""

import json
import subprocess
from dataclasses import dataclass


@dataclass
class Run:
    code: int
    text: str
    results: list

    def failures(self):
        return [result for result in self.results if result["status"] in ("fail", "error")]


def run_check(folder, *arguments, command=("gradgate",), env=None):
    report = folder / "report.json"
    report.unlink(missing_ok=True)
    run = subprocess.run(
        [*command, "check", *arguments, "--json", report], cwd=folder, env=env, capture_output=True, text=True
    )
    results = json.loads(report.read_text())["results"] if report.exists() else []
    return Run(run.returncode, run.stdout + run.stderr, results)
