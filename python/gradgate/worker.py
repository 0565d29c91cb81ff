"""The process that the gradgate command starts for Python targets: `python -m gradgate.worker`."""

import os
import sys

from gradgate import _core
from gradgate._library import parts
from gradgate._loading import targets

if __name__ == "__main__":
    load = parts.load if os.environ.get("GRADGATE_PARTS") else targets.load
    sys.exit(_core.serve(load, targets.layer_classes))
