"""An installed gradgate, and a copy of the examples outside the checkout."""

import json
import os
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]


@dataclass
class Run:
    code: int
    output: str
    results: list

    def statuses(self, contract):
        return {result["status"] for result in self.results if result["contract"] == contract}

    def failures(self):
        """The failing findings of each case and contract that did not pass and was not skipped."""
        return {
            (result["case"], result["contract"]): [
                f for f in result["findings"] if f["severity"] == "failure"
            ]
            for result in self.results
            if result["status"] not in ("pass", "skipped")
        }


@dataclass
class Installation:
    prefix: Path
    examples: Path

    def check(self, *arguments):
        report = self.examples / "report.json"
        report.unlink(missing_ok=True)
        done = subprocess.run(
            [self.prefix / "bin/gradgate", "check", *arguments, "--json", report],
            cwd=self.examples,
            env={name: value for name, value in os.environ.items() if name != "PYTHONPATH"},
            capture_output=True,
            text=True,
        )
        results = json.loads(report.read_text())["results"] if report.exists() else []
        return Run(done.returncode, done.stdout + done.stderr, results)


@pytest.fixture(scope="session")
def installation(tmp_path_factory):
    folder = tmp_path_factory.mktemp("outside")
    subprocess.run(
        ["cmake", "--install", os.environ["GRADGATE_BUILD"], "--prefix", folder / "prefix"], check=True
    )
    return Installation(folder / "prefix", shutil.copytree(ROOT / "examples", folder / "examples"))
