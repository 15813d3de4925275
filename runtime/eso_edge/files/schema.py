"""Read a YAML file into dataclasses, naming the key at fault and the nearest right one."""

import reprlib
from collections.abc import Iterable
from dataclasses import MISSING, fields, is_dataclass
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, TypeVar, Union, cast, get_args, get_origin, get_type_hints

import yaml

from eso_edge.errors import EsoEdgeError
from eso_edge.files.numbers import parse_number
from eso_edge.files.tables import open_text

MAX_YAML_CHARACTERS = 256 * 1024
_NOTHING = (None, "", "~", "null", "Null", "NULL")
_TRUTH = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
T = TypeVar("T")


class _TextLoader(yaml.BaseLoader):
    """Leaves every scalar as text, so that 18:00 is not 1080 and a label `no` is not False."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    raise yaml.MarkedYAMLError(
                        problem=f"{key.value} is set twice", problem_mark=key.start_mark
                    )
                seen.add(key.value)
        return super().construct_mapping(node, deep)


def read_yaml(path: Path) -> Any:
    """The file's mappings, lists and text. `build` gives the text its types."""
    with open_text(path) as file:
        text = file.read(MAX_YAML_CHARACTERS + 1)
    if len(text) > MAX_YAML_CHARACTERS:
        raise EsoEdgeError(f"{path}: is longer than the limit of {MAX_YAML_CHARACTERS:,} characters")
    try:
        return yaml.load(text, _TextLoader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise EsoEdgeError(f"{path}{line}: is not valid YAML ({error.problem})") from error
    except yaml.YAMLError as error:
        raise EsoEdgeError(f"{path}: is not valid YAML (it holds control characters)") from error
    except RecursionError as error:
        raise EsoEdgeError(f"{path}: is nested too deeply") from error


def build(kind: type[T], value: Any, source: Path) -> T:
    """Make a `kind` from a file's content. Paths are taken relative to the file.

    Fields may be dataclasses, `tuple[X, ...]` (one X will do), `X | None`, `Literal`, `Annotated`
    with a `Range`, str, int, float, bool, Path, or a class with `from_text`. A `ValueError` from
    `from_text` or `__post_init__` reaches the user with the file and key in front.
    """
    try:
        return cast(T, _convert(kind, value, "", source.absolute().parent))
    except _Fault as fault:
        raise EsoEdgeError(f"{source}: {fault}") from None


def nearest(word: str, choices: Iterable[str]) -> str:
    """A hint that names the choice most like `word`, or else all of them."""
    from difflib import get_close_matches

    choices = list(choices)
    close = get_close_matches(word.casefold(), choices, n=1, cutoff=0.55)
    return f"did you mean {close[0]}?" if close else f"choose from {', '.join(choices)}"


class _Fault(Exception):
    def __init__(self, key: str, cause: object) -> None:
        super().__init__(f"{key}: {cause}" if key else str(cause))


def _convert(kind: Any, value: Any, key: str, folder: Path) -> Any:
    origin, arguments = get_origin(kind), get_args(kind)
    if origin in (Union, UnionType):
        (inner,) = (argument for argument in arguments if argument is not NoneType)
        return None if value in _NOTHING else _convert(inner, value, key, folder)
    if origin is Annotated:
        number, allowed = _convert(arguments[0], value, key, folder), arguments[1]
        if number not in allowed:
            raise _Fault(key, f"is {number:g}, but must be {allowed}")
        return number
    if origin is tuple:
        if not isinstance(value, list):
            return () if value in _NOTHING else (_convert(arguments[0], value, key, folder),)
        return tuple(_convert(arguments[0], item, f"{key}[{n}]", folder) for n, item in enumerate(value, 1))
    try:
        if is_dataclass(kind) and not hasattr(kind, "from_text"):
            return _dataclass(kind, value, key, folder)
        if isinstance(value, dict | list):
            raise ValueError(f"needs a single value, not {reprlib.repr(value)}")
        return _scalar(kind, str(value), folder)
    except ValueError as error:
        raise _Fault(key, error) from None


def _dataclass(kind: Any, value: Any, key: str, folder: Path) -> Any:
    hints = get_type_hints(kind, include_extras=True)
    value = {} if value in _NOTHING else value
    if not isinstance(value, dict):
        raise ValueError(f"needs keys such as `{next(iter(hints))}: ...`, not {reprlib.repr(value)}")
    prefix = f"{key}." if key else ""
    for name in value:
        if name not in hints:
            raise _Fault(f"{prefix}{name}", f"no such key; {nearest(name, hints)}")
    for field in fields(kind):
        if field.name not in value and field.default is MISSING and field.default_factory is MISSING:
            raise _Fault(prefix + field.name, "is missing")
    return kind(**{name: _convert(hints[name], item, prefix + name, folder) for name, item in value.items()})


def _scalar(kind: Any, text: str, folder: Path) -> Any:
    if get_origin(kind) is Literal:
        if text.casefold() not in get_args(kind):
            raise ValueError(f"cannot be {text!r}; {nearest(text, get_args(kind))}")
        return text.casefold()
    if kind is bool:
        if text.casefold() not in _TRUTH:
            raise ValueError(f"must be true or false, not {text!r}")
        return _TRUTH[text.casefold()]
    if kind in (int, float):
        number = parse_number(text)
        if number is None or (kind is int and not number.is_integer()):
            example = "a whole number such as 48000" if kind is int else "a number such as 0.5"
            raise ValueError(f"must be {example}, not {text!r}")
        return kind(number)
    if kind is Path:
        if not text:
            raise ValueError("needs a path")
        return folder / Path(text).expanduser()
    return text if kind is str else kind.from_text(text)
