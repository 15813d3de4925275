"""A recorder's health as another process finds it, from its daemon and its data folder."""

import shutil
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from datetime import tzinfo
from pathlib import Path
from typing import Any

from eso_edge.errors import EsoEdgeError
from eso_edge.recorder.config.file import Config
from eso_edge.recorder.status import status_socket
from eso_edge.recorder.status.diagnosis import Diagnosis, folder_notices, judge, not_listening
from eso_edge.recorder.status.state import DaemonState
from eso_edge.recorder.status.wording import local_time_text
from eso_edge.store.card.rows import OutboxCounts, Span
from eso_edge.store.records import Cause, Selection, StudyBout
from eso_edge.store.study import Study
from eso_edge.store.tables import bout_facts

NOT_RUNNING = "not running"
NO_ANSWER = "no answer"
_NULL_WITHOUT_DAEMON = ("level_dbfs", "peak_dbfs", "footprint", "clips_mb", "uptime_s", "clock_synced")


@dataclass(frozen=True)
class Health(Diagnosis):
    """The diagnosis of a recorder, and the figures beside it: for `status`, the page and the metrics."""

    recorder: str
    state: str
    """The daemon's state, or else `NOT_RUNNING` or `NO_ANSWER`."""
    detail: str
    daemon: DaemonState | None
    """None unless the daemon answered."""
    free_mb: int | None
    database_error: str | None
    bouts: dict[str, int]
    """Their number for each label."""
    last_bout: StudyBout | None
    sending: dict[str, OutboxCounts]

    @property
    def running(self) -> bool:
        return self.state != NOT_RUNNING

    def to_json(self) -> dict[str, Any]:
        """What `status --json` prints."""
        from_daemon = self.daemon.to_json() if self.daemon else dict.fromkeys(_NULL_WITHOUT_DAEMON)
        return {
            **super().to_json(),
            **from_daemon,
            "recorder": self.recorder,
            "running": self.running,
            "state": self.state,
            "detail": self.detail,
            "free_mb": self.free_mb,
            "bouts": self.bouts,
            "last_bout": bout_facts(self.last_bout) if self.last_bout else None,
            "sending": {destination: asdict(counts) for destination, counts in self.sending.items()},
        }


@dataclass(frozen=True)
class RecorderFolder:
    """A data folder, with what is known of its recorder from a config or from the folder itself."""

    data_dir: Path
    recorder: str
    zone: tzinfo | None
    """None is the system's."""
    destinations: Sequence[str] = ()

    @classmethod
    def from_config(cls, config: Config) -> "RecorderFolder":
        return cls(
            data_dir=config.data_dir,
            recorder=config.recorder,
            zone=config.zone,
            destinations=config.send.destinations,
        )


@dataclass(frozen=True)
class _DatabaseFigures:
    """What the database says, or why it cannot be read."""

    bouts: dict[str, int] = field(default_factory=dict)
    last_bout: StudyBout | None = None
    last_span: Span | None = None
    sending: dict[str, OutboxCounts] = field(default_factory=dict)
    error: str | None = None


def health_of(config: Config, timeout_s: float, try_a_write: bool = False) -> Health:
    return health_of_folder(RecorderFolder.from_config(config), timeout_s, try_a_write)


def health_of_folder(folder: RecorderFolder, timeout_s: float, try_a_write: bool = False) -> Health:
    """Ask the daemon, and read the database. With `try_a_write` the daemon commits before it answers."""
    daemon = None
    has_timed_out = False
    try:
        daemon = status_socket.ask(folder.data_dir, timeout_s, try_a_write)
    except TimeoutError:
        has_timed_out = True
    figures = _read_database(folder)

    if daemon:
        state = daemon.state
        detail = daemon.detail
    elif has_timed_out:
        state = NO_ANSWER
        detail = f"the daemon did not reply within {timeout_s:g} s"
    elif status_socket.is_locked(folder.data_dir):
        state = NO_ANSWER
        detail = "the daemon is starting, or runs in another container"
    else:
        state = NOT_RUNNING
        detail = "" if figures.error else _describe_ending(figures.last_span, folder.zone)

    if daemon:
        diagnosis = judge(daemon, folder.data_dir)
    else:
        diagnosis = Diagnosis(
            problems=[not_listening(state, detail)], notices=folder_notices(folder.data_dir)
        )
    database_problems = [figures.error] if figures.error else []
    return Health(
        problems=diagnosis.problems + database_problems,
        notices=diagnosis.notices + _rejection_notices(figures.sending),
        recorder=daemon.recorder if daemon else folder.recorder,
        state=state,
        detail=detail,
        daemon=daemon,
        free_mb=daemon.free_mb if daemon else _free_mb(folder.data_dir),
        database_error=figures.error,
        bouts=figures.bouts,
        last_bout=figures.last_bout,
        sending=figures.sending,
    )


def _read_database(folder: RecorderFolder) -> _DatabaseFigures:
    try:
        with Study([folder.data_dir]) as study:
            latest = study.latest_bouts(Selection(), limit=1)
            return _DatabaseFigures(
                bouts=study.totals(),
                last_bout=latest[0] if latest else None,
                last_span=study.last_span(),
                sending={destination: study.outbox(destination) for destination in folder.destinations},
            )
    except EsoEdgeError as error:
        return _DatabaseFigures(error=str(error))


def _describe_ending(last_span: Span | None, zone: tzinfo | None) -> str:
    if last_span is None:
        return "the daemon has never run"
    when = local_time_text(last_span.end_utc, zone)
    if last_span.cause == Cause.STOPPED:
        return f"the daemon stopped at {when}"
    return f"the daemon died or lost power after {when}"


def _rejection_notices(sending: dict[str, OutboxCounts]) -> list[str]:
    return [
        f"{destination} rejected {counts.rejected} message(s); `listen --resend` tries them again"
        for destination, counts in sending.items()
        if counts.rejected
    ]


def _free_mb(folder: Path) -> int | None:
    return round(shutil.disk_usage(folder).free / 1e6) if folder.is_dir() else None
