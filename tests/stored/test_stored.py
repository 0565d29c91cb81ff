"""The reports, baselines, configurations and manifests of earlier releases open whole, and still gate."""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest

HERE = Path(__file__).parent
RELEASES = ["0.1", "0.2"]
SECOND = ["check", "--config", "0.2/gradgate.json", "--baseline", "0.2/report.json"]


def gradgate(*arguments, code=0, **variables):
    command = ["gradgate", *map(str, arguments)]
    done = subprocess.run(command, cwd=HERE, env=os.environ | variables, capture_output=True, text=True)
    assert done.returncode == code, done.stdout + done.stderr
    return done.stdout


def read(path):
    return json.loads((HERE / path).read_text())


def holds(new, old):
    """Whether all that was stored is still there."""
    if isinstance(old, dict):
        return all(key in new and holds(new[key], value) for key, value in old.items())
    if isinstance(old, list):
        return len(new) == len(old) and all(map(holds, new, old))
    return new == old


def in_todays_fields(report):
    report["revision"] = 3
    report["strict"] |= report.pop("strict_all", False)
    for finding in (finding for result in report["results"] for finding in result["findings"]):
        if suffix := re.search(r" \(example (\d+) of \d+\)", finding["message"]):
            finding |= {"example": int(suffix[1]), "message": finding["message"].replace(suffix[0], "")}
    return report


@pytest.mark.parametrize("release", RELEASES)
def test_a_stored_report_opens_whole(release, tmp_path):
    files = ["--json", tmp_path / "r.json", "--junit", tmp_path / "r.xml", "--html", tmp_path / "r.html"]
    gradgate("merge", f"{release}/report.json", "--explain", *files, code=1)
    assert holds(read(tmp_path / "r.json"), in_todays_fields(read(f"{release}/report.json")))
    gradgate("merge", tmp_path / "r.json", "--json", tmp_path / "again.json", code=1)
    assert read(tmp_path / "again.json") == read(tmp_path / "r.json")


def test_the_example_that_a_stored_message_named_is_shown():
    assert re.search(r"where: .*example 2\n", gradgate("merge", "0.2/report.json", code=1))


@pytest.mark.parametrize("release", RELEASES)
def test_stored_shards_merge_and_meet_their_baseline(release):
    shards = [f"{release}/shard1.json", f"{release}/shard2.json"]
    gradgate("merge", *shards, "--baseline", f"{release}/report.json")


def test_the_first_configuration_and_manifest_meet_their_baseline(tmp_path):
    gradgate("check", "--baseline", "0.1/report.json", "--json", tmp_path / "r.json")
    now = {(r["case"], r["contract"]): r["status"] for r in read(tmp_path / "r.json")["results"]}
    for before in read("0.1/report.json")["results"]:
        assert before["status"] in ("skipped", now[before["case"], before["contract"]]), before
    gradgate("check", "shader/softmax_broken.gradgate.json", "--contract", "gradient", code=1)


def test_the_second_configuration_meets_its_baseline_until_the_cases_get_worse(tmp_path):
    gradgate(*SECOND, "--json", tmp_path / "r.json")
    assert read(tmp_path / "r.json")["strict"]
    printed = gradgate(*SECOND, code=1, BROKEN="1")
    assert re.search(r"case_sweep: gradient .*spread to n=5", printed)
    assert re.search(r"case_second_example: gradient .*the error of input0 grew", printed)
    assert re.search(r"case_product: gradient.*1 of the 2 tensors", printed)
