"""A project folder holding the scripted plugin, and a way to run gradgate in it."""

import json
import os
import shutil
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

import jsonschema
import pytest

ROOT = Path(__file__).parents[2]
REPORT_SCHEMA = jsonschema.Draft202012Validator(
    json.loads((ROOT / "reports/schemas/report.schema.json").read_text())
)


@dataclass
class Run:
    code: int
    out: str
    err: str
    report: dict | None

    @property
    def results(self):
        return self.report["results"]

    @property
    def statuses(self):
        return {(result["case"], result["contract"]): result["status"] for result in self.results}

    @property
    def cases(self):
        return list(dict.fromkeys(result["case"] for result in self.results))

    @property
    def timeless(self):
        """The report without the one field that differs from run to run."""
        return {**self.report, "results": [{**result, "seconds": 0} for result in self.results]}

    def assert_refused(self, *words):
        assert self.code == 2, self.out + self.err
        for word in words:
            assert word in self.err
        assert self.report is None


class Project:
    plugin = "libscripted.so"

    def __init__(self, folder):
        self.folder = folder
        self.environment = {**os.environ, "SCRIPT": str(folder / "script"), "TERM": "xterm"}
        for inherited in ("OMP_NUM_THREADS", "NO_COLOR", "GRADGATE_PYTHON", "GRADGATE_DEVICE"):
            self.environment.pop(inherited, None)
        shutil.copy(Path(os.environ["GRADGATE_BUILD"]) / "tests" / self.plugin, folder)
        self.script("healthy - one")

    def script(self, *lines):
        """Sets the plugin's cases; see plugins/scripted.cpp."""
        self.write("script", "\n".join(lines))

    def write(self, name, content):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        text = content if isinstance(content, str | bytes) else json.dumps(content, indent=1)
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return path

    def read_report(self, name):
        if not (self.folder / name).exists():
            return None
        report = json.loads((self.folder / name).read_text(), parse_constant=pytest.fail)
        REPORT_SCHEMA.validate(report)
        return report

    def start(self, *command, **options):
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options}
        return subprocess.Popen(command, cwd=self.folder, env=self.environment, encoding="utf-8", **streams)

    def finish(self, process, report=None):
        try:
            out, err = process.communicate(timeout=240)
        finally:
            process.kill()
        return Run(process.returncode, out, err, report and self.read_report(report))

    def run(self, *arguments):
        return self.finish(self.start("gradgate", *arguments))

    def reporting(self, command, *arguments, to="report.json"):
        (self.folder / to).unlink(missing_ok=True)
        return self.finish(self.start("gradgate", command, "--json", to, *arguments), to)

    def check(self, *arguments, contracts="gradient", to="report.json"):
        return self.reporting("check", self.plugin, "--contract", contracts, *arguments, to=to)

    def paste(self, line):
        return self.finish(self.start("bash", "-c", f"{line} --json pasted.json"), "pasted.json")

    def noted(self, what):
        """The numbers that the plugin's cases have noted down."""
        path = self.folder / f"script.{what}"
        return {int(word) for word in path.read_text().split()} if path.exists() else set()

    @staticmethod
    def wait_until(condition):
        deadline = time.monotonic() + 60
        while not condition():
            assert time.monotonic() < deadline
            time.sleep(0.01)


@pytest.fixture
def project(tmp_path):
    folder = tmp_path / "a pröject"
    folder.mkdir()
    return Project(folder)


@pytest.fixture
def root():
    return ROOT
