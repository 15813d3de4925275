"""One row for each recording and model, so that "no calls" differs from "not scored"."""

from collections import Counter
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta, tzinfo
from typing import TextIO

import numpy as np

from eso_edge.core.settings import Flags
from eso_edge.files.tables import table_writer
from eso_edge.formats.rows import Source, channel_name, plain_seconds
from eso_edge.replay.findings import BoutFinder, Finding
from eso_edge.times import iso_time

_COLUMNS = (
    *("file", "status", "start_time", "duration_s", "seconds_scored", "dead_s", "bouts"),
    *("label", "recorder", "channel", "model", "notes"),
)
Hour = tuple[date, int]


@dataclass
class Activity:
    """A model's bouts, and the seconds that it scored, in each hour of each day."""

    title: str
    bouts: Counter[Hour] = field(default_factory=Counter)
    effort_s: Counter[Hour] = field(default_factory=Counter)


class Summary:
    def __init__(self, file: TextIO, finder: BoutFinder, zone: tzinfo | None) -> None:
        self._write_row = table_writer(file, _COLUMNS)
        self._finder, self._zone = finder, zone
        self.activities = [
            Activity(f"{manifest.label} ({model_id})")
            for manifest, model_id in zip(finder.manifests, finder.model_ids, strict=True)
        ]
        self.clocks: set[str] = set()
        """The zones in which the hours are counted."""

    def add(self, finding: Finding) -> None:
        source, scores = finding.source, finding.scores
        notes = "; ".join(filter(None, [finding.error.removeprefix(f"{source.file}: "), *finding.notices]))
        for index, (manifest, model_id) in enumerate(
            zip(self._finder.manifests, self._finder.model_ids, strict=True)
        ):
            starts_s = [found.bout.start_s for found in finding.detections if found.model == model_id]
            windows = np.isfinite(scores.probabilities[index]) if scores else np.empty(0, np.bool_)
            covered = (
                np.convolve(windows, np.ones(manifest.features.window_s)) > 0 if windows.any() else windows
            )
            status = _status(finding, bool(covered.any()))
            self._write_row(
                (
                    *(source.file, status, iso_time(source.start_time), plain_seconds(source.duration_s)),
                    *(int(covered.sum()), scores.dead_s if scores else None, len(starts_s), manifest.label),
                    *(source.recorder, channel_name(source.channel) if scores else None, model_id, notes),
                )
            )
            if source.start_time:
                self._tally(self.activities[index], source, source.start_time, starts_s, covered)

    def _tally(
        self, activity: Activity, source: Source, start_time: datetime, starts_s: list[float], covered: Flags
    ) -> None:
        activity.bouts.update(_hour(self._clock(source, start_time, start_s)) for start_s in starts_s)
        second = 0
        while second < len(covered):
            clock = self._clock(source, start_time, second)
            next_hour = second + 3600 - 60 * clock.minute - clock.second
            activity.effort_s[_hour(clock)] += int(covered[second:next_hour].sum())
            second = next_hour

    def _clock(self, source: Source, start_time: datetime, offset_s: float) -> datetime:
        """The time on the user's clock or else the recorder's, since animals keep local hours."""
        zone = start_time.tzinfo and (self._zone or start_time.tzinfo)
        self.clocks.add(str(zone or "recorder's clock"))
        return (
            (source.time_at(offset_s) or start_time).astimezone(zone)
            if zone
            else start_time + timedelta(seconds=offset_s)
        )


def _status(finding: Finding, has_windows: bool) -> str:
    if finding.scores is None:
        return "failed"
    if finding.error:
        return "damaged"
    return "ok" if has_windows else "too short"


def _hour(clock: datetime) -> Hour:
    return clock.date(), clock.hour
