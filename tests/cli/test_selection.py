import pytest


@pytest.fixture(autouse=True)
def _cases(project):
    project.script(
        "healthy - conv/b", "healthy heavy conv/a", "healthy heavy,rare rnn/a", "healthy disruptive rnn/crash"
    )


@pytest.mark.parametrize(
    ("flags", "cases"),
    [
        ([], ["conv/a", "conv/b", "rnn/a"]),
        (["--filter", "*a"], ["conv/a", "rnn/a"]),
        (["--filter", "[cr]*/[a]"], ["conv/a", "rnn/a"]),
        (["--filter", "rnn/*", "--filter", "conv/b"], ["conv/b", "rnn/a"]),
        (["--tag", "heavy"], ["conv/a", "rnn/a"]),
        (["--skip-tag", "heavy"], ["conv/b"]),
        (["--tag", "heavy", "--skip-tag", "rare,unheard-of"], ["conv/a"]),
        (["--tag", "disruptive"], ["rnn/crash"]),
        (["--filter", "rnn/crash"], ["rnn/crash"]),
    ],
)
def test_filters_and_tags_select(project, flags, cases):
    assert project.check(*flags).cases == cases


def test_results_and_their_order_depend_on_neither_jobs_nor_filters_nor_the_order_of_flags(project):
    whole = project.check("--jobs", "1", "--engine", "reference,twin", contracts="gradient,tape").timeless
    other = project.check(
        "--jobs", "3", "--engine", "twin,reference,twin", contracts="tape,gradient"
    ).timeless
    assert other["results"] == whole["results"]
    part = project.check("--filter", "*a", "--engine", "twin", contracts="tape").timeless["results"]
    assert part == [
        result
        for result in whole["results"]
        if (result["case"][-1], result["engine"], result["contract"]) == ("a", "twin", "tape")
    ]


def test_a_flag_does_not_swallow_the_target_after_it(project):
    assert project.run("check", "--contract", "tape", "--tag", "rare", project.plugin).code == 0


def test_a_target_named_twice_runs_once(project):
    assert len(project.check(f"./{project.plugin}").results) == 3
