"""The page in headless Chromium. CHROMIUM names the browser if it is not `chromium` on PATH."""

import html
import json
import os
import re
import shutil
import subprocess

import pytest

HOSTILE = '</script><img src=x onerror="document.title=1"><!--<script>&amp;'
PROBE = """<script>
const all = (selector) => [...document.querySelectorAll(selector)];
const texts = (selector) => all(selector).map((node) => node.textContent);
const enter = (id, value) => {
  document.getElementById(id).value = value;
  document.getElementById(id).dispatchEvent(new Event("input"));
};
document.body.dataset.answer = JSON.stringify((() => { %s })());
</script>"""


def result(case, engine, contract, status="pass", **rest):
    return {"case": case, "engine": engine, "contract": contract, "status": status, **rest}


def sample_report():
    steps = [0.01 / 4**i for i in range(6)]
    culprit = {
        "severity": "failure",
        "tensor": "up.weight",
        "shape": [64, 16],
        "kind": "localised",
        "message": "the last columns are wrong",
        "stage": "up",
        "index": [3, 15],
        "analytic": 0.21,
        "numeric": "NaN",
        "heat_map": {"rows": 2, "columns": 4, "error": [0, 0, 0, 0.5, 0, 0, 0.125, "Infinity"]},
        "ladder": [
            {"step": h, "analytic": 1, "numeric": 2 + h, "bracket": [2 - 30 * h, 2 + 30 * h]}
            | {"error": 0.5, "uncertainty": h * h}
            for h in steps
        ],
    }
    follower = {"severity": "failure", "tensor": "input0", "stage": "up", "follows": True}
    influence = {"axis": "time", "parts": 2, "change": [1, 1e-5, 0.5, 0], "leaks": [1]}
    leak = {"severity": "failure", "tensor": "output", "kind": "leak", "influence": influence}
    points = [
        {"parameters": {"length": length, "name": name}, "status": status}
        for length, name, status in [("16", "a", "pass"), ("9", "a", "fail"), ("100", HOSTILE, "skipped")]
    ]
    results = [
        result("a/healthy", "reference", "gradient"),
        result("a/healthy", "cpu", "gradient"),
        result("a/healthy", "reference", "tape"),
        *(
            result("a/healthy", engine, f"long_contract_{i}")
            for i in range(22)
            for engine in ("cpu", "vulkan")
        ),
        result("a/healthy", "reference", "causality", "known_failure", findings=[leak], sweep=points),
        result(HOSTILE, "reference", "tape", "error", reason=HOSTILE, replay=HOSTILE),
        result("z/broken", "reference", "gradient"),
        result(
            "z/broken", "cpu", "gradient", "fail", findings=[culprit, follower], replay="gradgate check z"
        ),
    ]
    return {"format": 1, "seed": 0, "results": results}


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    folder = tmp_path_factory.mktemp("page")
    (folder / "report.json").write_text(json.dumps(sample_report()))
    merged = subprocess.run(
        ["gradgate", "merge", "report.json", "--html", "report.html"], cwd=folder, check=False
    )
    assert merged.returncode == 1
    return (folder / "report.html").read_text()


@pytest.fixture
def browse(page, tmp_path):
    """Runs the body of a JavaScript function in the loaded page, and returns what it returns."""
    browser = shutil.which(os.environ.get("CHROMIUM", "chromium"))
    if browser is None:
        (pytest.fail if os.environ.get("GRADGATE_REQUIRE_CHROMIUM") == "1" else pytest.skip)(
            "found no chromium"
        )

    def run(script, page=page):
        path = tmp_path / "page.html"
        path.write_text(page.replace("</body>", PROBE % script + "</body>"))
        flags = ["headless", "disable-gpu", "disable-quic", "no-first-run", "disable-background-networking"]
        flags += [
            "disable-component-update",
            "disable-sync",
            f"user-data-dir={tmp_path / 'profile'}",
            "window-size=1280,800",
            "dump-dom",
        ]
        flags += ["no-sandbox"] if os.geteuid() == 0 else []
        command = [browser, *(f"--{flag}" for flag in flags), path.as_uri()]
        plain = {**os.environ, "LD_PRELOAD": ""}  # A sanitizer's runtime hangs the browser.
        shown = subprocess.run(command, env=plain, capture_output=True, text=True, timeout=120, check=True)
        return json.loads(html.unescape(re.search(r'<body data-answer="([^"]*)"', shown.stdout)[1]))

    return run


def test_the_page_refers_to_nothing_outside_itself(page):
    assert re.findall(r"https?://[^\s\"']+", page) == ["http://www.w3.org/2000/svg"]
    assert "default-src 'none'" in page


def test_failures_come_first_and_the_first_is_open_with_its_plots(browse):
    seen = browse("""return {
        rows: texts("tbody th"), title: texts("#details h2"), folded: texts("#details summary"),
        blocks: all(".heat-map .block").map((block) => Number(block.getAttribute("opacity"))),
        unmeasured: all(".heat-map .unmeasured").length, rungs: all(".ladder circle.measured").length,
        bracket: all(".ladder .bracket")[0].getBBox().height, rings: all(".culprit").length}""")
    assert seen.pop("bracket") > 20
    assert seen == {
        "rows": ["z/broken", HOSTILE, "a/healthy"],
        "title": ["✗ z/broken: gradient on cpu", "✓ z/broken: gradient on reference"],
        "folded": ["Also affects input0"],
        "blocks": [0, 0, 0, 1, 0, 0, 0.5],
        "unmeasured": 1,
        "rungs": 6,
        "rings": 1,
    }


def test_the_matrix_is_filtered_by_text_engine_contract_and_status(browse):
    seen = browse("""const seen = [];
        const filters = [["search", "UP.weight"], ["search", "no"], ["engine", "cpu"], ["contract", "tape"]];
        for (const [id, value] of filters) {
          enter(id, value);
          seen.push(texts("tbody th"));
          enter(id, "");
        }
        all("[data-status=error]")[0].click();
        return [...seen, texts("tbody th")]""")
    assert seen == [["z/broken"], [], ["z/broken", "a/healthy"], [HOSTILE, "a/healthy"], [HOSTILE]]


def test_two_dozen_contracts_on_three_engines_need_no_sideways_scrolling(browse):
    seen = browse("""const matrix = document.getElementById("matrix");
        return [all("#matrix thead th").length, matrix.scrollWidth - matrix.clientWidth,
                all("#matrix button.fail + .engines span").map((bar) => bar.className)]""")
    assert seen == [26, 0, ["pass", "fail", ""]]


def test_a_leak_is_a_picture_and_a_sweep_is_a_grid(browse):
    seen = browse("""all("#matrix button.known_failure")[0].click();
        return [texts(".influence .leak"), all(".influence .allowed").length, all("img").length,
                all(".sweep tr").map((row) => [...row.children].map((cell) => cell.textContent))]""")
    grid = [
        ["length", "9", "16", "100"],
        ["name=a", "✗", "✓", ""],
        [f"name={HOSTILE}", "", "", "\N{EN DASH}"],
    ]
    assert seen == [["0 moves with 1 by 1e-5 of its size"], 2, 0, grid]


def test_names_and_messages_stay_text(browse):
    seen = browse("""all("#matrix button.error")[0].click();
        return [document.title, all("img").length, texts(".replay"), texts("#details dd")[1]]""")
    assert seen == ["gradgate report", 0, [HOSTILE], HOSTILE]


def test_the_page_says_why_the_gate_is_red_and_what_was_not_measured(browse, tmp_path):
    gap = {"what": "eval mode", "reason": "refused", "detail": HOSTILE}
    for name, gaps in {"old.json": [], "new.json": [gap]}.items():
        results = [result("a", "cpu", "tape"), result("b", "cpu", "tape", not_measured=gaps)]
        (tmp_path / name).write_text(json.dumps({"format": 1, "revision": 3, "seed": 0, "results": results}))
    merge = ["gradgate", "merge", "new.json", "--baseline", "old.json", "--html", "red.html"]
    assert subprocess.run(merge, cwd=tmp_path, check=False).returncode == 1
    seen = browse(
        """return [texts("#notices [open] li"), texts("#matrix button"), texts("#details .blocks"),
                   texts(".not-measured li")]""",
        (tmp_path / "red.html").read_text(),
    )
    why = "it no longer measures eval mode (refused)"
    assert seen == [
        [f"b: tape on cpu: {why}"],
        ["↓", "✓"],
        [f"Fails the gate: {why}"],
        [f"eval mode (refused): {HOSTILE}"],
    ]


def test_a_failing_cell_is_in_view_on_a_narrow_screen(browse):
    seen = browse("""document.body.style.width = "360px";
        document.querySelector("main").style.gridTemplateColumns = "minmax(0, 1fr)";
        report.results.at(-1).contract = "last";
        drawMatrix();
        const box = all("#matrix button.fail")[0].getBoundingClientRect();
        const shown = document.elementFromPoint(box.x + box.width / 2, box.y + box.height / 2);
        return [document.getElementById("matrix").scrollLeft > 0, shown.className]""")
    assert seen == [True, "mark fail open"]
