"""Reads how a class is built and called from the example in its docstring, which is parsed and never run."""

import ast
import doctest
import inspect
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import torch

from gradgate._library import guesses
from gradgate._library.guard import names_a_resource

# The functions and methods of a tensor that an example may use.
_TENSORS = re.compile(
    r"rand(n|int|perm)?(_like)?|(ones|zeros|full)(_like)?|arange|linspace|eye|tensor|(Long|Float)Tensor|cat|stack"
    r"|view|reshape|(un)?squeeze|repeat|expand|permute|float|long|bool|abs|(log_)?softmax|sigmoid|tri[ul]"
)
_USUAL_NAMES = {"torch": torch, "nn": torch.nn}


@dataclass
class Documented:
    """Values as source, in the form of guesses."""

    arguments: dict[str, str] = field(default_factory=dict)  # The constructor's.
    rest: str = ""  # Those that it takes as *args.
    inputs: dict[int | str, str] = field(default_factory=dict)  # By position or keyword.

    def input(self, place: int, name: str) -> str | None:
        return self.inputs.get(place) or self.inputs.get(name)


def _statements(text: str) -> Iterator[ast.stmt]:
    """Of doctests, or else each line that is Python, as in a block of code."""
    try:
        sources = [example.source for example in doctest.DocTestParser().get_examples(text)]
    except ValueError:
        sources = []
    lines = [line.strip().removeprefix(">>> ").removeprefix("... ") for line in text.splitlines()]
    for source in sources or ("\n".join(lines[i:j]) for i, j in _spans(lines)):
        with suppress(SyntaxError, ValueError):
            yield from ast.parse(source).body


def _spans(lines: list[str]) -> Iterator[tuple[int, int]]:
    """A call may go on for as long as a bracket is open."""
    start = depth = 0
    for end, line in enumerate(lines, 1):
        depth += line.count("(") - line.count(")")
        if depth <= 0 or not line:
            yield start, end
            start, depth = end, 0


class _Reader:
    def __init__(self, cls: type) -> None:
        self._cls = cls
        self._globals = _USUAL_NAMES | vars(sys.modules[cls.__module__])
        self.variables: dict[str, ast.expr] = {}

    def builds(self, node: ast.expr | None) -> ast.Call | None:
        """The call of the class that this is, or that this variable holds."""
        node = self.variables.get(node.id) if isinstance(node, ast.Name) else node
        named = isinstance(node, ast.Call) and ast.unparse(node.func).rpartition(".")[2] == self._cls.__name__
        return node if named and isinstance(node, ast.Call) else None

    def guess(self, node: ast.expr) -> str:
        """Empty for an expression that is more than numbers, tensors and modules."""
        try:
            return ast.unparse(self._inlined(node)).replace("{", "{{").replace("}", "}}")
        except (LookupError, RecursionError):
            return ""

    def _inlined(self, node: ast.expr) -> ast.expr:
        inner = self._inlined
        match node:
            case ast.Constant():
                return node
            case ast.Name(name) if name in self.variables:
                return inner(self.variables[name])
            case ast.Tuple(items) | ast.List(items):
                return type(node)(list(map(inner, items)), ast.Load())
            case ast.Dict(keys, values):
                return ast.Dict([key and inner(key) for key in keys], list(map(inner, values)))
            case ast.UnaryOp(operator, operand):
                return ast.UnaryOp(operator, inner(operand))
            case ast.BinOp(left, operator, right):
                return ast.BinOp(inner(left), operator, inner(right))
            case ast.Compare(left, operators, others):
                return ast.Compare(inner(left), operators, list(map(inner, others)))
            case ast.Call(ast.Attribute(tensor, "cuda" | "requires_grad_")):
                return inner(tensor)
            case ast.Call(function, args, keywords):
                return self._call(function, args, keywords)
        return ast.Name(self._reference(node))

    def _call(self, function: ast.expr, args: list[ast.expr], keywords: list[ast.keyword]) -> ast.Call:
        if isinstance(function, ast.Attribute) and _TENSORS.fullmatch(function.attr):
            owner = function.value
            owner = owner if ast.unparse(owner) == "torch" else self._inlined(owner)
            called: ast.expr = ast.Attribute(owner, function.attr)
        else:
            called = ast.Name(self._reference(function))
            listed = guesses.parameters_of(self._value(function).__init__)
            if any(names_a_resource(each.name) for each in listed):
                raise LookupError("it may ask for weights")
        kept = [each for each in keywords if each.arg not in ("requires_grad", "device")]
        named = [ast.keyword(each.arg, self._inlined(each.value)) for each in kept]
        return ast.Call(called, list(map(self._inlined, args)), named)

    def _value(self, node: ast.expr) -> Any:
        match node:
            case ast.Name(name):
                return self._globals[name] if name in self._globals else sys.modules[name]
            case ast.Attribute(owner, name):
                return vars(self._value(owner))[name]
        raise LookupError("it is no name")

    def _reference(self, node: ast.expr) -> str:
        """Of a module class or a type."""
        with suppress(TypeError):
            value = self._value(node)
            if isinstance(value, torch.dtype):
                return str(value)
            if issubclass(value, torch.nn.Module):
                return guesses.reference_to(value)
        raise LookupError("it may be anything")


def _read(cls: type, text: str) -> Documented | None:
    reader, found = _Reader(cls), None
    for statement in _statements(text):
        for call in (node for node in ast.walk(statement) if isinstance(node, ast.Call)):
            method = isinstance(call.func, ast.Attribute) and call.func.attr == "forward"
            if build := reader.builds(getattr(call.func, "value", None) if method else call.func):
                found = _arguments(cls, reader, build)
                found.inputs.update(enumerate(map(reader.guess, call.args)))
                found.inputs.update((each.arg or "", reader.guess(each.value)) for each in call.keywords)
                return found
            if found is None and reader.builds(call):
                found = _arguments(cls, reader, call)
        match statement:
            case ast.Assign([ast.Name(name)], value):
                reader.variables[name] = value
            case ast.Assign([ast.Tuple(names)], ast.Tuple(values)):
                reader.variables |= dict(zip(map(ast.unparse, names), values, strict=False))
    return found


def _arguments(cls: type, reader: _Reader, build: ast.Call) -> Documented:
    values = list(map(reader.guess, build.args))
    named = {each.arg or "": reader.guess(each.value) for each in build.keywords}
    names = [each.name for each in guesses.constructor_parameters(cls) if each.kind is not each.KEYWORD_ONLY]
    if guesses.takes_a_list(cls) and len(values) > len(names):
        return Documented(named, rest=", ".join(filter(None, values)))
    return Documented(dict(zip(names, values, strict=False)) | named)


def documented(cls: Any) -> Documented | None:
    """The first example that builds the class."""
    texts = (each.__doc__ for each in (cls, cls.__init__, cls.forward) if isinstance(each.__doc__, str))
    return next(filter(None, (_read(cls, inspect.cleandoc(text)) for text in texts)), None)
