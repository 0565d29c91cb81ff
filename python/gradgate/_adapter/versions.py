"""The oldest frameworks that gradgate works with."""

import re
import sys

from gradgate._adapter.errors import CaseError

_OLDEST = {"numpy": ("NumPy", "1.23"), "torch": ("PyTorch", "2.4"), "jax": ("JAX", "0.4.35")}


def _numbers(version: str) -> list[int]:
    return [int(part) for part in re.findall(r"\d+", version)[:3]]


def supported_versions() -> dict[str, str]:
    """The versions of those that are imported. Raises CaseError if one is too old."""
    versions = {name: str(sys.modules[name].__version__) for name in _OLDEST if name in sys.modules}
    for name, version in versions.items():
        title, oldest = _OLDEST[name]
        if _numbers(version) < _numbers(oldest):
            raise CaseError(f"gradgate needs {title} {oldest} or later, but {sys.executable} has {version}")
    return versions
