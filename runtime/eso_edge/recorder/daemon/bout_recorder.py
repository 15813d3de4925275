"""Take a source's events, and keep what they hold: bouts, clips and effort."""

import math
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace

from eso_edge.bundle.summary import unheard_bands_notice
from eso_edge.core.bouts import Bout
from eso_edge.core.stream import Result, Stream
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
from eso_edge.recorder.log import log
from eso_edge.store.card.rows import BoutRow
from eso_edge.store.card.writer import Store
from eso_edge.store.folders import CLIPS_FOLDER
from eso_edge.store.records import Cause

# An open bout is saved each time it has grown by a tenth, and at least this often.
_MAX_UNSAVED_WINDOWS = 10
_MAX_DRIFT_WITHIN_A_SPAN_S = 2.0
_MAX_LABEL_IN_NAME = 40


@dataclass
class _ModelStream:
    """One model's stream, and the bout that it has open."""

    detector: Detector
    stream: Stream
    row: BoutRow | None = None
    clip: OpenClip | None = None


class BoutRecorder:
    """The one consumer of a source. It owns the models' streams, the clips and the effort.

    A `Gap` ends every stream and completes every clip, so no bout spans one.
    """

    _pcm: PcmFormat  # Set by the first `Started`.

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
        known_after_s = max(shortest_bout_s(detector) for detector in detectors)
        self.clips = ClipCutter(clip_folder, config.clips, delay_s=known_after_s)
        self.cutters = [self.clips]
        self._background = None
        if config.background:
            self._background = BackgroundRecorder(config, config.background, free_bytes)
            self.cutters.append(self._background.cutter)
        self._models: list[_ModelStream] = []
        self._origin_s = 0.0
        self._frames = 0
        self.latest_samples: Samples | None = None
        """The last block, while a stretch lasts."""

    def next_score_s(self) -> float:
        """How long the stretch must be before any model scores again."""
        return min(model.stream.next_score_s for model in self._models)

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
            for model in self._models:
                if model.row:
                    model.row = model.row.corrected(change.step_s)
        self._effort.split(reached_s, reached_s)
        if change.step_s:
            outcome = "earlier times stay" if change.was_synced else "this run's earlier times are corrected"
            log(f"the clock was set by {change.step_s:+,.1f} s; {outcome}")

    def _change_cause(self, at_s: float, cause: Cause, detail: str) -> None:
        self._effort.change(at_s, cause, detail)
        self._condition.change(at_s, cause, detail)

    def _begin_stretch(self, started: Started) -> None:
        if not self._models or started.pcm != self._pcm:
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
        self._models = []
        for detector in self._detectors:
            stream = detector.stream(pcm.rate_hz, bits=pcm.bits, bouts_only=True)
            self._models.append(_ModelStream(detector, stream))
            if notice := unheard_bands_notice(detector.manifest, pcm.rate_hz):
                log(f"{detector.manifest.label}: {notice}")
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
        for model in self._models:
            self._keep(model, model.stream.push(samples), unjudged_s=model.stream.lookahead_s)

    def _end_stretch(self) -> None:
        if self.latest_samples is None:
            return
        self.latest_samples = None
        for model in self._models:
            self._keep(model, model.stream.end(), unjudged_s=0)
        for cutter in self.cutters:
            cutter.end()

    def _keep(self, model: _ModelStream, result: Result, unjudged_s: float) -> None:
        """The last `unjudged_s` of the audio have yet to be found live or dead."""
        # All models hear the same samples, so the first speaks for the signal.
        if model is self._models[0]:
            judged_s = math.floor(self._frames / self._pcm.rate_hz - unjudged_s)
            self.dead_time.follow(self._origin_s, result.dead_seconds, judged_s)
        for bout in result.bouts:
            self._save(model, bout, "closed")
            if model.clip:
                self.clips.close(model.clip, bout.end_s)
            model.row = None
            model.clip = None
        if growing := model.stream.open_bout:
            saved_windows = model.row.windows if model.row else 0
            unsaved_windows = growing.windows - saved_windows
            if unsaved_windows >= min(_MAX_UNSAVED_WINDOWS, saved_windows / 10):
                self._save(model, growing, "open")

    def _save(self, model: _ModelStream, bout: Bout, state: str) -> None:
        row = replace(
            model.row or self._open_bout(model, bout),
            duration_s=bout.end_s - bout.start_s,
            windows=bout.windows,
            max_probability=bout.max_probability,
            mean_probability=bout.mean_probability,
            state=state,
        )
        model.row = row
        self._store.put(row, is_urgent=True)
        if model.clip:
            self.clips.describe(model.clip, ClipContent(row.start_utc, row.label, row.max_probability))

    def _open_bout(self, model: _ModelStream, bout: Bout) -> BoutRow:
        manifest = model.detector.manifest
        bout_id = os.urandom(8).hex()
        start_utc = round(self._clock.utc(self._origin_s + bout.start_s), 3)
        title = f"{manifest.label[:_MAX_LABEL_IN_NAME]}_{bout_id}"
        clip = self.clips.open(bout.start_s, title, ClipContent(start_utc, manifest.label, score=0))
        model.clip = clip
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
