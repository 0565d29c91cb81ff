def ran(run):
    return [(result["case"], result["contract"], result["seed"]) for result in run.results]


def rerun(project, *flags):
    return project.reporting("check", "--rerun", "first.json", *flags)


def test_only_what_was_red_runs_again(project):
    project.script("healthy - good", "wrong - bad", "segfault - crashes")
    first = project.check("--seed", "4", "--seeds", "2", contracts="gradient,serialize", to="first.json")
    red = [
        ("bad", "gradient", 4),
        ("bad", "gradient", 5),
        ("crashes", "serialize", 4),
        ("crashes", "serialize", 5),
    ]
    run = rerun(project)
    assert (first.code, run.code, ran(run)) == (1, 1, red)
    assert ran(rerun(project, "--filter", "bad")) == red[:2]
    project.script("healthy - bad", "healthy - crashes", "wrong - good")
    run = project.run("check", "--rerun", "first.json", "--json", "first.json")
    assert run.code == 0
    run = rerun(project)
    assert run.code == 3 and "nothing was red" in run.err


def test_a_rerun_keeps_the_flags_and_works_from_another_folder(project):
    case = "def case(k=1): return gradgate.layer(np.sin, np.ones(2)).backward(lambda u, x: k * u * np.cos(x))"
    project.write("checks/a.py", "import numpy as np, gradgate\n" + case)
    project.reporting(
        "check", "checks", "--set", "k=2", "--strict", "--contract", "gradient", to="first.json"
    )
    command = "cd checks && gradgate check --rerun ../first.json --json ../again.json"
    run = project.finish(project.start("bash", "-c", command), "again.json")
    assert (run.code, run.report["strict"], run.results[0]["parameters"]) == (1, True, {"k": "2"})


def test_against_a_baseline_only_what_got_worse_is_red(project):
    project.script("wrong - known", "healthy - broken", "healthy - gone")
    project.check(contracts="gradient,tape", to="old.json")
    project.script("wrong - known", "wrong - broken")
    project.check("--baseline", "old.json", contracts="gradient,tape", to="first.json")
    project.script("wrong - known", "healthy - broken")
    run = rerun(project)
    assert (run.code, ran(run)) == (1, [("broken", "gradient", 0)])
    assert {change["case"] for change in run.report["baseline"]["missing"]} == {"gone"}
    project.script("wrong - known", "healthy - broken", "healthy - gone")
    assert rerun(project).code == 0


def test_a_report_that_cannot_be_read_is_refused(project):
    rerun(project).assert_refused("cannot read the report 'first.json'")
