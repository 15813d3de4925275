"""The `listen` loop. One thread reads, scores and writes, and sleeps for as long as it can."""

import math
import os
import select
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from eso_edge.detector import Detector
from eso_edge.errors import EsoEdgeError
from eso_edge.recorder.capture.events import SourceEvent
from eso_edge.recorder.capture.opener import Opener, make_opener
from eso_edge.recorder.capture.pcm import measure_levels
from eso_edge.recorder.capture.source import LiveSource, SourceState
from eso_edge.recorder.clips.folder import FreeBytes, free_bytes
from eso_edge.recorder.clock import Clock, SystemClock, UtcClock
from eso_edge.recorder.config.file import Config
from eso_edge.recorder.config.models import device_of, duty_cycle_faults, highest_rate_hz, load_detectors
from eso_edge.recorder.daemon.bout_recorder import BoutRecorder
from eso_edge.recorder.daemon.condition import Condition
from eso_edge.recorder.daemon.footprint import FootprintLog
from eso_edge.recorder.daemon.memory import map_large_blocks_apart, release_freed_memory
from eso_edge.recorder.daemon.notify import SystemdNotifier
from eso_edge.recorder.daemon.wakeup import Wakeup
from eso_edge.recorder.log import log
from eso_edge.recorder.status.state import DaemonState
from eso_edge.recorder.status.status_socket import StatusSocket
from eso_edge.store.card.writer import MAX_UNWRITTEN_ROWS, Store
from eso_edge.store.records import Cause, StoredModel
from eso_edge.store.views import bouts_with_clips
from eso_edge.times import utc_text

if TYPE_CHECKING:
    from eso_edge.recorder.sending.dispatch import Dispatch

_COMMIT_EVERY_S = 60.0
_MIN_BETWEEN_COMMITS_S = 0.1
_RETRY_COMMIT_AFTER_S = 5.0
_MIN_BETWEEN_TRIAL_WRITES_S = 1.0
_MAX_SLEEP_S = 5.0


class Daemon:
    """The recorder's main loop: read audio, score it, store bouts, answer `status`.

    `folder` is where the config lies. The arguments after `once` let a test stand in for the world.
    """

    def __init__(
        self,
        config: Config,
        folder: Path,
        wakeup: Wakeup,
        *,
        once: bool = False,
        clock: Clock | None = None,
        opener: Opener | None = None,
        free_bytes: FreeBytes = free_bytes,
        max_unwritten_rows: int = MAX_UNWRITTEN_ROWS,
        min_between_commits_s: float = _MIN_BETWEEN_COMMITS_S,
    ) -> None:
        map_large_blocks_apart()
        self._config = config
        self._wakeup = wakeup
        self._clock = clock or SystemClock()
        self._free_bytes = free_bytes
        self._min_between_commits_s = min_between_commits_s
        self._timetable = config.timetable()
        self._systemd = SystemdNotifier()
        self._device = device_of(config, folder)
        detectors = load_detectors(config, self._device)
        for fault in duty_cycle_faults(config, detectors):
            log(fault)
        self.store = Store(
            config.data_dir,
            models=_stored_models(detectors),
            destinations=config.send.destinations,
            stopping=wakeup.is_stopping,
            log=log,
            timezone=str(config.zone) if config.zone else None,
            max_unwritten_rows=max_unwritten_rows,
        )
        self._dispatch = self._start_sending()
        # This locks the data folder against a second daemon, so nothing above may write to the folder.
        self._status_socket = StatusSocket(config.data_dir)
        self._started_s = self._clock.steady_s()
        self._utc_clock = UtcClock(self._clock)
        self._condition = Condition(self._clock)
        self._recorder = BoutRecorder(
            config, detectors, self.store, self._utc_clock, self._condition, free_bytes
        )
        # A database that cannot be read is set aside by the first commit.
        with suppress(EsoEdgeError):
            self._recorder.clips.folder.read_scores(partial(bouts_with_clips, config.data_dir))
        opener = opener or make_opener(config.source, folder, highest_rate_hz(detectors), wakeup.is_stopping)
        self._source = LiveSource(
            opener,
            self._clock,
            config.source.stall_s,
            once=once,
            wanted_s=self._recorder.next_score_s,
            is_stopping=wakeup.is_stopping,
        )
        self._footprints = FootprintLog(config, self._device, self._utc_clock, self._started_s)
        self._committed_s = 0.0
        release_freed_memory()

    def run(self) -> bool:
        """Listen until stopped, or with `once` until the source ends. False if something went wrong."""
        with self.running():
            while not self._wakeup.is_stopping():
                due_s = self.step()
                if self._source.state is SourceState.ENDED:
                    break
                self._sleep_until(due_s)
            has_failed = self._source.has_failed
        return not has_failed and not self.store.error

    @contextmanager
    def running(self) -> Iterator[None]:
        """Start, and afterwards close the open bouts and stop. Call `step` in between."""
        with closing(self._status_socket), closing(self.store):
            self._commit()
            self._systemd.send("READY=1")
            try:
                yield
            finally:
                self._systemd.send("STOPPING=1")
                self._consume(self._source.pause(Cause.STOPPED))
                self._commit()
                if self._recorder.teacher:
                    self._recorder.teacher.report()

    def step(self) -> float:
        """Do all that is due, and give the steady time at which the next thing is."""
        if change := self._utc_clock.check():
            self._recorder.follow_clock(change, self._source.reached_s())
        due_s = self._listen()
        now_s = self._clock.steady_s()
        if now_s >= self._footprints.due_s:
            footprint = self._footprints.step(now_s)
            if footprint and not self.store.is_full:
                self.store.put(footprint, is_urgent=True)
        if self._dispatch:
            due_s = min(due_s, self._dispatch.collect(now_s))
        if now_s >= self._commit_due_s():
            self._commit()
        if self._dispatch:
            self._dispatch.hand_out()
        # After the commit, since a clip can keep a slow card busy.
        self._recorder.write_clips()
        if now_s >= self._systemd.due_s:
            self._systemd.feed_watchdog(now_s, self._condition.cause.value)
        return min(due_s, self._commit_due_s(), self._footprints.due_s, self._systemd.due_s)

    def state(self, try_a_write: bool = False) -> DaemonState:
        """What `status` and heartbeats are told."""
        if try_a_write and self._clock.steady_s() - self._committed_s > _MIN_BETWEEN_TRIAL_WRITES_S:
            self._commit()
        now_s = self._clock.steady_s()
        samples = self._recorder.latest_samples
        levels = None if samples is None else measure_levels(samples)
        free = self._free_bytes(self._config.data_dir)
        is_scheduled, until_utc = self._timetable.at(self._utc_clock.utc(now_s))
        never_opens = not is_scheduled and until_utc == math.inf
        cutters = self._recorder.cutters
        return DaemonState(
            recorder=self._config.recorder,
            time=utc_text(self._clock.wall_utc()),
            clock_synced=self._utc_clock.is_synced,
            pid=os.getpid(),
            uptime_s=round(now_s - self._started_s),
            state=self._condition.cause.value,
            detail=self._condition.detail,
            fault_before_rest=self._condition.fault_before_rest,
            recurring_fault=self._condition.recurring_fault,
            source_fault=self._source.speed_fault or self._recorder.dead_time.fault(now_s),
            state_s=round(max(0, now_s - self._condition.since_s)),
            ahead_s=round(max(0, self._source.reached_s() - now_s)),
            next_listen_time=None if is_scheduled or never_opens else utc_text(until_utc),
            schedule_never_opens=never_opens,
            level_dbfs=levels.rms_dbfs if levels else None,
            peak_dbfs=levels.peak_dbfs if levels else None,
            write_error=self.store.error,
            clip_error=_joined(cutter.error for cutter in cutters),
            clip_notice=_joined(cutter.folder.notice for cutter in cutters),
            clips_mb=round(self._recorder.clips.folder.used_bytes / 1e6, 1),
            free_mb=None if free is None else round(free / 1e6),
            ram_budget_mb=self._device.ram_budget_mb,
            footprint=self._footprints.latest,
            send_errors=self._dispatch.errors() if self._dispatch else {},
        )

    def _start_sending(self) -> "Dispatch | None":
        if not self._config.send.destinations:
            return None
        from eso_edge.recorder.sending.dispatch import Dispatch  # TLS takes megabytes.

        return Dispatch(self._config, self.store, self.state, self._wakeup.set)

    def _listen(self) -> float:
        """Step the source or keep it paused, as the schedule and the card allow. Give when to come back."""
        now_s = self._clock.steady_s()
        now_utc = self._utc_clock.utc(now_s)
        is_scheduled, until_utc = self._timetable.at(now_utc)
        due_s = now_s + min(until_utc - now_utc, _MAX_SLEEP_S)
        if not is_scheduled:
            self._consume(self._source.pause(Cause.SCHEDULE))
        elif self.store.is_full and self.store.error:
            self._consume(self._source.pause(Cause.UNWRITABLE))
        else:
            self._consume(self._source.step())
            due_s = min(due_s, self._source.due_s)
        return due_s

    def _consume(self, events: Iterable[SourceEvent]) -> None:
        for event in events:
            self._recorder.handle(event)

    def _commit_due_s(self) -> float:
        if self.store.error:
            return self._committed_s + _RETRY_COMMIT_AFTER_S
        if self.store.is_urgent or self.store.is_full or self._condition.has_changed:
            return self._committed_s + self._min_between_commits_s
        return self._committed_s + _COMMIT_EVERY_S

    def _commit(self) -> None:
        self._recorder.prepare_commit(self._source.reached_s())
        self.store.commit()
        self._condition.has_changed = False
        self._committed_s = self._clock.steady_s()

    def _sleep_until(self, due_s: float) -> None:
        fds = [self._wakeup.fd, self._status_socket.fileno()]
        if self._source.watched_fd is not None:
            fds.append(self._source.watched_fd)
        ready, _, _ = select.select(fds, [], [], max(0, due_s - self._clock.steady_s()))
        if self._wakeup.fd in ready:
            self._wakeup.clear()
        if self._status_socket.fileno() in ready:
            self._status_socket.answer(self.state)


def _stored_models(detectors: Sequence[Detector]) -> list[StoredModel]:
    manifests = [detector.manifest for detector in detectors]
    return [StoredModel(each.model_id, each.label, each.features_json, each.facts_json) for each in manifests]


def _joined(sentences: Iterable[str | None]) -> str | None:
    return "; ".join(dict.fromkeys(sentence for sentence in sentences if sentence)) or None
