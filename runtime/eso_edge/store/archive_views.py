"""Show an archive's rows in the form of a recorder's, for the status page.

A site stands in for the recorder. Times without a zone pass for UTC, and rows without a time are left out.
"""

import os
import sqlite3
from pathlib import PureWindowsPath

from eso_edge.store.records import REPLACED, default_site
from eso_edge.store.schema import QUARTER_HOUR_S

_SITES = """
    CREATE TEMP TABLE sites AS
    SELECT places.number AS place, default_site(subfolder, recorder, path) AS site
    FROM places JOIN archives ON archives.number = archive WHERE :site IS NULL OR site = :site"""
_DATED = "CROSS JOIN recordings ON number = recording JOIN sites USING (place) WHERE timestamp IS NOT NULL"

ARCHIVE_SELECTS = {
    "bouts": f"""
        SELECT
            timestamp + start_s, found.id, duration_s, windows, max_probability, mean_probability, label,
            model, site, channel, 1, state, start_s, NULL, NULL, NULL
        FROM recording_bouts AS found {_DATED} AND state != '{REPLACED}'""",
    # A recording's first label speaks for the others, so that no hour counts twice.
    "effort": f"""
        SELECT timestamp + start_s, id || '+' || start_s, duration_s, cause, '', site, 1, NULL
        FROM recording_effort AS spans {_DATED}
        AND label = (SELECT min(label) FROM replays WHERE recording = spans.recording)""",
    "tally": f"""
        SELECT label, CAST((timestamp + start_s) / {QUARTER_HOUR_S} AS INTEGER), 1
        FROM recording_bouts {_DATED} AND state != '{REPLACED}'""",
}
"""For each of a recorder's tables, a query with the same columns. They need `prepare_archive_selects`."""


def prepare_archive_selects(connection: sqlite3.Connection, site: str | None = None) -> None:
    connection.create_function("default_site", 3, _stored_site)
    connection.execute(_SITES, {"site": site})
    connection.execute("CREATE INDEX temp.sites_by_place ON sites (place)")


def _stored_site(subfolder: str | bytes, recorder: str, archive_path: str | bytes) -> str:
    return default_site(os.fsdecode(subfolder), recorder, PureWindowsPath(os.fsdecode(archive_path)))
