import pytest


@pytest.fixture(autouse=True)
def _classes(project):
    project.script("healthy - a", "other_class heavy b")
    project.write(
        "classes.txt", "\ufeff# ours\r\nScale\r\n\r\n testing::Other  # a template\r\nForgotten\r\ncale\r\n"
    )


def test_classes_with_no_case_are_listed_whatever_the_selection(project):
    run = project.check("--coverage-list", "classes.txt", "--skip-tag", "heavy")
    assert run.code == 0
    assert run.report["coverage"] == {"classes": 4, "uncovered": ["Forgotten", "cale"], "required": False}
    assert "coverage: 2 of 4 layer classes have a case\n  no case: Forgotten\n" in run.out


def test_required_coverage_fails_check_list_and_merge(project):
    flags = ["--coverage-list", "classes.txt", "--require-coverage"]
    assert project.check(*flags).code == 1
    assert project.run("merge", "report.json").code == 1
    assert project.run("list", project.plugin, *flags).code == 1
    project.write("classes.txt", "testing::ScaleImpl\nOther<float>")
    assert project.check(*flags).code == 0


def test_a_case_that_cannot_be_built_covers_nothing(project):
    project.script("throws - a")
    run = project.run("list", project.plugin, "--coverage-list", "classes.txt")
    assert "0 of 4" in run.out
    assert "'a' covers no class" in run.err


@pytest.mark.parametrize(
    ("content", "cause"), [("# none", "names no class"), ("A\nB".encode("utf-16"), "line 1")]
)
def test_a_bad_list_is_refused(project, content, cause):
    project.write("classes.txt", content)
    project.check("--coverage-list", "classes.txt").assert_refused("'classes.txt'", cause)
