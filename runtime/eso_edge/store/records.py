"""Bouts, effort and models in one form, whether they come from a recorder's card or a replayed archive.

Bouts and effort are named tuples, since a study has millions of them.
"""

import json
import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta, timezone
from enum import Enum
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from eso_edge.core.calls import Call
from eso_edge.core.mel import heard_range_hz
from eso_edge.core.settings import BoutRules, FeatureSettings
from eso_edge.names import folded
from eso_edge.store.clips import clip_length, is_there
from eso_edge.store.folders import CLIPS_FOLDER
from eso_edge.times import iso_time

REPLACED = "replaced"
"""The state of a bout that a later replay of its recording did not find."""

_REMEMBERED_PLACES = 4096
_CALL_DECIMALS = 6
_START_OF_1970 = datetime(1970, 1, 1)
_RULES_IN_MODEL_ID = re.compile(
    r"-[0-9a-f]{8}-(?P<threshold>\d[\d.e-]*)x(?P<min_windows>\d+)(?:-gap(?P<merge_gap_s>[\d.e+-]+))?$"
)


FAR_FUTURE_UTC = 1e12
FAR_PAST_UTC = -FAR_FUTURE_UTC


@dataclass(frozen=True)
class Selection:
    """What starts from `since_utc` on, and before `until_utc`."""

    since_utc: float = FAR_PAST_UTC
    until_utc: float = FAR_FUTURE_UTC
    label: str | None = None
    site: str | None = None
    """Narrows the rows of archives. A card is one site, and is always given whole."""

    @property
    def has_dates(self) -> bool:
        """If so, what has no time is left out."""
        return self.since_utc > FAR_PAST_UTC or self.until_utc < FAR_FUTURE_UTC

    def has_label(self, label: str) -> bool:
        """Whether this label is wanted, whatever its letter case and the spaces around it."""
        return self.label is None or folded(label) == folded(self.label)


class Cause(str, Enum):
    """What the recorder was doing. Everything but the first is a gap."""

    LISTENING = "listening"
    STARTING = "starting"
    SCHEDULE = "off schedule"
    STOPPED = "stopped"
    DIED = "power failure or crash"
    NO_SOURCE = "source failed"
    STALLED = "source stalled"
    FINISHED = "source finished"
    DEAD = "no signal"
    LOST = "audio lost"
    BEHIND = "fell behind"
    CLOCK = "clock set forward"
    UNWRITABLE = "cannot write"
    TOO_SHORT = "too short for a bout"


PLANNED = (Cause.LISTENING, Cause.STARTING, Cause.SCHEDULE)
"""What a recorder does when nothing is wrong."""

HARMLESS_GAPS = (Cause.STARTING, Cause.SCHEDULE, Cause.STOPPED, Cause.FINISHED, Cause.CLOCK)
"""The gaps that no fault has caused."""


class Place(NamedTuple):
    """Where rows come from: one recorder on a card, or in one folder of an archive."""

    data_folder: Path
    recorder: str
    """Its name or serial number. Empty if the recordings do not say."""
    site: str
    """The site to use where the user names none."""
    archive: Path | None = None
    """Where the archive is now, or was last seen. None for a card."""
    subfolder: str = ""
    """The recordings' folder below the archive, with forward slashes."""
    timezone_name: str | None = None
    """The zone of a card's config, or the one that an archive's recordings state or `replay` was given."""
    data_folders: tuple[Path, ...] = ()
    """Every copy of a card. `data_folder` is the latest of them."""

    @property
    def audio_folder(self) -> Path:
        if self.archive is None:
            return self.data_folder / CLIPS_FOLDER
        return self.archive / self.subfolder


@lru_cache(_REMEMBERED_PLACES)
def _audio_folders(place: Place) -> list[str]:
    return [str(folder / CLIPS_FOLDER) for folder in place.data_folders] or [str(place.audio_folder)]


def calls_to_json(calls: Iterable[Call] | None, bout_start_s: float) -> str | None:
    """Times count from the start of the bout, so the calls follow it wherever it is moved.

    >>> calls_to_json([Call(12.25, 13.5, 0.9)], bout_start_s=12)
    '[[0.25,1.5,0.9]]'
    """
    if calls is None:
        return None
    rows = [(call.start_s - bout_start_s, call.end_s - bout_start_s, call.probability) for call in calls]
    rounded = [[round(number, _CALL_DECIMALS) for number in row] for row in rows]
    return json.dumps(rounded, separators=(",", ":"))


def count_calls(calls_json: str | None) -> int | None:
    return None if calls_json is None else calls_json.count("[") - 1


class StudyBout(NamedTuple):
    """One bout, and where its audio is."""

    place: Place
    id: str
    label: str
    model: str
    timestamp: float | None
    """Seconds since 1970. None if its recording has no time."""
    has_zone: bool
    """If not, `timestamp` is the reading of the recorder's clock, taken as UTC."""
    duration_s: float
    score: float
    """The highest probability of its windows."""
    mean_probability: float
    windows: int
    channel: int | None
    """None is the mean of several."""
    file: str | None
    """Its clip or recording, in the place's `audio_folder`. None if it never had a clip."""
    start_s: float
    """From the start of that file."""
    recording: int | None
    """The recording's number in its study. None on a card."""
    state: str
    """closed, open, interrupted or `REPLACED`."""
    clock_synced: bool | None = None
    """Known only on a card, like the next two."""
    stream_s: float | None = None
    clock_corrected_s: float = 0.0
    calls_json: str | None = None
    peak_s: float | None = None
    """From its start to the middle of its highest window. Release 0.2.0 did not keep it."""
    checked: bool | None = None
    """Whether a teacher checked all of it. None if no second opinion was asked for."""

    @property
    def calls(self) -> list[Call] | None:
        """Its single calls, timed in its file as it is. None if its model gives no calls."""
        if self.calls_json is None:
            return None
        return [
            Call(self.start_s + start_s, self.start_s + end_s, probability)
            for start_s, end_s, probability in json.loads(self.calls_json)
        ]

    @property
    def call_count(self) -> int | None:
        return count_calls(self.calls_json)

    @property
    def path(self) -> Path | None:
        """The file in which it starts. That may have been deleted or moved."""
        text = self.path_text
        return None if text is None else Path(text)

    @property
    def path_text(self) -> str | None:
        """The same as text, which is far quicker for a million bouts."""
        if self.file is None:
            return None
        folders = _audio_folders(self.place)
        file = os.sep + self.file.replace("/", os.sep)
        # An older copy of a card may still have the clip that the recorder has since deleted.
        for folder in folders if len(folders) > 1 else ():
            if is_there(folder + file) and clip_length(folder, self.file):
                return folder + file
        return folders[0] + file

    @property
    def end_s(self) -> float:
        return self.start_s + self.duration_s

    @property
    def start_time(self) -> datetime | None:
        return moment_of(self.timestamp, self.has_zone)


class StudyEffort(NamedTuple):
    """A stretch of time in which one label was listened for, or was not for one cause."""

    place: Place
    label: str
    timestamp: float | None
    """As for a bout."""
    has_zone: bool
    duration_s: float
    cause: str
    recording: int | None = None
    start_s: float = 0.0
    """From the start of that recording."""

    @property
    def is_listening(self) -> bool:
        return self.cause == Cause.LISTENING


class StudySpan(NamedTuple):
    """A row of the effort table. A card's span stands for all its labels, and an archive's for one."""

    place: Place
    label: str | None
    timestamp: float | None
    has_zone: bool
    duration_s: float
    cause: str
    file: str | None
    """The recording, in the place's `audio_folder`. The other fields are known only on a card."""
    id: str | None
    detail: str | None
    clock_synced: bool | None
    clock_corrected_s: float | None
    shift_s: float = 0.0
    """How much later it counts as, after `Study.select_by_shifted_times`."""


class RecordingFile(NamedTuple):
    """A recording's file, as it was when it was replayed."""

    number: int
    path: Path
    rate_hz: int
    frames: int
    checksum: str

    @property
    def duration_s(self) -> float:
        return self.frames / self.rate_hz


class ScoredFile(NamedTuple):
    """A recording of an archive, and the latest model that listened to it for one label."""

    place: Place
    file: str
    """In the place's `audio_folder`."""
    number: int
    id: str
    """The same in every data folder that has this recording."""
    previous: int | None
    """The number of the recording that it continues without a gap."""
    timestamp: float | None
    has_zone: bool
    rate_hz: int
    duration_s: float
    model: str
    channel: int | None


@dataclass(frozen=True, slots=True)
class StoredModel:
    """A model that the recorder listens with."""

    id: str
    label: str
    features_json: str
    facts_json: str | None = None


@dataclass(frozen=True)
class ModelFacts:
    """What a model's manifest said. Release 0.2.0 kept none of it."""

    gives_calls: bool = False
    rough_times: bool = False
    """Whether the label was learned only from sorted clips."""
    band_hz: tuple[float, ...] = ()
    """The label's lowest and highest frequency."""
    calls: int | None = None
    """This and the next two tell how much annotated audio it was trained on."""
    recordings: int | None = None
    duration_s: int | None = None
    is_unchecked: bool = False
    """Whether the label had too few examples for `train` to test it."""
    teacher: str | None = None
    second_opinion: bool = False
    """Whether the teacher checked the candidates. On a recorder, it may have had no time for some."""


_NO_FACTS = ModelFacts()


@dataclass(frozen=True)
class ModelRecord:
    """What a data folder knows of a model."""

    id: str
    features: FeatureSettings | None
    rules: BoutRules | None
    merge_gap_s: float | None
    facts: ModelFacts = _NO_FACTS

    @property
    def band_hz(self) -> tuple[float, float] | None:
        """The label's frequencies, or else all that the model hears."""
        if len(self.facts.band_hz) == 2:
            return self.facts.band_hz
        return heard_range_hz(self.features) if self.features else None


def model_record(
    model_id: str, features: FeatureSettings | None, facts: ModelFacts | None = None
) -> ModelRecord:
    """A model's ID spells out its rules."""
    facts = facts or _NO_FACTS
    match = _RULES_IN_MODEL_ID.search(model_id)
    if match is None:
        return ModelRecord(id=model_id, features=features, rules=None, merge_gap_s=None, facts=facts)
    rules = BoutRules(threshold=float(match["threshold"]), min_windows=int(match["min_windows"]))
    merge_gap_s = float(match["merge_gap_s"]) if match["merge_gap_s"] else None
    return ModelRecord(id=model_id, features=features, rules=rules, merge_gap_s=merge_gap_s, facts=facts)


def moment_of(timestamp: float | None, has_zone: bool) -> datetime | None:
    """In UTC, or without a zone where none is known."""
    if timestamp is None:
        return None
    moment = _START_OF_1970 + timedelta(seconds=timestamp)
    return moment.replace(tzinfo=timezone.utc) if has_zone else moment


def timestamp_text(timestamp: float | None, has_zone: bool) -> str | None:
    if timestamp is None:
        return None
    text = iso_time(_START_OF_1970 + timedelta(0, timestamp))
    return f"{text}Z" if has_zone else text


def timestamp_of(moment: datetime | None) -> float | None:
    """The reverse of `moment_of`."""
    if moment is None:
        return None
    return moment.replace(tzinfo=moment.tzinfo or timezone.utc).timestamp()
