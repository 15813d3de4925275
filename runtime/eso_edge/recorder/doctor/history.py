"""What an earlier deployment measured, from its data folder."""

from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from eso_edge.store.records import Cause, Selection
from eso_edge.store.study import Study

_SAMPLED_BOUTS = 2000


@dataclass
class DeploymentHistory:
    """Sums over data folders. All are 0 where nothing is known."""

    listening_s: float = 0.0
    bouts: int = 0
    sampled_bouts: int = 0
    sampled_bout_s: float = 0.0
    sampled_clips: int = 0
    sampled_clip_bytes: int = 0
    metered_s: float = 0.0
    metered_j: float = 0.0
    meter: str = ""

    def add_folder(self, folder: Path) -> None:
        with Study([folder]) as study:
            self.bouts += sum(study.totals().values())
            # A replayed recording has its spans once for each label.
            seconds_by_label: dict[str | None, float] = defaultdict(float)
            for span in study.spans():
                if span.cause == Cause.LISTENING:
                    seconds_by_label[span.label] += span.duration_s
            self.listening_s += max(seconds_by_label.values(), default=0)
            for bout in study.latest_bouts(Selection(), _SAMPLED_BOUTS):
                self.sampled_bouts += 1
                self.sampled_bout_s += bout.duration_s
                if bout.recording is None and bout.path:
                    self._add_clip(bout.path)
            for footprint in study.footprints():
                if footprint.energy_j is not None:
                    self.metered_s += footprint.duration_s
                    self.metered_j += footprint.energy_j
                    self.meter = footprint.meter

    def _add_clip(self, path: Path) -> None:
        with suppress(OSError):
            self.sampled_clip_bytes += path.stat().st_size
            self.sampled_clips += 1
