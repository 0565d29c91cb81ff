"""Installs gradgate, moves the installation, and uses it as an outside project does."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

SOURCE = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ["GRADGATE_BUILD"])


def run(*command, status=0):
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=False)
    assert (done.returncode != 0) if status is None else (done.returncode == status), done.stdout
    return done.stdout


def configure(project, *options, status=0):
    return run("cmake", "-S", project, "-B", project / "build", "-G", "Ninja", *options, status=status)


def project_with(folder, *lines):
    shutil.copytree(SOURCE / "examples/cpp", folder)
    head = ["cmake_minimum_required(VERSION 3.25)", "project(outside LANGUAGES CXX)"]
    (folder / "CMakeLists.txt").write_text("\n".join([*head, *lines, ""]))
    return folder


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("package")
    run("cmake", "--install", BUILD, "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved préfix")


@pytest.fixture(scope="module")
def example(prefix):
    project = shutil.copytree(SOURCE / "examples/cpp", prefix.parent / "my layers")
    with (project / "CMakeLists.txt").open("a") as lists:
        lists.write(
            "gradgate_add_tests(broken_tests broken ENGINES reference cpu CONTRACTS gradient SEED 7 STRICT)\n"
        )
        lists.write("gradgate_add_tests(mistyped_tests broken CONTRACTS gradeint)\n")
    configure(project, f"-DCMAKE_PREFIX_PATH={prefix}")
    run("cmake", "--build", project / "build", "--parallel", os.environ.get("GRADGATE_BUILD_JOBS", "2"))
    return project / "build"


def check(prefix, plugin, *options, status):
    report = plugin.with_suffix(".json")
    run(prefix / "bin/gradgate", "check", plugin, "--json", report, *options, status=status)
    return json.loads(report.read_text())["results"]


def test_the_example_passes_on_every_engine(prefix, example):
    results = check(prefix, example / "liblayers.so", "--engine", "reference,cpu,vulkan", status=0)
    passed = {
        (r["case"], r["engine"]) for r in results if r["contract"] == "gradient" and r["status"] == "pass"
    }
    assert len(passed) == 3 * 3


def test_the_broken_example_names_its_function(prefix, example):
    (result,) = check(prefix, example / "libbroken.so", "--contract", "gradient", status=1)
    assert {finding["stage"] for finding in result["findings"]} == {"FastSwishBackward (after up)"}
    assert {finding["tensor"] for finding in result["findings"]} == {"up.weight", "up.bias", "input0"}


def test_the_installation_loads_nothing_from_the_build_tree(prefix, example):
    for binary in (example / "liblayers.so", example / "layer_tests", prefix / "bin/gradgate-worker"):
        libraries = run("ldd", binary)
        assert f"{BUILD}/" not in libraries
        assert "not found" not in libraries


def test_ctest_has_a_test_for_each_case_engine_and_contract(example):
    output = run("ctest", "--test-dir", example, "-R", "^layer_tests")
    verdicts = dict(re.findall(r"Test +#\d+: (\S+) \.*[ *]+(\w+)", output))
    assert len(verdicts) == 3 * 4
    assert verdicts["layer_tests/block/with_loss/reference/gradient"] == "Passed"
    assert verdicts["layer_tests/swish/reference/clone"] == "Skipped"


def test_a_failure_fails_its_ctest_test_and_shows_the_evidence(example):
    output = run("ctest", "--test-dir", example, "-R", "^broken_tests", "--output-on-failure", status=None)
    assert "2 tests failed out of 2" in output
    assert "FastSwishBackward" in output


def test_a_mistyped_contract_fails_ctest(example):
    output = run("ctest", "--test-dir", example, "-R", "^mistyped", "--output-on-failure", status=None)
    assert "gradeint" in output


@pytest.mark.parametrize("product", ["gradgate", "LibTorch"])
def test_a_plugin_of_another_build_is_refused(prefix, example, tmp_path, product):
    plugin = tmp_path / "libother.so"
    stamp = re.compile(rb"(cases built with (?:gradgate \S+ )?%b )\d" % product.encode())
    plugin.write_bytes(stamp.sub(rb"\g<1>9", (example / "liblayers.so").read_bytes()))
    output = run(prefix / "bin/gradgate", "check", plugin, status=2)
    assert "libother.so" in output
    assert f"{product} 9." in output


def test_find_package_refuses_another_libtorch(prefix, tmp_path):
    other = tmp_path / "torch"
    other.mkdir()
    (other / "TorchConfig.cmake").write_text("")
    (other / "TorchConfigVersion.cmake").write_text("set(PACKAGE_VERSION 1.13.0)")
    project = project_with(tmp_path / "project", "find_package(gradgate REQUIRED)")
    output = configure(project, f"-DCMAKE_PREFIX_PATH={prefix}", f"-DTorch_DIR={other}", status=1)
    assert "CMake found 1.13.0" in " ".join(output.split())


def as_subdirectory(tmp_path):
    return [f'add_subdirectory("{SOURCE}" gradgate EXCLUDE_FROM_ALL)']


def from_git(tmp_path):
    """A repository of the working tree, so that the test needs no history and sees uncommitted work."""
    repository = tmp_path / "gradgate"
    shutil.copytree(SOURCE, repository, ignore=shutil.ignore_patterns(".*", "build", "build-*", "shared"))
    git = ("git", "-C", repository, "-c", "user.name=test", "-c", "user.email=test@example.org")
    for arguments in (("init", "-b", "main"), ("add", "."), ("commit", "-m", "Snapshot")):
        run(*git, *arguments)
    return [
        "include(FetchContent)",
        f'FetchContent_Declare(gradgate GIT_REPOSITORY "{repository.as_uri()}"',
        "                     GIT_TAG main EXCLUDE_FROM_ALL)",
        "FetchContent_MakeAvailable(gradgate)",
    ]


@pytest.mark.parametrize("inclusion", [as_subdirectory, from_git])
def test_an_included_gradgate_plans_the_plugin_and_the_command_and_no_more(tmp_path, inclusion):
    """Carrying the whole plan out would compile gradgate again."""
    lines = [*inclusion(tmp_path), "gradgate_add_cases(layers cases.cpp)", "gradgate_add_tests(tests layers)"]
    project = project_with(tmp_path / "project", *lines)
    configure(project, "-DGRADGATE_VULKAN=OFF")  # With Vulkan, configuring downloads volk.
    commands = run("ninja", "-C", project / "build", "-t", "commands", "all")
    assert re.search(r"-std=\w+\+\+20.* -c \S*/project/cases\.cpp", commands)
    assert "bin/gradgate-worker" in commands
    assert "fixtures" not in commands
    # The one library that takes LibTorch's headers without linking it, here with the user's compiler.
    run("ninja", "-C", project / "build", "gradgate_stamp")
