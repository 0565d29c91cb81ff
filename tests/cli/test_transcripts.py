"""Runs the manual's `console` blocks, in which `...` is any text.

A Python block that begins `# NAME.py` is that file.
"""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
FIGURE = r"-?\d+(?:\.\d+(?:e[-+]\d+)?|e[-+]\d+)"


def matches(quoted, printed):
    """The last digits of a measured figure depend on the processor, and so may a rounded resolution."""
    parts = re.split(rf"(\.\.\.|{FIGURE})", quoted.strip())
    marks = parts[1::2]
    parts[0::2] = map(re.escape, parts[0::2])
    parts[1::2] = [".*?" if mark == "..." else f"({FIGURE})" for mark in marks]
    found = re.fullmatch("".join(parts), printed.strip(), re.DOTALL)
    figures = [pytest.approx(float(mark), rel=0.01 if "." in mark else 1) for mark in marks if mark != "..."]
    return found is not None and list(map(float, found.groups())) == figures


def test_only_last_digits_and_ellipses_are_forgiven():
    assert matches("got 1.2345 in\n...\n3 pass", "got 1.2346 in\nmore\n3 pass\n")
    assert not matches("got 1.2345", "got -1.2345")
    assert not matches("3 pass", "4 pass")
    assert not matches("3 pass", "3 pass, 1 fail")


@pytest.mark.parametrize("page", [p for p in PAGES if "```console" in p.read_text()], ids=lambda p: p.name)
def test_the_commands_print_what_the_page_quotes(project, page):
    for language, text in re.findall(r"^```(\w+)\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE):
        if language == "python" and (named := re.match(r"# (\S+\.py)\n", text)):
            project.write(named[1], text)
        for entry in re.split(r"^\$ ", text, flags=re.MULTILINE)[1:] if language == "console" else ():
            command, _, quoted = entry.partition("\n")
            run = project.finish(project.start("bash", "-c", command))
            assert run.code in (0, 1) and matches(quoted, run.out), f"$ {command}\n{run.out}{run.err}"
