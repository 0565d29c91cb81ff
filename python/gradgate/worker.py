"""The process that the gradgate command starts for Python targets: `python -m gradgate.worker`."""

import sys

from gradgate import _core, _targets

if __name__ == "__main__":
    sys.exit(_core.serve(_targets.load, _targets.layer_classes))
