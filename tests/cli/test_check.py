import os
import pty
import re

import pytest


def test_a_healthy_plugin_exits_0_and_records_where_it_ran(project):
    run = project.reporting("check", project.plugin)
    assert run.code == 0, run.out
    assert run.report["complete"]
    assert run.report["planned"] == len(run.results) == sum(run.report["summary"].values())
    assert run.report["versions"] == {"gradgate": project.run("--version").out.split()[1], "scale": "1.0"}
    assert run.report["engines"] == [{"name": "reference", "device": "abacus", "driver": "beads 1.0"}]
    assert run.statuses["one", "gradient"] == "pass"
    assert ("one", "second_order") not in run.statuses


def test_a_wrong_gradient_exits_1_and_is_told_once_for_all_engines(project):
    project.script("wrong - bad")
    run = project.check("--engine", "twin,reference")
    assert run.code == 1
    assert [result["engine"] for result in run.results] == ["reference", "twin"]
    assert "fail: bad: gradient on reference, twin\n  failure (scaled): weight [3, 5]: " in run.out
    assert run.out.count("replay:") == 1


def test_explain_prints_the_ladder(project):
    project.script("wrong - bad")
    assert "uncertainty" not in project.check().out
    assert re.search(r"ladder: +step +backward +measured", project.check("--explain").out)


def test_a_run_in_which_everything_is_skipped_exits_3(project):
    project.script("unsupported - one")
    run = project.check()
    assert run.code == 3
    assert "skipped: one: gradient: it needs a GPU" in run.out


def test_strict_turns_a_warning_into_a_failure(project):
    project.script("inert - one")
    lenient = project.check(contracts="tape")
    assert lenient.code == 0
    assert "warning (inert): unused" in lenient.out
    assert project.check("--strict", contracts="tape").code == 1


def test_seeds_count_up_from_the_seed(project):
    run = project.check("--seed", "010", "--seeds", "3")
    assert [result["seed"] for result in run.results] == [10, 11, 12]
    assert run.results[2]["replay"].endswith("--seed 12")


def test_the_device_reaches_the_worker(project):
    assert project.check("--device", "slide rule").report["engines"][0]["device"] == "slide rule"


@pytest.mark.parametrize(
    "name",
    ["plain/name", 'it\'s $HOME `id` "x" !!', "a[1]*?\\", "--jobs", "m=5,k=7", "größe ✓", "\x1b[2J\tx"],
)
def test_a_replay_line_reproduces_its_failure_and_no_other(project, name):
    project.script(f"wrong - {name}", "wrong - a1x", "healthy - other")
    plugin = project.write("-it's here/lib x.so", (project.folder / project.plugin).read_bytes())
    run = project.reporting(
        "check", "--contract", "gradient", "--seed", "7", "--", "-it's here/" + plugin.name
    )
    (failure,) = (result for result in run.results if result["case"] not in ("a1x", "other"))
    assert f"replay: {failure['replay']}\n" in run.out
    again = project.paste(failure["replay"])
    assert again.code == 1
    assert [(result["case"], result["findings"]) for result in again.results] == [
        (failure["case"], failure["findings"])
    ]


def test_a_replay_line_repeats_the_flags_that_made_the_failure(project):
    project.script("inert - warned", "hang disruptive stuck")
    run = project.check(
        "--strict", "--timeout=0.5", "--filter=stuck", "--filter=warned", contracts="tape,serialize"
    )
    failures = [result for result in run.results if result["status"] != "pass"]
    assert [result["status"] for result in failures] == ["error", "fail"]
    for failure in failures:
        assert [result["status"] for result in project.paste(failure["replay"]).results] == [
            failure["status"]
        ]


def on_a_terminal(project):
    screen, terminal = pty.openpty()
    process = project.start(
        "gradgate", "check", project.plugin, "--contract=tape", stdout=terminal, stderr=terminal
    )
    assert project.finish(process).code == 0
    text = b""
    while b"1 result" not in text:
        text += os.read(screen, 65536)
    os.close(terminal)
    os.close(screen)
    return text.decode()


def test_a_terminal_gets_a_bar_and_colour(project):
    text = on_a_terminal(project)
    assert "=] 1/1" in text
    assert "\x1b[32m" in text


def test_no_color_is_honoured(project):
    project.environment["NO_COLOR"] = "1"
    text = on_a_terminal(project)
    assert "=] 1/1" in text
    assert "\x1b" not in text


def test_a_log_gets_a_plain_line_for_each_case(project):
    project.script("throws - b", "healthy - a")
    run = project.check()
    assert [line.split()[:2] for line in run.out.splitlines()[:2]] == [["pass", "a"], ["error", "b"]]
    assert "<b>no</b> \\x1b[31m&" in run.out
    assert "\x1b" not in run.out
    assert run.err == ""


def test_list_names_cases_and_tags(project):
    project.script("healthy heavy,slow b", "healthy - a", "hang disruptive c")
    run = project.run("list", project.plugin, "--json", "cases.json")
    assert (run.code, run.out) == (0, "a\nb  [heavy, slow]\n")
    assert '"name": "b"' in (project.folder / "cases.json").read_text()


def test_engines_lists_devices_and_what_is_unavailable(project):
    run = project.run("engines", project.plugin)
    assert run.code == 0
    assert "reference  abacus (beads 1.0)" in run.out
    assert "--device 1: slide rule" in run.out
    assert "absent     unavailable: its driver is not installed" in run.out
