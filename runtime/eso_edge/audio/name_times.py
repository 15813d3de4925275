"""Read a recording's start time from its name, where that is plain or the user gives the pattern."""

import os
import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta, timezone, tzinfo

from eso_edge.times import datetime_from_match, parse_zone

# The separators within the date must agree, as must those within the time. A date that has some also
# has one before the time. Otherwise `2023-01_20230625` would be 20 January, at 23:06:25.
_DATE_AND_TIME = re.compile(
    r"""
    (?<!\d) (?P<year>(?:19|20)\d\d) (?P<dash>[-_.])? (?P<month>[01]\d) (?(dash)(?P=dash)) (?P<day>[0-3]\d)
    (?: (?P<t>[-_ ]?T) | [-_ $.] | __ | \ at\  | -birdnet-(?:RTSP_\d+-)? | (?(dash)(?!)) )
    (?P<hour>[0-2]\d) (?:(?P<colon>[-_:.])|(?P<h>h))?
    (?P<minute>[0-5]\d) (?(colon)(?P=colon)) (?(h)m)
    (?P<second>[0-5]\d) (?!\d)
    (?P<fraction> \.\d{1,9} (?! [\d.] | [A-Fa-f](?![Mm]) ) )?  # Not the start of a hexadecimal number.
    (?: [-_\s]? (?P<half_of_day>[AP]M|[ap]m) (?![A-Za-z0-9]) )?
    """,
    re.VERBOSE,
)
# An offset has minutes that zones really have, and is no coordinate such as -12.345.
_OFFSET = r"(?P<sign>[+-])(?P<hours>0\d|1[0-4]|\d)(?:(?P<colon>[:_-])?(?P<minutes>00|30|45))?(?!\d|\.\d)"
# A latitude and a longitude in whole degrees or minutes, such as +13-090.
_COORDINATES = re.compile(r"[_ ]?\(?(?:[+-]\d\d[+-]\d{3}|[+-]\d{4}[+-]\d{5})(?!\d)")
_ZONE = re.compile(rf"(?P<lead>[-_ ]?\(?(?:UTC|GMT)|[_ ]?\(?){_OFFSET}")
_UTC = re.compile(r"(?:[-_ ]?\(?(?:UTC|GMT)(?![+-]?\d)|_?Z(?!\d))(?![A-Za-z])")
# A SoundTrap's serial number, and its time with a year of two digits.
_SOUNDTRAP_TIME = re.compile(r"\d{3,10}\.(?P<time>\d{12})(?!\d)")
# Early AudioMoths named a file by its Unix time: from 2016 on, or just past 1970 if never set.
# A name of digits alone is more likely a counter.
_HEXADECIMAL_TIME = re.compile(r"(?=.*[A-F])(?:5[7-9A-F]|6[0-9A-F]|00)[0-9A-F]{6}")
_EPOCH = datetime(1970, 1, 1, tzinfo=timezone.utc)

_DIRECTIVE_PATTERNS = {
    "%Y": r"\d{4}",
    "%y": r"\d\d",
    "%m": r"\d\d?",
    "%b": r"[A-Za-z]{3}",
    "%B": r"[A-Za-z]{3,9}",
    "%d": r"\d\d?",
    "%j": r"\d{3}",
    "%H": r"\d\d?",
    "%I": r"\d\d?",
    "%p": r"[AaPp][Mm]",
    "%M": r"\d\d",
    "%S": r"\d\d",
    "%f": r"\d{1,6}",
    "%z": r"(?:Z|[+-]\d\d:?\d\d)",
    "%%": "%",
}


@dataclass(frozen=True, slots=True)
class NamedTime:
    """The time in a name."""

    time: datetime
    rest_of_name: str
    """The name without its times and its suffix, which is the same for all files of one recorder."""


class TimePattern:
    """A `strptime` pattern for the time in a name. It may match any part, and `/` takes in folders.

    >>> TimePattern("%y%m%d-%H%M%S").read("card/pond_200507-224636.wav").time
    datetime.datetime(2020, 5, 7, 22, 46, 36)
    """

    def __init__(self, pattern: str) -> None:
        """Raises `ValueError`, with a message for the user."""
        self._pattern = pattern.replace("\\", "/")
        parts = re.findall(r"%.?|[^%]", self._pattern)
        directives = [part for part in parts if part.startswith("%") and part != "%%"]
        _check_directives(directives)
        body = "".join(_DIRECTIVE_PATTERNS.get(part) or re.escape(part) for part in parts)
        self._search = re.compile(rf"(?<!\d){body}(?!\d)", re.IGNORECASE)

    def read(self, name: str) -> NamedTime | None:
        folders_and_file = os.path.abspath(name).split(os.sep)  # noqa: PTH100, PTH206 (no Path is made)
        text = "/".join(folders_and_file[-1 - self._pattern.count("/") :])
        for match in self._search.finditer(text):
            with suppress(ValueError):
                time = datetime.strptime(match[0], self._pattern)
                rest = text[: match.start()] + text[match.end() :]
                return NamedTime(time, rest_of_name=_stem(rest))
        return None


def _check_directives(directives: list[str]) -> None:
    for directive in directives:
        if directive not in _DIRECTIVE_PATTERNS:
            raise ValueError(f"it has {directive}, but may have only {' '.join(_DIRECTIVE_PATTERNS)}")
        if directives.count(directive) > 1:
            raise ValueError(f"it has {directive} twice")
    present = set(directives)
    has_year = bool(present & {"%Y", "%y"})
    has_day = "%j" in present or ("%d" in present and bool(present & {"%m", "%b", "%B"}))
    has_hour = "%H" in present or present >= {"%I", "%p"}
    if not (has_year and has_day and has_hour):
        raise ValueError("it must give the year, the day and the hour, as %y%m%d-%H%M%S does")


def time_in_name(name: str) -> NamedTime | None:
    """The first time in a file's name, if the name has a form that can mean only one."""
    stem = _stem(name)
    for match in _DATE_AND_TIME.finditer(stem):
        if time := datetime_from_match(match):
            time = _on_24_hour_clock(time, match["half_of_day"])
            zone = _zone_after(match)
            return NamedTime(
                time=time.replace(tzinfo=zone) if zone else time,
                rest_of_name=stem[: match.start()] + _DATE_AND_TIME.sub("", stem[match.end() :]),
            )
    if soundtrap := _SOUNDTRAP_TIME.match(stem):
        with suppress(ValueError):
            time = datetime.strptime(soundtrap["time"], "%y%m%d%H%M%S")
            return NamedTime(time, rest_of_name=stem.replace(soundtrap["time"], ""))
    if _HEXADECIMAL_TIME.fullmatch(stem):
        return NamedTime(_EPOCH + timedelta(seconds=int(stem, 16)), rest_of_name="")
    return None


def _on_24_hour_clock(time: datetime, half_of_day: str | None) -> datetime:
    """After an hour that a 12-hour clock never shows, AM or PM only repeats what the hour says."""
    if half_of_day is None or not 1 <= time.hour <= 12:
        return time
    hour = time.hour % 12
    if half_of_day.upper() == "PM":
        hour += 12
    return time.replace(hour=hour)


def _stem(name: str) -> str:
    file_name = name.rpartition(os.sep)[2].rpartition("/")[2]
    stem, _, suffix = file_name.rpartition(".")
    return stem if stem and not suffix.isdigit() else file_name


def _zone_after(time: re.Match[str]) -> tzinfo | None:
    if _COORDINATES.match(time.string, time.end()):
        return None
    offset = _ZONE.match(time.string, time.end())
    if offset is None:
        return timezone.utc if _UTC.match(time.string, time.end()) else None
    is_named = offset["lead"].endswith(("UTC", "GMT"))
    if len(offset["hours"]) == 1 and not is_named:
        return None
    # Straight after the time, a minus may also start a counter or an end time, except in ISO's own form.
    is_doubtful = offset["sign"] == "-" and not offset["lead"] and not time["t"] and offset["colon"] != ":"
    if is_doubtful:
        return None
    return parse_zone(f"{offset['sign']}{offset['hours']}:{offset['minutes'] or '00'}")
