"""A site's position, from degrees or from projected coordinates, and the signs that it was mistyped."""

import re
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime, timedelta, tzinfo
from functools import cache
from pathlib import Path
from statistics import median_low
from typing import TYPE_CHECKING
from zoneinfo import TZPATH

from eso_edge.console import some_of
from eso_edge.errors import needs_extra
from eso_edge.files.tables import Row
from eso_edge_survey.sites import Position, Site
from eso_edge_survey.typed_values import parse_degrees, typed_cell

if TYPE_CHECKING:
    from pyproj import Transformer

_WGS_84 = 4326
# A projection is often used somewhat beyond the area that it was made for.
_MARGIN_DEGREES = 4
# Western China is the farthest from its sun, by a little over 3 hours.
_MAX_HOURS_FROM_SUN = 4
_MIN_DEGREES_FROM_ZONE = 30
_MIN_KM_FROM_OTHER_SITES = 200
_ZONE_PLACE = re.compile(r"^\w+\t([+-]\d\d)\S+\t(\S+)", re.MULTILINE)


def read_position(row: Row, default_epsg: int | None) -> Position | None:
    """Degrees come first. Projected coordinates need an EPSG code, and give no position without one."""
    if typed_cell(row, "latitude") or typed_cell(row, "longitude"):
        return Position(
            latitude=_degrees(row, "latitude", positive="N", negative="S", limit=90),
            longitude=_degrees(row, "longitude", positive="E", negative="W", limit=180),
        )
    epsg = (_epsg(row) or default_epsg) if is_projected(row) else None
    return _unprojected(row, epsg) if epsg else None


def is_projected(row: Row) -> bool:
    return bool(typed_cell(row, "easting") or typed_cell(row, "northing"))


def _degrees(row: Row, column: str, *, positive: str, negative: str, limit: int) -> float:
    text = typed_cell(row, column)
    degrees = parse_degrees(text, positive=positive, negative=negative)
    if degrees is None or abs(degrees) > limit:
        raise row.error(f"{column} is {text!r}, but must be degrees from -{limit} to {limit}, such as -27.47")
    return degrees


def _epsg(row: Row) -> int | None:
    text = typed_cell(row, "epsg")
    if not text:
        return None
    if match := re.fullmatch(r"(?:epsg\W*)?(\d{4,6})(?:[.,]0)?", text, re.IGNORECASE):
        return int(match[1])
    raise row.error(f"epsg is {text!r}, but must be a code such as 32756")


def _unprojected(row: Row, epsg: int) -> Position:
    for column in ("easting", "northing"):
        if not typed_cell(row, column):
            raise row.error(f"has no {column}")
    try:
        transformer = _transformer(epsg)
    except ValueError as error:
        raise row.error(str(error)) from None
    longitude, latitude = transformer.transform(row.number("easting"), row.number("northing"))
    crs = transformer.source_crs
    assert crs is not None
    west, south, east, north = crs.area_of_use.bounds if crs.area_of_use else (-180, -90, 180, 90)
    width = (east - west) % 360 or 360
    is_inside = (
        south - _MARGIN_DEGREES <= latitude <= north + _MARGIN_DEGREES
        and (longitude - west + _MARGIN_DEGREES) % 360 <= width + 2 * _MARGIN_DEGREES
    )
    if not is_inside:
        raise row.error(
            f"the position lies outside the area of EPSG {epsg} ({crs.name}); "
            "check the code, and that easting and northing are not swapped"
        )
    return Position(latitude=latitude, longitude=longitude)


@cache
def _transformer(epsg: int) -> "Transformer":
    with needs_extra("survey"):
        import pyproj  # Few tables need it.

    # The environment can tell PROJ to download grids.
    pyproj.network.set_network_enabled(False)  # type: ignore[attr-defined]
    try:
        crs = pyproj.CRS.from_epsg(epsg)
    except pyproj.exceptions.CRSError:
        raise ValueError(f"EPSG has no coordinate system {epsg}") from None
    if not (crs.is_projected or crs.is_geographic):
        raise ValueError(f"EPSG {epsg} ({crs.name}) is no system for positions on a map")
    return pyproj.Transformer.from_crs(crs, _WGS_84, always_xy=True)


def doubts_on_positions(
    sites: Sequence[Site], zones: Mapping[str, tzinfo], moment: datetime
) -> Iterator[str]:
    """Notices on the sites whose position fits neither their zone at that moment, nor the other sites."""
    positions = {site.name: site.position for site in sites if site.position}
    if not positions:
        return
    middle = Position(
        latitude=median_low(each.latitude for each in positions.values()),
        longitude=median_low(each.longitude for each in positions.values()),
    )
    far_from_zone = []
    mirrored = []
    for name, position in sorted(positions.items()):
        # People choose UTC on purpose, anywhere.
        if str(zones[name]) != "UTC" and _is_far_from_zone(position, zones[name], moment):
            far_from_zone.append(name)
        elif _is_mirrored(position, middle):
            mirrored.append(name)
    if far_from_zone:
        yield (
            f"the position of {some_of(far_from_zone, 20)} lies far from its time zone; "
            "check the signs of both, and that latitude and longitude are not swapped"
        )
    if mirrored:
        yield (
            f"the position of {some_of(mirrored, 20)} lies far from the other sites, but would be among them "
            "with another sign, or with latitude and longitude swapped"
        )


def _is_far_from_zone(position: Position, zone: tzinfo, moment: datetime) -> bool:
    offset_h = (zone.utcoffset(moment) or timedelta()) / timedelta(hours=1)
    longitude = position.longitude
    # The date line bends around Pacific islands and the Aleutians.
    if offset_h >= 12 and longitude < 0:
        longitude += 360
    elif offset_h < 0 and longitude > 170:
        longitude -= 360
    zone_latitude = _zone_latitudes().get(str(zone), position.latitude)
    degrees_off = abs(position.latitude - zone_latitude)
    degrees_off_mirrored = abs(position.latitude + zone_latitude)
    is_in_other_hemisphere = degrees_off > max(_MIN_DEGREES_FROM_ZONE, 2 * degrees_off_mirrored)
    return abs(offset_h - longitude / 15) > _MAX_HOURS_FROM_SUN or is_in_other_hemisphere


@cache
def _zone_latitudes() -> dict[str, int]:
    """Of each zone's city, from the system's list. Windows has none."""
    tables = [path for folder in TZPATH if (path := Path(folder, "zone.tab")).is_file()]
    return {
        name: int(degrees)
        for path in tables
        for degrees, name in _ZONE_PLACE.findall(path.read_text("utf-8"))
    }


def _is_mirrored(position: Position, middle: Position) -> bool:
    latitude = position.latitude
    longitude = position.longitude
    slips = [(-latitude, longitude), (latitude, -longitude), (-latitude, -longitude), (longitude, latitude)]
    nearest_km = min(middle.km_to(Position(latitude=north, longitude=east)) for north, east in slips)
    return middle.km_to(position) > max(_MIN_KM_FROM_OTHER_SITES, 10 * nearest_km)
