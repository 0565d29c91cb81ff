import os
import signal
import stat
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pytest

# The plugin's misdeeds happen on saving, so these give one bad result between two good ones.
CONTRACTS = "tape,serialize,allocation"


def is_alive(process):
    try:
        return Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


def wait_until_none_is_left(project):
    project.wait_until(lambda: not any(map(is_alive, project.noted("hanging") | project.noted("workers"))))


@pytest.mark.parametrize(
    ("misdeed", "flags", "words"),
    [
        ("segfault", [], ["SIGSEGV", "last words"]),
        ("abort", [], ["SIGABRT"]),
        ("exit", [], ["exited with code 0"]),
        ("killed", [], ["SIGKILL", "memory"]),
        ("orphan", [], ["SIGSEGV"]),
        ("hang_with_child", ["--timeout", "1"], ["timed out after 1 s", "about to hang"]),
        ("babble", ["--timeout", "1"], ["timed out", "xxxx"]),
        ("glutton", ["--memory-limit", "150M"], ["memory limit of 150 MiB"]),
    ],
)
def test_a_misdeed_costs_exactly_one_result(project, misdeed, flags, words):
    project.script("healthy - a", f"{misdeed} - b", "healthy - c")
    run = project.check("--jobs", "1", *flags, contracts=CONTRACTS)
    assert run.code == 1
    assert [result["status"] for result in run.results] == ["pass"] * 4 + ["error"] + ["pass"] * 4
    reason = run.results[4]["reason"]
    assert all(word in reason for word in words), reason
    assert len(reason) < 10_000
    wait_until_none_is_left(project)


def test_a_troubled_sweep_gives_the_same_report_ten_times_running(project):
    troubles = ["segfault", "abort", "exit", "hang", "noisy", "throws", "wrong"]
    project.script(
        *(f"{kind} - {i}-{kind}" for i, trouble in enumerate(troubles) for kind in (trouble, "healthy"))
    )
    runs = [
        project.check("--jobs", str(1 + i % 4), "--timeout", "1", contracts="gradient,serialize").timeless
        for i in range(10)
    ]
    assert {status: count for status, count in runs[0]["summary"].items() if count} == {
        "pass": 21,
        "fail": 1,
        "error": 6,
    }
    assert all(run == runs[0] for run in runs)


def test_what_a_layer_prints_is_shown_only_on_request(project):
    project.script("noisy - one")
    quiet = project.check(contracts="allocation")
    assert quiet.code == 0
    assert "forged" not in quiet.out + quiet.err
    loud = project.start("gradgate", "check", project.plugin, "--contract=allocation", "--show-output")
    loud.stderr.reconfigure(errors="replace")
    assert "forged" in project.finish(loud).err


def test_the_timeout_leaves_out_start_up(project):
    project.script("sleep", "healthy - one")
    run = project.check("--timeout", "0.9")
    assert run.code == 0
    assert run.results[0]["seconds"] < 0.9


def test_memory_left_by_earlier_cases_is_not_blamed_on_a_later_one(project):
    project.script(*(f"leaky - {i}" for i in range(8)))
    assert project.check("--jobs", "1", "--memory-limit", "150").code == 0


def test_workers_are_long_lived_and_share_the_cores(project):
    project.script(*(f"watched - {i}" for i in range(20)))
    project.check("--jobs", "1")
    assert len(project.noted("workers")) == 1
    (cores,) = project.noted("threads")
    assert 1 <= cores <= len(os.sched_getaffinity(0))
    project.check("--jobs", "2")
    assert len(project.noted("workers")) in (2, 3)
    assert project.noted("threads") == {max(1, cores // 2)}


def test_two_workers_run_at_once(project):
    project.script("hang - a", "hang - b")
    process = project.start("gradgate", "check", project.plugin, "--contract=serialize", "--jobs=2")
    project.wait_until(lambda: len(project.noted("hanging")) == 2)
    process.terminate()
    assert project.finish(process).code == 128 + signal.SIGTERM


def start_hanging(project, *flags):
    project.script("watched - a", "hang_with_child - b", "healthy - c")
    process = project.start("gradgate", "check", project.plugin, "--contract", CONTRACTS, "--jobs=1", *flags)
    project.wait_until(lambda: len(project.noted("hanging")) == 2)
    return process


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_run_leaves_no_process_and_a_report_marked_incomplete(project, stop):
    process = start_hanging(project, "--json=report.json", "--junit=report.xml")
    process.send_signal(stop)
    run = project.finish(process, "report.json")
    assert run.code == 128 + stop
    assert (run.report["complete"], len(run.results), run.report["planned"]) == (False, 4, 9)
    assert ElementTree.parse(project.folder / "report.xml").getroot().get("errors") == "1"
    wait_until_none_is_left(project)
    project.run("merge", "report.json").assert_refused("report.json", "incomplete")
    project.check("--baseline", "report.json", to="next.json").assert_refused("report.json", "incomplete")


def test_an_interruption_while_loading_writes_a_report_too(project):
    project.script("hang")
    process = project.start("gradgate", "check", project.plugin, "--json=report.json")
    project.wait_until(lambda: project.noted("hanging"))
    process.terminate()
    assert project.finish(process, "report.json").report["complete"] is False
    wait_until_none_is_left(project)


def test_a_killed_command_takes_its_workers_along_and_spares_the_old_report(project):
    old = project.write("report.json", "the old report")
    process = start_hanging(project, "--json=report.json")
    process.kill()
    project.finish(process)
    wait_until_none_is_left(project)
    assert old.read_text() == "the old report"
    assert not list(project.folder.glob(".*"))


def test_a_closed_stdout_does_not_cost_the_report(project):
    reading, writing = os.pipe()
    os.close(reading)
    process = project.start("gradgate", "check", project.plugin, "--json=report.json", stdout=writing)
    os.close(writing)
    assert project.finish(process, "report.json").report["complete"]


def test_a_report_replaces_the_old_file_whole_and_keeps_its_link_and_mode(project):
    old = project.write("kept/real.json", "old")
    old.chmod(0o640)
    (project.folder / "link.json").symlink_to(old)
    with old.open() as reader:
        assert project.run("check", project.plugin, "--json=link.json").code == 0
        assert reader.read() == "old"
    assert project.read_report("kept/real.json")["complete"]
    assert stat.S_IMODE(old.stat().st_mode) == 0o640


def test_a_report_can_go_into_a_pipe(project):
    os.mkfifo(project.folder / "pipe")
    reader = project.start("cat", "pipe", stderr=subprocess.DEVNULL)
    assert project.run("check", project.plugin, "--json=pipe").code == 0
    assert '"format": 1' in project.finish(reader).out
    assert (project.folder / "pipe").is_fifo()


@pytest.mark.parametrize(("engine", "suspected"), [("reference", False), ("twin", True)])
def test_a_segfault_off_the_reference_engine_suggests_a_host_pointer(project, engine, suspected):
    project.script("segfault - a")
    _, result, _ = project.check("--engine", engine, contracts=CONTRACTS).results
    assert ("data_ptr()" in result["reason"]) == suspected
