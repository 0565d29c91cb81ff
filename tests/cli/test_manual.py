"""The manual's links resolve, its lists match the product, and its CI examples work."""

import inspect
import json
import re
from pathlib import Path

import gradgate
import jsonschema
import pytest

ROOT = Path(__file__).parents[2]
PAGES = [*ROOT.glob("*.md"), *sorted(ROOT.glob("docs/*.md"))]
FENCED = re.compile(r"^ *```(\w*)\n(.*?)^ *```", re.DOTALL | re.MULTILINE)


def read(path):
    return (ROOT / path).read_text()


def schema(name):
    return json.loads(read(f"reports/schemas/{name}.schema.json"))


def table(page, header):
    """The cells of each row of the page's table whose header starts so."""
    lines = read(f"docs/{page}").partition(f"\n| {header}")[2].partition("\n\n")[0].splitlines()[2:]
    assert lines
    return [[cell.strip() for cell in line.split("|")[1:-1]] for line in lines]


def names(cells):
    return [name for cell in cells for name in re.findall(r"`(.*?)`", cell)]


def first_column(page, header):
    return names(row[0] for row in table(page, header))


def anchors(page):
    headings = re.findall(r"^#+ (.*)", FENCED.sub("", page.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    """The file and the anchor of each relative link."""
    prose = re.sub(r"`[^`\n]*`", "", FENCED.sub("", page.read_text()))
    found = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose)
    return [((page.parent / (file or page.name)).resolve(), anchor) for file, anchor in found]


def broken_links(page):
    return [
        (file.name, anchor)
        for file, anchor in links(page)
        if not file.exists() or (anchor and anchor not in anchors(file))
    ]


def test_a_missing_file_or_heading_is_a_broken_link(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("## A `b.c`\n```\n# Code\n```\n[1](#a-bc) [2](page.md#code) [3](gone.md) [4](page.md)")
    assert broken_links(page) == [("page.md", "code"), ("gone.md", "")]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_every_link_and_anchor_resolves(page):
    assert broken_links(page) == []


def test_the_index_leads_to_every_page():
    index = ROOT / "docs/README.md"
    linked = {file.name for file, _ in links(index)}
    assert {page.name for page in ROOT.glob("docs/*.md")} - linked <= {index.name}


def test_the_manual_lists_exactly_the_commands_and_flags(project):
    page = read("docs/command-line.md")
    commands = re.findall(r"^  (\w+)  ", project.run("--help").out, re.MULTILINE)
    assert re.findall(r"^gradgate (\w+) [\[A-Z]", page, re.MULTILINE) == commands
    helps = "".join(project.run(command, "--help").out for command in commands)
    flags = set(re.findall(r"^ +(--[a-z-]+)", helps, re.MULTILINE))
    assert set(re.findall(r"^\| `(--[a-z-]+)", page, re.MULTILINE)) == flags


def test_the_manual_lists_exactly_the_flags_of_the_pytest_plugin(project):
    helped = project.finish(project.start("python", "-m", "pytest", "--help")).out
    documented = {flag.split()[0] for flag in first_column("libraries.md", "Flag")}
    assert documented == set(re.findall(r"^ +(--gradgate[a-z-]*)", helped, re.MULTILINE))


def test_the_manual_lists_exactly_the_keys_of_a_configuration_and_a_report():
    report = schema("report")
    for page, header, described in [
        ("command-line.md", "Key", schema("config")),
        ("reports.md", "Field of the report", report),
        ("reports.md", "Field of a result", report["$defs"]["result"]),
        ("reports.md", "Field of a finding", report["$defs"]["finding"]),
    ]:
        assert sorted(first_column(page, header)) == sorted(described["properties"])


def signature(name, function):
    """As the manual writes it: with no annotations, and no self."""
    parameters = [
        each.replace(annotation=each.empty)
        for each in inspect.signature(function).parameters.values()
        if each.name != "self"
    ]
    return name + str(inspect.Signature(parameters))


def public(cls):
    return [name for name in vars(cls) if not name.startswith("_")]


def test_the_manual_gives_the_signatures_of_the_python_interface():
    documented = first_column("api.md", "Name")
    returned = {"Finding", "Layer", "Loop", "NotMeasured", "Optimizer", "Report", "Result"}
    assert {entry.partition("(")[0] for entry in documented} == set(gradgate.__all__) - returned
    for entry in documented:
        name, _, parameters = entry.partition("(")
        if parameters:
            assert signature(name, getattr(gradgate, name)).startswith(entry.removesuffix("...)"))
    members = {name.removesuffix("()") for name in first_column("api.md", "Member")}
    assert members == {"results", *public(gradgate.Report)}


def test_each_cpp_signature_in_the_manual_is_in_a_public_header():
    def bare(code):
        return " ".join(re.sub(r"//.*", "", code).split())

    headers = [*ROOT.glob("include/gradgate/*.h"), *ROOT.glob("adapters/c/include/gradgate/**/*.h")]
    declared = bare("".join(header.read_text() for header in headers))
    blocks = [code for language, code in FENCED.findall(read("docs/api.md")) if language == "cpp"]
    signatures = [each.strip() for each in bare("".join(blocks)).split(";")[:-1]]
    assert signatures
    assert [each for each in signatures if each not in declared] == []


def declarations(column):
    """The names in a column of the table. "same" stands for the row's Python method."""
    found = []
    for row in table("declarations.md", "Python"):
        found += names([row[column].replace("same", re.sub(r"\(.*\)", "", row[0]))])
    return found


def methods(entries):
    return {match[1] for entry in entries if (match := re.match(r"\.(\w+)", entry))}


def test_the_table_of_declarations_matches_python():
    expected = [signature(f".{name}", getattr(gradgate.Layer, name)) for name in public(gradgate.Layer)]
    expected += [signature(f"@{name}", getattr(gradgate, name)) for name in ("sweep", "tags")]
    assert sorted(declarations(0)) == sorted(expected)


def chained(header, cls):
    """The public methods of a C++ class that return it."""
    text = read(header).partition(f"\nclass {cls} {{")[2].partition("\n private:")[0]
    return set(re.findall(rf"^  {cls}& (\w+)\(", text, re.MULTILINE))


def test_the_table_of_declarations_matches_the_cpp_headers():
    assert methods(declarations(2)) == chained("include/gradgate/libtorch.h", "Layer")
    # The methods that describe an engine's tensors and state are on its own page.
    described = re.findall(r"^\| `(\.\w+)", read("docs/own-engine.md"), re.MULTILINE)
    engine = chained("adapters/c/include/gradgate/engine/case.h", "Case")
    assert methods([*declarations(3), *described]) == engine


def first_manifest():
    return json.loads(FENCED.search(read("docs/shaders.md"))[2])


def test_the_table_of_declarations_matches_manifests_and_c():
    manifest = schema("manifest")
    entries = declarations(4)
    keys = {entry.strip('"') for entry in entries if entry.startswith('"')}
    only_c = set(re.findall(r'take\(json, "(\w+)"', read("adapters/c/declarations.cpp")))
    assert keys | set(first_column("shaders.md", "Key")) == {*manifest["properties"], *only_c}

    header = read("adapters/c/include/gradgate/c.h")
    flags = re.findall(r"^  (GRADGATE_\w+) =", header.partition("Case.flags")[2].partition("};")[0], re.M)
    assert {entry for entry in entries if entry.startswith("GRADGATE_")} == set(flags)
    fields = header.partition("struct GradgateCase {")[2].partition("} GradgateCase;")[0]
    callbacks = set(re.findall(r"\(\*(\w+)\)\(", fields))
    assert callbacks - {*entries, *first_column("c.md", "Callback")} == set()

    (example,) = [
        code for language, code in FENCED.findall(read("docs/declarations.md")) if language == "json"
    ]
    jsonschema.validate(first_manifest() | json.loads(example), manifest)


def test_the_first_manifest_fits_the_schema():
    jsonschema.validate(first_manifest(), schema("manifest"))


def test_the_workflow_in_the_manual_passes_actionlint(project, root):
    (workflow,) = re.findall(r"```yaml\n(.*?)```", (root / "docs/ci.md").read_text(), re.DOTALL)
    run = project.finish(project.start("actionlint", project.write("workflow.yml", workflow)))
    assert run.code == 0, run.out


# Runs each job at once, as a cluster of a federation would name it. The task in DIES is never run.
SBATCH = """#!/bin/bash
tasks=1
for word; do
  case $word in
    --array=*) tasks=$(seq 1 "${word#*-array=1-}") ;;
    --dependency=*) [[ $word == --dependency=afterany:41 ]] || exit 9 ;;
  esac
done
[[ $1 == --parsable ]] || exec bash -c "${!#}"
for task in $tasks; do
  [[ $task == "$DIES" ]] || SLURM_ARRAY_TASK_ID=$task bash -c "${!#}" >/dev/null
done
echo '41;east'
"""


def example(root, heading):
    text = (root / "docs/ci.md").read_text().partition(heading)[2]
    return re.search(r"```\w+\n(.*?)```", text, re.DOTALL)[1]


def shell(project, script):
    return project.finish(
        project.start("bash", "-c", script.replace("check checks", f"check {project.plugin}"))
    )


def test_the_slurm_example_merges_its_own_shards_only(project, root):
    project.write("bin/sbatch", SBATCH).chmod(0o755)
    project.environment["PATH"] = f"{project.folder / 'bin'}:{project.environment['PATH']}"
    assert shell(project, example(root, "## The gate")).code == 0
    assert shell(project, example(root, "### Slurm")).code == 0
    project.environment["DIES"] = "5"
    shell(project, example(root, "### Slurm")).assert_refused("missing 1 shard", "5/8")


def test_the_workflows_commands_gate_a_failure_that_its_shards_let_through(project, root):
    sharded, merge = re.findall(r"run: (gradgate .*)", example(root, "### GitHub Actions"))
    script = "\n".join([*(sharded.replace("${{ matrix.shard }}", index) for index in "123"), merge])
    shell(project, example(root, "## The gate"))
    assert shell(project, script).code == 0
    project.script("wrong - one")
    assert shell(project, script).code == 1
    assert "<failure" in (project.folder / "report.xml").read_text()
    assert (project.folder / "report.html").exists()


def test_the_pytest_example_runs_under_xdist(project, root):
    layer = "gradgate.layer(np.sin, np.ones(3)).backward(lambda u, x: {}u * np.cos(x))"
    cases = f"def case(): return {layer.format('')}\ndef case_causal(): return {layer.format('-')}\n"
    project.write("checks/attention.py", "import numpy as np, gradgate\n" + cases)
    project.write("test_example.py", example(root, "### pytest-xdist"))
    run = shell(project, "python -m pytest -q -n 2 -k=-gradient test_example.py")
    assert "1 failed, 1 passed" in run.out
    assert "case_causal-reference-gradient" in run.out
