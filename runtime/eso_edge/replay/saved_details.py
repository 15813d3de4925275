"""The `details` column of saved scores: what a later run needs to know of a file without its audio.

The cell is a URL's query, such as `rate=48000&frames=2880000&start=2023-01-01T06:00:00`. In that form
it survives a spreadsheet, which would round numbers and rewrite dates in columns of their own. A file
in which no window starts has no row, so its details follow those of the file before it, after a `|`.
"""

from dataclasses import dataclass
from datetime import datetime
from urllib.parse import parse_qsl, urlencode

from eso_edge.core.settings import MAX_RATE_HZ, MIN_RATE_HZ
from eso_edge.times import parse_datetime


@dataclass(frozen=True, slots=True)
class SavedDetails:
    """One file, as the run that scored it saw it."""

    rate_hz: int
    frames: int
    start_time: datetime | None
    recorder: str
    dead_s: int | None
    damage: str
    series: int
    """The number of its series in that run."""
    offset_frames: int
    fingerprint: int
    run_fingerprint: int
    """The output guard's numbers for this file and for all files of the run."""
    checksum: str = ""
    """By which a data folder recognises the recording. Empty for a pipe."""
    stated_time: datetime | None = None
    """The start time as the file gives it. None stands for `start_time`."""
    byte_checksum: str = ""
    """The checksum that the data folder keeps."""
    name: str = ""
    """Only for a file that has no rows of its own."""


def details_text(files: list[SavedDetails]) -> str:
    return "|".join(_query(details) for details in files)


def parse_details(text: str) -> list[SavedDetails]:
    """Raises `ValueError` for a cell that eso-edge did not write."""
    try:
        return [_parse_query(query) for query in text.split("|")]
    except KeyError as error:
        raise ValueError(text) from error


def _query(details: SavedDetails) -> str:
    start = details.start_time.isoformat() if details.start_time else ""
    stated = details.stated_time.isoformat() if details.stated_time else ""
    fields = {
        "file": details.name,
        "rate": details.rate_hz,
        "frames": details.frames,
        # With the clock's own offset, so that a later run can still correct its zone.
        "start": start,
        "stated": "" if stated == start else stated,
        "recorder": details.recorder,
        "dead_s": "" if details.dead_s is None else details.dead_s,
        "damage": details.damage,
        "series": details.series,
        "offset": details.offset_frames or "",
        "id": f"{details.fingerprint:x}",
        "sum": details.checksum,
        "bytes": details.byte_checksum,
        "run": f"{details.run_fingerprint:x}",
    }
    known = {key: value for key, value in fields.items() if value != ""}
    return urlencode(known, safe=":/", encoding="utf-8", errors="surrogateescape")


def _parse_query(query: str) -> SavedDetails:
    fields = dict(parse_qsl(query, encoding="utf-8", errors="surrogateescape"))
    details = SavedDetails(
        name=fields.get("file", ""),
        rate_hz=int(fields["rate"]),
        frames=int(fields["frames"]),
        start_time=parse_datetime(fields.get("start", "")),
        stated_time=parse_datetime(fields.get("stated", "")),
        byte_checksum=fields.get("bytes", fields.get("sum", "")),
        recorder=fields.get("recorder", ""),
        dead_s=int(fields["dead_s"]) if "dead_s" in fields else None,
        damage=fields.get("damage", ""),
        series=int(fields["series"]),
        offset_frames=int(fields.get("offset", 0)),
        fingerprint=int(fields["id"], 16),
        checksum=fields.get("sum", ""),
        run_fingerprint=int(fields["run"], 16),
    )
    if not MIN_RATE_HZ <= details.rate_hz <= MAX_RATE_HZ or min(details.frames, details.offset_frames) < 0:
        raise ValueError(query)
    return details
