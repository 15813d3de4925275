"""The `listen` loop. One thread reads, scores and writes, and sleeps for as long as it can."""

import json
import os
import select
import time
from contextlib import closing
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

from eso_edge.recorder.capture.clock import Clock, steady_s
from eso_edge.recorder.capture.opener import Opener
from eso_edge.recorder.capture.pcm import levels_dbfs
from eso_edge.recorder.capture.source import Listener
from eso_edge.recorder.clips.cutter import Clipper
from eso_edge.recorder.clips.folder import ClipFolder, free_bytes
from eso_edge.recorder.config.file import Config
from eso_edge.recorder.config.models import device_of, highest_rate_hz, load_detectors
from eso_edge.recorder.daemon.bout_recorder import BoutRecorder
from eso_edge.recorder.daemon.effort import Effort
from eso_edge.recorder.daemon.footprint import FootprintLog
from eso_edge.recorder.daemon.memory import release_startup_memory
from eso_edge.recorder.daemon.notify import Notifier
from eso_edge.recorder.daemon.wakeup import Wakeup
from eso_edge.recorder.log import log
from eso_edge.recorder.status.state import DaemonState
from eso_edge.recorder.status.status_socket import StatusSocket
from eso_edge.store.rows import CLIPS_FOLDER, Cause, Footprint, StoredModel
from eso_edge.store.writer import Store
from eso_edge.times import utc_text

if TYPE_CHECKING:
    from eso_edge.recorder.sending.dispatch import Dispatch

CHECKPOINT_S = 60.0
_BETWEEN_COMMITS_S, _BETWEEN_FAILURES_S, _BETWEEN_TRIALS_S = 0.1, 5.0, 1.0
_LONGEST_SLEEP_S = 5.0


class Daemon:
    """`folder` is the config's, in which a source command runs."""

    def __init__(self, config: Config, folder: Path, alarm: Wakeup) -> None:
        self._alarm, self._config, self._timetable = alarm, config, config.timetable()
        self._notifier, self._clock = Notifier(), Clock()
        device = device_of(config, folder)
        release_startup_memory()
        detectors = load_detectors(config, device)
        release_startup_memory()
        self._dispatch: Dispatch | None = None
        self._link = StatusSocket(config.data_dir)
        manifests = [detector.manifest for detector in detectors]
        models = [StoredModel(m.model_id, m.label, json.dumps(asdict(m.features))) for m in manifests]
        self._shelf = ClipFolder(config.data_dir / CLIPS_FOLDER, config.clips)
        self.store = Store(config.data_dir, models, config.send.destinations, alarm.stopping, log=log)
        if config.send.destinations:
            from eso_edge.recorder.sending import dispatch

            self._dispatch = dispatch.Dispatch(config, self.store, self._state, alarm.set)
        self._started_s = steady_s()
        self._effort = Effort(self.store, self._clock, config.recorder, self._started_s)
        delay_s = max(each.features.window_s + each.rules.min_windows for each in manifests)
        self._clipper = Clipper(self._shelf, config.clips, delay_s)
        self._hearing = BoutRecorder(config, detectors, self.store, self._effort, self._clipper, self._clock)
        opener = Opener(config.source, folder, highest_rate_hz(detectors), alarm.stopping)
        self._listener = Listener(
            config.source, opener, self._hearing, self._clipper, self._effort, alarm.stopping
        )
        self._footprints = FootprintLog(config, device, self._clock)
        self._footprint: Footprint | None = None
        self._ram_budget_mb = device.ram_budget_mb
        self._committed_s = self._next_commit_s = 0.0

    def run(self, once: bool = False) -> bool:
        """Listen until stopped, or with `once` until the source ends. False if something went wrong."""
        with closing(self._link), closing(self.store):
            self._commit()
            self._notifier.send("READY=1")
            try:
                while not self._alarm.stopping() and not (once and self._listener.has_ended):
                    self._sleep_until(self._step(), is_last=once and self._listener.has_ended)
            finally:
                self._notifier.send("STOPPING=1")
                self._listener.pause(Cause.STOPPED)
                self._commit()
        return not self.store.error and not (once and self._listener.has_failed)

    def _step(self) -> float:
        """Do all that is due, and say when the next thing is."""
        if self._clock.has_changed():
            reached_s = self._listener.reached_s()
            self._effort.split(reached_s, reached_s)
        due_s = self._listen()
        now_s = steady_s()
        if now_s >= self._footprints.due_s and (footprint := self._footprints.step(now_s)):
            self._footprint = footprint
            if not self.store.is_full:
                self.store.put(footprint, is_urgent=True)
        if self._dispatch:
            due_s = min(due_s, self._dispatch.collect(now_s))
        if now_s >= self._commit_due_s():
            self._commit()
        if self._dispatch:
            self._dispatch.hand_out()
        # After the commit, since a clip can keep a slow card busy.
        self._clipper.write()
        if now_s >= self._notifier.due_s:
            self._notifier.beat(now_s, Cause(self._effort.span.cause).value)
        return min(due_s, self._commit_due_s(), self._footprints.due_s, self._notifier.due_s)

    def _listen(self) -> float:
        now_s = steady_s()
        utc = self._clock.utc(now_s)
        is_scheduled, until_utc = self._timetable.at(utc)
        changes_s = now_s + min(until_utc - utc, _LONGEST_SLEEP_S)
        if is_scheduled and not self.store.is_full:
            self._listener.step()
            return min(changes_s, self._listener.due_s)
        self._listener.pause(Cause.UNWRITABLE if is_scheduled else Cause.SCHEDULE)
        return changes_s

    def _commit_due_s(self) -> float:
        is_pressing = self.store.is_urgent or self.store.error
        return self._next_commit_s if is_pressing else self._committed_s + CHECKPOINT_S

    def _commit(self) -> None:
        self._effort.save(self._listener.reached_s())
        self._shelf.make_room()
        pause_s = _BETWEEN_COMMITS_S if self.store.commit() else _BETWEEN_FAILURES_S
        self._committed_s = steady_s()
        self._next_commit_s = self._committed_s + pause_s

    def _sleep_until(self, due_s: float, is_last: bool) -> None:
        fds = [self._alarm.fd, self._link.socket.fileno()]
        if self._listener.watched_fd is not None:
            fds.append(self._listener.watched_fd)
        ready, _, _ = select.select(fds, [], [], 0 if is_last else max(0, due_s - steady_s()))
        if fds[0] in ready:
            self._alarm.clear()
        if fds[1] in ready:
            self._link.answer(self._state)

    def _state(self, try_a_write: bool = False) -> DaemonState:
        if try_a_write and steady_s() - self._committed_s > _BETWEEN_TRIALS_S:
            self._commit()
        now_s, span, latest = steady_s(), self._effort.span, self._hearing.latest
        level_dbfs, peak_dbfs = (None, None) if latest is None else levels_dbfs(latest)
        free = free_bytes(self._config.data_dir)
        return DaemonState(
            recorder=self._config.recorder,
            time=utc_text(time.time()),
            clock_synced=self._clock.synced,
            pid=os.getpid(),
            uptime_s=round(now_s - self._started_s),
            state=Cause(span.cause).value,
            detail=span.detail,
            fault_before_rest=self._effort.fault_before_rest,
            recurring_fault=self._effort.recurring_fault(now_s),
            state_s=round(max(0, now_s - self._effort.since_s)),
            ahead_s=round(max(0, self._listener.reached_s() - now_s)),
            level_dbfs=level_dbfs,
            peak_dbfs=peak_dbfs,
            write_error=self.store.error,
            clip_error=self._clipper.error,
            clips_mb=round(self._shelf.used_bytes / 1e6, 1),
            free_mb=None if free is None else round(free / 1e6),
            ram_budget_mb=self._ram_budget_mb,
            footprint=self._footprint,
            send_errors=self._dispatch.errors() if self._dispatch else {},
        )
