"""Take a source's events, and keep what they hold: bouts, their calls and clips, and effort."""

import math
import os
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

from eso_edge.bundle.manifest import Manifest
from eso_edge.bundle.summary import unheard_bands_notice
from eso_edge.core.bouts import Bout
from eso_edge.core.calls import Call, HeldCalls
from eso_edge.core.steps import LIVE_BATCH_S, lag_s
from eso_edge.core.stream import LabelModel, Result, StreamGroup
from eso_edge.detector import Detector
from eso_edge.formats.rows import scored_channel
from eso_edge.recorder.capture.events import Block, Gap, SourceEvent, Started
from eso_edge.recorder.capture.pcm import PcmFormat, Samples, select_channel
from eso_edge.recorder.clips.background import BackgroundRecorder
from eso_edge.recorder.clips.cutter import ClipCutter, OpenClip
from eso_edge.recorder.clips.folder import ClipFolder, FreeBytes
from eso_edge.recorder.clips.retention import ClipContent
from eso_edge.recorder.clock import ClockChange, UtcClock
from eso_edge.recorder.config.file import Config
from eso_edge.recorder.config.models import shortest_bout_s
from eso_edge.recorder.daemon.condition import Condition
from eso_edge.recorder.daemon.effort import DeadTime, EffortLog
from eso_edge.recorder.daemon.memory import release_freed_memory
from eso_edge.recorder.daemon.teacher_budget import BudgetedTeacher
from eso_edge.recorder.log import log
from eso_edge.store.card.rows import BoutRow
from eso_edge.store.card.writer import Store
from eso_edge.store.folders import CLIPS_FOLDER
from eso_edge.store.records import Cause, calls_to_json

_MAX_UNSAVED_WINDOWS = 10
_MAX_CALLS_WRITTEN_PER_S = 10
_MAX_DRIFT_WITHIN_A_SPAN_S = 2.0
_MAX_LABEL_IN_NAME = 40


@dataclass
class _LabelState:
    """What one label has open in the present stretch."""

    manifest: Manifest
    model: LabelModel
    row: BoutRow | None = None
    clip: OpenClip | None = None
    calls: HeldCalls = field(default_factory=HeldCalls)
    saved_calls: int = 0
    """How many calls the open bout had when it was last saved."""
    ended: list[tuple[Bout, BoutRow]] = field(default_factory=list)
    """Bouts that have ended, but stay open until their last call has."""
    unchecked_s: list[float] = field(default_factory=list)
    """The latest seconds that were for the teacher, but for which it had no time."""

    def forget_unchecked_before(self, time_s: float) -> None:
        del self.unchecked_s[: bisect_left(self.unchecked_s, time_s)]

    def is_due_for_saving(self, bout: Bout) -> bool:
        """An open bout is saved when it has grown by a tenth, or by `_MAX_UNSAVED_WINDOWS` if that is less.

        Each save writes all its calls, so a chorus that lasts all night waits longer, to spare the card.
        """
        saved_windows = self.row.windows if self.row else 0
        longest_wait = max(_MAX_UNSAVED_WINDOWS, self.saved_calls / _MAX_CALLS_WRITTEN_PER_S)
        return bout.windows - saved_windows >= min(longest_wait, saved_windows / 10)

    def was_checked(self, bout: Bout) -> bool | None:
        if self.model.second_opinion is None:
            return None
        # Below the candidates' own limit, a window can be positive without the teacher being asked.
        is_of_candidates = self.model.rules.threshold >= self.model.second_opinion.candidate_above
        return is_of_candidates and not any(
            bout.start_s <= second < bout.end_s for second in self.unchecked_s
        )


class BoutRecorder:
    """The one consumer of a source. It owns the models' streams, the clips and the effort.

    A `Gap` ends every stream and completes every clip, so no bout spans one.
    """

    # Set by the first `Started`.
    _pcm: PcmFormat
    _streams: StreamGroup

    def __init__(
        self,
        config: Config,
        detectors: Sequence[Detector],
        store: Store,
        clock: UtcClock,
        condition: Condition,
        free_bytes: FreeBytes,
    ) -> None:
        self._config = config
        self._detectors = detectors
        self._models = [detector.model for detector in detectors]
        self.teacher = None
        if config.teacher:
            loaded = next(model.teacher for model in self._models if model.teacher)
            self.teacher = BudgetedTeacher(loaded, config.teacher.budget)
            self._models = [replace(model, teacher=model.teacher and self.teacher) for model in self._models]
        self._store = store
        self._clock = clock
        self._condition = condition
        self._effort = EffortLog(store, clock, config.recorder, condition.since_s)
        self.dead_time = DeadTime(self._effort, condition)
        clip_folder = ClipFolder(
            config.data_dir / CLIPS_FOLDER,
            budget_mb=config.clips.budget_mb,
            keep_free_mb=config.clips.keep_free_mb,
            keep_best=config.clips.keep_best,
            zone=config.zone,
            free_bytes=free_bytes,
        )
        self._known_after_s = max(map(_known_after_s, detectors))
        self.clips = ClipCutter(clip_folder, config.clips, delay_s=self._known_after_s)
        self.cutters = [self.clips]
        self._background = None
        if config.background:
            self._background = BackgroundRecorder(config, config.background, free_bytes)
            self.cutters.append(self._background.cutter)
        self._labels: list[_LabelState] = []
        self._origin_s = 0.0
        self._frames = 0
        self.latest_samples: Samples | None = None
        """The last block, while a stretch lasts."""

    def next_score_s(self) -> float:
        """How long the stretch must be before any model scores again."""
        return self._streams.next_score_s

    def handle(self, event: SourceEvent) -> None:
        match event:
            case Started():
                self._begin_stretch(event)
            case Block():
                self._score(event)
            case Gap():
                self._end_stretch()
                self._change_cause(event.at_s, event.cause, event.detail)

    def write_clips(self) -> None:
        for cutter in self.cutters:
            cutter.write()

    def prepare_commit(self, reached_s: float) -> None:
        """Record the effort as far as this, and see that the database has room."""
        self._effort.save(reached_s)
        for cutter in self.cutters:
            cutter.folder.make_room()

    def follow_clock(self, change: ClockChange, reached_s: float) -> None:
        """A clock that was not synchronised was wrong by its step, so the rows that it gave are corrected."""
        if change.was_synced:
            self._store.confirm_clock()
            self.clips.folder.confirm_clock()
        elif change.step_s:
            self._store.correct_clock(change.step_s)
            self._effort.correct_clock(change.step_s)
            self.clips.folder.correct_clock(change.step_s)
            for label in self._labels:
                label.row = label.row and label.row.corrected(change.step_s)
                label.ended = [(bout, row.corrected(change.step_s)) for bout, row in label.ended]
        self._effort.split(reached_s, reached_s)
        if change.step_s:
            outcome = "earlier times stay" if change.was_synced else "this run's earlier times are corrected"
            log(f"the clock was set by {change.step_s:+,.1f} s; {outcome}")

    def _change_cause(self, at_s: float, cause: Cause, detail: str) -> None:
        self._effort.change(at_s, cause, detail)
        self._condition.change(at_s, cause, detail)

    def _begin_stretch(self, started: Started) -> None:
        if not self._labels or started.pcm != self._pcm:
            self._open_streams(started.pcm)
        self._origin_s = started.at_s
        self._frames = 0
        for cutter in self.cutters:
            cutter.begin(started.pcm.rate_hz)
        detail = f"{started.source_name}, {started.pcm}"
        self.dead_time.begin(detail)
        self._change_cause(started.at_s, Cause.LISTENING, detail)

    def _open_streams(self, pcm: PcmFormat) -> None:
        self._pcm = pcm
        self._streams = StreamGroup(self._models, pcm.rate_hz, pcm.bits, bouts_only=True)
        self._labels = [_LabelState(detector.manifest, detector.model) for detector in self._detectors]
        for label in self._labels:
            if notice := unheard_bands_notice(label.manifest, pcm.rate_hz):
                log(f"{label.manifest.label}: {notice}")
        release_freed_memory()

    def _score(self, block: Block) -> None:
        from_s = self._frames / self._pcm.rate_hz
        if abs(block.origin_s - self._origin_s) > _MAX_DRIFT_WITHIN_A_SPAN_S:
            self._effort.split(self._origin_s + from_s, block.origin_s + from_s)
        self._origin_s = block.origin_s
        samples = select_channel(block.samples, self._config.source.channel)
        self.latest_samples = samples
        self._frames += len(samples)
        for cutter in self.cutters:
            cutter.push(samples)
        if self._background:
            to_s = self._frames / self._pcm.rate_hz
            self._background.start_if_due(self._clock.utc(self._origin_s), from_s, to_s)
        if self.teacher:
            self.teacher.earn(len(samples) / self._pcm.rate_hz)
        streams = self._streams
        self._keep(streams.push(samples), streams.unjudged_s, streams.calls_settled_s)

    def _end_stretch(self) -> None:
        if self.latest_samples is None:
            return
        self.latest_samples = None
        self._keep(self._streams.end(), unjudged_s=0, calls_settled_s=[math.inf] * len(self._labels))
        self._labels = [_LabelState(label.manifest, label.model) for label in self._labels]
        for cutter in self.cutters:
            cutter.end()

    def _keep(self, results: list[Result], unjudged_s: float, calls_settled_s: list[float]) -> None:
        """The last `unjudged_s` of the audio have yet to be found live or dead."""
        # All models hear the same samples, so the first speaks for the signal.
        judged_s = math.floor(self._frames / self._pcm.rate_hz - unjudged_s)
        self.dead_time.follow(self._origin_s, results[0].dead_seconds, judged_s)
        by_label = zip(self._labels, results, self._streams.open_bouts, calls_settled_s, strict=True)
        for label, result, growing, settled_s in by_label:
            label.calls.add(result.calls)
            label.unchecked_s += result.unchecked_seconds
            for bout in result.bouts:
                self._end_bout(label, bout, settled_s)
            while label.ended and label.ended[0][0].end_s <= settled_s:
                bout, row = label.ended.pop(0)
                self._put(label, replace(row, state="closed"), bout, label.calls.take_for(bout))
            if label.unchecked_s:
                label.forget_unchecked_before(growing.start_s if growing else judged_s - self._known_after_s)
            if growing:
                if label.is_due_for_saving(growing):
                    self._put_open(label, self._grown_row(label, growing), growing)
            elif not label.ended and result.calls:
                # A run of windows that is too short for a bout leaves calls that no bout will take.
                label.calls.take_before(result.calls[-1].trigger_s - self._known_after_s)

    def _end_bout(self, label: _LabelState, bout: Bout, calls_settled_s: float) -> None:
        row = self._grown_row(label, bout)
        label.ended.append((bout, row))
        if bout.end_s > calls_settled_s:
            self._put_open(label, row, bout)
        if label.clip:
            self.clips.close(label.clip, bout.end_s)
        label.row = None
        label.clip = None

    def _grown_row(self, label: _LabelState, bout: Bout) -> BoutRow:
        row = replace(
            label.row or self._open_bout(label, bout),
            duration_s=bout.end_s - bout.start_s,
            windows=bout.windows,
            max_probability=bout.max_probability,
            mean_probability=bout.mean_probability,
            peak_s=bout.peak_s,
            checked=label.was_checked(bout),
        )
        label.row = row
        if label.clip:
            self.clips.describe(label.clip, ClipContent(row.start_utc, row.label, row.max_probability))
        return row

    def _put_open(self, label: _LabelState, row: BoutRow, bout: Bout) -> None:
        calls = list(label.calls.within(bout))
        label.saved_calls = len(calls)
        self._put(label, row, bout, calls)

    def _put(self, label: _LabelState, row: BoutRow, bout: Bout, calls: Iterable[Call]) -> None:
        if label.manifest.call_rules:
            row = replace(row, calls_json=calls_to_json(calls, bout.start_s))
        self._store.put(row, is_urgent=True)

    def _open_bout(self, label: _LabelState, bout: Bout) -> BoutRow:
        manifest = label.manifest
        bout_id = os.urandom(8).hex()
        start_utc = round(self._clock.utc(self._origin_s + bout.start_s), 3)
        title = f"{manifest.label[:_MAX_LABEL_IN_NAME]}_{bout_id}"
        clip = self.clips.open(bout.start_s, title, ClipContent(start_utc, manifest.label, score=0))
        label.clip = clip
        return BoutRow(
            start_utc=start_utc,
            id=bout_id,
            duration_s=0,
            windows=0,
            max_probability=0,
            mean_probability=0,
            label=manifest.label,
            model=manifest.model_id,
            recorder=self._config.recorder,
            channel=scored_channel(self._config.source.channel, self._pcm.channels),
            clock_synced=self._clock.is_synced,
            state="open",
            stream_s=bout.start_s,
            clip=clip.name if clip else None,
            clip_start_s=bout.start_s - clip.first_frame / self._pcm.rate_hz if clip else None,
        )


def _known_after_s(detector: Detector) -> int:
    """How long after its start a bout is known, at the latest."""
    features = detector.manifest.features
    streaming_delay_s = lag_s(features) + LIVE_BATCH_S - 1 if features.steps else 0
    return shortest_bout_s(detector) + streaming_delay_s
