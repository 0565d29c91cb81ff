"""The process in which `gradgate scaffold` tries classes, and which they may crash.

It reads a job from its input, and announces each step on its output before it takes it.
"""

import json
import os
import resource
import sys
import warnings
from pathlib import Path
from typing import Any

from gradgate._adapter.errors import CaseError, describe
from gradgate._library.classes import survey

_MEMORY = 4 * 2**30  # For one class, beyond what the imports took.


def _stay_offline(event: str, arguments: Any) -> None:
    """Some constructors fetch weights."""
    if event in ("socket.connect", "socket.getaddrinfo"):
        raise RuntimeError("it uses the network")


def _limit_memory() -> None:
    used = int(Path("/proc/self/statm").read_text().split()[5]) * resource.getpagesize()
    soft, hard = resource.getrlimit(resource.RLIMIT_DATA)
    if soft == resource.RLIM_INFINITY:
        resource.setrlimit(resource.RLIMIT_DATA, (used + _MEMORY, hard))


def main() -> None:
    job = json.load(sys.stdin)
    channel = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)
    warnings.simplefilter("ignore")

    def send(**message: object) -> None:
        print(json.dumps(message), file=channel)

    def announce(name: str) -> bool:
        send(importing=name)
        return name not in job["done"]

    classes: dict[str, type] = {}
    try:
        from gradgate._library.search import recipe_for

        for package in job["packages"]:
            found = survey(package, announce)
            classes |= found.classes
            send(unimported=found.unimported)
    except (CaseError, ImportError) as error:
        send(error=describe(error))
        return
    sys.addaudithook(_stay_offline)
    _limit_memory()
    sys.path[:] = map(os.path.abspath, sys.path)
    os.chdir(job["folder"])
    for name, cls in classes.items():
        if name not in job["done"]:
            send(trying=name)
            send(recipe=vars(recipe_for(cls)))
    send(finished=True)


if __name__ == "__main__":
    main()
