"""Time `eso-edge survey` on 100 sites, a year and a million bouts: from archives and from cards."""

import argparse
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import numpy as np
from measure import ESO_EDGE, measure, print_table

from eso_edge.review.strata import Strata
from eso_edge.store.card.rows import BoutRow, Span
from eso_edge.store.folders import DATABASE_NAME
from eso_edge.store.schema import MIGRATIONS
from eso_edge.times import DAY_S, parse_time

SITES = 100
DAYS = 365
BOUTS_PER_SITE = 10_000
VERDICT_EVERY = 100
START_UTC = parse_time("2025-01-01")
MODEL_ID = "eso-0123abcd-0.8x3"
FEATURES_JSON = """{"rate_hz": 8000, "window_s": 2, "n_fft": 256, "hop": 128, "n_mels": 32,
    "f_min_hz": 100, "f_max_hz": 4000, "genes": [{"position": 8, "height": 8}]}"""
# What it is called, whether it is on cards, and the seconds listened in each period of so many seconds.
CASES = {
    "archive-continuous": ("One archive, continuous in files of an hour", False, 3600, 3600),
    "archive-duty": ("One archive, a minute in every ten", False, 60, 600),
    "cards-continuous": ("100 cards, continuous", True, 6 * 3600, 6 * 3600),
    "cards-duty": ("100 cards, a minute in every ten", True, 60, 600),
}

MadeUpBout = tuple[int, str, float, float]
"""The number of its period, its ID, the seconds into that period, and its score."""


def made_up_bouts(site: int, listened_s: int, period_s: int) -> list[MadeUpBout]:
    random = np.random.default_rng(site)
    slots_per_period = listened_s // 10
    slots = np.sort(random.choice(DAYS * DAY_S // period_s * slots_per_period, BOUTS_PER_SITE, replace=False))
    return [
        (slot // slots_per_period, random.bytes(8).hex(), 10.0 * (slot % slots_per_period), score)
        for slot, score in zip(slots.tolist(), random.uniform(0.8, 1, len(slots)).tolist(), strict=True)
    ]


def open_data_folder(folder: Path) -> sqlite3.Connection:
    """In schema 2, so that release 0.2.0 can be timed on it too."""
    is_new = not folder.exists()
    folder.mkdir(parents=True, exist_ok=True)
    connection = sqlite3.connect(folder / DATABASE_NAME)
    if is_new:
        connection.executescript(f"{''.join(MIGRATIONS[:2])} PRAGMA user_version = 2;")
    connection.execute("PRAGMA cache_size = -100000")
    connection.execute("INSERT OR IGNORE INTO models VALUES (?, ?)", [MODEL_ID, FEATURES_JSON])
    connection.execute("INSERT OR IGNORE INTO labels VALUES ('owl')")
    return connection


def insert(connection: sqlite3.Connection, table: str, columns: str, rows: object) -> None:
    placeholders = ", ".join("?" for _ in columns.split(","))
    connection.executemany(f"INSERT INTO {table} ({columns}) VALUES ({placeholders})", rows)


def write_card(folder: Path, site: int, listened_s: int, period_s: int, bouts: list[MadeUpBout]) -> None:
    name = f"site{site}"
    spans = []
    for period in range(DAYS * DAY_S // period_s):
        start_utc = START_UTC + period * period_s
        spans.append((start_utc, f"{period:08x}on", listened_s, "listening", "", name, True))
        if listened_s < period_s:
            rest_s = period_s - listened_s
            spans.append((start_utc + listened_s, f"{period:08x}off", rest_s, "off schedule", "", name, True))
    same_for_all = ("owl", MODEL_ID, name, 1, True, "closed", 0)
    rows = [
        (START_UTC + period * period_s + start_s, bout_id, 4, 3, score, score, *same_for_all)
        for period, bout_id, start_s, score in bouts
    ]
    with closing(open_data_folder(folder / name)) as connection, connection:
        insert(connection, "effort", ", ".join(Span.columns()[:7]), spans)
        insert(connection, "bouts", ", ".join(BoutRow.columns()[:13]), rows)


def add_to_archive(folder: Path, site: int, listened_s: int, period_s: int, bouts: list[MadeUpBout]) -> None:
    periods = DAYS * DAY_S // period_s
    first = site * periods
    numbers = range(first, first + periods)
    with closing(open_data_folder(folder)) as connection, connection:
        connection.execute("INSERT OR IGNORE INTO archives (number, path) VALUES (1, '/archive')")
        insert(connection, "places", "number, archive, subfolder, recorder", [(site, 1, f"site{site}", "")])
        insert(
            connection,
            "recordings",
            "number, id, place, name, timestamp, has_zone, rate_hz, frames, content, opening",
            (
                (n, f"{n:016x}", site, f"{n:08}.wav", START_UTC + (n - first) * period_s, 1, 8000, 0, "", "")
                for n in numbers
            ),
        )
        insert(
            connection,
            "recording_effort",
            "recording, label, start_s, duration_s, cause",
            ((number, "owl", 0, listened_s, "listening") for number in numbers),
        )
        insert(
            connection,
            "recording_bouts",
            "recording, label, id, start_s, duration_s, windows, max_probability, mean_probability, model, "
            "state, first_start_s, first_duration_s",
            (
                (first + period, "owl", bout_id, start_s, 4, 3, score, score, MODEL_ID, "closed", start_s, 4)
                for period, bout_id, start_s, score in bouts
            ),
        )


def write_study(folder: Path, is_on_cards: bool, listened_s: int, period_s: int) -> None:
    random = np.random.default_rng(0)
    sites = ["site,latitude,longitude,timezone"]
    all_bouts = []
    for site in range(SITES):
        bouts = made_up_bouts(site, listened_s, period_s)
        write = write_card if is_on_cards else add_to_archive
        write(folder / "data", site, listened_s, period_s, bouts)
        sites.append(f"site{site},{random.uniform(50, 51):.4f},{random.uniform(10, 12):.4f},Europe/Berlin")
        all_bouts += [(bout_id, score, f"site{site}") for _, bout_id, _, score in bouts]
    # Only the sample that `review` would draw gives a precision.
    ids, scores, site_names = zip(*all_bouts, strict=True)
    verdicts = ["id,verdict,chosen"]
    for index in Strata(ids, scores, site_names).draw_order()[: len(ids) // VERDICT_EVERY]:
        verdicts.append(f"{ids[index]},{'yes' if scores[index] > random.uniform(0.8, 0.92) else 'no'},sample")
    (folder / "sites.csv").write_text("\n".join(sites), encoding="utf-8")
    (folder / "verdicts.csv").write_text("\n".join(verdicts), encoding="utf-8")


def measured_rows(cases: list[str], folder: Path) -> Iterator[list[str]]:
    for case in cases:
        title, is_on_cards, listened_s, period_s = CASES[case]
        if not (folder / case / "verdicts.csv").exists():
            write_study(folder / case, is_on_cards, listened_s, period_s)
        options = (
            "--sites sites.csv --verdicts verdicts.csv --precision 0.9 --scientific-name Strix -o results"
        )
        cost = measure(ESO_EDGE, "survey", "data", *options.split(), folder=folder / case)
        spans = SITES * DAYS * DAY_S // period_s
        yield [title, f"{spans:,}", f"{cost.wall_s:.1f}", f"{cost.peak_mb:.0f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--case", action="append", choices=list(CASES), help="default: all")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="keep the studies here, for another run")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        rows = measured_rows(arguments.case or list(CASES), arguments.keep or Path(scratch))
        print_table("Survey, with every output", ["Data", "Spans of listening", "Seconds", "Peak MB"], rows)


if __name__ == "__main__":
    main()
