"""`gradgate scaffold PACKAGE...`: prints a case for each module class that can be built and called."""

import json
import os
import select
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from gradgate._adapter.errors import CaseError
from gradgate._library.recipes import Recipe, built_inside, case_file
from gradgate._library.text import printable

_SECONDS_TO_IMPORT = 300
_SECONDS_FOR_A_CLASS = float(os.environ.get("GRADGATE_SCAFFOLD_TIMEOUT", "60"))


def _messages(job: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """Those of one prober. If it does not finish, the last is `lost`, with the cause."""
    command = [sys.executable, "-m", "gradgate._library.prober"]
    pipe = subprocess.PIPE
    with subprocess.Popen(
        command, bufsize=0, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, start_new_session=True
    ) as prober:
        assert prober.stdin and prober.stdout
        try:
            with prober.stdin:
                prober.stdin.write(json.dumps(job).encode())
            limit: float = _SECONDS_TO_IMPORT
            while select.select([prober.stdout], [], [], limit)[0]:
                if not (line := prober.stdout.readline()).endswith(b"\n"):
                    code = prober.wait()
                    cause = signal.Signals(-code).name if code < 0 else f"exit code {code}"
                    yield {"lost": f"it ends the process with {cause}"}
                    return
                yield (message := json.loads(line))
                limit = _SECONDS_FOR_A_CLASS if "trying" in message else _SECONDS_TO_IMPORT
            yield {"lost": f"it takes more than {limit:g} seconds"}
        finally:
            with suppress(ProcessLookupError):  # With whatever a constructor has started, such as a compiler.
                os.killpg(prober.pid, signal.SIGKILL)


def _probe(packages: Sequence[str], folder: str) -> tuple[dict[str, Recipe], dict[str, str]]:
    """Starts a new prober after each crash, which leaves out what has been done."""
    recipes: dict[str, Recipe] = {}
    unimported: dict[str, str] = {}
    while True:
        step: dict[str, str] = {}
        for message in _messages({"packages": packages, "folder": folder, "done": [*recipes, *unimported]}):
            match message:
                case {"finished": _}:
                    return recipes, unimported
                case {"error": error}:
                    raise CaseError(error)
                case {"unimported": found}:
                    unimported |= found
                case {"recipe": recipe}:
                    recipes[step["trying"]], step = Recipe(**recipe), {}
                case {"lost": cause} if "trying" in step:
                    recipes[step["trying"]] = Recipe(f"{step['trying']}()", failure=cause)
                case {"lost": cause} if step and step["importing"] not in packages:
                    unimported[step["importing"]] = cause
                case {"lost": cause}:
                    raise CaseError(f"cannot import {step.get('importing', 'torch')}: {cause}")
                case _:
                    step = message


def _module_name(word: str) -> str:
    """A package's folder or file stands for it, as a shell completes it."""
    name = ".".join(Path(word).parts).removesuffix(".py") if Path(word).exists() else word
    if not all(step.isidentifier() for step in name.split(".")):
        raise CaseError(
            f"expected the name of a package that can be imported, such as timm.layers, not {word!r}"
        )
    return name


def main(words: Sequence[str]) -> int:
    try:
        packages = list(map(_module_name, words))
        with tempfile.TemporaryDirectory() as folder:  # For whatever the constructors write.
            recipes, unimported = _probe(packages, folder)
        if not recipes:
            causes = "".join(
                f"; {name} cannot be imported: {why}" for name, why in list(unimported.items())[:3]
            )
            raise CaseError(
                f"found no subclass of torch.nn.Module with a forward in {', '.join(packages)}{causes}"
            )
    except CaseError as error:
        print(f"gradgate: {printable(str(error))}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    sys.stdout.buffer.write(case_file(packages, recipes, unimported).encode())
    cases = sum(not recipe.failure for recipe in recipes.values())
    inside = len(built_inside(recipes))
    print(
        f"gradgate: {cases} of {len(recipes)} classes have a case, and those build {inside} more",
        file=sys.stderr,
    )
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
