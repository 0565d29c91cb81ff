"""The C example and the plugin in the manual, built and checked as a user would."""

import os
import re
import shutil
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


def compile_manual(installation, folder, old="", new="", listing=1):
    source = re.findall(r"```c\n(.*?)```", MANUAL.read_text(), re.DOTALL)[listing]
    assert old in source
    (folder / "scale.c").write_text(source.replace(old, new))
    flags = ["-shared", "-fPIC", "-I", installation.prefix / "include"]
    subprocess.run(
        [os.environ.get("CC", "cc"), *flags, "scale.c", "-o", "libscale.so"], cwd=folder, check=True
    )
    return folder / "libscale.so"


def test_the_healthy_network_passes_every_contract_that_its_callbacks_allow(installation, built):
    run = installation.check(built / "libnetwork.so", "--strict")
    assert run.code == 0, run.output
    for contract in ("gradient", "tape", "surface", "clone", "serialize", "cache", "purity", "training"):
        assert run.statuses(contract) == {"pass"}
    assert [result["findings"] for result in run.results if result["contract"] == "cache"] == [[]]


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


def test_an_updated_that_misses_a_slot_fails_though_the_flush_cures_it(installation, tmp_path):
    folder = shutil.copytree(installation.examples / "c", tmp_path / "c")
    source = folder / "plugin.c"
    source.write_text(
        source.read_text().replace('strcmp(slot, "hidden.weight")', 'strcmp(slot, "hidden.bias")')
    )
    flags = ["-shared", "-fPIC", "-I", installation.prefix / "include", "-o", "libmine.so"]
    subprocess.run(
        [os.environ.get("CC", "cc"), *flags, "plugin.c", "network.c", "-lm"], cwd=folder, check=True
    )
    (finding,) = installation.check(folder / "libmine.so", "--contract", "cache").failures()[
        "network", "cache"
    ]
    assert finding["tensor"] == "hidden.weight"
    assert "updated" in finding["hint"]


@pytest.mark.parametrize("listing", [0, 1])
def test_the_plugins_in_the_manual_pass(installation, tmp_path, listing):
    run = installation.check(compile_manual(installation, tmp_path, listing=listing))
    assert run.code == 0, run.output
    assert run.statuses("gradient") == run.statuses("memory") == {"pass"}
    assert run.statuses("clone") == {"skipped"}


def test_a_plugin_is_compared_with_the_reference_that_it_names(installation, tmp_path):
    compile_manual(installation, tmp_path).rename(tmp_path / "libwide.so")
    case = '{GRADGATE_KERNEL("scale", &scale)'
    named = case + r', .declarations = "{\"reference\": {\"target\": \"libwide.so\"}}"'
    plugin = compile_manual(installation, tmp_path, case, named, listing=0)
    assert installation.check(plugin, "--contract", "parity").statuses("parity") == {"pass"}
    compile_manual(installation, tmp_path, "y[i] = weight[i] * x[i]", "y[i] = weight[i] + x[i]").rename(
        tmp_path / "libwide.so"
    )
    plugin = compile_manual(installation, tmp_path, case, named, listing=0)
    assert installation.check(plugin, "--contract", "parity").statuses("parity") == {"fail"}


def test_a_backward_that_overwrites_its_upstream_gradient_fails_context(installation, tmp_path):
    plugin = compile_manual(
        installation,
        tmp_path,
        "g[Y], v[X], v[WEIGHT], N);",
        "g[Y], v[X], v[WEIGHT], N); *(float*)g[Y] = 0;",
        listing=0,
    )
    failures = installation.check(plugin).failures()
    assert list(failures) == [("scale", "context")]
    assert "GRADGATE_WRITES_UPSTREAM" in failures["scale", "context"][0]["hint"]


def test_a_plugin_is_tried_at_other_shapes_only_if_it_says_that_it_takes_them(installation, tmp_path):
    flags = ["-shared", "-fPIC", "-I", installation.prefix / "include", "-o", tmp_path / "libtail.so"]
    subprocess.run([os.environ.get("CC", "cc"), *flags, Path(__file__).with_name("tail.c")], check=True)
    run = installation.check(tmp_path / "libtail.so", "--contract", "shapes")
    statuses = {result["case"]: result["status"] for result in run.results}
    assert statuses == {"healthy": "pass", "no_tail": "fail", "fixed": "skipped"}, run.output
    assert "GRADGATE_ANY_SHAPE" in run.output


def test_a_missing_gradient_gets_a_hint_in_the_plugins_language(installation, tmp_path):
    plugin = compile_manual(installation, tmp_path, 'reply->tensor(reply, "x", VECTOR(dx));', "")
    (finding,) = installation.check(plugin, "--contract", "tape").failures()["scale", "tape"]
    assert "reply->tensor" in finding["hint"] and "detach" not in finding["hint"]


@pytest.mark.parametrize(
    ("old", "new", "code", "message"),
    [
        ("#include <stdlib.h>", "#include <stdlib.h>\n#define GRADGATE_C_VERSION 3", 2, "declares version 3"),
        (", .forward = forward", "", 2, "the required callback forward is NULL"),
        ("VECTOR(dx)", "gradgate_floats(dx, 64, 1, (int64_t[]){2})", 1, "a gradient of shape [2]"),
    ],
)
def test_a_mistake_in_a_plugin_is_a_clear_error(installation, tmp_path, old, new, code, message):
    run = installation.check(compile_manual(installation, tmp_path, old, new))
    assert run.code == code
    assert message in run.output


@pytest.mark.parametrize(("term", "status"), [("x[i]", "pass"), ("x[(i + 1) % n]", "fail")])
def test_a_plugin_is_held_to_the_causality_that_it_declares(installation, tmp_path, term, status):
    source = re.findall(r"```c\n(.*?)```", MANUAL.read_text(), re.DOTALL)[0]
    declared = r'&scale), .declarations = "{\"axes\": \"time -> time\", \"causal\": true}"'
    changed = source.replace("&scale)", declared).replace(
        "y[i] = weight[i] * x[i]", f"y[i] = weight[i] * {term}"
    )
    plugin = compile_manual(installation, tmp_path, source, changed, listing=0)
    assert installation.check(plugin, "--contract", "causality").statuses("causality") == {status}
