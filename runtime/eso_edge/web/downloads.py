"""The tables that the page offers, as `detections` writes them."""

import re
from contextlib import nullcontext
from dataclasses import dataclass
from http import HTTPStatus
from io import TextIOWrapper
from tempfile import TemporaryFile

from flask import Response, abort, send_file

from eso_edge.files.csv_output import marked_unless_ascii
from eso_edge.recorder.status.health import RecorderFolder
from eso_edge.store.records import FAR_FUTURE_UTC, FAR_PAST_UTC
from eso_edge.store.study import Study
from eso_edge.store.tables import TableChoice, write_table
from eso_edge.times import utc_text
from eso_edge.web.query import PageQuery

_MAX_NAME_PART_CHARACTERS = 60


@dataclass(frozen=True)
class _Download:
    """What one of the offered files holds."""

    table: str
    format_name: str


_DOWNLOADS = {
    "bouts.csv": _Download("bouts", "csv"),
    "bouts.selections.txt": _Download("bouts", "raven"),
    "bouts.jsonl": _Download("bouts", "jsonl"),
    "effort.csv": _Download("effort", "csv"),
}


def download_response(folder: RecorderFolder, query: PageQuery, name: str, study: Study) -> Response:
    if name not in _DOWNLOADS:
        abort(HTTPStatus.NOT_FOUND, f"The downloads are {', '.join(_DOWNLOADS)}.")
    download = _DOWNLOADS[name]
    choice = TableChoice(
        download.table, download.format_name, query.selection, [query.verdict] if query.verdict else ()
    )
    # Written out first, so that a fault gives an error and never a table that just stops.
    text = TextIOWrapper(TemporaryFile(), "utf-8", newline="")  # noqa: SIM115 (the response closes it)
    try:
        with marked_unless_ascii(text) if download.format_name == "csv" else nullcontext(text) as file:
            write_table(file, study, choice)
        text.seek(0)
    except BaseException:
        text.close()
        raise
    file_name = f"{_describe_choice(folder.recorder, query, download.table)}.{name}"
    return send_file(text.detach(), "text/plain", as_attachment=True, download_name=file_name)


def _describe_choice(recorder: str, query: PageQuery, table: str) -> str:
    """Such as `ridge-3.2026-03-01.06h.gibbon`, so that two downloads get two names."""
    selection = query.selection
    parts = [recorder]
    if query.day:
        parts.append(query.day.isoformat())
        if query.hour is not None:
            parts.append(f"{query.hour:02}h")
    else:
        if selection.since_utc != FAR_PAST_UTC:
            parts.append(f"since-{utc_text(round(selection.since_utc))}")
        if selection.until_utc != FAR_FUTURE_UTC:
            parts.append(f"until-{utc_text(round(selection.until_utc))}")
    if selection.label and table == "bouts":
        parts.append(selection.label)
    if query.verdict and table == "bouts":
        parts.append(query.verdict)
    return ".".join(re.sub(r"[^\w-]+", "-", part)[:_MAX_NAME_PART_CHARACTERS] for part in parts)
