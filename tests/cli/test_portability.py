"""What a port to another system would have to replace is in one folder."""

import re
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PRODUCT = [
    "adapters",
    "cli",
    "contracts",
    "core",
    "engines",
    "harness",
    "include",
    "json",
    "os",
    "python",
    "reports",
    "runner",
    "worker",
]
SYSTEM = re.compile(r'#include <(sys/\w+|linux/\w+|unistd|fcntl|poll|sched|spawn|pthread)\.h>|"/proc/')


def test_only_the_folder_os_calls_linux():
    files = [
        file for folder in PRODUCT for file in (ROOT / folder).rglob("*") if file.suffix in (".h", ".cpp")
    ]
    callers = {file.relative_to(ROOT) for file in files if SYSTEM.search(file.read_text())}
    assert Path("harness/base/os/process.cpp") in callers
    # The hint for huge pages is compiled on Linux alone.
    assert {file for file in callers if file.parent.name != "os"} == {
        Path("harness/subject/host_snapshot.cpp")
    }
