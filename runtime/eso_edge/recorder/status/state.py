"""What the daemon says of itself when it is asked."""

from dataclasses import dataclass, field, fields
from typing import Any

from eso_edge.store.card.rows import Footprint
from eso_edge.times import parse_time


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
    footprint: Footprint | None
    send_errors: dict[str, str] = field(default_factory=dict)
    clip_notice: str | None = None
    """A sentence that says which clips were deleted to keep space free."""
    source_fault: str | None = None
    """A sentence that says why the audio is wrong although it arrives, as when its rate is wrong."""
    next_listen_time: str | None = None
    """Outside the schedule, when the microphone opens again."""
    schedule_never_opens: bool = False

    def to_json(self) -> dict[str, Any]:
        content = {each.name: getattr(self, each.name) for each in fields(self)}
        content["footprint"] = self.footprint.facts() if self.footprint else None
        return content

    @classmethod
    def from_json(cls, content: dict[str, Any]) -> "DaemonState":
        """The daemon may be of another release, so keys that this one does not know are passed over."""
        values = {each.name: content[each.name] for each in fields(cls) if each.name in content}
        if facts := values["footprint"]:
            cells = {name: facts[name] for name in Footprint.columns() if name in facts}
            values["footprint"] = Footprint(start_utc=parse_time(facts["start_time"]), **cells)
        return cls(**values)
