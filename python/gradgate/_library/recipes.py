"""Cases as source, and the file that `gradgate scaffold` prints."""

import re
import textwrap
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from gradgate._library.text import printable

_COLUMNS = 110


@dataclass
class Recipe:
    """A case that works, or the attempt that got furthest."""

    module: str
    inputs: list[tuple[str, str]] = field(default_factory=list)  # A keyword, or nothing, and a value.
    declarations: str = ""
    imports: list[str] = field(default_factory=list)
    classes: list[str] = field(default_factory=list)  # Those that it builds.
    failure: str = ""
    is_optimizer: bool = False  # Then `module` holds the arguments of gradgate.optimizer.


def _snake_case(name: str) -> str:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z0-9])(?=[A-Z][a-z])", "_", name)
    return re.sub(r"[\W_]+", "_", words).strip("_").lower()


def _case_names(classes: Sequence[str]) -> dict[str, str]:
    """Each class's own name, with as much of its module's as tells it from the others."""
    names: dict[str, str] = {}
    for steps in range(1, max((name.count(".") for name in classes), default=0) + 2):
        open_names = {n: _snake_case("_".join(n.split(".")[-steps:])) for n in classes if n not in names}
        counts = Counter([*open_names.values(), *names.values()])
        names |= {name: short for name, short in open_names.items() if counts[short] == 1}
    return {name: names.get(name, f"{_snake_case(name)}_{place}") for place, name in enumerate(classes)}


def _statement(start: str, arguments: str, end: str = "") -> list[str]:
    line = f"    {start}({arguments}){end}"
    return [line] if len(line) <= _COLUMNS else [f"    {start}(", f"        {arguments}", f"    ){end}"]


def _function(name: str, recipe: Recipe) -> list[str]:
    if recipe.is_optimizer:
        return [f"def case_{name}():", *_statement("return gradgate.optimizer", recipe.module)]
    inputs = [f"{keyword}={value}" if keyword else value for keyword, value in recipe.inputs]
    cls, arguments = re.fullmatch(r"(.*?\.\w+(?<!import_module))\((.*)\)", recipe.module).groups()  # type: ignore[union-attr]
    return [
        f"def case_{name}():",
        *_statement(f"module = {cls}", arguments),
        *_statement("return gradgate.layer", ", ".join(["module", *inputs]), recipe.declarations),
    ]


def _comment(text: str) -> list[str]:
    return textwrap.wrap(printable(" ".join(text.split()))[:400], _COLUMNS - 2)


def built_inside(recipes: Mapping[str, Recipe]) -> dict[str, str]:
    """The classes without a case that the case of another builds, with that other."""
    inside = {inner: name for name, recipe in recipes.items() for inner in recipe.classes}
    return {name: inside[name] for name, recipe in recipes.items() if recipe.failure and name in inside}


def case_file(packages: Sequence[str], recipes: Mapping[str, Recipe], unimported: Mapping[str, str]) -> str:
    names, inside = _case_names(sorted(recipes)), built_inside(recipes)
    working = {name: recipes[name] for name in names if not recipes[name].failure}
    imports = {"gradgate", "torch"}.union(*(recipe.imports for recipe in recipes.values()))
    heading = (
        f"Cases for {', '.join(packages)}, from `gradgate scaffold`. Their arguments are guesses that run."
    )
    blocks = [[f'"""{heading}"""', "", *(f"import {name}" for name in sorted(imports))]]
    blocks += [_function(names[name], recipe) for name, recipe in working.items()]
    for name in (name for name in names if name not in working):
        note = f" It is built inside case_{names[inside[name]]}." if name in inside else ""
        lines = _comment(f"{name} has no case.{note} At best, {recipes[name].failure}")
        blocks.append([f"# {line}" for line in (*lines, *_function(names[name], recipes[name]))])
    for name, reason in sorted(unimported.items()):
        blocks.append([f"# {line}" for line in _comment(f"{name} cannot be imported: {reason}")])
    return "\n\n\n".join("\n".join(block) for block in blocks) + "\n"
