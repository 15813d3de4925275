"""Apply the rules for bouts and calls to scored files, and collect all that there is to say about each."""

import itertools
import math
from bisect import bisect_left, bisect_right
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import tzinfo
from functools import cache, partial
from pathlib import Path
from typing import Literal, TypeVar

import numpy as np

from eso_edge.audio.reader import STANDARD_INPUT
from eso_edge.bundle.manifest import Manifest
from eso_edge.bundle.summary import unheard_bands_notice
from eso_edge.core.bouts import Bout, BoutTracker, merge_bouts
from eso_edge.core.calls import Call, CallTracker, HeldCalls
from eso_edge.core.settings import BoutRules, CallRules, Flags, Floats
from eso_edge.formats import Table
from eso_edge.formats.rows import Detection, Source
from eso_edge.replay.recording import RecordingHeader, ScoredRecording
from eso_edge.scorer import dead_time_notice, no_window_notice

RecordingStatus = Literal["ok", "too short", "dead", "damaged", "failed", "skipped"]
Found = TypeVar("Found", Bout, Call)

# The tracker takes a list of Python's floats, which is eight times the size of the array.
_WINDOWS_PER_PUSH = 4096


class ReplayModel:
    """One label of a run's models, with the rules that the user asked for."""

    def __init__(
        self,
        manifest: Manifest,
        merge_gap_s: float | None,
        keeps_calls: bool = False,
        checked: bool | None = None,
    ) -> None:
        self.checked = checked
        """Whether a teacher checks all its bouts. None without a second opinion."""
        self.manifest = manifest
        self.call_rules = manifest.call_rules if keeps_calls else None
        self.merge_gap_s = merge_gap_s
        self.window_s = manifest.features.window_s
        self.shortest_bout_s = self.window_s + manifest.rules.min_windows - 1
        self.band_hz = manifest.band_hz
        self.model_id = manifest.model_id
        if merge_gap_s is not None:
            self.model_id += f"-gap{merge_gap_s:g}"


@dataclass(frozen=True, slots=True)
class ModelResult:
    """What one model found in one file, and how far it could listen to it."""

    model: ReplayModel
    bouts: list[Bout]
    """Those that start in this file, timed from its start. They may end in a later one."""
    status: RecordingStatus = "ok"
    scored_s: int = 0
    """The seconds that lie under a window."""
    live_spans: Sequence[range] = ()
    """The seconds of the file's series that lie in this file, and under a window without dead audio."""
    calls: Sequence[Call] = ()
    """Those that start in this file."""
    calls_by_bout: Sequence[Sequence[Call]] | None = None
    """The calls of each of `bouts`, wherever they start. None if calls are not followed."""

    @property
    def live_s(self) -> int:
        return sum(map(len, self.live_spans))


@dataclass(frozen=True, slots=True)
class RecordingResult:
    """Everything known about one file. While its scores are partial, it has only the latest bouts."""

    scored: ScoredRecording
    source: Source
    """The file as tables show it."""
    by_model: list[ModelResult]
    notices: Sequence[str] = ()

    @property
    def header(self) -> RecordingHeader:
        return self.scored.header

    def detections(self, table: Table = "bouts") -> list[Detection]:
        """The bouts or calls of all models as the rows of a table, in order."""
        detections = [
            Detection(
                found,
                each.model.manifest.label,
                each.model.model_id,
                each.model.band_hz,
                {"checked": bool(each.model.checked)},
            )
            for each in self.by_model
            for found in (each.calls if table == "calls" else each.bouts)
        ]
        detections.sort(key=lambda detection: detection.bout.start_s)
        return detections


def find_results(
    scored_files: Iterable[ScoredRecording], models: Sequence[ReplayModel], shown_zone: tzinfo | None
) -> Iterator[RecordingResult]:
    """Give each file's result as soon as no later file of its series can change its bouts."""
    followers = [_SeriesFollower(model) for model in models]
    waiting: deque[ScoredRecording] = deque()
    for scored in scored_files:
        for index, follower in enumerate(followers):
            follower.push(scored, index)
        settled_s = min([follower.settled_s for follower in followers])
        if scored.is_partial:
            latest = [follower.partial_result(settled_s) for follower in followers]
            yield RecordingResult(scored, _source(scored, shown_zone), latest)
            continue

        waiting.append(scored)
        while waiting and waiting[0].seconds.stop <= settled_s:
            done = waiting.popleft()
            by_model = [follower.result(done, index) for index, follower in enumerate(followers)]
            yield RecordingResult(done, _source(done, shown_zone), by_model, _notices(done, models))
        if scored.header.ends_series:
            followers = [_SeriesFollower(model) for model in models]


def _source(scored: ScoredRecording, shown_zone: tzinfo | None) -> Source:
    header = scored.header
    return Source(
        file=header.name,
        duration_s=scored.frames / header.rate_hz if scored.frames else 0.0,
        rate_hz=header.rate_hz,
        start_time=header.origin.start_time,
        recorder=header.origin.recorder,
        channel=header.channel,
        path=None if header.name == STANDARD_INPUT else Path(header.name),
        shown_zone=shown_zone,
    )


def _notices(scored: ScoredRecording, models: Sequence[ReplayModel]) -> list[str]:
    header = scored.header
    if header.error:
        return []
    notices = list(header.notices)
    if header.origin.notice:
        notices.append(header.origin.notice)
    for model in models:
        if unheard := unheard_bands_notice(model.manifest, header.rate_hz):
            notices.append(unheard)
        if scored.series_frames < model.window_s * header.rate_hz and not scored.damage:
            notices.append(no_window_notice(model.window_s))
    if scored.dead_s:
        notices.append(dead_time_notice(scored.dead_s))
    return list(dict.fromkeys(notices))


class _SeriesFollower:
    """Follows one model's windows through the files of one series. `index` is the model's, among all."""

    def __init__(self, model: ReplayModel) -> None:
        self.bouts = _SeriesBouts(model.manifest, model.merge_gap_s)
        self._model = model
        self._scored_coverage = _SeriesCoverage(model.window_s)
        self._live_coverage = _SeriesCoverage(model.window_s)
        self._calls = _SeriesCalls(model.manifest, model.call_rules) if model.call_rules else None
        self._bouts_of_pipe: list[Bout] = []
        self._calls_of_pipe: list[Call] = []

    @property
    def settled_s(self) -> float:
        """The bouts and calls that start before this time are all known, with the calls of those bouts."""
        if self._calls is None:
            return self.bouts.settled_s
        calls_settled_s = self._calls.settled_s
        return min(self.bouts.settled_s, calls_settled_s, self.bouts.first_start_s_past(calls_settled_s))

    def push(self, scored: ScoredRecording, index: int) -> None:
        header = scored.header
        if scored.is_partial:
            self.bouts.push(self.bouts.next_window_s, scored.probabilities[index])
            if self._calls:
                self._calls.push(self._calls.next_s, scored.steps[index])
            return
        if not header.error:
            already_pushed = int(self.bouts.next_window_s) if header.stream else 0
            self.bouts.push(
                header.first_window_s + already_pushed, scored.probabilities[index][already_pushed:]
            )
            if self._calls:
                self._calls.push(header.first_window_s, scored.steps[index])
        if header.ends_series:
            self.bouts.end()
            if self._calls:
                self._calls.end()

    def partial_result(self, settled_s: float) -> ModelResult:
        bouts = self.bouts.take_before(settled_s)
        self._bouts_of_pipe += bouts
        calls = self._calls.take_before(settled_s) if self._calls else []
        self._calls_of_pipe += calls
        return ModelResult(self._model, bouts, calls=calls)

    def result(self, scored: ScoredRecording, index: int) -> ModelResult:
        """That of the next file, all of whose bouts must be settled."""
        header = scored.header
        if header.error:
            return ModelResult(self._model, bouts=[], status="skipped" if header.is_skipped else "failed")
        seconds = scored.seconds
        bouts = self.bouts.take_before(math.inf if header.ends_series else seconds.stop)
        has_score = np.isfinite(scored.probabilities[index])
        scored_spans = self._scored_coverage.spans(seconds, has_score)
        live_spans = self._live_coverage.spans(seconds, has_score & ~scored.dead[index])
        status: RecordingStatus = "ok"
        if scored.damage:
            status = "damaged"
        elif scored_spans and not live_spans:
            status = "dead"
        elif scored.series_frames < self._model.shortest_bout_s * header.rate_hz:
            status = "too short"
        bouts = self._bouts_of_pipe + bouts
        result = ModelResult(
            model=self._model,
            bouts=_in_file(bouts, header),
            status=status,
            scored_s=sum(map(len, scored_spans)),
            live_spans=live_spans,
        )
        if self._calls is None:
            return result
        end_s = (header.offset_frames + scored.frames) / header.rate_hz
        calls = self._calls_of_pipe + self._calls.take_before(math.inf if header.ends_series else end_s)
        calls_by_bout = [_in_file(self._calls.held.take_for(bout), header) for bout in bouts]
        self._calls.held.take_before(seconds.stop)  # No later bout can have those that are left.
        return replace(result, calls=_in_file(calls, header), calls_by_bout=calls_by_bout)


def _in_file(in_series: list[Found], header: RecordingHeader) -> list[Found]:
    """The same bouts or calls, with times that count from the start of the file and not of its series."""
    if not header.offset_frames:
        return in_series
    into_file = header.seconds_into_file
    return [
        replace(found, start_s=into_file(found.start_s), end_s=into_file(found.end_s)) for found in in_series
    ]


class _SeriesBouts:
    """Finds one model's bouts in a series, and holds each back until no later window can change it."""

    def __init__(self, manifest: Manifest, merge_gap_s: float | None) -> None:
        self._min_windows = manifest.rules.min_windows
        self._merge_gap_s = merge_gap_s
        # This tracker shows every run of positive windows, also one that is too short for a bout as yet.
        self._tracker = BoutTracker(_any_run(manifest.rules.threshold), manifest.features.window_s)
        self._bouts: list[Bout] = []
        self.next_window_s: float = 0

    @property
    def settled_s(self) -> float:
        """The bouts that start before this time are all known, and will not grow."""
        open_run = self._tracker.open_bout
        next_start_s = open_run.start_s if open_run else self.next_window_s
        if self._merge_gap_s is not None and self._bouts:
            last = self._bouts[-1]
            if next_start_s - last.end_s <= self._merge_gap_s:
                return last.start_s
        return next_start_s

    def push(self, first_s: float, probabilities: Floats) -> None:
        """Take consecutive windows. If some were left out before them, no bout spans those."""
        if first_s != self.next_window_s:
            self._keep(self._tracker.close())
        for done in range(0, len(probabilities), _WINDOWS_PER_PUSH):
            part = probabilities[done : done + _WINDOWS_PER_PUSH]
            self._keep(self._tracker.push(itertools.count(first_s + done), part.tolist()))
        self.next_window_s = first_s + len(probabilities)

    def end(self) -> None:
        """End the series, which settles every bout."""
        self._keep(self._tracker.close())
        self.next_window_s = math.inf

    def first_start_s_past(self, time_s: float) -> float:
        """The start of the first bout that is held and ends after this time."""
        index = bisect_right(self._bouts, time_s, key=lambda bout: bout.end_s)
        return self._bouts[index].start_s if index < len(self._bouts) else math.inf

    def take_before(self, stop_s: float) -> list[Bout]:
        return _take_before(self._bouts, stop_s)

    def _keep(self, runs: list[Bout]) -> None:
        if not runs:
            return
        bouts = [run for run in runs if run.windows >= self._min_windows]
        if self._merge_gap_s is None:
            self._bouts += bouts
        else:
            self._bouts[-1:] = merge_bouts(self._bouts[-1:] + bouts, self._merge_gap_s)


class _SeriesCalls:
    """Finds one label's calls in a series, and holds them for their files and for their bouts."""

    def __init__(self, manifest: Manifest, rules: CallRules) -> None:
        self._steps_per_s = manifest.features.steps_per_s
        self._tracker_from = partial(CallTracker, rules, manifest.rules.threshold, self._steps_per_s)
        self._tracker = self._tracker_from(0)
        self._calls: list[Call] = []
        self._has_ended = False
        self.held = HeldCalls()
        self.next_s = 0

    @property
    def settled_s(self) -> float:
        return math.inf if self._has_ended else self._tracker.settled_s

    def push(self, first_s: int, steps: Floats) -> None:
        """Take whole seconds. Any that came before are passed over, and no call spans missing ones."""
        if first_s > self.next_s:
            self._keep(self._tracker.close())
            self._tracker = self._tracker_from(first_s)
            self.next_s = first_s
        new_steps = steps[(self.next_s - first_s) * self._steps_per_s :]
        self._keep(self._tracker.push(new_steps))
        self.next_s += len(new_steps) // self._steps_per_s

    def end(self) -> None:
        self._keep(self._tracker.close())
        self._has_ended = True

    def take_before(self, stop_s: float) -> list[Call]:
        return _take_before(self._calls, stop_s)

    def _keep(self, calls: list[Call]) -> None:
        self._calls += calls
        self.held.add(calls)


def _take_before(held: list[Found], stop_s: float) -> list[Found]:
    """Hand out the bouts or calls that start before this time, which must be settled."""
    count = bisect_left(held, stop_s, key=lambda found: found.start_s)
    taken = held[:count]
    del held[:count]
    return taken


class _SeriesCoverage:
    """Tells which seconds of a series' files lie under a window. A window can reach into the next files."""

    def __init__(self, window_s: int) -> None:
        self._window_s = window_s
        self._covered_until_s = 0

    def spans(self, seconds: range, counts: Flags) -> list[range]:
        """The covered spans of the next file's `seconds`. `counts` says which of its windows count."""
        spans = [range(seconds.start, self._covered_until_s)]
        for run in _runs(counts):
            start_s = seconds.start + run.start
            stop_s = seconds.start + run.stop - 1 + self._window_s
            if start_s <= spans[-1].stop:
                start_s = spans.pop().start
            spans.append(range(start_s, stop_s))
        self._covered_until_s = spans[-1].stop
        within_file = [range(span.start, min(span.stop, seconds.stop)) for span in spans]
        return [span for span in within_file if span]


@cache
def _any_run(threshold: float) -> BoutRules:
    return BoutRules(threshold, min_windows=1)


def _runs(flags: Flags) -> list[range]:
    """The indices of each run of true values."""
    true_count = np.count_nonzero(flags)
    if true_count == 0:
        return []
    if true_count == len(flags):
        return [range(true_count)]
    edges = np.flatnonzero(np.diff(flags, prepend=False, append=False)).tolist()
    return [range(start, stop) for start, stop in zip(edges[::2], edges[1::2], strict=True)]
