"""repair.py WHEEL PLATFORM PREFIX FOLDER: cuts a wheel loose from the conda environment that built it."""

import json
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

# The start-up code of glibc 2.34's distributions is marked as x86-64-v2, which their wheels cannot help.
ANY_ISA = "--disable-isa-ext-check"


def run(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def drop_outside_search_paths(tree: Path) -> None:
    """auditwheel leaves them in the files that need none of the libraries that it bundles."""
    for file in tree.rglob("*"):
        if file.is_file() and file.read_bytes().startswith(b"\x7fELF"):
            paths = run("patchelf", "--print-rpath", file).strip().split(":")
            inside = [path for path in paths if path.startswith("$ORIGIN")]
            if inside != paths:
                run("patchelf", "--force-rpath", "--set-rpath", ":".join(inside) or "$ORIGIN", file)


def add_licences(tree: Path, prefix: Path) -> None:
    """Those of the packages whose libraries are bundled, or whose headers are compiled in."""
    compiled_in = {"cli11", "dlpack", "nlohmann_json", "pybind11", "spdlog", "vulkan-memory-allocator"}
    bundled = {"lib/" + re.sub(r"-[0-9a-f]{8}\.", ".", each.name) for each in tree.glob("gradgate.libs/*")}
    (metadata,) = tree.glob("*.dist-info")
    for record in prefix.glob("conda-meta/*.json"):
        package = json.loads(record.read_text())
        if package["name"] in compiled_in or not bundled.isdisjoint(package["files"]):
            texts = Path(package["extracted_package_dir"], "info/licenses")
            folder = metadata / "licenses" / package["name"]
            if texts.is_dir():
                shutil.copytree(texts, folder)
            else:
                print(f"the package cache has no licence of {package['name']}; naming it", file=sys.stderr)
                folder.mkdir(parents=True)
                (folder / "LICENSE").write_text(f"SPDX-License-Identifier: {package['license']}\n")


def main(wheel: str, platform: str, prefix: str, folder: str) -> None:
    with tempfile.TemporaryDirectory() as name:
        work = Path(name)
        run("auditwheel", "repair", ANY_ISA, "--plat", platform, "--only-plat", "--wheel-dir", work, wheel)
        (repaired,) = work.glob("*.whl")
        run("wheel", "unpack", "--dest", work / "tree", repaired)
        (tree,) = (work / "tree").iterdir()
        drop_outside_search_paths(tree)
        add_licences(tree, Path(prefix))
        run("wheel", "pack", "--dest-dir", work, tree)
        verdict = " ".join(run("auditwheel", "show", ANY_ISA, repaired).split())
        if f'consistent with the following platform tag: "{platform}"' not in verdict:
            sys.exit(verdict)
        Path(folder).mkdir(exist_ok=True)
        print(shutil.copy(repaired, folder))


if __name__ == "__main__":
    main(*sys.argv[1:])
