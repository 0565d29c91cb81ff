"""Prints the files for clang-tidy: all that do without LibTorch, and the most changed of the rest.

Changes count from GRADGATE_LINT_BASE; by default from the upstream branch, else the last commit's parent.
"""

import json
import os
import subprocess
import sys
from collections import Counter
from pathlib import Path

MOST_WITH_LIBTORCH = 24  # Each takes about as long as three of the others.


def git(*arguments: str) -> list[str]:
    return subprocess.run(["git", *arguments], capture_output=True, text=True).stdout.splitlines()


def base() -> str:
    if named := os.environ.get("GRADGATE_LINT_BASE"):
        if not git("rev-parse", "--verify", "--quiet", f"{named}^{{commit}}"):
            sys.exit(f"GRADGATE_LINT_BASE is {named!r}, which is not a commit")
        return named
    fork = git("merge-base", "HEAD", "@{upstream}")
    if fork and fork != git("rev-parse", "HEAD"):
        return fork[0]
    parent = git("rev-parse", "--verify", "--quiet", "HEAD~")
    return (parent or git("hash-object", "-t", "tree", os.devnull))[0]


def changed_lines() -> Counter[str]:
    """A header's count for the source file of the same name."""
    lines: Counter[str] = Counter()
    for row in git("diff", "--numstat", "--no-renames", base()):
        added, removed, name = row.split("\t")
        if name.endswith((".cpp", ".h")):
            lines[str(Path(name).with_suffix(".cpp"))] += int(added) + int(removed)
    return lines


def main(build: Path) -> None:
    commands = json.loads((build / "compile_commands.json").read_text())
    with_libtorch = {os.path.relpath(each["file"]) for each in commands if "torch/csrc" in each["command"]}
    tracked = git("ls-files", "*.c", "*.cpp")
    changed = [name for name, _ in changed_lines().most_common() if name in with_libtorch and name in tracked]
    if left_out := changed[MOST_WITH_LIBTORCH:]:
        print(
            "clang-tidy leaves out these changed files; check them with\n.ci/lint", *left_out, file=sys.stderr
        )
    print(*changed[:MOST_WITH_LIBTORCH], *(name for name in tracked if name not in with_libtorch), sep="\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
