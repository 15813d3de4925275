"""Write one row for each recording and model, so that "no calls" differs from "not listened to"."""

from collections.abc import Sequence
from typing import TextIO

from eso_edge.files.tables import table_writer
from eso_edge.formats.rows import channel_name, plain_seconds
from eso_edge.replay.results import RecordingResult, ReplayModel
from eso_edge.times import iso_time

_COLUMNS = (
    "file",
    "status",
    "start_time",
    "duration_s",
    "seconds_scored",
    "dead_s",
    "bouts",
    "label",
    "recorder",
    "channel",
    "model",
    "notes",
    "live_s",
    "continues",
)


class SummaryWriter:
    """Writes the table of `--summary`."""

    def __init__(self, file: TextIO, models: Sequence[ReplayModel]) -> None:
        self._write_row = table_writer(file, _COLUMNS)
        self._models = models
        self._previous_in_series = ""

    def add(self, result: RecordingResult) -> None:
        header = result.header
        source = result.source
        notes = list(result.notices)
        if failure := header.error or result.scored.damage:
            notes.insert(0, failure.removeprefix(f"{source.file}: "))
        for model, effort in zip(self._models, result.efforts, strict=True):
            cells = {
                "file": source.file,
                "status": effort.status,
                "start_time": iso_time(source.start_time, source.shown_zone),
                "duration_s": plain_seconds(source.duration_s),
                "seconds_scored": effort.scored_s,
                "dead_s": result.scored.dead_s,
                "bouts": sum(detection.model == model.model_id for detection in result.detections),
                "label": model.manifest.label,
                "recorder": source.recorder,
                "channel": None if header.error else channel_name(source.channel),
                "model": model.model_id,
                "notes": "; ".join(notes),
                "live_s": effort.live_s,
                "continues": self._previous_in_series,
            }
            self._write_row([cells[column] for column in _COLUMNS])
        self._previous_in_series = "" if header.ends_series else source.file
