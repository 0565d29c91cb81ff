"""The wheel, under the system's own Python and libraries, outside the checkout."""

import json
import os
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
PYTHON = "/usr/bin/python3"
PIP = [sys.executable, "-m", "pip"]


def run(*command, code=0, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == code, done.stdout + done.stderr
    return done.stdout + done.stderr


@pytest.fixture(scope="module")
def wheel():
    probe = "import numpy, pytest, sys; assert sys.version_info >= (3, 10); print(sys.version_info[1])"
    found = subprocess.run(["sh", "-c", f"{PYTHON} -I -c '{probe}'"], capture_output=True, text=True)
    drivers = list(Path("/usr/share/vulkan/icd.d").glob("lvp*"))
    if (found.returncode or not drivers) and not os.environ.get("GRADGATE_REQUIRE_DEBIAN"):
        pytest.skip("it needs the system's python3-numpy, python3-pytest and mesa-vulkan-drivers")
    output = run(ROOT / "scripts/wheel", f"3.{found.stdout.strip()}")
    return Path(re.search(r"^/.*/dist/gradgate-\S*manylinux\S*\.whl$", output, re.MULTILINE)[0])


@pytest.fixture(scope="module")
def venv(wheel, tmp_path_factory):
    folder = tmp_path_factory.mktemp("a venv")
    run(PYTHON, "-m", "venv", "--system-site-packages", "--without-pip", folder, env={})
    run(*PIP, "--python", folder / "bin/python", "install", "--no-index", wheel, env={})
    return folder


class User:
    """A shell in a copy of the examples. No command in it may load a library of the build."""

    def __init__(self, venv, folder):
        self.venv = venv
        self.folder = shutil.copytree(ROOT / "examples", folder / "examples")

    def run(self, *command, code=0):
        log = self.folder.parent / "loaded"
        variables = {"PATH": f"{self.venv}/bin:/usr/bin:/bin", "LD_DEBUG": "libs", "LD_DEBUG_OUTPUT": log}
        output = run(*command, code=code, cwd=self.folder, env=variables)
        searched = "".join(file.read_text() for file in log.parent.glob("loaded.*"))
        assert "libc.so" in searched
        assert f"{ROOT}/" not in searched and f"{sys.prefix}/" not in searched
        return output

    def first_finding(self, healthy, broken):
        self.run("gradgate", "check", healthy)
        self.run("gradgate", "check", broken, "--contract", "gradient", "--json", "report.json", code=1)
        return json.loads((self.folder / "report.json").read_text())["results"][0]["findings"][0]


@pytest.fixture
def user(venv, tmp_path):
    return User(venv, tmp_path)


def test_the_numpy_example_is_blamed_on_its_last_column(user):
    finding = user.first_finding("python/numpy_dense.py", "python/numpy_dense_broken.py")
    assert (finding["tensor"], finding["kind"], finding["index"][1]) == ("weight", "localised", 6)


def test_a_float32_layer_is_widened_under_the_systems_numpy(user):
    layer = "gradgate.layer(np.sin, np.ones(4, 'f')).backward(lambda u, x: u * np.cos(x))"
    check = f"print(gradgate.check({layer})['gradient'].resolutions['float64'])"
    assert float(user.run("python", "-c", f"import gradgate, numpy as np; {check}")) < 1e-5


def test_the_c_example_compiles_against_the_installed_header(user):
    compiler = ["cc", "-shared", "-fPIC", "-I", user.venv / "include", "c/network.c", "c/plugin.c", "-lm"]
    user.run(*compiler, "-o", "healthy.so")
    user.run(*compiler, "-o", "broken.so", "-DBROKEN_BACKWARD")
    assert user.first_finding("healthy.so", "broken.so")["kind"] == "localised"


@pytest.mark.parametrize("name", ["softmax", "dense"])
def test_a_shader_example_runs_on_the_systems_driver(user, name):
    stem = f"shader/{name}/{name}"
    assert user.first_finding(f"{stem}.gradgate.json", f"{stem}_broken.gradgate.json")["tensor"]


def test_pytest_finds_the_plugin(user):
    assert "--gradgate" in user.run("python", "-m", "pytest", "--help")


def test_the_command_prints_its_help_and_says_that_it_has_no_catalogue(user):
    assert "--baseline" in user.run("gradgate", "check", "--help")
    assert "wheel" in user.run("gradgate", "check", "catalogue", code=2)


def test_the_wheel_is_typed(venv, tmp_path):
    (tmp_path / "use.py").write_text("import gradgate\nreveal_type(gradgate.check(abs)['tape'].resolution)\n")
    mypy = [sys.executable, "-m", "mypy", "--strict", "--python-executable", venv / "bin/python", "use.py"]
    assert "float | None" in run(*mypy, cwd=tmp_path, env={})


def test_the_wheel_holds_the_licences_of_what_it_bundles(wheel):
    names = " ".join(zipfile.ZipFile(wheel).namelist())
    assert all(f"licenses/{package}/" in names for package in ["shaderc", "glslang", "pugixml", "pybind11"])


def test_pip_accepts_a_git_url():
    """The build that would follow is the wheel's, which a clone would have to compile again."""
    options = ["--dry-run", "--ignore-installed", "--no-index", "--no-deps", "--no-build-isolation"]
    assert "Would install gradgate-" in run(*PIP, "install", f"git+{ROOT.as_uri()}", *options)


def test_a_python_that_is_too_old_is_refused():
    assert "3.10 or later" in run(ROOT / "scripts/wheel", "3.9", code=2)
