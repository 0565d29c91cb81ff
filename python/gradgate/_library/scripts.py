"""Tells a script from a library's module by parsing it, since importing a script runs it."""

import ast
import re
from collections.abc import Iterator

from gradgate._loading.discovery import on_import

# Calls that mean work wherever they stand: they store, delete, train, wait or read the command line.
_WORK = re.compile(
    r"(^|\.)(save(z|z_compressed|txt|fig|_file|_model|_pretrained|_checkpoint)?|dump|to_csv|write_text|write_bytes"
    r"|unlink|rmtree|rmdir|parse_args|backward|fit|sleep|urlopen|urlretrieve|from_pretrained|serve_forever)$"
    r"|^(os\.(remove|rename|replace)|shutil\.(move|copy\w*)|input|fire\.Fire)$"
)
# A library may ask a program for a version, but only a script runs one for its effect.
_STATEMENTS = re.compile(r"os\.system|subprocess\.\w+|(\w+\.)?(main|run|train|evaluate|download)(_\w+)?")


def _opens_to_write(call: ast.Call) -> bool:
    place = (
        0 if isinstance(call.func, ast.Attribute) and len(call.args) == 1 else 1
    )  # As in `path.open("w")`.
    modes = [*call.args[place : place + 1], *(each.value for each in call.keywords if each.arg == "mode")]
    return any(
        isinstance(mode, ast.Constant) and re.fullmatch(r"[wax][bt+]*|r[bt]?\+b?", str(mode.value))
        for mode in modes
    )


def _work(scope: ast.AST, functions: dict[str, ast.AST]) -> Iterator[tuple[int, str]]:
    """The line and name of each such call. Each of the module's own functions is followed once."""
    for node in on_import(scope):
        if isinstance(node, ast.Call):
            name = ast.unparse(node.func)
            if _WORK.search(name) or (name.rpartition(".")[2] == "open" and _opens_to_write(node)):
                yield node.lineno, name.rpartition(").")[2]
            elif name in functions and any(_work(functions.pop(name), functions)):
                yield node.lineno, name
        elif isinstance(node, ast.Expr) and isinstance(node.value, ast.Call):
            if _STATEMENTS.fullmatch(name := ast.unparse(node.value.func)):
                yield node.lineno, name


def why_script(tree: ast.Module) -> str:
    """What importing the module would do beyond defining things; empty if nothing shows."""
    functions: dict[str, ast.AST] = {
        node.name: node for node in on_import(tree) if isinstance(node, ast.FunctionDef)
    }
    line, name = next(_work(tree, functions), (0, ""))
    return f"line {line} calls {name}" if name else ""
