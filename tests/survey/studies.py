"""Small studies, and the files that `survey` makes of them."""

import csv

from eso_edge.times import parse_datetime, parse_time
from tests.store.archives import recording
from tests.store.folders import bout, span, write_folder

HOUR_S = 3600


def file_at(path, start, duration_s=HOUR_S, bouts_at_s=(), **more):
    """A recording whose start is ISO text, with or without a zone. Its bouts last 4 s."""
    bouts = [(start_s, 4, 0.9) for start_s in bouts_at_s]
    return recording(path, parse_datetime(start), duration_s, bouts, **more)


def card(folder, recorder, spans, bouts=None, **options):
    """`spans` are (start, hours) or (start, hours, cause), and `bouts` maps an ID to its start."""
    rows = []
    for number, (start, hours, *cause) in enumerate(spans):
        rows.append(
            span(f"{folder.name}{number}", parse_time(start), hours * HOUR_S, *cause, recorder=recorder)
        )
    for bout_id, start in (bouts or {}).items():
        rows.append(bout(bout_id, parse_time(start), recorder=recorder))
    return write_folder(folder, *rows, **options)


def write(path, *lines):
    path.write_text("\n".join(lines) + "\n", encoding="utf-8")
    return path


def cells(table, *columns):
    return [tuple(row[column] for column in columns) for row in table]


def days(results):
    return cells(results.by_site_day, "site", "date", "listened_s", "bouts")


def hours(results):
    return cells(results.by_site_hour, "date", "hour", "listened_s", "bouts")


def left_out(results):
    return cells(results.left_out, "reason", "source", "listened_s", "bouts")


def history(results, label="whistler"):
    return {row.pop("site"): list(row.values()) for row in results.history[label]}


def read_csv(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))
