"""Score stretches of unbroken audio, and keep what they hold: bouts, clips and effort."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace

from eso_edge.core.bouts import Bout
from eso_edge.core.stream import Result, Stream
from eso_edge.detector import Detector, unheard_bands_notice
from eso_edge.formats.rows import scored_channel
from eso_edge.recorder.capture.clock import Clock
from eso_edge.recorder.capture.pace import Pace
from eso_edge.recorder.capture.pcm import PcmFormat, Samples
from eso_edge.recorder.clips.cutter import Clip, Clipper
from eso_edge.recorder.config.file import Config
from eso_edge.recorder.daemon.effort import Effort
from eso_edge.recorder.daemon.memory import release_startup_memory
from eso_edge.recorder.log import log
from eso_edge.store.rows import BoutRow, Cause
from eso_edge.store.writer import Store

_DEAD_DETAIL = "the input is silent, constant or only its last bit; check the microphone, its cable and gain"
# An open bout is saved each time it has grown by a tenth, and at least this often.
_MOST_UNSAVED_WINDOWS = 10


@dataclass
class _ModelStream:
    """One model's stream, and the bout that it has open."""

    detector: Detector
    stream: Stream
    row: BoutRow | None = None
    clip: Clip | None = None


class BoutRecorder:
    pace: Pace
    pcm: PcmFormat | None = None

    def __init__(
        self,
        config: Config,
        detectors: Sequence[Detector],
        store: Store,
        effort: Effort,
        clipper: Clipper,
        clock: Clock,
    ) -> None:
        self._config, self._detectors = config, detectors
        self._store, self._effort, self._clipper, self._clock = store, effort, clipper, clock
        self._ears: list[_ModelStream] = []
        self._source = ""
        self._is_dead = False
        self.latest: Samples | None = None
        """The last block, while a stretch lasts."""

    def begin(self, pcm: PcmFormat, pace: Pace, source: str) -> None:
        if pcm != self.pcm:
            self._ears = [
                _ModelStream(each, each.stream(pcm.rate_hz, bits=pcm.bits)) for each in self._detectors
            ]
            release_startup_memory()
            for detector in self._detectors:
                if notice := unheard_bands_notice(detector.manifest, pcm.rate_hz):
                    log(f"{detector.manifest.label}: {notice}")
        self.pcm, self.pace, self._source, self._is_dead = pcm, pace, f"{source}, {pcm}", False
        self._clipper.begin(pcm.rate_hz)
        self._effort.change(pace.origin_s, Cause.LISTENING, self._source)

    def push(self, samples: Samples) -> None:
        if channel := self._config.source.channel:
            samples = samples[:, channel - 1 : channel].copy()
        self.latest = samples
        self.pace.frames += len(samples)
        self._clipper.hear(samples)
        for ear in self._ears:
            self._keep(ear, ear.stream.push(samples))

    def end(self) -> None:
        for ear in self._ears:
            self._keep(ear, ear.stream.end())
        self.latest = None

    def _keep(self, ear: _ModelStream, result: Result) -> None:
        if not (len(result.dead) or result.bouts):
            return
        if ear is self._ears[0]:
            self._follow_signal(result, ear.detector.manifest.features.window_s)
        for bout in result.bouts:
            self._save(ear, bout, "closed")
            if ear.clip:
                self._clipper.close(ear.clip, bout.end_s)
            ear.row = ear.clip = None
        if growing := ear.stream.open_bout:
            saved = ear.row.windows if ear.row else 0
            if growing.windows - saved >= min(_MOST_UNSAVED_WINDOWS, saved / 10):
                self._save(ear, growing, "open")

    def _follow_signal(self, result: Result, window_s: int) -> None:
        for index, is_dead in enumerate(result.dead.tolist()):
            if is_dead == self._is_dead:
                continue
            self._is_dead, start_s = is_dead, float(result.start_s[index])
            if is_dead:
                # The window before was alive, so the dead second is this one's last.
                dead_from_s = start_s + window_s - 1 if start_s else 0
                self._effort.change(self.pace.origin_s + dead_from_s, Cause.DEAD, _DEAD_DETAIL)
            else:
                self._effort.change(self.pace.origin_s + start_s, Cause.LISTENING, self._source)

    def _save(self, ear: _ModelStream, bout: Bout, state: str) -> None:
        ear.row = replace(
            ear.row or self._open(ear, bout),
            duration_s=bout.end_s - bout.start_s,
            windows=bout.windows,
            max_probability=bout.max_probability,
            mean_probability=bout.mean_probability,
            state=state,
        )
        self._store.put(ear.row, is_urgent=True)

    def _open(self, ear: _ModelStream, bout: Bout) -> BoutRow:
        assert self.pcm
        manifest, bout_id = ear.detector.manifest, os.urandom(8).hex()
        start_utc = round(self._clock.utc(self.pace.origin_s + bout.start_s), 3)
        clip = ear.clip = self._clipper.open(bout.start_s, start_utc, f"{manifest.label[:40]}_{bout_id}")
        return BoutRow(
            *(start_utc, bout_id, 0, 0, 0, 0, manifest.label, manifest.model_id, self._config.recorder),
            channel=scored_channel(self._config.source.channel, self.pcm.channels),
            clock_synced=self._clock.synced,
            state="open",
            stream_s=bout.start_s,
            clip=clip.name if clip else None,
            clip_start_s=bout.start_s - clip.first_frame / self.pcm.rate_hz if clip else None,
        )
