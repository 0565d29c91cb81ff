"""What a plugin does outside its tensors, found by guard pages and by AddressSanitizer."""

import os
import subprocess
from pathlib import Path

import pytest

SOURCE = Path(__file__).with_name("overruns.c")


def compiled(installation, folder, *flags):
    plugin = folder / "liboverruns.so"
    command = [os.environ.get("CC", "cc"), "-shared", "-fPIC", "-pthread", "-g", *flags, SOURCE, "-o", plugin]
    subprocess.run([*command, "-I", installation.prefix / "include"], check=True)
    return plugin


def blamed(run):
    return {
        case: (finding["kind"], finding["tensor"], finding["stage"])
        for (case, _), (finding,) in run.failures().items()
    }


FOUND = {
    "drops_a_read": ("out_of_bounds_read", "x", "forward"),
    "uses_a_read": ("out_of_bounds_read", "x", "forward"),
    "reads_before": ("out_of_bounds_read", "x", "forward"),
    "writes_past_input": ("out_of_bounds", "x", "forward"),
    "writes_past_upstream": ("out_of_bounds", "grad(y)", "backward"),
}


def test_guard_pages_name_the_tensor_the_callback_and_the_position(installation, tmp_path):
    run = installation.check(compiled(installation, tmp_path), "--contract", "memory")
    assert blamed(run) == FOUND, run.output
    assert "past the end (position 14)" in run.failures()["writes_past_upstream", "memory"][0]["message"]
    assert "before the start (position -1)" in run.failures()["reads_before", "memory"][0]["message"]
    assert [(r["status"], r["findings"]) for r in run.results if r["case"] == "healthy"] == [("pass", [])]


def test_with_threads_only_a_read_that_is_dropped_goes_unseen_and_that_is_said(installation, tmp_path):
    run = installation.check(compiled(installation, tmp_path, "-DTHREADED"), "--contract", "memory")
    assert blamed(run) == {case: found for case, found in FOUND.items() if case != "drops_a_read"}, run.output
    (unseen,) = (result for result in run.results if result["case"] == "drops_a_read")
    assert len(unseen["not_measured"]) == 1 and "thread" in unseen["not_measured"][0]["detail"]


def test_one_flag_finds_an_overrun_of_the_plugins_own_memory(installation, tmp_path):
    if "asan" in os.environ.get("LD_PRELOAD", ""):
        pytest.skip("every process has the sanitizer already")
    run = installation.check(compiled(installation, tmp_path), "--sanitize")
    assert (run.code, "needs a plugin built with -fsanitize=address" in run.output) == (2, True)

    plugin = compiled(installation, tmp_path, "-fsanitize=address")
    run = installation.check(plugin)
    assert (run.code, "check it with --sanitize" in run.output) == (2, True)
    run = installation.check(plugin, "--sanitize", "--contract", "memory")
    results = {result["case"]: result for result in run.results}
    assert results["healthy"]["status"] == "pass", run.output
    assert results["writes_past_output"]["status"] == "error"
    assert "heap-buffer-overflow" in results["writes_past_output"]["reason"]
    assert "writes_past_output" in results["writes_past_output"]["reason"]
