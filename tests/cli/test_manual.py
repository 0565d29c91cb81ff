import re


def test_the_workflow_in_the_manual_passes_actionlint(project, root):
    (workflow,) = re.findall(r"```yaml\n(.*?)```", (root / "docs/ci.md").read_text(), re.DOTALL)
    run = project.finish(project.start("actionlint", project.write("workflow.yml", workflow)))
    assert run.code == 0, run.out


def test_the_manual_lists_exactly_the_flags(project, root):
    flags = set(re.findall(r"^ +(--[a-z-]+)", project.run("check", "--help").out, re.MULTILINE))
    documented = re.findall(r"^\| `(--[a-z-]+)", (root / "docs/command-line.md").read_text(), re.MULTILINE)
    assert set(documented) == flags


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
