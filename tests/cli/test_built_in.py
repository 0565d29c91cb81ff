import os
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(
    not (Path(os.environ["GRADGATE_BUILD"]) / "lib/libgradgate_catalogue.so").exists(),
    reason="this build has no catalogue",
)
ONE_LAYER = ["--filter", "torch/linear", "--contract", "tape"]


def test_the_default_target_is_the_catalogue_on_three_engines(project):
    run = project.reporting("check", *ONE_LAYER)
    assert run.code == 0, run.err
    assert [result["engine"] for result in run.results] == ["reference", "cpu", "vulkan"]
    assert "libtorch" in run.report["versions"]
    assert all(engine["device"] and engine["driver"] for engine in run.report["engines"])


def test_vulkan_without_a_driver_is_refused_whether_named_or_not(project):
    project.environment["VK_DRIVER_FILES"] = str(project.folder / "no-driver.json")
    project.run("check", *ONE_LAYER, "--engine", "vulkan").assert_refused("'vulkan'", "reference, cpu")
    project.run("check", *ONE_LAYER).assert_refused("'vulkan'", "--engine")
    assert project.run("check", *ONE_LAYER, "--engine", "cpu").code == 0


def test_each_target_takes_those_of_the_named_engines_that_it_has(project):
    run = project.reporting(
        "check", "catalogue", project.plugin, *ONE_LAYER, "--filter=one", "--engine=cpu,twin"
    )
    assert [(result["case"], result["engine"]) for result in run.results] == [
        ("one", "twin"),
        ("torch/linear", "cpu"),
    ]
    run = project.reporting("check", "catalogue", project.plugin, *ONE_LAYER, "--filter=one", "--engine=cpu")
    assert run.cases == ["torch/linear"]
    assert "applies to one" in run.err


def test_each_disruptive_fault_costs_one_result(project):
    assert "fault/segfault" not in project.run("list", "faults").out
    run = project.reporting(
        "check", "faults", "--tag=disruptive", "--engine=cpu", "--contract=tape", "--timeout=2"
    )
    assert [result["status"] for result in run.results] == ["error"] * 4
    reasons = {result["case"]: result["reason"] for result in run.results}
    assert "SIGSEGV" in reasons["fault/segfault"]
    assert "timed out" in reasons["fault/hang"]
    assert "exited" in reasons["fault/exit"]
