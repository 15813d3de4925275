"""Read a study's data folders into data frames. No other module of `survey` opens the store."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import tzinfo
from enum import Enum
from itertools import groupby
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from eso_edge.console import counted, some_of
from eso_edge.errors import EsoEdgeError
from eso_edge.store.merge_report import MergeReport
from eso_edge.store.records import REPLACED, Cause, ModelRecord, Place, Selection, StudyBout, StudyEffort
from eso_edge.store.study import Study
from eso_edge.store.verdicts import Verdict, Verdicts, read_verdicts, verdict_files
from eso_edge.times import parse_zone
from eso_edge_survey.options import SurveyOptions

_HARMLESS_GAPS = [
    cause.value for cause in (Cause.STARTING, Cause.SCHEDULE, Cause.STOPPED, Cause.FINISHED, Cause.CLOCK)
]
# `source` is an index into the study's sources. The times are the store's, so they are the source's own.
_SHARED_COLUMNS = [
    ("source", np.int32),
    ("label", np.int16),
    ("timestamp", np.float64),
    ("duration_s", np.float64),
    ("start_s", np.float64),
]
_EFFORT_COLUMNS = np.dtype([*_SHARED_COLUMNS, ("is_listening", np.bool_)])
_BOUT_COLUMNS = np.dtype(
    [
        *_SHARED_COLUMNS,
        ("id", object),
        ("file", object),
        ("score", np.float64),
        ("model", np.int32),
        ("is_replaced", np.bool_),
    ]
)

Row = TypeVar("Row", StudyBout, StudyEffort)


class Timing(Enum):
    """What a source's times mean."""

    UTC = "utc"
    WALL_CLOCK = "wall clock"
    """What the recorder's clock showed, in a zone that its files do not state."""
    UNKNOWN = "unknown"
    """Only the durations mean anything."""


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
            return place.recorder
        folder = place.subfolder or place.archive.name
        return f"{folder} ({place.recorder})" if place.recorder else folder

    @property
    def folders(self) -> list[str]:
        """The whole path of the recordings' folder, or of each copy of the card."""
        if self.place.archive is None:
            return [self.place.data_folder.absolute().as_posix()]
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
    """A row for each `StudyBout`: the `_BOUT_COLUMNS`, and `confirmed`, `rejected` and `reviewed`."""
    effort: pd.DataFrame
    """A row for each `StudyEffort` that is listening or a fault: the `_EFFORT_COLUMNS`."""
    verdicts: Verdicts
    models: dict[str, ModelRecord]
    has_one_label: bool
    """Whether the study has only one, whichever was chosen."""
    notices: list[str]


def read_study(folders: list[Path], options: SurveyOptions) -> StudyRecords:
    """Labels that differ only in letter case become one. Raises `EsoEdgeError` if a folder is unreadable."""
    report = MergeReport(raises_faults=True)
    study = Study(folders, options.archives, report=report)
    selection = Selection(label=options.label)
    if options.label and not any(map(selection.has_label, study.labels())):
        known = some_of(study.labels(), 20)
        raise EsoEdgeError(f"no model has the label {options.label!r}; the labels are {known}")

    source_numbers: dict[tuple[Place, Timing], int] = {}
    labels = _Numbering()
    bouts = _bout_frame(study.bouts(selection), source_numbers, labels)
    effort = _effort_frame(study.effort(selection, without_causes=_HARMLESS_GAPS), source_numbers, labels)
    spellings = study.label_spellings()
    label_of_number = pd.Categorical([spellings.get(label, label) for label in labels])
    bouts["label"] = label_of_number[bouts["label"].to_numpy()]
    effort["label"] = label_of_number[effort["label"].to_numpy()]

    every_id = (bout.id for bout in study.bouts()) if options.label else bouts["id"]
    verdicts = read_verdicts(verdict_files(study.folders, options.verdicts), every_id)
    _add_verdicts(bouts, verdicts)
    notices = list(verdicts.notices)
    if not options.label and (unmatched := set(verdicts.by_id).difference(bouts["id"][bouts["reviewed"]])):
        notices.append(
            f"left out {counted(len(unmatched), 'verdict')} whose ID no bout has, as after a later replay: "
            f"{some_of(sorted(unmatched), 3)}"
        )
    for path, fault in report.salvage_faults.items():
        notices.append(f"{path.name} was set aside as damaged ({fault}); its readable rows are included")
    for name in report.shared_recorder_names():
        notices.append(f"several cards have the recorder name {name!r}; `folder` can tell them apart")

    return StudyRecords(
        sources=[
            Source(place, timing, _local_zone(place, study.timezone_name(place.data_folder)))
            for place, timing in source_numbers
        ],
        bouts=bouts,
        effort=effort,
        verdicts=verdicts,
        models=study.models(),
        has_one_label=len(study.labels()) == 1,
        notices=notices,
    )


def _local_zone(place: Place, folder_zone_name: str | None) -> tzinfo | None:
    if folder_zone_name:
        return parse_zone(folder_zone_name)
    # Recorders are set to UTC all over the world, so that says nothing of the local zone.
    if place.timezone_name in (None, "UTC"):
        return None
    return parse_zone(place.timezone_name)


class _Numbering(dict[str, int]):
    """Gives each new name the next number, so that a million rows need not hold a million strings."""

    def __missing__(self, name: str) -> int:
        self[name] = len(self)
        return self[name]


def _bout_frame(
    bouts: Iterable[StudyBout], source_numbers: dict[tuple[Place, Timing], int], labels: _Numbering
) -> pd.DataFrame:
    models = _Numbering()
    rows = (
        (
            source,
            labels[bout.label],
            bout.timestamp or 0.0,
            bout.duration_s,
            bout.start_s,
            bout.id,
            bout.file,
            bout.score,
            models[bout.model],
            bout.state == REPLACED,
        )
        for source, run in _runs_by_source(bouts, source_numbers)
        for bout in run
    )
    frame = _frame(rows, _BOUT_COLUMNS)
    frame["model"] = pd.Categorical(list(models))[frame["model"].to_numpy()]
    return frame


def _effort_frame(
    spans: Iterable[StudyEffort], source_numbers: dict[tuple[Place, Timing], int], labels: _Numbering
) -> pd.DataFrame:
    listening = Cause.LISTENING.value
    rows = (
        (
            source,
            labels[span.label],
            span.timestamp or 0.0,
            span.duration_s,
            span.start_s,
            span.cause == listening,
        )
        for source, run in _runs_by_source(spans, source_numbers)
        for span in run
    )
    return _frame(rows, _EFFORT_COLUMNS)


def _runs_by_source(
    rows: Iterable[Row], source_numbers: dict[tuple[Place, Timing], int]
) -> Iterator[tuple[int, Iterator[Row]]]:
    """Each run of rows from one source, with that source's number. A new source gets the next one."""
    runs = groupby(rows, lambda row: (row.place, row.has_zone, row.timestamp is None))
    for (place, has_zone, has_no_time), run in runs:
        timing = Timing.UTC if has_zone else Timing.WALL_CLOCK
        if has_no_time:
            timing = Timing.UNKNOWN
        yield source_numbers.setdefault((place, timing), len(source_numbers)), run


def _frame(rows: Iterable[tuple[Any, ...]], columns: np.dtype[np.void]) -> pd.DataFrame:
    """pandas would first gather the rows in a list, which takes several times the memory."""
    records = np.fromiter(rows, columns)
    return pd.DataFrame({name: pd.Series(records[name], dtype=columns[name]) for name in columns.names or ()})


def _add_verdicts(bouts: pd.DataFrame, verdicts: Verdicts) -> None:
    """A reviewed bout that is neither confirmed nor rejected is unsure."""
    rows = verdicts.by_id.items()
    bouts["reviewed"] = bouts["id"].isin(list(verdicts.by_id))
    bouts["confirmed"] = bouts["id"].isin([bout_id for bout_id, row in rows if row.verdict is Verdict.YES])
    bouts["rejected"] = bouts["id"].isin([bout_id for bout_id, row in rows if row.verdict is Verdict.NO])
