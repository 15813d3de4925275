"""Read a study's bouts and effort into data frames. No other module of `survey` queries the store."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import tzinfo
from enum import Enum
from itertools import groupby, islice
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from eso_edge.clocks import stored_zones
from eso_edge.console import some_of
from eso_edge.errors import EsoEdgeError
from eso_edge.store.records import (
    HARMLESS_GAPS,
    Cause,
    ModelRecord,
    Place,
    Selection,
    StudyBout,
    StudyEffort,
    count_calls,
)
from eso_edge.store.study import Study
from eso_edge.store.verdicts import Verdict, Verdicts

# The fields of `StudyEffort` and `StudyBout` that become columns. A "category" holds each text only once.
_SHARED_FIELDS = {
    "label": "category",
    "timestamp": "float64",
    "duration_s": "float64",
    "start_s": "float64",
}
_EFFORT_FIELDS = {**_SHARED_FIELDS, "cause": "category"}
_BOUT_FIELDS = {
    **_SHARED_FIELDS,
    "id": "object",
    "file": "object",
    "score": "float64",
    "model": "category",
    "state": "category",
    "call_count": "float32",
}
# So few that they are gone again before the garbage collector looks at them.
_ROWS_AT_A_TIME = 256

Row = TypeVar("Row", StudyBout, StudyEffort)


class Timing(Enum):
    """What a source's times mean."""

    UTC = "utc"
    WALL_CLOCK = "wall clock"
    """What the recorder's clock showed, in a zone that its files do not state."""
    UNKNOWN = "unknown"
    """Only the durations mean anything."""


_SourceNumbers = dict[tuple[Place, Timing], int]


@dataclass(frozen=True)
class Source:
    """A card, or one recorder's recordings in one folder of an archive, whose times are of one kind."""

    place: Place
    timing: Timing
    zone: tzinfo | None
    """The local zone, if the data folder knows it."""

    @property
    def name(self) -> str:
        """What messages call it."""
        place = self.place
        if place.archive is None:
            return place.site
        folder = place.subfolder or place.archive.name
        return f"{folder} ({place.recorder})" if place.recorder else folder

    @property
    def folders(self) -> list[str]:
        """The whole path of the recordings' folder, or of each copy of the card."""
        if self.place.archive is None:
            return [folder.absolute().as_posix() for folder in self.place.data_folders]
        return [self.place.audio_folder.as_posix()]

    @property
    def microphone(self) -> str:
        """Sources that share this are of one microphone, so a moment that several of them hold counts once.

        It is empty if the recordings name no recorder. Those may be of several, and so they add up.
        """
        if self.place.archive is None:
            # Cards that were never given a name all have their board's.
            return f"{self.place.data_folder} {self.place.recorder}"
        return self.place.recorder


@dataclass(frozen=True, kw_only=True, eq=False)
class StudyRecords:
    """All that the data folders hold, before it is known at which site each recorder stood."""

    sources: list[Source]
    bouts: pd.DataFrame
    """A row for each `StudyBout`, with the flags `reviewed`, `confirmed` and `rejected`.

    `source` is an index into `sources`. The times are as they are stored, so they are the source's own.
    A missing `timestamp` or `call_count` is NaN.
    """
    effort: pd.DataFrame
    """Likewise a row for each `StudyEffort` that `is_listening`, or else is a fault."""
    verdicts: Verdicts
    models: dict[str, ModelRecord]
    has_one_label: bool
    """Whether the study has only one, whichever was chosen."""
    notices: list[str]


def read_study(study: Study, label: str | None) -> StudyRecords:
    """The rows of this label, or of all. Labels that differ only in letter case become one."""
    verdicts = study.verdicts()
    selection = Selection(label=label)
    if label and not any(map(selection.has_label, study.labels())):
        known = some_of(study.labels(), 20)
        raise EsoEdgeError(f"no model has the label {label!r}; the labels are {known}")

    sources: _SourceNumbers = {}
    bouts = _frame(study.bouts(selection), _BOUT_FIELDS, sources)
    _add_verdicts(bouts, verdicts)
    effort = _frame(study.effort(selection, without_causes=HARMLESS_GAPS), _EFFORT_FIELDS, sources)
    effort["is_listening"] = effort.pop("cause") == Cause.LISTENING.value
    _respell_labels([bouts, effort], study.label_spellings())

    verdict_notices = study.verdict_notices(known_ids=set(bouts["id"][bouts["reviewed"]]))
    zones = stored_zones(study, (place for place, _timing in sources))
    return StudyRecords(
        sources=[Source(place, timing, zones[place]) for place, timing in sources],
        bouts=bouts,
        effort=effort,
        verdicts=verdicts,
        models=study.models(),
        has_one_label=len(study.labels()) == 1,
        notices=[*verdict_notices, *study.notices()],
    )


class _Numbering(dict[str, int]):
    """Gives each new name the next number, so that a million rows need not hold a million strings."""

    def __missing__(self, name: str) -> int:
        self[name] = len(self)
        return self[name]


def _frame(rows: Iterator[Row], fields: dict[str, str], sources: _SourceNumbers) -> pd.DataFrame:
    """These fields of the rows, and `source`: its number in `sources`, to which new ones are added.

    pandas would first gather all the rows in a list, which takes several times the memory.
    """
    categories = {name: _Numbering() for name, kind in fields.items() if kind == "category"}
    types = {"source": "int32", **fields, **dict.fromkeys(categories, "int32")}
    parts = {name: [np.empty(0, kind)] for name, kind in types.items()}
    while batch := list(islice(rows, _ROWS_AT_A_TIME)):
        cells: dict[str, Iterable[Any]] = dict(zip(batch[0]._fields, zip(*batch, strict=True), strict=True))
        if "call_count" in fields:
            cells["call_count"] = map(count_calls, cells["calls_json"])
        cells["source"] = _source_numbers(cells, sources)
        for name, numbers in categories.items():
            cells[name] = map(numbers.__getitem__, cells[name])
        for name, kind in types.items():
            parts[name].append(np.fromiter(cells[name], kind, len(batch)))

    frame = pd.DataFrame()
    for name, kind in types.items():
        column = np.concatenate(parts.pop(name))
        if name in categories:
            frame[name] = pd.Categorical(list(categories[name]))[column]
        else:
            frame[name] = pd.Series(column, dtype=kind)
    return frame


def _source_numbers(cells: dict[str, Iterable[Any]], sources: _SourceNumbers) -> list[int]:
    """A place is slow to look up, so that is done once for each run of rows."""
    lacks_time = [timestamp is None for timestamp in cells["timestamp"]]
    runs = groupby(zip(cells["place"], cells["has_zone"], lacks_time, strict=True))
    numbers = []
    for (place, has_zone, has_no_time), run in runs:
        timing = Timing.UTC if has_zone else Timing.WALL_CLOCK
        if has_no_time:
            timing = Timing.UNKNOWN
        numbers += [sources.setdefault((place, timing), len(sources))] * sum(1 for _ in run)
    return numbers


def _respell_labels(frames: Iterable[pd.DataFrame], spellings: dict[str, str]) -> None:
    for frame in frames:
        stored = frame["label"].cat
        respelt = pd.Categorical([spellings.get(label, label) for label in stored.categories])
        frame["label"] = respelt[stored.codes.to_numpy()]


def _add_verdicts(bouts: pd.DataFrame, verdicts: Verdicts) -> None:
    """A reviewed bout that is neither confirmed nor rejected is unsure."""
    rows = verdicts.by_id.items()
    bouts["reviewed"] = bouts["id"].isin(list(verdicts.by_id))
    bouts["confirmed"] = bouts["id"].isin([bout_id for bout_id, row in rows if row.verdict is Verdict.YES])
    bouts["rejected"] = bouts["id"].isin([bout_id for bout_id, row in rows if row.verdict is Verdict.NO])
