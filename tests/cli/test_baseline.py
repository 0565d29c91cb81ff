import json
import os
import shutil

import pytest

GROUPS = ["new_failures", "known", "fixed", "newly_skipped", "newly_unverified", "missing", "weakened"]
GROUPS += ["new_warnings"]


def changes(run):
    comparison = run.report["baseline"]
    return {
        group: sorted({change["case"] for change in comparison[group]})
        for group in GROUPS
        if comparison[group]
    }


def bare_report(*results):
    """With only the fields that every report of format 1 has."""
    keys = {"engine": "reference", "contract": "gradient", "reason": "why"}
    entries = [{"case": "anchor", "status": "pass"}, *({"case": "x", **result} for result in results)]
    return {
        "format": 1,
        "revision": 3,
        "seed": 0,
        "results": [{**keys, **entry} for entry in entries if entry["status"]],
    }


def gate(project, before, now, revision=3):
    project.write("old.json", bare_report(*before) | {"revision": revision})
    project.write("new.json", bare_report(*now))
    return project.reporting("merge", "new.json", "--baseline", "old.json")


@pytest.mark.parametrize(
    ("before", "now", "group", "code"),
    [
        ("pass", "pass", None, 0),
        ("pass", "fail", "new_failures", 1),
        ("pass", "error", "new_failures", 1),
        ("pass", "skipped", "newly_skipped", 1),
        ("pass", "inconclusive", "newly_unverified", 1),
        ("pass", "known_failure", "newly_unverified", 1),
        ("pass", None, "missing", 1),
        ("fail", "fail", "known", 0),
        ("fail", "pass", "fixed", 0),
        ("fail", "error", "new_failures", 1),
        ("fail", "known_failure", "known", 0),
        ("fail", "skipped", "newly_skipped", 0),
        ("fail", None, "missing", 0),
        ("error", "error", "known", 0),
        ("error", "pass", "fixed", 0),
        ("inconclusive", "pass", "fixed", 0),
        ("known_failure", "pass", "fixed", 0),
        ("known_failure", "known_failure", "known", 0),
        ("known_failure", "fail", "new_failures", 1),
        ("inconclusive", "inconclusive", "known", 0),
        ("inconclusive", "fail", "new_failures", 1),
        ("skipped", "skipped", None, 0),
        ("skipped", "fail", "new_failures", 1),
        (None, "pass", None, 0),
        (None, "fail", "new_failures", 1),
        (None, "inconclusive", "newly_unverified", 3),
    ],
)
def test_each_change_of_status_is_sorted_and_judged(project, before, now, group, code):
    run = gate(project, [{"status": before}], [{"status": now}])
    assert (changes(run), run.code) == ({group: ["x"]} if group else {}, code)


@pytest.mark.parametrize(
    ("status", "code"), [("pass", 0), ("known_failure", 0), ("inconclusive", 3), ("error", 1)]
)
def test_without_a_baseline_the_status_sets_the_exit_code(project, status, code):
    project.write("new.json", bare_report({"status": status}))
    assert project.run("merge", "new.json").code == code


def test_a_known_failure_that_spreads_to_another_tensor_is_new(project):
    def blaming(*tensors):
        return [{"status": "fail", "findings": [{"severity": "failure", "tensor": name} for name in tensors]}]

    assert gate(project, blaming("a", "b"), blaming("a")).code == 0
    assert gate(project, blaming("a"), blaming("a", "b")).code == 1


def failure(**finding):
    usual = {"severity": "failure", "tensor": "w", "kind": "scaled", "stage": "up", "error": 0.01}
    return {"status": "fail", "findings": [usual | finding]}


def error(reason):
    return {"status": "error", "reason": reason}


def passed(tensors=3, **resolutions):
    return {
        "status": "pass",
        "measures": {"tensors": tensors},
        "resolutions": resolutions or {"float64": 1e-7},
    }


def counted(**measures):
    return {"status": "pass", "measures": measures}


def without(what, reason="refused"):
    return passed() | {"not_measured": [{"what": what, "reason": reason}]}


def swept(status, *statuses):
    points = [{"parameters": {"n": str(n)}, "status": each} for n, each in enumerate(statuses)]
    return (failure() if status == "fail" else {"status": status}) | {"sweep": points}


def warned(kind="drift", tensor="output", **rest):
    return passed() | {"findings": [{"severity": "warning", "kind": kind, "tensor": tensor}]} | rest


@pytest.mark.parametrize(
    ("before", "now", "code"),
    [
        (failure(), failure(error=0.09, kind="mismatch"), 0),
        (failure(), failure(error=0.11), 1),
        (failure(), failure(error="NaN"), 1),
        (failure(), failure(stage="down"), 1),
        (failure(), failure(kind="layout"), 1),
        (failure(), failure(tensor="", kind="unfinished", message="timed out"), 1),
        (failure(), failure(tensor="b") | {"seed": 1}, 0),
        (failure(), failure(tensor="b", error=1) | {"seed": 1}, 1),
        ({"status": "fail"}, failure(), 0),
        (error("no 3 in /a/b at 0xbeef (a.py:3)"), error("no 4 in /c at 0xfeed (b.py:9)\n  frames"), 0),
        (error("KeyError: w"), error("KeyError: b"), 1),
        (error("SIGABRT\nit reported: n > 0 failed"), error("SIGABRT\nit reported: free(): invalid"), 1),
        (
            error("SIGABRT; its last output:\nfree(): invalid"),
            error("SIGABRT\nit reported: free(): invalid"),
            0,
        ),
        (passed(), passed(tensors=2), 1),
        (passed(), passed(tensors=4), 0),
        (passed(), passed(float64=9e-4), 0),
        (passed(), passed(float64=2e-3), 1),
        (passed(float32=1e-3), passed(float32=9e-2), 0),
        (passed(), passed(float64=1e-7, bfloat16=0.3), 0),
        (passed(), passed(float64=2e-2) | {"seed": 1}, 0),
        (passed(), passed(float32=2e-2) | {"seed": 1}, 1),
        (passed(float64=1e-7, float32=8e-5), passed(float64=1e-7), 1),
        (passed(float64=1e-7, float32=8e-5), passed(float64=1e-7, bfloat16=4e-2), 1),
        (passed(float64=1e-7, bfloat16=4e-2), passed(float64=1e-7, float32=8e-5), 0),
        (counted(sizes=12), counted(sizes=2), 1),
        (counted(sizes=12), counted(sizes=11) | {"seed": 1}, 0),
        (counted(points=32), counted(points=31), 1),
        (counted(points=31), counted(points=32), 0),
        (passed(), without("eval mode"), 1),
        (passed(), without("eval mode") | {"seed": 1}, 1),
        (passed(), without("w in bfloat16", "rounding") | {"seed": 1}, 0),
        (without("eval mode"), without("eval mode", "threw"), 0),
        (without("eval mode"), without("example 2"), 1),
        (without("eval mode"), passed(), 0),
        (failure(), without("eval mode") | failure(), 1),
        (swept("pass", "pass", "pass"), swept("pass", "pass", "skipped"), 1),
        (swept("fail", "pass", "fail"), swept("fail", "fail", "fail"), 1),
        (swept("fail", "fail", "fail"), swept("fail", "pass", "fail"), 0),
        (swept("error", "pass", "error"), swept("error", "error", "error"), 1),
        (swept("known_failure", "pass", "known_failure"), swept("known_failure", *["known_failure"] * 2), 1),
        (passed(), warned(), 1),
        ({"status": None}, warned(), 1),
        (warned(), warned(), 0),
        (warned(), warned(kind="form"), 1),
        (warned(), warned(tensor="other"), 1),
        (warned(), warned(tensor="other", seed=1), 0),
        (failure(kind="drift", tensor="output"), warned(), 0),
    ],
)
def test_a_result_of_the_same_status_blocks_only_if_it_got_worse(project, before, now, code):
    assert gate(project, [before], [now]).code == code


def test_the_first_release_did_not_look_past_the_first_mode_that_failed(project):
    now = failure(mode="train")
    now["findings"] += failure(mode="eval", tensor="b")["findings"]
    assert gate(project, [failure(mode="train")], [now]).code == 1
    assert gate(project, [failure(mode="train")], [now], revision=2).code == 1
    assert gate(project, [failure(mode="train")], [now], revision=1).code == 0


@pytest.mark.parametrize(
    ("now", "codes"),
    [
        (warned("fallback"), [1, 1, 1]),
        (warned("drift"), [0, 1, 1]),
        (warned("shifted"), [0, 0, 1]),
        (warned("drift", contract="values"), [0, 0, 1]),
        (without("eval mode"), [0, 0, 1]),
        (passed(tensors=2), [1, 1, 1]),
    ],
)
def test_what_the_release_of_a_baseline_could_not_record_is_not_compared(project, now, codes):
    before = [passed() | {"findings": []}]
    same = [now] if "contract" not in now else [*before, now]
    assert [gate(project, before, same, revision).code for revision in (1, 2, 3)] == codes


def test_an_old_baseline_that_was_trimmed_to_statuses_says_nothing_of_warnings(project):
    assert gate(project, [{"status": "pass"}], [warned("fallback")], revision=2).code == 0


def test_one_change_in_many_contracts_takes_one_line(project):
    before, now = (
        [{"status": status, "contract": name} for name in ("gradient", "tape")]
        for status in ("pass", "error")
    )
    assert (
        "new failure: x: gradient, tape on reference (was pass, now error)\n"
        in gate(project, before, now).out
    )


def test_seeds_are_matched_where_the_baseline_has_them(project):
    before = [{"status": "pass", "seed": 0}, {"status": "fail", "seed": 1}]
    assert gate(project, before, [{"status": "fail", "seed": 1}]).code == 0
    assert gate(project, before, [{"status": "fail", "seed": 0}]).code == 1
    assert gate(project, before, [{"status": "fail", "seed": 9}]).code == 0
    assert gate(project, before, [{"status": "skipped", "seed": 9}]).code == 1


def test_a_real_run_is_sorted_against_its_baseline(project):
    project.script(
        "wrong - known", "wrong - fixed", "healthy - broken", "healthy - gone", "healthy - skipped"
    )
    project.check(to="old.json")
    assert project.check("--baseline", "old.json").code == 0
    project.script(
        "wrong - known", "healthy - fixed", "wrong - broken", "unsupported - skipped", "healthy - added"
    )
    run = project.check("--baseline", "old.json", "--junit", "report.xml")
    assert run.code == 1
    assert changes(run) == {
        "new_failures": ["broken"],
        "known": ["known"],
        "fixed": ["fixed"],
        "newly_skipped": ["skipped"],
        "missing": ["gone"],
    }
    assert "missing: gone: gradient on reference (was pass, now absent)" in run.out
    assert 'name="gone: gradient on reference"' in (project.folder / "report.xml").read_text()


@pytest.mark.parametrize(
    ("flags", "missing"),
    [
        ([], 2),
        (["--engine", "twin"], 1),
        (["--filter", "*e*"], 2),
        (["--filter", "kept"], 0),
        (["--skip-tag", "heavy"], 0),
    ],
)
def test_only_what_is_within_the_selection_can_be_missing(project, flags, missing):
    project.script("healthy - kept", "healthy heavy gone")
    project.check("--engine", "reference,twin", contracts="gradient,tape", to="old.json")
    project.script("healthy - kept")
    run = project.check("--baseline", "old.json", *flags)
    assert [change["case"] for change in run.report["baseline"]["missing"]] == ["gone"] * missing
    assert run.code == (1 if missing else 0)


def test_a_case_that_hides_behind_a_new_tag_is_missing(project):
    project.script("healthy - a", "healthy - b")
    project.check("--skip-tag", "heavy", to="old.json")
    project.script("healthy - a", "healthy heavy b")
    assert changes(project.check("--skip-tag", "heavy", "--baseline", "old.json")) == {"missing": ["b"]}


def test_exactly_one_shard_misses_a_case(project):
    project.script(*(f"healthy - {i}" for i in range(9)))
    project.check(to="old.json")
    project.script(*(f"healthy - {i}" for i in range(8)))
    assert sorted(project.check("--baseline", "old.json", "--shard", f"{i}/3").code for i in (1, 2, 3)) == [
        0,
        0,
        1,
    ]


def test_a_target_that_was_left_out_is_not_missing_but_one_that_vanished_is(project):
    other = shutil.copy(project.folder / project.plugin, project.folder / "libother.so")
    project.script("healthy - theirs")
    project.reporting("check", "libother.so", "--contract", "gradient", to="old.json")
    project.script("healthy - ours")
    run = project.check("--baseline", "old.json")
    assert (run.code, run.report["baseline"]["unselected"]) == (0, 1)
    os.remove(other)
    assert changes(project.check("--baseline", "old.json")) == {"missing": ["theirs"]}


def test_a_renamed_target_is_known_by_its_cases(project):
    shutil.copy(project.folder / project.plugin, project.folder / "libold.so")
    project.script("healthy - kept", "healthy - gone")
    project.reporting("check", "libold.so", "--contract", "gradient", to="old.json")
    project.script("healthy - kept")
    assert changes(project.check("--baseline", "old.json")) == {"missing": ["gone"]}


def test_allocation_past_two_and_a_half_times_the_baseline_fails(project):
    project.check(contracts="allocation", to="old.json")
    project.script("doubled - one")
    assert project.check("--baseline", "old.json", contracts="allocation").code == 0
    project.script("tripled - one")
    run = project.check("--baseline", "old.json", contracts="allocation", to="grown.json")
    assert run.code == 1
    assert "3000 bytes, more than 2.5 times the baseline's 1000" in run.out
    assert project.paste(run.results[0]["replay"]).code == 1
    assert project.reporting("merge", "grown.json", "--baseline", "old.json").results == run.results
    project.check(contracts="allocation", to="ungated.json")
    assert project.run("merge", "ungated.json", "--baseline", "old.json").code == 1


def test_a_baseline_saved_by_a_windows_editor_works(project):
    text = json.dumps(project.check().report, indent=2)
    project.write("old.json", "\ufeff" + text.replace("\n", "\r\n"))
    assert project.check("--baseline", "old.json").code == 0


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("", ["line 1, column 1"]),
        ('{"format": 1,\n "results": [', ["line 2, column 14"]),
        ({"tests": []}, ["not a gradgate report"]),
        ([], ["not a gradgate report"]),
        ({"format": 2}, ["format: 2 is newer"]),
        ({"format": "1"}, ["format: expected 1, found the string '1'"]),
        ({"format": 1, "seed": 0}, ["'results' is missing"]),
        (bare_report({"status": "passed"}), ["results[1].status", "'passed'", "pass, fail"]),
        (
            bare_report({"status": "fail", "findings": [{"severity": "note", "index": [0, "a"]}]}),
            ["[0].index[1]"],
        ),
        ("[" * 100_000, ["nested deeper than 64 levels"]),
        ({str(i): 0 for i in range(3000)}, ["more than 2000 keys"]),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_baseline_or_report_is_refused_with_the_file_and_the_place(project, content, words):
    project.write("bad.json", content)
    project.check("--baseline", "bad.json").assert_refused("'bad.json'", *words)
    project.run("merge", "bad.json").assert_refused("'bad.json'", *words)


def test_a_huge_baseline_is_refused_unread(project):
    os.truncate(project.write("huge.json", ""), 1 << 36)
    project.check("--baseline", "huge.json").assert_refused("'huge.json'", "limit of 256 MiB")
