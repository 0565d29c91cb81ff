"""The examples, run outside the checkout against an installed gradgate."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from command import run_check

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
BUILD = Path(os.environ.get("GRADGATE_BUILD", ROOT / "build"))
# Nothing of the build tree may be found by accident.
OUTSIDE = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
OUTSIDE["PATH"] = os.pathsep.join(p for p in os.get_exec_path() if not Path(p).is_relative_to(BUILD))


def run(*command, **options):
    return subprocess.run(command, check=True, text=True, **{"env": OUTSIDE} | options)


def pip(python, *arguments, **options):
    run(sys.executable, "-m", "pip", "--python", python, *arguments, "--no-index", "--no-deps", **options)


def environment(python, folder):
    """A virtual environment that sees the packages of `python`. Returns its bin folder."""
    run(python, "-m", "venv", "--system-site-packages", "--without-pip", folder)
    return folder / "bin"


def build_options(*definitions):
    """With the compilers and flags of the project's own build, so that ccache has most of the work done."""
    lines = (BUILD / "CMakeCache.txt").read_text().splitlines()
    shared = (
        "CMAKE_C_COMPILER:",
        "CMAKE_CXX_COMPILER:",
        "CMAKE_CXX_COMPILER_LAUNCHER:",
        "CMAKE_CXX_FLAGS_RELEASE:",
        "CMAKE_COMPILE_WARNING_AS_ERROR:",
    )
    definitions = [*(line for line in lines if line.startswith(shared)), *definitions]
    return ["--no-build-isolation", *(f"--config-settings=cmake.args=-D{each}" for each in definitions)]


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    pip(
        sys.executable,
        "wheel",
        ROOT,
        "-w",
        folder,
        *build_options(),
        "--config-settings=build-dir=build-wheel",
    )
    (built,) = folder.glob("gradgate-*.whl")
    return built


def installed(python, wheel, folder):
    programs = environment(python, folder)
    pip(programs / "python", "install", wheel)
    return programs


@pytest.fixture(scope="module")
def with_torch(wheel, tmp_path_factory):
    return installed(sys.executable, wheel, tmp_path_factory.mktemp("with torch"))


@pytest.fixture(scope="module")
def with_jax(wheel, tmp_path_factory):
    return installed(HERE / "jax_environment" / "python", wheel, tmp_path_factory.mktemp("with jax"))


@pytest.fixture
def examples(tmp_path):
    return Path(shutil.copytree(ROOT / "examples" / "python", tmp_path / "examples"))


def check_twins(programs, examples, stem):
    """Returns the leading finding of the broken twin, once the healthy one has passed."""
    files = f"{stem}.py", f"{stem}_broken.py"
    both = run_check(examples, *files, "--jobs", "1", command=[programs / "gradgate"], env=OUTSIDE)
    assert both.code == 1, both.text
    assert {result["status"] for result in both.results if "broken" not in result["case"]} <= {
        "pass",
        "skipped",
    }
    (failure,) = both.failures()
    assert (failure["case"], failure["contract"]) == (f"{stem}_broken:case", "gradient")
    return failure["findings"][0]


def test_the_torch_example_is_blamed_on_its_custom_backward(with_torch, examples):
    assert check_twins(with_torch, examples, "torch_layers")["stage"].startswith("HastySwishBackward")


def test_the_numpy_example_is_blamed_on_its_last_column_without_torch(with_jax, examples):
    finding = check_twins(with_jax, examples, "numpy_dense")
    assert (finding["tensor"], finding["kind"], finding["index"][1]) == ("weight", "localised", 6)
    assert run_check(examples, "numpy_dense.py", command=[with_jax / "gradgate"], env=OUTSIDE).code == 0


def test_the_jax_example_is_blamed_on_its_last_row(with_jax, examples):
    finding = check_twins(with_jax, examples, "jax_cumsum")
    assert (finding["tensor"], finding["kind"], finding["index"][0]) == ("x", "localised", 5)


def test_jax_functions_and_objects_work(with_jax, tmp_path):
    run(
        with_jax / "python",
        "-m",
        "pytest",
        "-q",
        *(shutil.copy(checks, tmp_path) for checks in (HERE / "jax_environment").glob("*_checks.py")),
    )


def test_the_pytest_example_passes(with_torch, examples):
    run(with_torch / "python", "-m", "pytest", "-q", "test_layers.py", cwd=examples)


def test_the_wheel_is_typed(with_jax, with_torch, tmp_path):
    (tmp_path / "use.py").write_text("import gradgate\nreveal_type(gradgate.check(abs)['tape'].resolution)\n")
    mypy = [sys.executable, "-m", "mypy", "--strict", "--python-executable", with_jax / "python", "use.py"]
    assert "float | None" in run(*mypy, cwd=tmp_path, capture_output=True).stdout


def test_the_wheel_says_that_it_has_no_catalogue(with_torch, tmp_path):
    refused = run_check(tmp_path, "catalogue", command=[with_torch / "gradgate"], env=OUTSIDE)
    assert refused.code == 2
    assert "wheel" in refused.text


def test_pip_installs_from_a_git_url(tmp_path, examples):
    programs = environment(sys.executable, tmp_path / "environment")
    # A clone misses the compiler's cache, so this build is the smallest and quickest that there is.
    options = build_options("GRADGATE_VULKAN=OFF", "CMAKE_CXX_FLAGS_RELEASE=-O0")
    pip(programs / "python", "install", f"git+{ROOT.as_uri()}", *options)
    assert run_check(examples, "numpy_dense.py", command=[programs / "gradgate"], env=OUTSIDE).code == 0
    where = run(programs / "python", "-c", "import gradgate; print(gradgate.__file__)", capture_output=True)
    assert Path(where.stdout).is_relative_to(programs.parent)
