"""Runs the gradgate command so that Python targets use this interpreter."""

import os
import sys
from pathlib import Path


def command_path() -> str:
    package = Path(__file__).parent
    # A wheel holds the command inside the package. Elsewhere the package is PREFIX/python/gradgate.
    prefix = package if (package / "bin").is_dir() else package.parent.parent
    return str(prefix / "bin" / "gradgate")


def main() -> None:
    command = command_path()
    os.execve(command, [command, *sys.argv[1:]], os.environ | {"GRADGATE_PYTHON": sys.executable})


if __name__ == "__main__":
    main()
