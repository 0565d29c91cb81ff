"""The process that the gradgate command starts for Python targets: `python -m gradgate.worker`."""

import os
import sys

from gradgate import _core, _targets
from gradgate._library import parts

if __name__ == "__main__":
    load = parts.load if os.environ.get("GRADGATE_PARTS") else _targets.load
    sys.exit(_core.serve(load, _targets.layer_classes))
