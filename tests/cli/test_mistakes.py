"""Ordinary mistakes, none of which may leave the gate green. Most use NumPy, which loads quickly."""

import json
import os
import re

import pytest

GRADIENT = ["--contract", "gradient", "--jobs", "1"]
HEAD = "import numpy as np, gradgate\n"
VALUE = "gradgate.layer(np.sin, np.random.randn(4)).backward({})"


def sine(factor=1, name="case"):
    return f"{HEAD}def {name}(): return " + VALUE.format(f"lambda u, x: {factor} * u * np.cos(x)") + "\n"


def dense(declared="", **gradients):
    returned = {"w": "gw", "b": "gb", "input0": "gx"} | gradients
    entries = ", ".join(f"{name!r}: {value}" for name, value in returned.items() if value)
    return f"""{HEAD}
class L:
    def __init__(s): s.parameters = {{"w": np.random.randn(4, 3), "b": np.random.randn(3)}}
    def forward(s, x): s.x = x; return x @ s.parameters["w"] + s.parameters["b"]
    def backward(s, u): gw, gb, gx = s.x.T @ u, u.sum(0), u @ s.parameters["w"].T; return {{{entries}}}
def case(): return gradgate.layer(L(), np.random.randn(2, 4)){declared}
"""


def kernels(sign):
    return f"import numpy as np\ndef backward(u, x): return {sign}u * np.cos(x)\n"


def check(project, *arguments, to="report.json"):
    return project.reporting("check", *arguments, to=to)


def gradient_statuses(run):
    return {case: status for (case, contract), status in run.statuses.items() if contract == "gradient"}


USE = "def case(): return " + VALUE.format("backward") + "\n"
LAZY = "def case():\n    from kernels import backward\n    return " + VALUE.format("backward") + "\n"
SOURCE = (
    "import os, sys\nsys.path.{}os.path.dirname(__file__) + '/../../src/V')\nfrom kernels import backward\n"
)


@pytest.mark.parametrize(
    ("cases", "text", "helper", "others"),
    [
        ("c/V/V.py", "from kernels import backward\n" + USE, "c/V/kernels.py", []),
        ("c/V/V.py", LAZY, "c/V/kernels.py", []),
        ("c/V/tests/V.py", "from .k import backward\n" + USE, "c/V/tests/k.py", ["c/V/tests/__init__.py"]),
        ("c/V/V.py", "from loose.k import backward\n" + USE, "c/V/loose/k.py", []),
        ("c/one/V.py", SOURCE.format("insert(0, ") + USE, "src/V/kernels.py", []),
        ("c/one/V.py", SOURCE.format("append(") + USE, "src/V/kernels.py", []),
        ("c/one/V.py", SOURCE.format("insert(0, ") + "sys.path.pop(0)\n" + USE, "src/V/kernels.py", []),
    ],
    ids=["neighbour", "lazy", "package", "namespace", "inserted", "appended", "popped"],
)
def test_each_file_gets_its_own_module_of_a_shared_name(project, cases, text, helper, others):
    for version, sign in [("v1", ""), ("v2", "-")]:
        for name, content in [
            (cases, HEAD + text),
            (helper, kernels(sign)),
            *((each, "") for each in others),
        ]:
            project.write(name.replace("V", version), content.replace("/V", f"/{version}"))
    assert gradient_statuses(check(project, "c", *GRADIENT)) == {"v1:case": "pass", "v2:case": "fail"}


def test_folders_whose_modules_do_not_clash_share_one_worker(project):
    for folder in "xyz":
        project.write(
            f"c/{folder}/kernels_{folder}.py", "import os\nprint(os.getpid(), file=open('script.pids', 'a'))"
        )
        project.write(f"c/{folder}/{folder}.py", f"import kernels_{folder}\n" + sine())
    assert check(project, "c", *GRADIENT).code == 0
    assert len(project.noted("pids")) == 1


def test_the_configuration_is_found_above_and_named(project):
    project.write("gradgate.json", {"targets": ["checks"], "contracts": ["gradient"]})
    project.write("ours.py", sine(2))
    project.write("checks/a.py", "from ours import case\n")
    project.folder = project.write("ci/deep/notes", "").parent
    run = check(project)
    assert (run.code, run.cases) == (1, ["a:case"])
    assert "'../../gradgate.json'" in run.err
    assert project.paste(run.results[0]["replay"]).code == 1
    project.write("../.git", "")
    assert "gradgate.json'" not in project.run("list").err


@pytest.mark.parametrize("config", [None, {"targets": []}])
def test_the_catalogue_never_stands_in_silently(project, config):
    if config:
        project.write("gradgate.json", config)
    run = project.run("check", "--filter", "no such case")
    assert "none of yours" in run.err or "has no 'catalogue'" in run.err


def test_no_form_of_a_case_is_passed_over(project):
    forms = {
        "wrapped": "from lib import (\n    case,\n)\n",
        "star": "from lib import *\n",
        "renamed": "from lib import build as \\\n  case\n",
        "annotated": "import lib\ncase: object = lib.build\n",
        "unpacked": "import lib\n_, case = 1, lib.build\n",
        "partial": "import functools, lib\ncase = functools.partial(lib.build)\n",
        "conditional": "try:\n    from lib import case\nexcept ImportError:\n    pass\n",
        "computed": "import lib\nfor n in ['']:\n    globals()['case' + n] = lib.build\n",
        "value": "import lib\ncase = lib.build()\n",
        "spaced": "import lib\ndef case ():\n    return lib.build()\n",
    }
    project.write("lib.py", sine(2) + "build = case\n")
    for name, text in forms.items():
        project.write(f"checks/{name}.py", text)
    project.write("other/linked.py", sine(2))
    (project.folder / "checks/more").symlink_to("../other")
    (project.folder / "other/loop").symlink_to("..")
    run = check(project, "checks", *GRADIENT)
    assert gradient_statuses(run) == {f"{name}:case": "fail" for name in [*forms, "linked"]}
    assert "not run" not in run.err


def test_no_script_is_run(project):
    lines = [
        "options = dict(case_sensitive=False)",
        "case_sensitive = False",
        "import os\ncase_folder = os.path.join('a', 'b')",
        "import argparse\nargs = argparse.Namespace(case=1)\ncase = args.case",
        "from settings import case_count",
        "from numpy import *",
        "def case_fold(text): return text",
        "match 1:\n    case (1): pass",
        "'''\ndef case(): ...\n'''",
        "print 'lower case_'",
    ]
    project.write("c/a.py", sine())
    project.write("c/settings.py", "case_count = 3\n")
    for number, line in enumerate(lines):
        project.write(f"c/train{number}.py", f"{line}\nopen('RAN', 'a').write('{number}')\n")
    assert project.run("list", "c").out == "a:case\n"
    assert not (project.folder / "RAN").exists()


def test_all_that_is_named_like_a_case_and_not_run_is_reported(project):
    project.write("lib.py", sine())
    project.write("c/a.py", "from lib import case\n" + sine() + "case_size = 3\ndef case2(): ...\n")
    project.write(
        "c/b.py", "class T:\n    def case_in(self): ...\nif __name__ == '__main__':\n    def case(): ..."
    )
    project.write("c/c.py", sine() + "if False:\n    def case_off(): ...\n")
    project.write("c/d.py", "from lib import case\nprint('training')\n")
    (project.folder / "c/e.py").symlink_to("gone.py")
    warnings = project.run("list", "c").err
    for place in ["a.py:1: case", "a.py:4: case_size", "a.py:5: case2", "b.py:2: case_in", "b.py:4: case"]:
        assert f"c/{place} is not run" in warnings
    assert all(
        part in warnings for part in ["c.py:4: case_off", "d.py:1: case", "'c/e.py' is a link to nothing"]
    )


@pytest.mark.parametrize("text", ["", sine(2, "test_b")])
def test_a_file_that_loses_its_cases_is_missing(project, text):
    project.write("checks/a.py", sine())
    project.write("checks/b.py", sine())
    check(project, "checks", *GRADIENT, to="base.json")
    project.write("checks/b.py", text)
    run = check(project, "./checks/", *GRADIENT, "--baseline", "base.json")
    assert (run.code, [change["case"] for change in run.report["baseline"]["missing"]]) == (1, ["b:case"])
    assert project.run("merge", "report.json", "--baseline", "base.json").code == 1
    assert project.run("check", "checks/a.py", *GRADIENT, "--baseline", "base.json").code == 0


def test_errors_verify_nothing_and_another_error_is_new(project):
    project.write("a.py", "def case(): import not_installed\n")
    check(project, "a.py", *GRADIENT, to="base.json")
    project.write("a.py", "\n\ndef case(): import not_installed\n")
    run = check(project, "a.py", *GRADIENT, "--baseline", "base.json")
    assert (run.code, "nothing was verified" in run.err) == (3, True)
    project.write("a.py", "def case(): return 1 / 0\n")
    assert check(project, "a.py", *GRADIENT, "--baseline", "base.json").code == 1


def test_a_fault_fails_though_the_contract_that_owns_it_is_not_in_the_run(project):
    project.write("c/a.py", sine())
    project.write("c/cut.py", dense(w=None))
    project.write("c/nan.py", dense(w="np.nan * gw"))
    run = check(project, "c", *GRADIENT)
    assert gradient_statuses(run) == {"a:case": "pass", "cut:case": "fail", "nan:case": "fail"}
    assert [result["findings"][0]["tensor"] for result in run.results[1:]] == ["w", "w"]


@pytest.mark.parametrize("configured", [False, True])
def test_a_known_cut_hides_no_wrong_gradient_wherever_it_is_declared(project, configured):
    declared = "" if configured else ".known_failure('tape', 'not yet')"
    if configured:
        project.write(
            "gradgate.json", {"known_failures": [{"case": "*", "contract": "tape", "reason": "not yet"}]}
        )
    project.write("c/cut.py", dense(declared, b=None))
    project.write("c/worse.py", dense(declared, b=None, w="3 * gw"))
    run = check(project, "c", "--contract", "gradient,tape")
    assert gradient_statuses(run) == {"cut:case": "known_failure", "worse:case": "fail"}


def test_a_configured_failure_excuses_only_the_tensors_that_it_names(project):
    known = {"case": "*", "contract": "gradient", "tensors": ["b"], "reason": "slightly off"}
    project.write("gradgate.json", {"known_failures": [known]})
    project.write("c/old.py", dense(b="1.001 * gb"))
    project.write("c/spread.py", dense(b="1.001 * gb", w="3 * gw"))
    assert gradient_statuses(check(project, "c", *GRADIENT)) == {
        "old:case": "known_failure",
        "spread:case": "fail",
    }


@pytest.mark.parametrize("declared", ["", ".known_failure('gradient', 'slightly off')"])
def test_an_old_failure_is_new_when_it_spreads_or_grows_tenfold(project, declared):
    edits = {"same": {"b": "1.005 * gb"}, "grown": {"b": "1.02 * gb"}, "spread": {"w": "3 * gw"}}
    for name in edits:
        project.write(f"c/{name}.py", dense(declared, b="1.001 * gb"))
    check(project, "c", *GRADIENT, to="base.json")
    for name, edit in edits.items():
        project.write(f"c/{name}.py", dense(declared, **{"b": "1.001 * gb"} | edit))
    run = check(project, "c", *GRADIENT, "--baseline", "base.json")
    new = {change["case"]: change["detail"] for change in run.report["baseline"]["new_failures"]}
    assert (run.code, list(new), new["spread:case"]) == (1, ["grown:case", "spread:case"], "it now blames w")


def test_a_pass_that_became_much_coarser_is_a_change_from_any_baseline(project):
    layer = "gradgate.layer(lambda x: np.sin(x) + np.float32(1000), np.random.randn(6, 8).astype('f'))"
    text = f"{HEAD}def case(): return {layer}.backward(lambda u, x: u * np.cos(x))"
    project.write("a.py", text)
    first = check(project, "a.py", *GRADIENT, to="base.json").report
    del first["revision"]
    first["results"][0]["resolution"] = first["results"][0].pop("resolutions")["float64"]
    project.write("first.json", first)
    assert check(project, "a.py", *GRADIENT, "--baseline", "first.json").code == 0
    project.write("a.py", text + ".keep_precision()")
    check(project, "a.py", *GRADIENT)
    for baseline in ["base.json", "first.json"]:
        run = project.run("merge", "report.json", "--baseline", baseline)
        assert run.code == 1 and re.search("resolution fell|no longer measures", run.out), run.out


def test_a_case_without_a_verified_gradient_says_so_on_its_line(project):
    project.write("a.py", sine().replace("np.sin", "lambda x: x.argsort()"))
    run = check(project, "a.py")
    assert run.out.startswith("inconclusive ") and "no output is floating" in run.out
    assert (run.code, "fail" in run.statuses.values()) == (3, False)


@pytest.mark.parametrize("flag", ["--json", "--junit", "--html"])
def test_no_report_replaces_its_baseline(project, flag):
    before = project.check(to="base.json").report
    (project.folder / "link").symlink_to("base.json")
    for path, more in [("./base.json", []), ("link", []), ("base.json", ["--shard", "1/2"])]:
        project.run("check", project.plugin, "--baseline", "base.json", flag, path, *more).assert_refused(
            "baseline"
        )
    assert project.read_report("base.json") == before


def test_a_merge_spares_its_shards_and_never_judges_the_baseline_by_itself(project):
    project.check(to="base.json")
    project.run("merge", "base.json", "--baseline", "./base.json").assert_refused("against itself")
    project.run("merge", "base.json", "--junit", "base.json").assert_refused("inputs")


@pytest.mark.parametrize(
    "mistake", [["absent.py"], ["--no-such-flag"], ["--config", "absent.json"], ["--seed"]]
)
def test_a_shard_that_fails_to_start_leaves_no_old_report(project, mistake):
    for index in (1, 2):
        project.check("--shard", f"{index}/2", to=f"{index}.json")
    assert project.run("check", project.plugin, "--shard", "1/2", "--json", "1.json", *mistake).code == 2
    project.run("merge", "1.json", "2.json").assert_refused("'1.json'")


def test_one_shard_is_a_baseline_only_for_itself(project):
    project.check("--shard", "1/2", to="1.json")
    project.check("--baseline", "1.json").assert_refused("only shard 1/2")
    project.check("--baseline", "1.json", "--shard", "2/2").assert_refused("only shard 1/2")
    assert project.check("--baseline", "1.json", "--shard", "1/2").code == 0


def test_json_with_too_many_values_is_refused_before_it_is_built(project):
    project.write("big.json", "[" + "0," * 16_000_000 + "0]")
    project.run("merge", "big.json").assert_refused("'big.json'", "more than 16000000 values")


def test_a_full_disk_under_stdout_is_an_error(project):
    with open("/dev/full", "w") as full:
        run = project.finish(project.start("gradgate", "list", project.plugin, stdout=full))
    run.assert_refused("No space left")


def test_a_report_is_written_through_a_dangling_link(project):
    (project.folder / "link.json").symlink_to("real.json")
    assert project.run("check", project.plugin, "--json", "link.json").code == 0
    assert (project.folder / "link.json").is_symlink()
    assert json.loads((project.folder / "real.json").read_text())["complete"]


def test_odd_names_load_and_replay(project):
    folder = os.fsdecode(b"lat\xe9")
    project.write(f"{folder}/a.py", sine(2, "f") + "globals()['case_a\\tb'] = f\n")
    (result,) = check(project, folder, *GRADIENT).results
    assert project.paste(result["replay"]).results[0]["findings"] == result["findings"] != []


def test_a_healthy_case_prints_one_line(project):
    project.write("a.py", "import torch\ndef case(): return torch.nn.Linear(3, 2), (torch.randn(4, 3),)\n")
    line, totals = filter(None, check(project, "a.py", "--jobs", "1").out.splitlines())
    assert line.startswith("pass") and "skipped" in totals
    assert "residency" in project.run("merge", "report.json", "--explain").out


def test_a_check_that_runs_out_of_time_reports_what_it_had_confirmed(project):
    hangs_on_six = "lambda x: np.sin(x) if len(x) < 6 or x.dtype != float or all(x == 1) else time.sleep(99)"
    text = sine(2).replace("np.sin", hangs_on_six).replace("randn(4)", "randn(4).astype('f')").rstrip()
    project.write("a.py", f"import time\n{text}.example(np.ones(6, 'f'))\n")
    (result,) = check(project, "a.py", *GRADIENT, "--timeout", "3").results
    assert (result["status"], [found["kind"] for found in result["findings"]]) == (
        "fail",
        ["unfinished", "scaled"],
    )


def test_a_crash_in_python_shows_the_users_frames(project):
    project.write("a.py", "import os\n\ndef case():\n    os.abort()\n")
    (result,) = check(project, "a.py", *GRADIENT).results
    assert "SIGABRT" in result["reason"]
    assert result["reason"].endswith('a.py", line 4 in case')


def test_coverage_looks_into_folders_without_an_init_file(project):
    layer = "import torch\nclass {}(torch.nn.Module):\n    def forward(s, x): return x.sin()\n"
    project.write("pkg/__init__.py", layer.format("A"))
    project.write("pkg/sub/b.py", layer.format("B"))
    project.write("pkg/sub/train.py", "raise SystemExit('this file must not be run')\n")
    project.write(
        "c.py", "import torch, pkg\ndef case(): return torch.nn.Sequential(pkg.A()), (torch.randn(3),)\n"
    )
    run = project.run("list", "c.py", "--coverage", "pkg", "--require-coverage", "--jobs", "1")
    assert (run.code, run.out.endswith("1 of 2 layer classes have a case\n  no case: pkg.sub.b.B\n")) == (
        1,
        True,
    )
