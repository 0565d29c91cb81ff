"""Runs the gradgate command so that Python targets use this interpreter."""

import os
import sys
from pathlib import Path


def main() -> None:
    package = Path(__file__).parent
    # A wheel holds the command inside the package. Elsewhere the package is PREFIX/python/gradgate.
    prefix = package if (package / "bin").is_dir() else package.parent.parent
    command = str(prefix / "bin" / "gradgate")
    os.execve(command, [command, *sys.argv[1:]], os.environ | {"GRADGATE_PYTHON": sys.executable})


if __name__ == "__main__":
    main()
