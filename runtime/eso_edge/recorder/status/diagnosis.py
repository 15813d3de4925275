"""Judge a daemon's state. This is the one place that decides whether a running recorder is healthy."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from eso_edge.recorder.status.state import DaemonState
from eso_edge.store.card.rows import Footprint
from eso_edge.store.folders import set_aside_databases
from eso_edge.store.records import PLANNED

CLIPPING_DBFS = -0.1
_MAX_AHEAD_S = 60
_HOT_C = 80
_MAX_DAMAGED_NAMES = 3


@dataclass(frozen=True)
class Diagnosis:
    """What is wrong with a recorder. Problems mean that calls are being missed, and notices do not."""

    problems: list[str]
    notices: list[str]

    @property
    def healthy(self) -> bool:
        return not self.problems

    def to_json(self) -> dict[str, Any]:
        return {"healthy": self.healthy, "problems": self.problems, "notices": self.notices}


def judge(state: DaemonState, data_dir: Path) -> Diagnosis:
    return Diagnosis(problems=_problems(state), notices=folder_notices(data_dir) + _notices(state))


def not_listening(cause: str, detail: str) -> str:
    return f"not listening: {cause} ({detail})" if detail else f"not listening: {cause}"


def folder_notices(data_dir: Path) -> list[str]:
    names = [path.name for path in set_aside_databases(data_dir)]
    if not names:
        return []
    return [f"a damaged database was set aside as {', '.join(names[-_MAX_DAMAGED_NAMES:])}"]


def _problems(state: DaemonState) -> list[str]:
    problems = []
    if state.state not in PLANNED:
        problems.append(not_listening(state.state, state.detail))
    elif state.recurring_fault:
        problems.append(f"listening keeps being interrupted ({state.recurring_fault})")
    if state.fault_before_rest:
        problems.append(f"it was not listening when its schedule last closed: {state.fault_before_rest}")
    if state.schedule_never_opens:
        problems.append("its schedule never opens; check schedule.windows, location and timezone")
    if state.source_fault:
        problems.append(state.source_fault)
    if state.write_error:
        problems.append(f"cannot write to the database: {state.write_error}")
    return problems


def _notices(state: DaemonState) -> list[str]:
    notices = []
    if state.clip_error:
        notices.append(f"clips are not being kept: {state.clip_error}")
    if state.clip_notice:
        notices.append(state.clip_notice)
    if not state.clock_synced:
        notices.append("the clock is not synchronised, so times may be wrong")
    if state.ahead_s > _MAX_AHEAD_S:
        notices.append("the source is faster than real time, so times lie in the future; is its rate right?")
    if state.peak_dbfs is not None and state.peak_dbfs >= CLIPPING_DBFS:
        notices.append("the input is clipping; lower the gain")
    if state.footprint:
        notices += _board_notices(state.footprint, state.ram_budget_mb)
    for destination, error in state.send_errors.items():
        notices.append(f"{destination} is not delivering: {error}")
    return notices


def _board_notices(footprint: Footprint, ram_budget_mb: float | None) -> list[str]:
    notices = []
    if footprint.throttling:
        notices.append(f"the board is slowed down: {footprint.throttling}")
    if footprint.temperature_c is not None and footprint.temperature_c >= _HOT_C:
        notices.append(f"the board is at {footprint.temperature_c:.0f} °C")
    if ram_budget_mb and footprint.resident_mb > ram_budget_mb:
        notices.append(f"memory is over the device's budget of {ram_budget_mb:g} MB")
    return notices
