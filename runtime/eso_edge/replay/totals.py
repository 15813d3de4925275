"""Add up a run, for its closing line."""

from collections.abc import Sequence

from eso_edge.console import counted
from eso_edge.replay.results import RecordingResult, ReplayModel


class RunTotals:
    """What a run scored and found. `repeats` counts the duplicates and clips that it left out."""

    def __init__(self, models: Sequence[ReplayModel], repeats: int) -> None:
        self.scored = 0
        self._shortest_bout_s = max(model.shortest_bout_s for model in models)
        self._skipped = repeats
        self.without_time = 0
        self._too_short = 0
        self._live_s = 0
        self._dead_s = 0
        self._bouts = 0

    def add(self, result: RecordingResult) -> None:
        if result.header.error:
            self._skipped += 1
            return
        self.scored += 1
        if result.source.start_time is None:
            self.without_time += 1
        if any(effort.status == "too short" for effort in result.efforts):
            self._too_short += 1
        self._live_s += max(effort.live_s for effort in result.efforts)
        self._dead_s += result.scored.dead_s or 0
        self._bouts += len(result.detections)

    def closing_line(self) -> str:
        recordings = (
            f"{counted(self.scored, 'recording')} scored, {self._skipped:,} skipped, "
            f"{self.without_time:,} without a start time"
        )
        if self._too_short:
            recordings += (
                f", {self._too_short:,} too short for a bout "
                f"(which takes {self._shortest_bout_s} s; see --min-windows)"
            )
        audio = f"{_hours(self._live_s)} hours of live audio"
        if self._dead_s:
            audio += f" and {_hours(self._dead_s)} dead"
        return f"{recordings}; {audio}; {counted(self._bouts, 'bout')}"


def _hours(seconds: int) -> str:
    """With enough decimals that a single second shows."""
    hours = seconds / 3600
    decimals = 4 if 0 < hours < 0.1 else 2
    return f"{hours:,.{decimals}f}"
