import json
import re

import jsonschema
import pytest

BASE = {"targets": ["libscripted.so"], "contracts": ["gradient"]}
KNOWN = {"case": "bad/*", "contract": "gradient", "reason": "upstream's bug"}


@pytest.fixture
def schema(root):
    return json.loads((root / "reports/schemas/config.schema.json").read_text())


def test_it_gives_targets_and_defaults_and_flags_override_them(project):
    project.script("healthy - a", "healthy heavy b")
    project.write("gradgate.json", {**BASE, "seed": 5, "skip_tags": ["heavy"], "engines": ["twin"]})
    run = project.reporting("check")
    assert [(result["case"], result["engine"], result["seed"]) for result in run.results] == [
        ("a", "twin", 5)
    ]
    run = project.reporting("check", "--seed", "1", "--engine", "reference", "--filter", "b")
    assert [(result["case"], result["engine"], result["seed"]) for result in run.results] == [
        ("b", "reference", 1)
    ]


def test_paths_start_from_its_folder(project):
    project.write("ci/checks.json", {**BASE, "targets": ["../libscripted.so"]})
    assert project.reporting("check", "--config", "ci/checks.json").cases == ["one"]


def test_a_known_failure_exits_0_until_it_passes(project):
    project.write("gradgate.json", {**BASE, "known_failures": [{**KNOWN, "engines": ["reference"]}]})
    project.script("wrong - bad/one", "healthy - good")
    run = project.reporting("check")
    assert (run.code, run.results[0]["status"]) == (0, "known_failure")
    assert "upstream's bug" in run.results[0]["reason"]
    assert project.run("check", "--engine", "twin").code == 1
    project.script("healthy - bad/one")
    assert project.reporting("check").statuses == {("bad/one", "gradient"): "fail"}


def test_a_known_failure_of_no_case_earns_a_warning(project):
    project.write("gradgate.json", {**BASE, "known_failures": [KNOWN]})
    run = project.run("check")
    assert run.code == 0
    assert "warning" in run.err
    assert "'bad/*'" in run.err


def test_a_replay_line_holds_under_a_configuration(project):
    project.script("inert heavy a", "healthy - b")
    settings = {
        "targets": ["libscripted.so"],
        "skip_tags": ["heavy"],
        "filters": ["b"],
        "seeds": 2,
        "strict": True,
    }
    project.write("other.json", settings)
    run = project.reporting(
        "check", "--config=other.json", "--skip-tag=none", "--filter=*", "--contract=tape"
    )
    again = project.paste(run.results[1]["replay"])
    assert [(result["case"], result["seed"], result["status"]) for result in again.results] == [
        ("a", 1, "fail")
    ]


def test_a_file_saved_by_a_windows_editor_works(project):
    project.write("gradgate.json", "\ufeff" + json.dumps(BASE, indent="\t").replace("\n", "\r\n"))
    assert project.run("check").code == 0


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ({"tragets": []}, ["unknown key 'tragets'", "targets, filters"]),
        ({"targets": "a.py"}, ["targets: expected an array"]),
        ({"seed": -1}, ["seed: expected a whole number of 0 or more, found -1"]),
        ({"jobs": 0}, ["jobs: expected a number from 1"]),
        ({"strict": "yes"}, ["strict: expected true or false"]),
        ({"timeout": 0}, ["timeout: expected"]),
        ({"coverage": {"package": []}}, ["coverage: unknown key 'package'"]),
        (
            {"known_failures": [KNOWN, {"case": "a", "contract": "tape"}]},
            ["known_failures[1]", "'reason' is missing"],
        ),
        ({"known_failures": [{**KNOWN, "reason": " "}]}, ["known_failures[0].reason"]),
        ({"known_failures": [{"cases": "a"}]}, ["known_failures[0]: unknown key 'cases'"]),
    ],
)
def test_the_command_and_the_schema_refuse_a_mistake(project, schema, content, words):
    project.write("gradgate.json", content)
    project.check().assert_refused("'gradgate.json'", *words)
    assert not jsonschema.Draft202012Validator(schema).is_valid(content)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ('{\n"seed": 1,\n}', ["line 3, column 1"]),
        ('{"coverage": {"lists": [], "lists": []}}', ["coverage: the key 'lists' is given twice"]),
        ({"contracts": ["tape", "taep"]}, ["contracts[1]", "'taep'"]),
        ({"known_failures": [{**KNOWN, "contract": "x"}]}, ["known_failures[0].contract", "'x'"]),
        ({"memory_limit": "lots"}, ["memory_limit: expected a size"]),
    ],
)
def test_a_mistake_that_no_schema_sees_is_refused(project, content, words):
    project.write("gradgate.json", content)
    project.check().assert_refused("'gradgate.json'", *words)


def test_the_schema_has_the_keys_that_the_command_takes(project, schema):
    project.write("gradgate.json", {"?": 0})
    assert project.check().err.split("the keys are ")[1].strip().split(", ") == list(schema["properties"])


def test_the_example_in_the_manual_is_accepted(project, root, schema):
    example = re.search(r"```json\n(.*?)```", (root / "docs/command-line.md").read_text(), re.DOTALL)[1]
    jsonschema.validate(json.loads(example), schema)
    project.write("gradgate.json", example)
    assert project.run("list", project.plugin).code == 0
