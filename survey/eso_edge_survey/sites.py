"""Sites and deployments: read them from `sites.csv`, and find the rows that are about a source."""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import timezone, tzinfo
from functools import lru_cache
from pathlib import Path
from typing import TypeVar

from eso_edge.console import some_of
from eso_edge.errors import EsoEdgeError
from eso_edge.files.tables import Row, find_header, open_text, read_table, top_lines
from eso_edge.names import folded
from eso_edge_survey.reading import Source
from eso_edge_survey.typed_values import (
    DateOrder,
    TypedMoment,
    parse_degrees,
    parse_typed_moment,
    parse_typed_zone,
    proven_order,
)

_REQUIRED = {"site": ("site name", "site id", "station")}
_OPTIONAL = {
    "latitude": ("lat", "decimal latitude"),
    "longitude": ("lon", "long", "lng", "decimal longitude"),
    "timezone": ("tz",),
    "country": ("country code",),
    "recorder": ("recorder id", "recorder name", "serial", "serial number"),
    "folder": (),
    "start": ("start date", "deployed"),
    "start_time": (),
    "end": ("end date", "retrieved"),
    "end_time": (),
    "clock_offset_s": (),
    "clock_timezone": ("clock zone",),
}
# What R and spreadsheets write for no value. Names are exempt, and NA is also Namibia.
_NO_VALUE = ("", "na", "n/a", "#n/a", "-")
_DECIMALS_OR_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_MAX_CLOCK_OFFSET_S = 100 * 366 * 86_400
# Every source is compared with every row.
_REMEMBERED_PATHS = 4096

Value = TypeVar("Value")


@dataclass(frozen=True, kw_only=True)
class Position:
    """Decimal degrees on WGS 84. South and west are negative."""

    latitude: float
    longitude: float


@dataclass(frozen=True, kw_only=True)
class Site:
    """A place that was surveyed."""

    name: str
    position: Position | None = None
    zone: tzinfo | None = None
    """The zone of its days and hours, if `sites.csv` gives one."""
    country_code: str = ""


@dataclass(frozen=True, kw_only=True)
class Deployment:
    """One row of `sites.csv`: the audio of a recorder or a folder, between two moments, is of this site."""

    site: Site
    line: int = 0
    recorder: str = ""
    folder: str = ""
    start: TypedMoment | None = None
    end: TypedMoment | None = None
    clock_offset_s: float = 0.0
    """Added to the recorder's times to make them true."""
    clock_zone: tzinfo | None = None
    """The zone of the recorder's times that state none. By default it is the site's."""

    def start_utc(self, zone: tzinfo) -> float:
        return self.start.first_utc(zone) if self.start else -math.inf

    def end_utc(self, zone: tzinfo) -> float:
        return self.end.last_utc(zone) if self.end else math.inf


@dataclass(frozen=True, kw_only=True)
class SitesFile:
    """What `sites.csv` says. The sites are in the order of their first rows."""

    path: Path
    sites: list[Site]
    deployments: list[Deployment]
    notices: list[str]


def read_sites(path: Path) -> SitesFile:
    """Raises `EsoEdgeError`, naming the line, for anything that is wrong or ambiguous."""
    rows = list(read_table(path, _REQUIRED, _OPTIONAL))
    if not rows:
        raise EsoEdgeError(f"{path}: has no site under its header")
    rows_by_site: dict[str, list[Row]] = {}
    for row in rows:
        if not row.cells["site"]:
            raise row.error("has no site")
        rows_by_site.setdefault(folded(row.cells["site"]), []).append(row)
    sites = {key: _site(site_rows) for key, site_rows in rows_by_site.items()}
    order = proven_order(_moment_text(row, column) for row in rows for column in ("start", "end"))
    return SitesFile(
        path=path,
        sites=list(sites.values()),
        deployments=[_deployment(row, sites[folded(row.cells["site"])], order) for row in rows],
        notices=_unused_columns(path),
    )


def _unused_columns(path: Path) -> list[str]:
    """A misspelt heading would otherwise be passed over in silence."""
    with open_text(path, keep_bad_bytes=True) as file:
        header = find_header(path, top_lines(file), _REQUIRED, _OPTIONAL)
    used = set(header.places.values())
    unused = [heading for place, heading in enumerate(header.headings) if heading and place not in used]
    if not unused:
        return []
    return [f"{path.name}: these columns are not used: {some_of(unused, 20)}"]


def _site(rows: Sequence[Row]) -> Site:
    return Site(
        name=" ".join(rows[0].cells["site"].split()),
        position=_one_value(rows, "position", _position),
        zone=_one_value(rows, "timezone", lambda row: _zone(row, "timezone")),
        country_code=_one_value(rows, "country", _country_code) or "",
    )


def _one_value(rows: Sequence[Row], what: str, read: Callable[[Row], Value | None]) -> Value | None:
    """What any of a site's rows gives, as long as they agree."""
    given = [(row, value) for row in rows if (value := read(row)) is not None]
    if not given:
        return None
    first_row, first_value = given[0]
    for row, value in given:
        if value != first_value:
            raise row.error(
                f"gives {row.cells['site']} another {what} than line {first_row.line}; "
                "make them agree, or name two sites"
            )
    return first_value


def _cell(row: Row, column: str) -> str:
    text = row.cells.get(column, "")
    return "" if text.lower() in _NO_VALUE else text


def _position(row: Row) -> Position | None:
    if not _cell(row, "latitude") and not _cell(row, "longitude"):
        return None
    return Position(
        latitude=_degrees(row, "latitude", positive="N", negative="S", limit=90),
        longitude=_degrees(row, "longitude", positive="E", negative="W", limit=180),
    )


def _degrees(row: Row, column: str, *, positive: str, negative: str, limit: int) -> float:
    text = _cell(row, column)
    degrees = parse_degrees(text, positive=positive, negative=negative)
    if degrees is None or abs(degrees) > limit:
        raise row.error(f"{column} is {text!r}, but must be degrees from -{limit} to {limit}, such as -27.47")
    return degrees


def _country_code(row: Row) -> str | None:
    """A country's name is left to the user's own use."""
    text = row.cells.get("country", "")
    return text.upper() if re.fullmatch(r"[A-Za-z]{2}", text) else None


def _zone(row: Row, column: str) -> tzinfo | None:
    text = _cell(row, column)
    if not text:
        return None
    try:
        return parse_typed_zone(text)
    except ValueError as error:
        raise row.error(f"{column} {error}") from None


def _deployment(row: Row, site: Site, order: DateOrder | None) -> Deployment:
    deployment = Deployment(
        site=site,
        line=row.line,
        recorder=_cell(row, "recorder"),
        folder=_cell(row, "folder"),
        start=_moment(row, "start", order),
        end=_moment(row, "end", order),
        clock_offset_s=_clock_offset_s(row),
        clock_zone=_zone(row, "clock_timezone"),
    )
    zone = site.zone or timezone.utc
    if deployment.end_utc(zone) <= deployment.start_utc(zone):
        raise row.error("end must lie after start")
    return deployment


def _moment_text(row: Row, column: str) -> str:
    """Field sheets often keep the time of day in a column of its own."""
    return f"{_cell(row, column)} {_cell(row, f'{column}_time')}".strip()


def _moment(row: Row, column: str, order: DateOrder | None) -> TypedMoment | None:
    text = _moment_text(row, column)
    if not text:
        return None
    try:
        return parse_typed_moment(text, order)
    except ValueError as error:
        raise row.error(f"{column} {text!r} {error}") from None


def _clock_offset_s(row: Row) -> float:
    text = _cell(row, "clock_offset_s")
    if not text:
        return 0.0
    if _DECIMALS_OR_THOUSANDS.fullmatch(text):
        raise row.error(f"clock_offset_s {text} could be a decimal or thousands; write it like 3600 or 3.6")
    offset_s = row.number("clock_offset_s")
    if abs(offset_s) > _MAX_CLOCK_OFFSET_S:
        raise row.error(f"clock_offset_s is {text}, which is more than 100 years")
    return offset_s


def deployments_of(source: Source, deployments: Sequence[Deployment]) -> list[Deployment]:
    """The rows that are about a source. A row goes by its `folder`, its `recorder`, or else its site's name.

    Where several folders fit, as `north` and `north/pond` may, only the closest does.
    """
    place = source.place
    names = (folded(place.recorder), folded(place.site))
    folders = {row.folder for row in deployments if row.folder}
    closest_folders = set()
    for path in source.folders:
        fits = {folder: fit for folder in folders if (fit := _fit(folder, path, place.subfolder))}
        closest_folders |= {folder for folder, fit in fits.items() if fit == max(fits.values())}
    matching = []
    for row in deployments:
        if row.folder:
            is_about_it = row.folder in closest_folders and _allows_recorder(row, place.recorder)
        else:
            is_about_it = folded(row.recorder or row.site.name) in names
        if is_about_it:
            matching.append(row)
    return matching


def _allows_recorder(row: Deployment, recorder: str) -> bool:
    """Many recordings do not say which recorder made them."""
    if row.recorder and recorder:
        return folded(row.recorder) == folded(recorder)
    return True


def _fit(folder: str, path: str, subfolder: str) -> tuple[bool, int] | None:
    """Whether the folder lies at the top of the archive, and how deep in the path it ends.

    None if its names do not come in a row in the path. `subfolder` is the path's part below the archive.
    """
    wanted = _folder_names(folder)
    names = _folder_names(path)
    archive_depth = len(names) - len(_folder_names(subfolder))
    starts = [start for start in range(len(names)) if names[start : start + len(wanted)] == wanted]
    return max(((start == archive_depth, start + len(wanted)) for start in starts), default=None)


@lru_cache(_REMEMBERED_PATHS)
def _folder_names(path: str) -> tuple[str, ...]:
    """The comparable names in a path, whichever way its slashes lean."""
    names = folded(path).replace("\\", "/").split("/")
    return tuple(name for name in names if name not in ("", "."))
