"""What the columns of a sites table may be called: by us, camtrapR, ARUtools, Camtrap DP and field sheets."""

import re
from collections.abc import Sequence

from eso_edge.files.tables import Columns

_PUT_OUT = ("start", "deployed", "deployment", "deployment start", "setup", "set out", "installed")
_FETCHED = ("end", "retrieved", "retrieval", "deployment end", "recovered", "removed", "collected")
_DATE_FORMS = ("{} date time", "date time {}", "date and time {}", "{} date", "date {}")
_TIME_FORMS = ("{} time", "time {}")
_OUT_OF_ORDER = re.compile(r"(?:outoforder|problem)(?P<number>\d*)(?P<end>from|to)")


def _headings(events: Sequence[str], forms: Sequence[str]) -> tuple[str, ...]:
    return tuple(form.format(event) + end for event in events for form in forms for end in ("", " local"))


REQUIRED: Columns = {
    "site": ("site name", "site id", "sites", "station", "location name", "location id", "deployment id")
}
OPTIONAL: Columns = {
    "latitude": ("lat", "decimal latitude"),
    "longitude": ("lon", "long", "lng", "decimal longitude"),
    "easting": ("utm x", "utm e", "utm easting", "x"),
    "northing": ("utm y", "utm n", "utm northing", "y"),
    "epsg": ("epsg code", "crs"),
    "timezone": ("tz",),
    "country": ("country code",),
    "recorder": ("recorder id", "recorder name", "serial", "serial number"),
    "folder": (),
    "start": ("deployed", "deployment start", *_headings(_PUT_OUT, _DATE_FORMS)),
    "start_time": _headings(_PUT_OUT, _TIME_FORMS),
    "end": ("retrieved", "recovered", "deployment end", *_headings(_FETCHED, _DATE_FORMS)),
    "end_time": _headings(_FETCHED, _TIME_FORMS),
    "clock_offset_s": (),
    "clock_timezone": ("clock zone",),
    "location_id": (),
    "deployment_id": (),
    "device_id": ("aru id", "aru", "camera id", "camera", "audiomoth"),
}
OTHER_NAMES = ("location_id", "deployment_id", "device_id")
"""Recordings may be filed under these too."""


def out_of_order_columns(headings: Sequence[str]) -> dict[str, int]:
    """The places of the periods in which a recorder was out of order.

    >>> out_of_order_columns(["site", "Problem1_from", "Problem1_to", "out of order from"])
    {'out_of_order1_from': 1, 'out_of_order1_to': 2, 'out_of_order_from': 3}
    """
    matches = (_OUT_OF_ORDER.fullmatch(re.sub(r"[\W_]", "", heading).lower()) for heading in headings)
    return {
        f"out_of_order{match['number']}_{match['end']}": place for place, match in enumerate(matches) if match
    }
