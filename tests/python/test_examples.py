"""The Python examples, and the checks that need the environment that has JAX."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from command import run_check

HERE = Path(__file__).resolve().parent
WITH_JAX = HERE / "jax_environment" / "python"


@pytest.fixture
def examples(tmp_path):
    return Path(shutil.copytree(HERE.parents[1] / "examples" / "python", tmp_path / "examples"))


@pytest.fixture(scope="module")
def with_jax():
    """The first call installs JAX, which no check's time limit should count."""
    subprocess.run([WITH_JAX, "-c", ""], check=True)
    return WITH_JAX


def check_twins(python, examples, stem):
    """Returns the leading finding of the broken twin, once the healthy one has passed."""
    both = run_check(examples, f"{stem}.py", f"{stem}_broken.py", "--jobs", "1", "--python", python)
    assert both.code == 1, both.text
    healthy = {result["status"] for result in both.results if "broken" not in result["case"]}
    assert healthy == {"pass", "skipped"}
    (failure,) = both.failures()
    assert (failure["case"], failure["contract"]) == (f"{stem}_broken:case", "gradient")
    return failure["findings"][0]


def run_pytest(python, folder, *files):
    subprocess.run([python, "-m", "pytest", "-q", *files], cwd=folder, check=True)


def test_the_torch_example_is_blamed_on_its_custom_backward(examples):
    assert check_twins(sys.executable, examples, "torch_layers")["stage"].startswith("HastySwishBackward")


def test_the_numpy_example_is_blamed_on_its_last_column_without_torch(with_jax, examples):
    finding = check_twins(with_jax, examples, "numpy_dense")
    assert (finding["tensor"], finding["kind"], finding["index"][1]) == ("weight", "localised", 6)


def test_the_jax_example_is_blamed_on_its_last_row(with_jax, examples):
    finding = check_twins(with_jax, examples, "jax_cumsum")
    assert (finding["tensor"], finding["kind"], finding["index"][0]) == ("x", "localised", 5)


def test_jax_functions_and_objects_work(with_jax, tmp_path):
    copies = [shutil.copy(checks, tmp_path) for checks in WITH_JAX.parent.glob("*_checks.py")]
    run_pytest(with_jax, tmp_path, *copies)


def test_the_pytest_example_passes(examples):
    run_pytest(sys.executable, examples, "test_layers.py")


@pytest.mark.parametrize(
    ("package", "version", "message"),
    [("torch", "2.1.2+cpu", "PyTorch 2.4 or later"), ("numpy", "1.9.3", "NumPy 1.23 or later")],
)
def test_a_framework_that_is_too_old_is_named(examples, package, version, message):
    (examples / "sitecustomize.py").write_text(f"import {package}\n{package}.__version__ = {version!r}\n")
    path = f"{examples}{os.pathsep}{os.environ['PYTHONPATH']}"
    run = run_check(examples, "torch_layers.py", env=os.environ | {"PYTHONPATH": path})
    assert (run.code, message in run.text, version in run.text) == (2, True, True), run.text
