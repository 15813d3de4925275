"""Count each model's bouts and live seconds by day and hour, for the activity plot."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date, datetime

from eso_edge.formats.rows import Source
from eso_edge.replay.results import RecordingResult, ReplayModel

DayAndHour = tuple[date, int]


@dataclass
class ModelHours:
    """One model's bouts, and the seconds of live audio that it scored, in each hour."""

    title: str
    bouts: Counter[DayAndHour] = field(default_factory=Counter)
    live_s: Counter[DayAndHour] = field(default_factory=Counter)


class HourlyCounts:
    """Counts in the zone that is shown, or else on the recorder's clock, since animals keep local hours."""

    def __init__(self, models: Sequence[ReplayModel]) -> None:
        self.by_model = {
            model.model_id: ModelHours(title=f"{model.manifest.label} ({model.model_id})") for model in models
        }
        self.zone_names: set[str] = set()

    def add(self, result: RecordingResult) -> None:
        source = result.source
        if source.start_time is None or result.header.error:
            return
        for detection in result.detections:
            clock = self._clock(source, detection.bout.start_s)
            self.by_model[detection.model].bouts[clock.date(), clock.hour] += 1
        for hours, effort in zip(self.by_model.values(), result.efforts, strict=True):
            for span in effort.live_spans:
                self._add_live_seconds(hours, source, result.header.seconds_into_file(span.start), len(span))

    def _add_live_seconds(self, hours: ModelHours, source: Source, start_s: float, seconds: int) -> None:
        done = 0
        while done < seconds:
            clock = self._clock(source, start_s + done)
            left_in_hour = 3600 - 60 * clock.minute - clock.second
            hours.live_s[clock.date(), clock.hour] += min(left_in_hour, seconds - done)
            done += left_in_hour

    def _clock(self, source: Source, offset_s: float) -> datetime:
        moment = source.time_at(offset_s)
        assert moment is not None and source.start_time is not None
        if moment.tzinfo is None:
            self.zone_names.add("recorder's clock")
            return moment
        zone = source.shown_zone or source.start_time.tzinfo
        self.zone_names.add(str(zone))
        return moment.astimezone(zone)
