"""The C example and the plugin in the manual, built and checked as a user would."""

import os
import re
import subprocess
from pathlib import Path

import pytest

MANUAL = Path(__file__).resolve().parents[3] / "docs/c.md"


@pytest.fixture(scope="module")
def built(installation):
    source = installation.examples / "c"
    options = [
        f"-DCMAKE_PREFIX_PATH={installation.prefix}",
        "-DCMAKE_C_FLAGS=-std=c99 -pedantic -Wall -Wextra -Werror",
    ]
    subprocess.run(["cmake", "-S", source, "-B", source / "build", "-G", "Ninja", *options], check=True)
    subprocess.run(["cmake", "--build", source / "build"], check=True)
    return source / "build"


def compile_manual(installation, folder, old="", new=""):
    source = re.search(r"```c\n(.*?)```", MANUAL.read_text(), re.DOTALL)[1]
    assert old in source
    (folder / "scale.c").write_text(source.replace(old, new))
    flags = ["-shared", "-fPIC", "-I", installation.prefix / "include"]
    subprocess.run(
        [os.environ.get("CC", "cc"), *flags, "scale.c", "-o", "libscale.so"], cwd=folder, check=True
    )
    return folder / "libscale.so"


def test_the_healthy_network_passes_every_contract_that_its_callbacks_allow(installation, built):
    run = installation.check(built / "libnetwork.so")
    assert run.code == 0, run.output
    for contract in ("gradient", "tape", "surface", "clone", "serialize", "cache", "purity", "training"):
        assert run.statuses(contract) == {"pass"}


def test_a_plugin_links_neither_gradgate_nor_cpp(built):
    assert not re.search(rb"lib(gradgate|torch|stdc\+\+)\w*\.so", (built / "libnetwork.so").read_bytes())


def test_the_broken_backward_is_found_in_the_last_rows_of_its_weight(installation, built):
    run = installation.check(built / "libnetwork_broken_backward.so")
    assert run.code == 1, run.output
    assert list(run.failures()) == [("network", "gradient")]
    (finding,) = run.failures()["network", "gradient"]
    assert finding["tensor"] == "hidden.weight"
    assert finding["index"][0] in (8, 9)


def test_the_broken_cache_is_blamed_on_the_packed_weight(installation, built):
    run = installation.check(built / "libnetwork_broken_cache.so")
    assert run.code == 1, run.output
    assert {finding["tensor"] for finding in run.failures()["network", "cache"]} == {"hidden.weight"}
    assert "fail" not in run.statuses("gradient")


def test_the_plugin_in_the_manual_passes(installation, tmp_path):
    run = installation.check(compile_manual(installation, tmp_path))
    assert run.code == 0, run.output
    assert run.statuses("clone") == {"skipped"}


@pytest.mark.parametrize(
    ("old", "new", "code", "message"),
    [
        ("#include <stdlib.h>", "#include <stdlib.h>\n#define GRADGATE_C_VERSION 2", 2, "declares version 2"),
        (", .backward = backward", "", 2, "the required callback backward is NULL"),
        ("VECTOR(dx)", "gradgate_floats(dx, 64, 1, (int64_t[]){2})", 1, "a gradient of shape [2]"),
    ],
)
def test_a_mistake_in_a_plugin_is_a_clear_error(installation, tmp_path, old, new, code, message):
    run = installation.check(compile_manual(installation, tmp_path, old, new))
    assert run.code == code
    assert message in run.output
