"""Reads from a test's source whether it means a gradient check to fail.

A test that passes although its check failed either expects that, or never looked at the verdict.
"""

import ast
import linecache
import re
from collections.abc import Iterator
from functools import lru_cache
from types import FrameType
from typing import Any

# Their frames run every test, and say nothing of this one.
_RUNNERS = frozenset({"_pytest", "pluggy", "unittest", "xdist", "execnet", "gradgate", "pytest_gradgate"})
_Function = ast.FunctionDef | ast.AsyncFunctionDef


@lru_cache(maxsize=8)
def _tree(file: str) -> ast.Module:
    try:
        return ast.parse("".join(linecache.getlines(file)))
    except SyntaxError:
        return ast.Module([], [])


def _spans(node: Any, line: int) -> bool:
    return hasattr(node, "lineno") and bool(node.lineno <= line <= node.end_lineno)


def _places(frame: FrameType | None) -> Iterator[list[ast.AST]]:
    """For each caller, from the nearest: the nodes around its current line, from the outermost."""
    while frame is not None:
        if frame.f_globals.get("__name__", "").partition(".")[0] not in _RUNNERS:
            tree, line = _tree(frame.f_code.co_filename), frame.f_lineno
            yield [tree, *(node for node in ast.walk(tree) if _spans(node, line))]
        frame = frame.f_back


def _calls(node: ast.AST, pattern: str) -> bool:
    return isinstance(node, ast.Call) and re.search(pattern, ast.unparse(node.func)) is not None


def _can_fail(node: ast.AST) -> bool:
    return any(
        isinstance(each, ast.Assert | ast.Raise) or _calls(each, r"(^|\.)(assert\w*|fail)$")
        for each in ast.walk(node)
    )


def _conditions(scope: ast.AST) -> Iterator[ast.AST]:
    """The expressions on which it depends whether the test passes."""
    for node in ast.walk(scope):
        if isinstance(node, ast.Assert) or (isinstance(node, ast.If) and _can_fail(node)):
            yield node.test
        elif _calls(node, r"(^|\.)assert\w*$"):
            yield node


def _names(node: ast.AST) -> set[str]:
    return {each.id for each in ast.walk(node) if isinstance(each, ast.Name)}


def _kept_in(statement: ast.AST) -> set[str]:
    """The variables that a statement assigns, or whose method it calls, as in `verdicts.append(...)`."""
    match statement:
        case ast.Assign(targets):
            return set().union(*map(_names, targets))
        case ast.AnnAssign(target) | ast.AugAssign(target):
            return _names(target)
        case ast.Expr(ast.Call(ast.Attribute(ast.Name(name), "append" | "add" | "extend"))):
            return {name}
    return set()


def _scope(around: list[ast.AST]) -> ast.AST:
    return next((node for node in reversed(around) if isinstance(node, _Function)), around[0])


def _is_tested(names: set[str], around: list[ast.AST]) -> bool:
    return any(names & _names(each) for each in _conditions(_scope(around)))


def expects_error(frame: FrameType) -> bool:
    """As under `pytest.raises`, or in a `try` that fails the test if nothing is raised."""
    for around in _places(frame):
        for node in around:
            opened = [item.context_expr for item in node.items] if isinstance(node, ast.With) else [node]
            if any(_calls(each, r"(?i)raises") for each in opened):
                return True
            if isinstance(node, ast.Try) and node.handlers:
                kept = set().union(*map(_kept_in, ast.walk(node)))
                if any(map(_can_fail, (*node.body[1:], *node.orelse))) or _is_tested(kept, around):
                    return True
    return False


def reads_verdict(frame: FrameType) -> bool:
    """Whether the value that the call returns reaches an assertion, also through variables and `return`."""
    for around in _places(frame):
        statements = [node for node in around if isinstance(node, ast.stmt)]
        if not statements:
            return False
        statement, names = statements[-1], _kept_in(statements[-1])
        if any(each in around for each in _conditions(_scope(around))) or _is_tested(names, around):
            return True
        returns = (node for node in ast.walk(_scope(around)) if isinstance(node, ast.Return))
        passed_on = any(node is statement or names & _names(node) for node in returns)
        if not passed_on and not any(isinstance(node, ast.Lambda) for node in around):
            return False
    return False
