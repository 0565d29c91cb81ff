"""What an argument might be, going by its name, annotation and default. Guesses are Python source."""

import enum
import inspect
import json
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from inspect import Parameter
from typing import Any, get_args

import torch

from gradgate._library.guard import names_a_resource

DEFAULT = ""  # The guess that leaves an argument out.
WIDTHS = (8, 16, 32, 64)
_BATCH, _SIDE, _LENGTH = 3, 8, 6
_LARGE = 32  # A default size from here on is replaced, if the layer allows.

_IMAGE = r"(img|image|feat|feature|input|spatial|grid|out|output|fmap|roi)_(size|shape|resolution)|^shape$"
_WIDTH = r"chan|chs|chns|(^|_)(ch|c|d|n?f)($|_)|dim|feat|hidden|size|width|planes|embed|filters|units|class"
_MODULES = ["torch.nn.Linear({w}, {w})", "torch.nn.Conv2d({w}, {w}, 1)", "torch.nn.Identity()"]
# The first pattern that a constructor's parameter matches. {w} is the width.
_BY_NAME = {
    r"spatial_dims?$|^n_?dims?$|^dimensions?$|^num_dims$": ["2", "3", "1"],
    r"head_(dim|size|channels)|dim_head|^rank$|^r$": ["4", "{w}"],
    r"heads?$|groups?$|experts": ["2", "1", "4", "(2, 2)"],
    r"patch_size|(window|win|block|pool)_size": ["2", "4", "(2, 2)", "(4, 4)", "3", "(2, 2, 2)"],
    r"kernel|ksize": ["3", "(3, 3)", "1", "2", "(3, 3, 3)", "torch.rand(1, 3, 3)", "torch.rand(3, 3)"],
    r"stride|dilation": ["1", "2", "(1, 1)", "(2, 2)", "(1, 1, 1)"],
    r"(in|out)_degrees$|indices$|permutation$": ["torch.arange({w})"],
    r"pad": ["1", "0", "(1, 1)"],
    r"(^|_)(depths?|layers?|blocks?|levels?|steps?|order|degree|k)$": [
        "2",
        "1",
        "(1, 1)",
        f"[{_MODULES[0]}]",
    ],
    _IMAGE: [f"({_SIDE}, {_SIDE})", f"{_SIDE}", f"({_SIDE}, {_SIDE}, {_SIDE})", f"({_SIDE},)"],
    r"drop|prob|^p$|rate$|momentum": ["0.1"],
    r"eps": ["1e-5"],
    r"ratio|scale|factor|mult|expan|reduction": ["2", "1.0", "(2, 2)"],
    r"len|seq|tokens|position|vocab|num_embeddings": ["64", f"{_LENGTH}"],
    _WIDTH: ["{w}", "({w}, {w})", "({w}, {w}, {w})", "1", "2"],
    r"(^|_)act|nonlin": ['"relu"', "torch.nn.GELU", "torch.nn.GELU()"],
    r"norm": ['"instance"', '"batch"', "torch.nn.LayerNorm", "torch.nn.BatchNorm2d"],
    r"loss|criterion": ["torch.nn.MSELoss()"],
    r"device": ['"cpu"'],
    r"dtype": ["torch.float32"],
}
_BY_ANNOTATION = {
    r"\bbool\b": ["False", "True"],
    r"\bint\b": ["2", "{w}", "1"],
    r"\bfloat\b": ["0.5", "1.0", "2.0"],
    r"(?i)sequence|list|tuple": ["(2, 2)", "[{w}, {w}]", "(1.0, 1.0)", "(2, 2, 2)", f"[{_MODULES[0]}]"],
    r"Tensor": ["torch.rand({w})", "torch.rand({w}, {w})", "torch.rand(1)", "torch.rand(1, 3, 3)"],
    r"(?i)type\[|Callable": ["torch.nn.GELU", "torch.nn.LayerNorm", "torch.tanh"],
    r"Module": _MODULES,
    r"(?i)dict|mapping": ["{{}}"],
    r"\bstr\b": ['"default"'],
    r"None|Optional": ["None"],
}
# A number in such a place may be stored without an error, and leaves a layer that wraps nothing.
_WRAPPED = (
    r"^((base|inner|sub|wrapped|orig|original|org)_?)?layer$|^(block|inner|wrapped|teacher|student|branch)$"
    r"|(^|_)(model|(sub)?module|net|network|backbone|encoder|decoder|body|trunk|transform|fn|func|function)$"
)
_WRAPPED_LIST = r"(^|_)(models|(sub)?modules|nets|networks|branches|fns|transforms)$"
_ABOUT_MODULES = r"^(d|n|is|use|has|with)_|(^|_)(num|dims?|size|depth|width|channels)_"  # As in d_model.
CONTENTS = [_MODULES[0], f"[{_MODULES[0]}]", _MODULES[1]]
_LISTING = re.compile(
    r"(?i)(?:one of|either|choose from|choose between|(?:choices|options|values|types|modes)(?: are|:)"
    r"|(?:supported|available|allowed|valid|expected)(?: are|:)|(?:must|should) be in\b"
    r"|(?:must be|should be|expected|supports?)(?= \S+(?:,| or) ))"
    r"(?: the following)?(.{1,120}?)(?:\.\s|;|\n|$)"
)
_ANYTHING = ["2", "{w}", "0.5", *_MODULES, "(2, 2)", "None", "torch.rand({w})"]


def reference_to(cls: Any) -> str:
    """The shortest dotted name of a class."""
    steps = cls.__module__.split(".")
    for end in range(1, len(steps) + 1):
        found: Any = sys.modules[steps[0]]
        with suppress(Exception):  # A package may hide a module behind a function of the same name.
            for step in (*steps[1:end], *cls.__qualname__.split(".")):
                found = vars(found)[step]
            if found is cls:
                return ".".join([*steps[:end], cls.__qualname__])
    return f"importlib.import_module({cls.__module__!r}).{cls.__qualname__}"


def parameters_of(function: Any) -> list[Parameter]:
    """Of a method, without `self`. Annotations are evaluated if they can be."""
    for evaluate in (True, False):
        with suppress(Exception):
            return list(inspect.signature(function, eval_str=evaluate).parameters.values())[1:]
    return []


def constructor_parameters(cls: type) -> list[Parameter]:
    """With those that it passes on to its bases through *args or **kwargs.

    A class that names some of its own often fills in its base's, so those start as optional.
    """
    found: dict[str, Parameter] = {}
    for base in cls.__mro__[: cls.__mro__.index(torch.nn.Module)]:
        if "__init__" in vars(base):
            listed = parameters_of(vars(base)["__init__"])
            named = [each for each in listed if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)]
            fills_in = any(each.default is each.empty for each in found.values())
            inherited = (p.replace(default=None) if fills_in and p.default is p.empty else p for p in named)
            found |= {each.name: each for each in inherited if each.name not in found}
            if len(named) == len(listed):
                break
    return list(found.values())


def takes_a_list(cls: Any) -> bool:
    """Whether the constructor starts with `*args`, as a container's does."""
    return any(each.kind is each.VAR_POSITIONAL for each in parameters_of(cls.__init__)[:1])


def _annotation(parameter: Parameter) -> str:
    given = parameter.annotation
    return "" if given is Parameter.empty else given.__name__ if type(given) is type else str(given)


def _members(annotation: Any, nested: bool) -> Iterator[str]:
    """The values of a Literal or an Enum, and instances of the classes that are named."""
    if "Literal" in str(getattr(annotation, "__origin__", "")):
        values = (
            json.dumps(x, ensure_ascii=False) if type(x) is str else repr(x) for x in get_args(annotation)
        )
        yield from (value.replace("{", "{{").replace("}", "}}") for value in values)
    elif get_args(annotation):
        yield from (guess for each in get_args(annotation) for guess in _members(each, nested))
    elif isinstance(annotation, type) and issubclass(annotation, enum.Enum):
        yield from (f"{reference_to(annotation)}.{name}" for name in list(annotation.__members__)[:3])
    elif isinstance(annotation, type) and not nested and annotation is not Parameter.empty:
        package = annotation.__module__.partition(".")[0]
        if package != "torch" and package not in sys.stdlib_module_names:
            listed = parameters_of(annotation.__init__)  # type: ignore[misc]
            named = [each for each in listed if each.kind in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY)]
            first = {each.name: constructor_guesses(each, nested=True)[0] for each in named}
            arguments = ", ".join(f"{name}={guess}" for name, guess in first.items() if guess != DEFAULT)
            yield f"{reference_to(annotation)}({arguments})"


def _fits(guess: str, annotation: str) -> bool:
    """Whether a guess from the name is of a kind that the annotation allows."""
    kinds = {
        r"[(\[]": r"(?i)sequence|list|tuple|size|iterable",
        r"\d|\{w": r"(?i)^(?!(typing\.|collections\.abc\.)?(sequence|list|tuple)\[[^|]*$).*(int|float)",
        '"': r"\bstr\b",
        r"torch\.(rand|arange)": "Tensor",
    }
    wanted = next((kind for start, kind in kinds.items() if re.match(start, guess)), "Module|Callable|ype")
    return not annotation or re.search(wanted, annotation) is not None


def _matching(table: dict[str, list[str]], text: str) -> list[list[str]]:
    return [guesses for pattern, guesses in table.items() if re.search(pattern, text)]


def size_guesses(parameter: Parameter) -> list[object]:
    """Widths, and pairs of them, as far as its annotation allows. Empty unless its name is that of a size."""
    name, annotation = parameter.name.lower(), _annotation(parameter)
    if not re.search(_WIDTH, name) or names_a_resource(name):
        return []
    sizes = [*WIDTHS, *((width, width) for width in WIDTHS)]
    return [size for size in sizes if _fits(str(size), annotation)]


def _resource_guesses(parameter: Parameter) -> list[str]:
    """Values that ask for nothing. A flag or a choice of weights is turned off, whatever its default."""
    name, default = parameter.name.lower(), parameter.default
    flag = "bool" in _annotation(parameter) or re.search(r"pretrained$|download|fetch|^load", name)
    off = "False" if isinstance(default, bool) or (flag and not isinstance(default, str)) else "None"
    if default is Parameter.empty:
        # The weights of a loss or a sum are numbers.
        return [off, "torch.rand({w})", "[1.0, 1.0]"] if name == "weights" else [off]
    asks = default is True or (isinstance(default, str | enum.Enum) and re.search("pretrain|weights", name))
    return [off] if asks else [DEFAULT]


def _wrapped_guesses(parameter: Parameter) -> list[str]:
    """Empty unless the parameter takes modules."""
    name, annotation = parameter.name.lower(), _annotation(parameter)
    plain = re.search(r"\b(int|float|bool|str)\b", annotation) and not re.search(
        "Module|Callable", annotation
    )
    if plain or isinstance(parameter.default, int | float | str) or re.search(_ABOUT_MODULES, name):
        return []
    lists = [f"[{each}, {each}]" for each in _MODULES]
    if re.search(_WRAPPED_LIST, name):
        return [*lists, *(f"torch.nn.ModuleList({each})" for each in lists)]
    named = [
        guess for guess in next(iter(_matching(_BY_NAME, name)), []) if guess.startswith(('"', "torch.nn"))
    ]
    return [*named, *_MODULES, "torch.nn.GELU"] if re.search(_WRAPPED, name) else []


def constructor_guesses(parameter: Parameter, nested: bool = False) -> list[str]:
    """The likeliest first. {w} stands for the width."""
    name, annotation, default = parameter.name.lower(), _annotation(parameter), parameter.default
    if names_a_resource(name):
        return _resource_guesses(parameter)
    if wrapped := _wrapped_guesses(parameter):
        guesses = [*_members(parameter.annotation, nested), *wrapped]
        return guesses if default is Parameter.empty else [DEFAULT, *guesses]
    named = next(iter(_matching(_BY_NAME, name)), [])
    typed = [guess for guesses in _matching(_BY_ANNOTATION, annotation) for guess in guesses]
    fitting = [guess for guess in named if _fits(guess, annotation)]
    guesses = [
        *_members(parameter.annotation, nested),
        *fitting,
        *typed,
        *named,
        *([] if typed else _ANYTHING),
    ]
    if default is not Parameter.empty:
        sizes = default if isinstance(default, tuple | list) else [default]
        large = any(type(size) is int and size >= _LARGE for size in sizes)
        if large and sizes is default and re.search(_WIDTH, name) and not re.search(_IMAGE, name):
            fitting = [f"({'{w}, ' * len(sizes)})".replace(", )", ")" if len(sizes) > 1 else ",)")]
        many = type(default) is int and default > 2 and re.search(r"heads?$|depth$|layers$|patch_size", name)
        smaller = fitting[:1] if large or many else []
        guesses = [*smaller, DEFAULT, *guesses[:4]]
    return list(dict.fromkeys(guesses))


def choices_in(message: str) -> list[str]:
    """An error often lists the values that would have been accepted, in quotes or not."""
    words = re.findall(r"""["'`]([\w.-]{1,24})["'`]""", message)
    choices = [f'"{word}"' for word in words]
    for listing in re.findall(_LISTING, message):
        words = re.findall(r"[\w-]+(?:\.\d+)?", re.split(r"\b(?:but|got|not|found|instead)\b", listing)[0])
        words = [word for word in words if word not in ("or", "and", "dict_keys")]
        choices += [w if re.fullmatch(r"-?\d+(\.\d+)?|None|True|False", w) else f'"{w}"' for w in words]
    return list(dict.fromkeys(choices))[:8]


def input_shapes(module: torch.nn.Module, width: int) -> list[tuple[int, ...]]:
    """Shapes for the first input, led by those that the module's first weights suggest."""
    parts = list(module.modules())
    names = ("in_channels", "in_features", "num_features", "num_channels")
    sizes = (vars(part).get(name) for part in parts for name in names)
    channels = next((size for size in sizes if type(size) is int and size > 0), width)
    ranks = (re.search(r"([123])[dD]", type(part).__name__) for part in parts)
    rank = next((int(found[1]) for found in ranks if found), vars(module).get("spatial_dims"))
    linear = rank is None and any(isinstance(part, torch.nn.Linear | torch.nn.LayerNorm) for part in parts)
    shapes: list[tuple[int, ...]] = []
    for c in dict.fromkeys([channels, width, 3, 1, 2, 4]):
        images = [(_BATCH, c, *[_SIDE] * each) for each in sorted((2, 3, 1), key=lambda each: each != rank)]
        tokens = [(_BATCH, _LENGTH, c), (_LENGTH, c), (_BATCH, _SIDE, _SIDE, c)]
        shapes += [*tokens, *images] if linear else [*images, *tokens]
        if c in (channels, width):
            shapes += [(_BATCH, length, c) for length in (4, 16, _SIDE**2, 49)]
            shapes += [(2, c, side, side) for side in (16, 14, 32)] + [(2, c, 16, 16, 16), (2, c, 32)]
    return list(dict.fromkeys([*shapes, (_BATCH,), (_BATCH, 3, 3), (2, 3, 64, 64), (2, 1, 64, 64)]))


def shape_words(shape: tuple[int, ...], width: int) -> dict[str, object]:
    """What the guesses of `input_guesses` refer to."""
    batch, rest = shape[0], shape[2:]

    def text(*sizes: int) -> str:
        return ", ".join(map(str, sizes))

    return {
        "w": width,
        "n": batch,
        "c": shape[min(1, len(shape) - 1)],
        "same": text(*shape),
        "tuple": shape,
        "single": (batch, 1, *rest),
        "pixels": (batch, *rest),
        "rows": shape[:-1] or shape,
        "sides": rest or (_SIDE, _SIDE),
        "double": text(*shape[:2], *(2 * size for size in rest)),
        "half": text(*shape[:2], *(max(size // 2, 1) for size in rest)),
        "field": text(batch, max(len(rest), 1), *rest),
    }


_FLOATS = ["torch.randn({same})", "torch.rand({same})"]
_LABELS = [
    "torch.randint({c}, {single})",
    "torch.randint({c}, {pixels})",
    "torch.randint(2, {rows})",
    "torch.randint(2, ({n},))",
]
_OTHER_TENSORS = [
    "torch.randn({n}, {w})",
    f"torch.randn({{n}}, {_LENGTH}, {{w}})",
    "torch.randn({double})",
    "torch.randn({half})",
    "torch.rand({field})",
    "torch.rand({n})",
    "torch.rand({single})",
    "torch.rand({n}, 3, 3)",
    "torch.rand({n}, 2)",
    *_LABELS,
]
_INPUTS_BY_NAME = {
    r"edge_index|^adj_t$": ["torch.randint({n}, (2, 12))"],
    r"edge_(attr|feat)": ["torch.randn(12, {w})"],
    r"edge_weight": ["torch.rand(12)"],
    r"edge_type": ["torch.randint(2, (12,))"],
    r"^adj": ["torch.rand({n}, {c}, {c})"],
    r"^(batch|index)$": ["torch.arange({n}) // 2"],
    r"^pos$": ["torch.randn({n}, 3)"],
    r"target|label|true|truth|^gt": ["torch.randint(2, {tuple}).float()", *_LABELS],
    r"mask": ["torch.rand({rows}) < 0.8", "torch.rand({tuple}) < 0.8", "torch.ones({single})", "None"],
    r"(^|_)(ids?|idx|indices|tokens)$": ["torch.randint(4, {rows})", "torch.randint(4, ({n},))"],
    r"^t$|time|sigma": ["torch.rand({n})", "torch.randint(4, ({n},))"],
    r"size|shape|resolution": ["{sides}", "(2, 2)", "(4, 4)", f"{_SIDE}", "(2, 2, 2)"],
    r"^[hw]$|height|width|len": [f"{_SIDE}", "2", "4"],
    r"im(g|age)|prob|^dist(ance)?s?$": ["torch.rand({same})"],
}
_LISTS = [
    "[torch.randn({same}), torch.randn({same})]",
    "[torch.randn({same}), torch.randn({half})]",
    "[torch.randn({same})]",
    '{{"0": torch.randn({same}), "1": torch.randn({half})}}',
]


def input_guesses(parameter: Parameter, positive: bool) -> list[str]:
    """The likeliest first. `positive` is for a layer that may want probabilities."""
    annotation = _annotation(parameter)
    named = next(iter(_matching(_INPUTS_BY_NAME, parameter.name.lower())), [])
    # Whole numbers would be held constant. Outside a loss, a target may well be what a gradient must reach.
    if not positive and named[:1] == ["torch.randint(2, {tuple}).float()"]:
        named = [_FLOATS[0], *named]
    tensors = [*(_FLOATS[::-1] if positive else _FLOATS), *_OTHER_TENSORS]
    if not annotation or "Tensor" in annotation or "Any" in annotation:
        listed = re.match(r"(?i)(typing\.|collections\.abc\.)?(list|sequence|tuple|dict)", annotation)
        guesses = [*_LISTS, *named, *tensors] if listed else [*named, *tensors, *_LISTS[:2]]
        guesses += [] if annotation else ["2", "None"]
    else:
        guesses = [*named, *constructor_guesses(parameter.replace(default=Parameter.empty)), *tensors[:1]]
    return list(dict.fromkeys(guesses if parameter.default is Parameter.empty else [DEFAULT, *guesses[:3]]))
