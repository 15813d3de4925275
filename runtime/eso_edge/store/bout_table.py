"""Write bouts as CSV or JSON Lines, quickly enough for millions.

The columns are those of `formats.rows`. They are worked out for a block of bouts at a time, and a value
that recurs is turned into text only once.
"""

import json
import os
import string
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import islice
from operator import add
from typing import Any, TextIO

import numpy as np

from eso_edge.files.tables import csv_cell
from eso_edge.formats.rows import COLUMNS, channel_name, plain_seconds
from eso_edge.store.clip_listings import ClipListings
from eso_edge.store.records import Place, StudyBout

EXTRA_BOUT_COLUMNS = ("id", "clock_synced", "state", "stream_s", "clock_corrected_s", "site", "verdict")

_ALL_COLUMNS = (*COLUMNS, *EXTRA_BOUT_COLUMNS)
_SELDOM_REPEATED_COLUMNS = ("start_time", "id", "stream_s")
_BOUTS_PER_BLOCK = 500
_PROBABILITY_DECIMALS = 4
_REMEMBERED_CELLS = 2 * 10**_PROBABILITY_DECIMALS

_Column = Sequence[Any]
"""What is unknown is None."""
_Encoder = Callable[[_Column], Iterable[str]]

_PLAIN_CHARACTERS = f"{string.ascii_letters}{string.digits}_:.-".encode()
_SHOWN_AS: dict[str, Callable[[Any], object]] = {
    "start_s": plain_seconds,
    "end_s": plain_seconds,
    "recorder": lambda name: name or None,
    "channel": channel_name,
    "clock_synced": lambda flag: None if flag is None else bool(flag),
}


def write_csv(file: TextIO, bouts: Iterator[StudyBout], verdicts: Mapping[str, str]) -> None:
    file.write(",".join(_ALL_COLUMNS) + "\n")
    for rows in _blocks_of_text(bouts, verdicts, _csv_cells):
        file.write("\n".join(map(",".join, rows)) + "\n")


def write_jsonl(file: TextIO, bouts: Iterator[StudyBout], verdicts: Mapping[str, str]) -> None:
    line = "{" + ", ".join(f'"{name}": %s' for name in _ALL_COLUMNS) + "}\n"
    encode = json.JSONEncoder(ensure_ascii=False).encode
    for rows in _blocks_of_text(bouts, verdicts, lambda column: map(encode, column)):
        file.write("".join([line % cells for cells in rows]))


def extra_cells(bout: StudyBout, verdicts: Mapping[str, str]) -> dict[str, object]:
    """One bout's `EXTRA_BOUT_COLUMNS`, for the other formats."""
    return {
        "id": bout.id,
        "clock_synced": _SHOWN_AS["clock_synced"](bout.clock_synced),
        "state": bout.state,
        "stream_s": bout.stream_s,
        "clock_corrected_s": bout.clock_corrected_s,
        "site": bout.place.site,
        "verdict": verdicts.get(bout.id),
    }


def _blocks_of_text(
    bouts: Iterator[StudyBout], verdicts: Mapping[str, str], encode: _Encoder
) -> Iterator[Iterator[tuple[str, ...]]]:
    """For each block, the text of its rows' cells."""
    encoders = {name: _column_encoder(name, encode) for name in _ALL_COLUMNS}
    listings = ClipListings()
    while block := list(islice(bouts, _BOUTS_PER_BLOCK)):
        columns = _columns(block, listings, verdicts)
        yield zip(*[encoders[name](columns[name]) for name in _ALL_COLUMNS], strict=True)


def _column_encoder(name: str, encode: _Encoder) -> _Encoder:
    if name in _SELDOM_REPEATED_COLUMNS:
        return encode
    texts = _RememberedTexts(encode, show=_SHOWN_AS.get(name, lambda value: value))

    def encode_column(column: _Column) -> Iterable[str]:
        # Most columns hold one value for long spells, which is quicker to check than to look up.
        if column[0] == column[-1] and column.count(column[0]) == len(column):
            return [texts[column[0]]] * len(column)
        return map(texts.__getitem__, column)

    return encode_column


class _RememberedTexts(dict[Any, str]):
    """The text of each value that a column has had lately."""

    def __init__(self, encode: _Encoder, show: Callable[[Any], object]) -> None:
        self._encode = encode
        self._show = show

    def __missing__(self, value: Any) -> str:
        if len(self) >= _REMEMBERED_CELLS:
            self.clear()
        (self[value],) = self._encode([self._show(value)])
        return self[value]


def _csv_cells(column: _Column) -> Iterable[str]:
    """One look at a whole column of times, IDs or numbers shows that none of them needs quotes."""
    if None not in column:
        texts = list(map(str, column))
        lines = "\n" + "\n".join(texts)
        other_characters = lines.encode(errors="replace").translate(None, delete=_PLAIN_CHARACTERS)
        # A spreadsheet would run a text that starts with a minus sign.
        if len(other_characters) == len(texts) and "\n-" not in lines:
            return texts
    return ["" if cell is None else csv_cell(cell) for cell in column]


def _columns(
    block: list[StudyBout], listings: ClipListings, verdicts: Mapping[str, str]
) -> dict[str, _Column]:
    fields = dict(zip(StudyBout._fields, zip(*block, strict=True), strict=True))
    files = _audio_paths(fields["place"], fields["file"], listings)
    starts_s = [start_s if file else 0 for file, start_s in zip(files, fields["start_s"], strict=True)]
    return {
        **fields,
        "file": files,
        "start_s": starts_s,
        "end_s": list(map(add, starts_s, fields["duration_s"])),
        "start_time": _iso_times(fields["timestamp"], fields["has_zone"]),
        "max_probability": np.round(fields["score"], _PROBABILITY_DECIMALS).tolist(),
        "mean_probability": np.round(fields["mean_probability"], _PROBABILITY_DECIMALS).tolist(),
        "recorder": [place.recorder for place in fields["place"]],
        "site": [place.site for place in fields["place"]],
        "verdict": list(map(verdicts.get, fields["id"])),
    }


def _iso_times(timestamps: _Column, have_zones: _Column) -> _Column:
    """What `records.timestamp_text` gives for each."""
    fractions, seconds = np.modf(np.nan_to_num(np.array(timestamps, np.float64)))
    microseconds = seconds.astype(np.int64) * 1_000_000 + np.rint(fractions * 1e6).astype(np.int64)
    texts = np.datetime_as_string(microseconds.astype("datetime64[us]"), unit="ms").tolist()
    endings = ["Z" if has_zone else "" for has_zone in have_zones]
    return [
        None if timestamp is None else text.removesuffix(".000") + ending
        for timestamp, text, ending in zip(timestamps, texts, endings, strict=True)
    ]


def _audio_paths(
    places: Sequence[Place], files: Sequence[str | None], listings: ClipListings
) -> list[str | None]:
    """The file in which each bout starts: its recording, or its clip if that is still there."""
    # By identity, since a place is slow to hash.
    distinct_places = dict(zip(map(id, places), places, strict=True))
    folders = {key: listings.folder_of(place) for key, place in distinct_places.items()}
    paths: list[str | None] = []
    for place, file in zip(places, files, strict=True):
        folder = folders[id(place)]
        if file and (place.archive or listings.has(folder, file)):
            paths.append(folder + file.replace("/", os.sep))
        else:
            paths.append(None)
    return paths
