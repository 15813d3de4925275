"""What the daemon says of itself when it is asked."""

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class DaemonState:
    """The daemon's state at one moment. Its field names are public, as keys of `status --json`."""

    recorder: str
    time: str
    clock_synced: bool
    pid: int
    uptime_s: int
    state: str
    """The cause of the present span of effort, such as `listening`."""
    detail: str
    fault_before_rest: str | None
    """Outside the schedule, what was wrong when the microphone was last open."""
    recurring_fault: str | None
    state_s: int
    """How long the present state has lasted."""
    ahead_s: int
    """How far a source that is faster than real time has run ahead of the clock."""
    level_dbfs: float | None
    peak_dbfs: float | None
    write_error: str | None
    clip_error: str | None
    clips_mb: float
    free_mb: int | None
    ram_budget_mb: float | None
    footprint: dict[str, Any] | None
    send_errors: dict[str, str] = field(default_factory=dict)
