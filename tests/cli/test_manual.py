import re


def test_the_workflow_in_the_manual_passes_actionlint(project, root):
    (workflow,) = re.findall(r"```yaml\n(.*?)```", (root / "docs/ci.md").read_text(), re.DOTALL)
    run = project.finish(project.start("actionlint", project.write("workflow.yml", workflow)))
    assert run.code == 0, run.out


def test_the_manual_lists_exactly_the_flags(project, root):
    flags = set(re.findall(r"^ +(--[a-z-]+)", project.run("check", "--help").out, re.MULTILINE))
    documented = re.findall(r"^\| `(--[a-z-]+)", (root / "docs/command-line.md").read_text(), re.MULTILINE)
    assert set(documented) == flags
