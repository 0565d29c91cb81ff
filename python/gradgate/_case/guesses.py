"""Other values for the keywords of a layer's constructor, for `.options()` with no arguments."""

import ast
import enum
import inspect
import re
import textwrap
import typing
from collections.abc import Mapping
from typing import Any

from gradgate._library.guard import names_a_resource

_PLACEMENT = re.compile(r"device|cuda|gpu|distrib|world_size|worker|(^|_)(sync\w*|proc\w*|save\w*|ddp)(_|$)")
_RATE = re.compile(r"drop|rate|prob")
_LARGEST_DOUBLED = 64


def keywords_of(cls: type) -> dict[str, inspect.Parameter]:
    """The parameters of its constructor, and those of its bases' that `**kwargs` passes on."""
    found: dict[str, inspect.Parameter] = {}
    for base in cls.__mro__[:-1]:
        if inspect.isfunction(init := vars(base).get("__init__")):
            own = list(inspect.signature(init).parameters.values())[1:]
            found |= {each.name: each for each in own if each.name not in found}
            if all(each.kind != each.VAR_KEYWORD for each in own):
                break
    return {
        name: each
        for name, each in found.items()
        if each.kind in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY)
    }


def _literals(annotation: Any) -> list[Any]:
    if isinstance(annotation, str):
        listed = " ".join(re.findall(r"Literal\[(.*?)\]", annotation))
        return re.findall(r"['\"]([\w-]+)['\"]", listed)
    arguments = typing.get_args(annotation)
    if typing.get_origin(annotation) is typing.Literal:
        return list(arguments)
    return [value for each in arguments if typing.get_origin(each) for value in _literals(each)]


def _other_values(parameter: inspect.Parameter, now: Any) -> list[Any]:
    if isinstance(now, bool):
        return [not now]
    if isinstance(now, enum.Enum):
        return list(type(now))
    if literals := _literals(parameter.annotation):
        return literals
    if isinstance(now, float) or (isinstance(now, int) and now == 0 and _RATE.search(parameter.name)):
        return [now / 2 or 0.1]  # Half of a probability is one too.
    if isinstance(now, int):
        # Never the default, which may be the size of a whole model.
        other = 2 * now or 1 if abs(now) <= _LARGEST_DOUBLED else now // 2
        return [] if other == parameter.default else [other]
    return []


def guessed_options(cls: type, given: Mapping[str, Any]) -> dict[str, list[Any]]:
    """`given` are the arguments that the case passes. Required ones are sizes, not options."""
    options = {}
    for name, parameter in keywords_of(cls).items():
        if parameter.default is parameter.empty or names_a_resource(name) or _PLACEMENT.search(name.lower()):
            continue
        now = given.get(name, parameter.default)
        if values := [value for value in _other_values(parameter, now) if value != now]:
            options[name] = values
    return options


def _methods_of(cls: type) -> list[ast.FunctionDef]:
    own = [base for base in cls.__mro__[:-1] if base.__module__ != "torch.nn.modules.module"]
    trees = [ast.parse(textwrap.dedent(inspect.getsource(base))) for base in own]
    functions = (node for tree in trees for node in ast.walk(tree) if isinstance(node, ast.FunctionDef))
    return [function for function in functions if "repr" not in function.name]


def _assignments(node: ast.AST) -> list[tuple[ast.expr, ast.expr | None]]:
    match node:
        case ast.Assign(targets=[ast.Tuple(elts=targets)], value=ast.Tuple(elts=values)):
            return list(zip(targets, values, strict=False))
        case ast.Assign(targets=[target], value=value) | ast.AnnAssign(target=target, value=value):
            return [(target, value)]
    return []


def only_stores(cls: type, name: str) -> bool:
    """Whether the source of the class does nothing with this keyword but store and print it."""
    try:
        methods = _methods_of(cls)
    except (OSError, TypeError, SyntaxError):
        return False
    attributes, storing = {name}, set()
    constructors = [node for method in methods if method.name == "__init__" for node in ast.walk(method)]
    for target, value in (pair for node in constructors for pair in _assignments(node)):
        if getattr(value, "id", None) == name and ast.unparse(target).rpartition(".")[0] == "self":
            attributes.add(ast.unparse(target).removeprefix("self."))
            storing.add(value)
    if any(
        isinstance(node, ast.Name) and node.id in (name, "locals") and node not in storing
        for node in constructors
    ):
        return False
    return not any(
        (isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Load) and node.attr in attributes)
        or (isinstance(node, ast.Constant) and node.value in attributes)
        for method in methods
        for node in ast.walk(method)
    )
