"""Apply the bout rules to scored files, and collect all that there is to say about each."""

import math
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import tzinfo
from pathlib import Path
from typing import Literal

import numpy as np

from eso_edge.audio.reader import STANDARD_INPUT
from eso_edge.bundle.manifest import Manifest
from eso_edge.bundle.summary import unheard_bands_notice
from eso_edge.core.bouts import Bout
from eso_edge.core.mel import heard_range_hz
from eso_edge.formats.rows import Detection, Source
from eso_edge.replay.headers import RecordingHeader
from eso_edge.replay.scored import ScoredRecording, StreamWindows
from eso_edge.replay.series_bouts import SeriesBouts, SeriesCoverage
from eso_edge.scorer import dead_time_notice, no_window_notice

RecordingStatus = Literal["ok", "too short", "dead", "damaged", "failed", "skipped"]


class ReplayModel:
    """One of a run's models, with the rules that the user asked for."""

    def __init__(self, manifest: Manifest, merge_gap_s: float | None) -> None:
        self.manifest = manifest
        self.merge_gap_s = merge_gap_s
        self.window_s = manifest.features.window_s
        self.shortest_bout_s = self.window_s + manifest.rules.min_windows - 1
        self.band_hz = heard_range_hz(manifest.features)
        self.model_id = manifest.model_id
        if merge_gap_s is not None:
            self.model_id += f"-gap{merge_gap_s:g}"


@dataclass(frozen=True, slots=True)
class ModelEffort:
    """How far one model could listen to one file."""

    status: RecordingStatus
    scored_s: int
    """The seconds that lie under a window."""
    live_spans: list[range]
    """The seconds of the file's series that lie in this file, and under a window without dead audio."""

    @property
    def live_s(self) -> int:
        return sum(map(len, self.live_spans))


@dataclass(frozen=True, slots=True)
class RecordingResult:
    """Everything known about one file."""

    scored: ScoredRecording
    source: Source
    detections: list[Detection]
    """The bouts that start in this file, in order. They may end in a later one."""
    efforts: list[ModelEffort]
    """For each model."""
    notices: list[str]

    @property
    def header(self) -> RecordingHeader:
        return self.scored.header


@dataclass(frozen=True, slots=True)
class StreamBouts:
    """The latest bouts of a pipe that is still open. Its `RecordingResult` will repeat them."""

    source: Source
    """With a length of 0, as that is not known yet."""
    detections: list[Detection]


def find_results(
    scored_files: Iterable[ScoredRecording | StreamWindows],
    models: Sequence[ReplayModel],
    shown_zone: tzinfo | None,
) -> Iterator[RecordingResult | StreamBouts]:
    """Give each file's result as soon as no later file of its series can change it."""
    series = _SeriesResults(models, shown_zone)
    for scored in scored_files:
        if isinstance(scored, StreamWindows):
            yield series.add_stream_windows(scored)
            continue
        yield from series.add(scored)
        if scored.header.ends_series:
            series = _SeriesResults(models, shown_zone)


class _SeriesResults:
    """Takes the files of one series in order, and holds each until the bouts that start in it have ended."""

    def __init__(self, models: Sequence[ReplayModel], shown_zone: tzinfo | None) -> None:
        self._models = models
        self._shown_zone = shown_zone
        self._bouts = [SeriesBouts(model.manifest, model.merge_gap_s) for model in models]
        self._scored_coverage = [SeriesCoverage(model.window_s) for model in models]
        self._live_coverage = [SeriesCoverage(model.window_s) for model in models]
        self._waiting: deque[ScoredRecording] = deque()
        self._stream_detections: list[Detection] = []

    def add_stream_windows(self, windows: StreamWindows) -> StreamBouts:
        for bouts, probabilities in zip(self._bouts, windows.probabilities, strict=True):
            bouts.push(bouts.next_window_s, probabilities)
        detections = self._take_detections(windows.header, self._settled_s())
        self._stream_detections += detections
        return StreamBouts(self._source(windows.header, frames=0), detections)

    def add(self, scored: ScoredRecording) -> Iterator[RecordingResult]:
        header = scored.header
        for bouts, probabilities in zip(self._bouts, scored.probabilities, strict=False):
            already_pushed = int(bouts.next_window_s) if header.stream else 0
            bouts.push(header.first_window_s + already_pushed, probabilities[already_pushed:])
        if header.ends_series:
            for bouts in self._bouts:
                bouts.end()
        self._waiting.append(scored)
        settled_s = self._settled_s()
        while self._waiting and _seconds_in(self._waiting[0]).stop <= settled_s:
            yield self._result(self._waiting.popleft())

    def _settled_s(self) -> float:
        return min([bouts.settled_s for bouts in self._bouts])

    def _result(self, scored: ScoredRecording) -> RecordingResult:
        header = scored.header
        source = self._source(header, scored.frames)
        if header.error:
            status: RecordingStatus = "skipped" if header.is_skipped else "failed"
            efforts = [ModelEffort(status, scored_s=0, live_spans=[]) for _ in self._models]
            return RecordingResult(scored, source, detections=[], efforts=efforts, notices=[])
        seconds = _seconds_in(scored)
        detections = self._take_detections(header, math.inf if header.ends_series else seconds.stop)
        return RecordingResult(
            scored=scored,
            source=source,
            detections=self._stream_detections + detections,
            efforts=[self._effort(index, scored, seconds) for index in range(len(self._models))],
            notices=self._notices(scored),
        )

    def _source(self, header: RecordingHeader, frames: int) -> Source:
        return Source(
            file=header.name,
            duration_s=frames / header.rate_hz if frames else 0.0,
            rate_hz=header.rate_hz,
            start_time=header.origin.start_time,
            recorder=header.origin.recorder,
            channel=header.channel,
            path=None if header.name == STANDARD_INPUT else Path(header.name),
            shown_zone=self._shown_zone,
        )

    def _take_detections(self, header: RecordingHeader, stop_s: float) -> list[Detection]:
        detections = [
            Detection(_in_file(bout, header), model.manifest.label, model.model_id, model.band_hz)
            for model, bouts in zip(self._models, self._bouts, strict=True)
            for bout in bouts.take_before(stop_s)
        ]
        detections.sort(key=lambda detection: detection.bout.start_s)
        return detections

    def _effort(self, index: int, scored: ScoredRecording, seconds: range) -> ModelEffort:
        has_score = np.isfinite(scored.probabilities[index])
        scored_spans = self._scored_coverage[index].spans(seconds, has_score)
        live_spans = self._live_coverage[index].spans(seconds, has_score & ~scored.dead[index])
        status: RecordingStatus = "ok"
        if scored.damage:
            status = "damaged"
        elif scored_spans and not live_spans:
            status = "dead"
        elif scored.series_frames < self._models[index].shortest_bout_s * scored.header.rate_hz:
            status = "too short"
        return ModelEffort(status, scored_s=sum(map(len, scored_spans)), live_spans=live_spans)

    def _notices(self, scored: ScoredRecording) -> list[str]:
        header = scored.header
        notices = list(header.notices)
        if header.origin.notice:
            notices.append(header.origin.notice)
        for model in self._models:
            if unheard := unheard_bands_notice(model.manifest, header.rate_hz):
                notices.append(unheard)
            if scored.series_frames < model.window_s * header.rate_hz and not scored.damage:
                notices.append(no_window_notice(model.window_s))
        if scored.dead_s:
            notices.append(dead_time_notice(scored.dead_s))
        return list(dict.fromkeys(notices))


def _seconds_in(scored: ScoredRecording) -> range:
    """The whole seconds of its series that start in this file."""
    header = scored.header
    return range(header.first_window_s, header.next_whole_second(header.offset_frames + scored.frames))


def _in_file(bout: Bout, header: RecordingHeader) -> Bout:
    """The same bout, with times that count from the start of the file and not of its series."""
    if not header.offset_frames:
        return bout
    start_s = header.seconds_into_file(bout.start_s)
    end_s = header.seconds_into_file(bout.end_s)
    return replace(bout, start_s=start_s, end_s=end_s)
