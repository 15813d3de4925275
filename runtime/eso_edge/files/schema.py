"""Read a YAML file into dataclasses, naming the key at fault and the nearest right one.

Configs hold passwords and tokens, and a slip of the pen can turn one into a key, an alias or part of
another value. So a message repeats the file's text only where that cannot be a secret.
"""

import re
from collections.abc import Iterable
from dataclasses import MISSING, fields, is_dataclass
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, TypeVar, Union, cast, get_args, get_origin, get_type_hints

import yaml

from eso_edge.errors import EsoEdgeError
from eso_edge.files.tables import open_text
from eso_edge.numbers import parse_number

MAX_YAML_CHARACTERS = 256 * 1024
_EMPTY_VALUES = (None, "", "~", "null", "Null", "NULL")
_TRUTH_VALUES = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_NO_BREAK_SPACE = "\xa0"
_PLAIN_KEY = re.compile(r"[\w-]+")
_MAY_HOLD_A_SECRET = re.compile(r"://|password|token", re.IGNORECASE)
_SIGN_AFTER_KEY = re.compile(r" *: +[!&#]\S")
_QUOTED = re.compile(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\"""")
_YAML_SYNTAX = re.compile(r"'(?:[,:\]}]|<[a-z ]+>)'")
_DECIMALS_OR_THOUSANDS = re.compile(r"[1-9]\d{0,2}\.\d{3}")
T = TypeVar("T")


def read_yaml(path: Path) -> Any:
    """The file's mappings, lists and text. `build` gives the text its types."""
    with open_text(path) as file:
        text = file.read(MAX_YAML_CHARACTERS + 1)
    if len(text) > MAX_YAML_CHARACTERS:
        raise EsoEdgeError(f"{path}: is longer than the limit of {MAX_YAML_CHARACTERS:,} characters")
    try:
        return yaml.load(text, _TextLoader)
    except yaml.MarkedYAMLError as error:
        place = str(path)
        if error.problem_mark:
            place += f", line {error.problem_mark.line + 1}"
        cause = _without_users_text(error.problem)
        if _NO_BREAK_SPACE in text:
            cause += "; the file has no-break spaces, which YAML does not take for spaces"
        # Not chained to the error, which quotes the line.
        raise EsoEdgeError(f"{place}: is not valid YAML ({cause})") from None
    except yaml.YAMLError as error:
        raise EsoEdgeError(f"{path}: is not valid YAML (it holds control characters)") from error
    except RecursionError as error:
        raise EsoEdgeError(f"{path}: is nested too deeply") from error


def build(kind: type[T], value: Any, source: Path) -> T:
    """Make a `kind` from a file's content. Paths are taken relative to the file.

    Fields may be dataclasses, `tuple[X, ...]` (one X will do), `X | None`, `Literal`, `Annotated`
    with a `Range`, str, int, float, bool, Path, or a class with `from_text`. A `ValueError` from
    `from_text` or `__post_init__` reaches the user with the file and key in front.
    A field with `repr=False` is a secret.
    """
    try:
        return cast(T, _convert(kind, value, "", source.absolute().parent))
    except _WrongValueError as error:
        raise EsoEdgeError(f"{source}: {error}") from None


def closest(word: str, choices: Iterable[str]) -> str | None:
    """The choice most like `word`, if any is like it."""
    from difflib import get_close_matches  # Only a mistake pays for this import.

    matches = get_close_matches(word.casefold(), list(choices), n=1, cutoff=0.55)
    return matches[0] if matches else None


def nearest(word: str, choices: Iterable[str]) -> str:
    """A hint that names the choice most like `word`, or else all of them."""
    choices = list(choices)
    if match := closest(word, choices):
        return f"did you mean {match}?"
    return f"choose from {', '.join(choices)}"


class _TextLoader(yaml.BaseLoader):
    """Leaves every scalar as text, so that 18:00 is not 1080 and a label `no` is not False."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, value in node.value:
            if not isinstance(key, yaml.ScalarNode):
                continue
            if key.value in seen:
                name = key.value if _PLAIN_KEY.fullmatch(key.value) else "a key"
                raise yaml.MarkedYAMLError(problem=f"{name} is set twice", problem_mark=key.start_mark)
            seen.add(key.value)
            if _has_lost_its_secret(key, value):
                problem = "a password or token that starts with !, & or # needs quotes around it"
                raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
        return super().construct_mapping(node, deep)


def _has_lost_its_secret(key: yaml.ScalarNode, value: yaml.Node) -> bool:
    """YAML takes `!x` for a tag, `&x` for an anchor and `#x` for a comment, which would leave no password."""
    if key.value not in ("password", "token"):
        return False
    if value.tag.startswith("!"):
        return True
    after_key = key.end_mark
    return not value.value and bool(_SIGN_AFTER_KEY.match(after_key.buffer or "", after_key.pointer or 0))


def _without_users_text(problem: str | None) -> str:
    """PyYAML's description of a problem, with nothing quoted in it but YAML's own punctuation."""
    problem = problem or ""
    if "found character '\\t'" in problem:
        return "a line is indented with a tab; use spaces"
    if "alias" in problem or "cannot start any token" in problem:
        return "a value that starts with a sign such as *, @ or % needs quotes around it"
    return _QUOTED.sub(lambda quoted: quoted[0] if _YAML_SYNTAX.fullmatch(quoted[0]) else "...", problem)


class _WrongValueError(Exception):
    """A fault at a key, such as `clips.before_s`. The file's top has the empty key."""

    def __init__(self, key: str, cause: object) -> None:
        super().__init__(f"{key}: {cause}" if key else str(cause))


def _convert(kind: Any, value: Any, key: str, folder: Path) -> Any:
    origin = get_origin(kind)
    arguments = get_args(kind)
    if origin in (Union, UnionType):
        if value in _EMPTY_VALUES:
            return None
        (inner_kind,) = (argument for argument in arguments if argument is not NoneType)
        return _convert(inner_kind, value, key, folder)
    if origin is Annotated:
        number_kind, allowed = arguments
        number = _convert(number_kind, value, key, folder)
        if _may_be_thousands(str(value), key) and 1000 * number in allowed:
            thousands = str(value).replace(".", "")
            cause = f"{value} could be a decimal or thousands; write {thousands}, or {value}0 for the decimal"
            raise _WrongValueError(key, cause)
        if number not in allowed:
            raise _WrongValueError(key, f"is {number:g}, but must be {allowed}")
        return number
    if origin is tuple:
        return _convert_list(arguments[0], value, key, folder)
    if is_dataclass(kind) and not hasattr(kind, "from_text"):
        return _convert_mapping(kind, value, key, folder)
    if isinstance(value, dict | list):
        raise _WrongValueError(
            key, "needs a single value, not a list or keys; text with brackets needs quotes"
        )
    try:
        return _convert_text(kind, str(value), folder)
    except ValueError as error:
        if _MAY_HOLD_A_SECRET.search(str(value)):
            raise _WrongValueError(key, "has a wrong value; is a comma or a new line missing?") from None
        raise _WrongValueError(key, error) from None


def _may_be_thousands(text: str, key: str) -> bool:
    """Much of the world writes 4000 as 4.000. Few people pad decimals with zeros, or count kilobytes."""
    return bool(_DECIMALS_OR_THOUSANDS.fullmatch(text)) and (text.endswith("0") or key.endswith("_mb"))


def _convert_list(item_kind: Any, value: Any, key: str, folder: Path) -> tuple[Any, ...]:
    if value in _EMPTY_VALUES:
        return ()
    if not isinstance(value, list):
        return (_convert(item_kind, value, key, folder),)
    numbered = enumerate(value, start=1)
    return tuple(_convert(item_kind, item, f"{key}[{number}]", folder) for number, item in numbered)


def _convert_mapping(kind: Any, value: Any, key: str, folder: Path) -> Any:
    field_kinds = get_type_hints(kind, include_extras=True)
    if value in _EMPTY_VALUES:
        value = {}
    if not isinstance(value, dict):
        example = next(iter(field_kinds))
        raise _WrongValueError(key, f"needs keys such as `{example}: ...`, with a space after each colon")
    for name, item in value.items():
        if name not in field_kinds:
            raise _unknown_key_error(kind, key, name, has_value=item not in _EMPTY_VALUES)
    for field in fields(kind):
        if field.name not in value and field.default is MISSING and field.default_factory is MISSING:
            raise _WrongValueError(_join(key, field.name), "is missing")
    converted = {
        name: _convert(field_kinds[name], item, _join(key, name), folder) for name, item in value.items()
    }
    try:
        return kind(**converted)
    except ValueError as error:
        raise _WrongValueError(key, error) from None


def _unknown_key_error(kind: Any, key: str, name: str, has_value: bool) -> _WrongValueError:
    """In `{password:abc}` and `{password: a,bc}`, YAML takes a secret, or its end, for a key."""
    known_names = [field.name for field in fields(kind)]
    first_word = re.split(r"[:=\s]", name)[0]
    if first_word in known_names:
        return _WrongValueError(_join(key, first_word), "needs a colon and a space before its value")
    has_secrets = any(not field.repr for field in fields(kind))
    if has_value:
        is_safe_to_show = not re.search("[:=]", name)
    else:
        is_safe_to_show = bool(_PLAIN_KEY.fullmatch(name)) and not has_secrets
    if is_safe_to_show:
        return _WrongValueError(_join(key, name), f"no such key; {nearest(name, known_names)}")
    return _WrongValueError(
        key,
        f"holds text that is none of the keys {', '.join(known_names)}; a value with a comma needs quotes",
    )


def _join(key: str, name: str) -> str:
    return f"{key}.{name}" if key else name


def _convert_text(kind: Any, text: str, folder: Path) -> Any:
    if kind is str:
        return text
    if get_origin(kind) is Literal:
        if text.casefold() not in get_args(kind):
            raise ValueError(f"cannot be {text!r}; {nearest(text, get_args(kind))}")
        return text.casefold()
    if kind is bool:
        if text.casefold() not in _TRUTH_VALUES:
            raise ValueError(f"must be true or false, not {text!r}")
        return _TRUTH_VALUES[text.casefold()]
    if kind is int:
        number = parse_number(text)
        if number is None or not number.is_integer():
            raise ValueError(f"must be a whole number such as 48000, not {text!r}")
        return int(number)
    if kind is float:
        number = parse_number(text)
        if number is None:
            raise ValueError(f"must be a number such as 0.5, not {text!r}")
        return number
    if kind is Path:
        if not text:
            raise ValueError("needs a path")
        return folder / Path(text).expanduser()
    return kind.from_text(text)
