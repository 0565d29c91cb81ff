"""The process that the gradgate command starts for Python targets: `python -m gradgate.worker`."""

import os
import sys

from gradgate import _core
from gradgate._library import parts
from gradgate._loading import targets


def _probe(question: str) -> list[str]:
    """Only a guarded worker is asked about packages."""
    from gradgate._library import prober

    return prober.answer(question)


if __name__ == "__main__":
    load = parts.load if os.environ.get("GRADGATE_PARTS") else targets.load
    sys.exit(_core.serve(load, _probe))
