"""Read a sites table into sites, deployments and covariates."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import timezone, tzinfo
from itertools import chain
from operator import eq
from pathlib import Path
from typing import TypeVar

import pandas as pd

from eso_edge.console import some_of
from eso_edge.errors import EsoEdgeError
from eso_edge.files.tables import (
    Row,
    TableHeader,
    find_header,
    has_bad_bytes,
    open_text,
    rows_under,
    top_lines,
)
from eso_edge.names import folded
from eso_edge_survey.sites import Deployment, Period, Position, Site
from eso_edge_survey.sites_table.covariates import read_covariates
from eso_edge_survey.sites_table.headings import OPTIONAL, OTHER_NAMES, REQUIRED, out_of_order_columns
from eso_edge_survey.sites_table.positions import is_projected, read_position
from eso_edge_survey.typed_values import (
    DateOrder,
    TypedMoment,
    looks_like_a_date,
    may_be_thousands,
    parse_typed_moment,
    parse_typed_zone,
    proven_order,
    typed_cell,
)

_MAX_CLOCK_OFFSET_S = 100 * 366 * 86_400
# Two fixes of a GPS under trees, or two trees at one site.
_SAME_PLACE_KM = 0.1

Value = TypeVar("Value")


@dataclass(frozen=True, kw_only=True, eq=False)
class SitesFile:
    """What `sites.csv` says. The sites are in the order of their first rows."""

    path: Path
    sites: list[Site]
    deployments: list[Deployment]
    covariates: pd.DataFrame
    """A row for each site."""
    notices: list[str]


def read_sites(path: Path, epsg: int | None = None) -> SitesFile:
    """`epsg` is for rows without their own. Raises `EsoEdgeError` for anything that is wrong or ambiguous."""
    header, other_headings, rows = _read_rows(path)
    _check_for_unread_dates(header, other_headings, rows)
    rows_by_site: dict[str, list[Row]] = {}
    for row in rows:
        rows_by_site.setdefault(folded(_site_name(row)), []).append(row)
    sites = {key: _site(site_rows, epsg) for key, site_rows in rows_by_site.items()}

    out_of_order = list(out_of_order_columns(header.headings))
    order = proven_order(
        _moment_text(row, column) for row in rows for column in ("start", "end", *out_of_order)
    )
    covariates, notices = read_covariates(list(rows_by_site.values()), other_headings, header.separator)
    if any(is_projected(row) and sites[folded(_site_name(row))].position is None for row in rows):
        notices.append(
            "its projected coordinates are not used, so there is no map and no sunrise; "
            "give their system with --epsg or in a column `epsg`, such as 32756 for UTM zone 56 south"
        )
    return SitesFile(
        path=path,
        sites=list(sites.values()),
        deployments=[_deployment(row, sites[folded(_site_name(row))], order, out_of_order) for row in rows],
        covariates=covariates,
        notices=[f"{path.name}: {notice}" for notice in notices],
    )


def _read_rows(path: Path) -> tuple[TableHeader, dict[str, str], list[Row]]:
    """The header of the known columns, the file's heading for each other column, and rows that have both."""
    with open_text(path, keep_bad_bytes=True) as file:
        top = top_lines(file)
        header = find_header(path, top, REQUIRED, OPTIONAL)
        header = replace(header, places=header.places | out_of_order_columns(header.headings))
        other_places = {
            f"column {place}": place
            for place, heading in enumerate(header.headings)
            if heading and place not in header.places.values()
        }
        rows = list(rows_under(replace(header, places=header.places | other_places), path, chain(top, file)))
    if not rows:
        raise EsoEdgeError(f"{path}: has no site under its header")
    for row in rows:
        if has_bad_bytes("".join(row.cells[column] for column in header.places)):
            raise row.error("is not UTF-8 text; save it again as UTF-8")
    other_headings: dict[str, str] = {}
    for column, place in other_places.items():
        heading = header.headings[place]
        is_taken = heading in other_headings.values()
        other_headings[column] = f"{heading} ({place + 1})" if is_taken else heading
    return header, other_headings, rows


def _check_for_unread_dates(
    header: TableHeader, other_headings: Mapping[str, str], rows: Sequence[Row]
) -> None:
    """Dates under an unknown heading may be those of the deployment, and audio outside it must not count."""
    missing = [name for name in ("start", "end") if not {name, f"{name}_time"} & header.places.keys()]
    with_dates = [
        repr(heading)
        for column, heading in other_headings.items()
        if any(looks_like_a_date(row.cells[column]) for row in rows)
    ]
    if missing and with_dates:
        names = " and ".join(f"`{name}`" for name in missing)
        raise EsoEdgeError(
            f"{rows[0].path}: has dates under {some_of(with_dates)}, but no {names}; call the columns with "
            f"each deployment's first and last moment `start` and `end`, or else add {names} and leave "
            "the cells empty"
        )


def _site_name(row: Row) -> str:
    """In Camtrap DP, a location need have neither a name nor an ID."""
    name = row.cells["site"] or typed_cell(row, "location_id") or typed_cell(row, "deployment_id")
    if not name:
        raise row.error("has no site")
    return " ".join(name.split())


def _site(rows: Sequence[Row], epsg: int | None) -> Site:
    def are_near(one: Position, other: Position) -> bool:
        return one.km_to(other) <= _SAME_PLACE_KM

    return Site(
        name=_site_name(rows[0]),
        position=_one_value(rows, "position", lambda row: read_position(row, epsg), are_near),
        zone=_one_value(rows, "timezone", lambda row: _zone(row, "timezone")),
        country_code=_one_value(rows, "country", _country_code) or "",
    )


def _one_value(
    rows: Sequence[Row],
    what: str,
    read: Callable[[Row], Value | None],
    agree: Callable[[Value, Value], bool] = eq,
) -> Value | None:
    """What the first of a site's rows gives, as long as the others agree."""
    given = [(row, value) for row in rows if (value := read(row)) is not None]
    if not given:
        return None
    first_row, first_value = given[0]
    for row, value in given:
        if not agree(value, first_value):
            raise row.error(
                f"gives {_site_name(row)} another {what} than line {first_row.line}; "
                "make them agree, or name two sites"
            )
    return first_value


def _country_code(row: Row) -> str | None:
    """A country's name is left to the user's own use."""
    text = row.cells.get("country", "")
    return text.upper() if re.fullmatch(r"[A-Za-z]{2}", text) else None


def _zone(row: Row, column: str) -> tzinfo | None:
    text = typed_cell(row, column)
    if not text:
        return None
    try:
        return parse_typed_zone(text)
    except ValueError as error:
        raise row.error(f"{column} {error}") from None


def _deployment(row: Row, site: Site, order: DateOrder | None, out_of_order: Sequence[str]) -> Deployment:
    def period(start_column: str, end_column: str) -> Period:
        period = Period(start=_moment(row, start_column, order), end=_moment(row, end_column, order))
        zone = site.zone or timezone.utc
        if period.end_utc(zone) <= period.start_utc(zone):
            raise row.error(f"{end_column} must lie after {start_column}")
        return period

    names = dict.fromkeys(column.rpartition("_")[0] for column in out_of_order)
    periods = [period(f"{name}_from", f"{name}_to") for name in names]
    return Deployment(
        site=site,
        line=row.line,
        recorder=typed_cell(row, "recorder"),
        folder=typed_cell(row, "folder"),
        other_names=tuple(name for column in OTHER_NAMES if (name := typed_cell(row, column))),
        period=period("start", "end"),
        out_of_order=tuple(each for each in periods if each.start or each.end),
        clock_offset_s=_clock_offset_s(row),
        clock_zone=_zone(row, "clock_timezone"),
    )


def _moment_text(row: Row, column: str) -> str:
    """Field sheets often keep the time of day in a column of its own."""
    return f"{typed_cell(row, column)} {typed_cell(row, f'{column}_time')}".strip()


def _moment(row: Row, column: str, order: DateOrder | None) -> TypedMoment | None:
    text = _moment_text(row, column)
    if not text:
        return None
    try:
        return parse_typed_moment(text, order)
    except ValueError as error:
        raise row.error(f"{column} {text!r} {error}") from None


def _clock_offset_s(row: Row) -> float:
    text = typed_cell(row, "clock_offset_s")
    if not text:
        return 0.0
    if may_be_thousands(text):
        raise row.error(f"clock_offset_s {text} could be a decimal or thousands; write it like 3600 or 3.6")
    offset_s = row.number("clock_offset_s")
    if abs(offset_s) > _MAX_CLOCK_OFFSET_S:
        raise row.error(f"clock_offset_s is {text}, which is more than 100 years")
    return offset_s
