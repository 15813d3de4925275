"""The audio outside one label's bouts, in stretches, and the random order in which they are checked.

An archive offers all its recordings, and a card its background recordings. Each is cut into stretches from
its start. A stretch is shown and judged as a bout is, under an ID that tells its file, time and label.
"""

import heapq
import math
import os
import threading
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import count

import numpy as np

from eso_edge.audio.name_times import time_in_name
from eso_edge.blake2 import blake2b
from eso_edge.confidence import Counts
from eso_edge.names import folded
from eso_edge.spans import SECOND_MS, Integers, SpanSet, to_ms
from eso_edge.store.bout_audio import has_audio
from eso_edge.store.clips import BACKGROUND_FOLDER, clip_length
from eso_edge.store.records import Place, ScoredFile, Selection, StudyBout, StudyEffort
from eso_edge.store.study import Study
from eso_edge.store.verdicts import OUTSIDE_PREFIX, VerdictRow, Verdicts

STRETCH_S = 3
STRETCH_MS = STRETCH_S * SECOND_MS
OUTSIDE = "outside"
"""The state of a `StudyBout` that stands for a stretch."""

# Each card gets so much of the time axis, which holds any clock's reading.
_CARD_AXIS_MS = 5 * 10**12
# The name of a background recording gives its start cut to the second.
_NAME_ROUNDING_MS = SECOND_MS
_REMEMBERED_LABELS = 4096


@dataclass(frozen=True, slots=True)
class _Source:
    """A file to take stretches from."""

    id: str
    whole: StudyBout
    """The file as one long stretch."""
    axis_ms: int
    """Where it starts on the time axis that all sources share."""
    weight: float = 1.0
    """The seconds of listening for which each of its seconds stands."""


class OutsideAudio:
    """All that was listened to for one label and can be heard again. `bouts` are the label's."""

    def __init__(self, study: Study, label: str, bouts: Sequence[StudyBout] = ()) -> None:
        self.label = label
        self._bouts = bouts
        self._window_s = {
            each.id: each.features.window_s for each in study.models().values() if each.features
        }
        self._axis_ms: dict[int | Place, int] = {}
        """Where each recording starts, by its number, and where each card's year 1970 does."""
        self._effort = [span for span in study.effort(Selection(label=label)) if span.is_listening]
        sources = [*self._recordings(study), *self._backgrounds(study)]
        self._sources = {source.id: source for source in sources}
        self._draws = self._draw()
        self._drawn: list[StudyBout] = []
        self._gone: set[tuple[Place, str | None]] = set()
        self._lock = threading.Lock()

    @property
    def is_empty(self) -> bool:
        return not self._sources

    @cached_property
    def listened(self) -> SpanSet:
        return SpanSet.covering(*self._on_axis(self._effort))

    @cached_property
    def stretches_in_bouts(self) -> Counts:
        """For each bout, the stretches that its calls would touch. A stretch counts for only one bout.

        A bout overhangs its calls by about half a window at each end. A card without background recordings
        has no stretches.
        """
        starts_ms, ends_ms = self._bouts_on_axis
        # An imported bout's windows are its rows.
        windows_s = [self._window_s.get(bout.model) or bout.duration_s / bout.windows for bout in self._bouts]
        overhangs_ms = np.minimum(to_ms(windows_s), ends_ms - starts_ms) // 2
        firsts = (starts_ms + overhangs_ms) // STRETCH_MS
        stops = (ends_ms - overhangs_ms) // STRETCH_MS + 1
        order = np.flatnonzero(ends_ms > starts_ms)
        order = order[np.argsort(firsts[order], kind="stable")]
        counted_until = np.maximum.accumulate(np.append(0, stops[order]))
        counts = np.zeros(len(starts_ms))
        counts[order] = counted_until[1:] - np.maximum(firsts[order], counted_until[:-1])
        return counts

    def stretch(self, stretch_id: str) -> StudyBout | None:
        """None if it is of another label, or its file is unknown."""
        source_id, _, rest = stretch_id.removeprefix(OUTSIDE_PREFIX).partition("-")
        start_s = rest.partition("-")[0]
        if source_id not in self._sources or not start_s.isdecimal():
            return None
        source = self._sources[source_id]
        stretch = self._stretch_of(source, int(start_s))
        return stretch if stretch.id == stretch_id and stretch.end_s <= source.whole.duration_s else None

    def in_random_order(self, verdicts: Verdicts) -> Iterator[StudyBout]:
        """Every live stretch that no bout touches. A file that is gone gives only those already checked.

        The order follows from the files' IDs, so added recordings fall in between. Another model gets
        another order, since it may have learned the calls that were found in this one.
        """
        for place in count():
            with self._lock:
                while place >= len(self._drawn):
                    if (stretch := next(self._draws, None)) is None:
                        return
                    if stretch.id in verdicts.on_stretches or has_audio(stretch):
                        self._drawn.append(stretch)
                    else:
                        self._gone.add((stretch.place, stretch.file))
            yield self._drawn[place]

    def _draw(self) -> Iterator[StudyBout]:
        def turns(source: _Source) -> Iterator[tuple[float, str, int]]:
            whole = source.whole
            for turn, index in _shuffled(f"{source.id} {whole.model}", int(whole.duration_s // STRETCH_S)):
                yield turn / source.weight, source.id, index * STRETCH_S
                if (whole.place, whole.file) in self._gone:
                    return

        for _turn, source_id, start_s in heapq.merge(*map(turns, self._sources.values())):
            if self._is_free(self._sources[source_id], start_s):
                yield self._stretch_of(self._sources[source_id], start_s)

    def _is_free(self, source: _Source, start_s: int) -> bool:
        start_ms = source.axis_ms + start_s * SECOND_MS
        end_ms = start_ms + STRETCH_MS + (_NAME_ROUNDING_MS if source.whole.recording is None else 0)
        span = np.searchsorted(self._free.starts, start_ms, side="right") - 1
        return bool(span >= 0 and self._free.ends[span] >= end_ms)

    @cached_property
    def _free(self) -> SpanSet:
        return self.listened.without(SpanSet.covering(*self._bouts_on_axis))

    @cached_property
    def _bouts_on_axis(self) -> tuple[Integers, Integers]:
        return self._on_axis(self._bouts)

    def _stretch_of(self, source: _Source, start_s: int) -> StudyBout:
        timestamp = source.whole.timestamp
        return source.whole._replace(
            id=f"{OUTSIDE_PREFIX}{source.id}-{start_s}{_id_ending(self.label)}",
            timestamp=None if timestamp is None else timestamp + start_s,
            start_s=start_s,
            duration_s=STRETCH_S,
        )

    def _on_axis(self, rows: Sequence[StudyBout] | Sequence[StudyEffort]) -> tuple[Integers, Integers]:
        """Their starts and ends. Rows whose audio cannot be sampled get no length."""
        origins_ms = np.array(
            [self._axis_ms.get(row.place if row.recording is None else row.recording, -1) for row in rows],
            np.int64,
        )
        starts_s = [row.timestamp if row.recording is None else row.start_s for row in rows]
        starts_ms = origins_ms + to_ms(np.array(starts_s, np.float64))
        return starts_ms, starts_ms + to_ms([row.duration_s for row in rows]) * (origins_ms >= 0)

    def _recordings(self, study: Study) -> Iterator[_Source]:
        """Gapless files lie end to end on the axis, since a bout may run on into the next."""
        files = {file.number: file for file in study.scored_files(self.label)}
        following: dict[int | None, ScoredFile] = {
            file.previous: file for file in files.values() if file.previous in files
        }
        end_ms = 0
        for first in files.values():
            file = None if following.get(first.previous) is first else first
            while file:
                self._axis_ms[file.number] = end_ms
                yield _Source(file.id, self._whole_file(file), end_ms)
                end_ms += round(file.duration_s * SECOND_MS)
                file = following.get(file.number)

    def _backgrounds(self, study: Study) -> Iterator[_Source]:
        listened_s: dict[Place, float] = defaultdict(float)
        for span in self._effort:
            if span.recording is None:
                listened_s[span.place] += span.duration_s
        for card_number, (card, card_s) in enumerate(listened_s.items(), 1):
            files = list(self._background_files(study, card))
            if files:
                self._axis_ms[card] = card_number * _CARD_AXIS_MS
            weight = max(1.0, card_s / max(1.0, sum(file.duration_s for file in files)))
            for file in files:
                axis_ms = self._axis_ms[card] + round((file.timestamp or 0) * SECOND_MS)
                yield _Source(_short_hash(f"{card.recorder} {file.file}", 8), file, axis_ms, weight)

    def _background_files(self, study: Study, card: Place) -> Iterator[StudyBout]:
        folders = [folder / BACKGROUND_FOLDER for folder in card.data_folders]
        paths = {path.name: path for folder in folders for path in sorted(folder.glob("*/[0-9]*"))}
        clock = _CardClock(study, card) if paths else None
        for path in paths.values():
            folder = path.parent.parent
            name = f"{path.parent.name}/{path.name}"
            length = clip_length(folder, name)
            if clock and length and (named := time_in_name(path.name)):
                # As an archive, the place leads to this folder and not to the clips.
                place = card._replace(archive=folder, data_folders=())
                timestamp = clock.corrected(named.time.timestamp())
                yield _as_stretch(place, self.label, name, timestamp, length[0])

    def _whole_file(self, file: ScoredFile) -> StudyBout:
        whole = _as_stretch(file.place, self.label, file.file, file.timestamp, file.duration_s)
        return whole._replace(
            model=file.model, has_zone=file.has_zone, channel=file.channel, recording=file.number
        )


class _CardClock:
    """A file keeps its name when the recorder's clock is set, but bouts and effort move to the true time."""

    def __init__(self, study: Study, card: Place) -> None:
        self._moved = sorted(
            (span.timestamp - span.clock_corrected_s, span.duration_s, span.clock_corrected_s)
            for span in study.spans(Selection(site=card.site))
            if span.place == card and span.clock_corrected_s and span.timestamp is not None
        )

    def corrected(self, named_utc: float) -> float:
        place = bisect_right(self._moved, (named_utc + 1,)) - 1
        start_utc, duration_s, correction_s = self._moved[place] if place >= 0 else (0, 0, 0)
        return named_utc + correction_s if named_utc < start_utc + duration_s else named_utc


def checked_stretches(verdicts: Verdicts, label: str) -> list[VerdictRow]:
    """The verdicts on this label's stretches, in the sample or not."""
    ending = _id_ending(label)
    return [row for row in list(verdicts.on_stretches.values()) if row.id.endswith(ending)]


def label_of_stretch(stretch_id: str, labels: Iterable[str]) -> str | None:
    is_stretch = stretch_id.startswith(OUTSIDE_PREFIX)
    return next((label for label in labels if is_stretch and stretch_id.endswith(_id_ending(label))), None)


def _as_stretch(place: Place, label: str, file: str, timestamp: float | None, duration_s: float) -> StudyBout:
    return StudyBout(
        place=place,
        id="",
        label=label,
        model="",
        timestamp=timestamp,
        has_zone=True,
        duration_s=duration_s,
        score=0.0,
        mean_probability=0.0,
        windows=1,
        channel=None,
        file=file,
        start_s=0.0,
        recording=None,
        state=OUTSIDE,
    )


def _shuffled(seed: str, count: int) -> Iterator[tuple[float, int]]:
    """The numbers below `count` in random order, each after the time of its turn, computed only as needed.

    Each number waits an exponential time for its turn. So several such orders, merged by those times,
    are one random order of all their numbers.
    """
    moved: dict[int, int] = {}
    turn = 0.0
    for left in range(count, 0, -1):
        for_wait, for_pick = divmod(int(_short_hash(f"{seed} {left}", 12), 16), 2**48)
        turn -= math.log((for_wait + 1) / 2**48) / left
        pick = for_pick % left
        yield turn, moved.get(pick, pick)
        moved[pick] = moved.get(left - 1, left - 1)


@lru_cache(_REMEMBERED_LABELS)
def _id_ending(label: str) -> str:
    return f"-{_short_hash(folded(label), 4)}"


def _short_hash(text: str, size_bytes: int) -> str:
    return blake2b(os.fsencode(text), digest_size=size_bytes).hexdigest()
