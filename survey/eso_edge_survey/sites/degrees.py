"""Latitudes and longitudes as people type them."""

import re

from eso_edge.numbers import parse_number

_NUMBER = r"\d+(?:[.,]\d+)?"
_SECONDS = rf"(?P<seconds>{_NUMBER})[\"'\u201d\u2033]*"
_MINUTES = rf"(?P<minutes>{_NUMBER})(?:['\u2019\u2032 ] ?(?:{_SECONDS})?)?"
_DEGREES = rf"(?P<degrees>{_NUMBER})(?:[°º ] ?(?:{_MINUTES})?)?"
_ANGLE = re.compile(rf"(?P<before>[-+NSEW]?) ?{_DEGREES} ?(?P<after>[NSEW]?)")


def parse_degrees(text: str, *, positive: str, negative: str) -> float | None:
    """Decimal degrees, from `-27.5`, `27,5 S` or `27°30'S`. None for anything else.

    `positive` and `negative` are the letters of the two hemispheres.
    """
    if (plain := parse_number(text, decimal_comma=True)) is not None:
        return plain
    match = _ANGLE.fullmatch(" ".join(text.upper().replace("−", "-").split()))
    if match is None:
        return None
    sign = match["before"] + match["after"]
    degrees = _number(match["degrees"])
    minutes = _number(match["minutes"])
    seconds = _number(match["seconds"])
    if minutes >= 60 or seconds >= 60 or (minutes and not degrees.is_integer()):
        return None
    angle = degrees + minutes / 60 + seconds / 3600
    if sign in ("", "+", positive):
        return angle
    if sign in ("-", negative, f"-{negative}"):
        return -angle
    return None


def _number(text: str | None) -> float:
    return parse_number(text or "0", decimal_comma=True) or 0.0
