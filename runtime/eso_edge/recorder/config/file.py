"""A recorder's config file: one dataclass for each of its sections."""

import os
import shlex
import socket
from dataclasses import dataclass, field
from datetime import tzinfo
from pathlib import Path
from typing import Annotated, Any, Literal

from eso_edge.bundle.folder import read_manifests
from eso_edge.bundle.manifest import Manifest, Overrides
from eso_edge.core.ranges import Range
from eso_edge.core.settings import MAX_CHANNELS, MAX_RATE_HZ, MIN_RATE_HZ
from eso_edge.errors import EsoEdgeError, UsageError
from eso_edge.files.schema import build, closest, read_yaml
from eso_edge.recorder.config.network import Send, Serve
from eso_edge.recorder.config.schedule import Location, ScheduleConfig, Timetable
from eso_edge.times import DAY_S, parse_zone

MAX_MODELS = 16
MAX_NAME_CHARACTERS = 100
Channels = Annotated[int, Range(1, MAX_CHANNELS)]


@dataclass(frozen=True)
class ZoneConfig:
    """The `timezone` key."""

    info: tzinfo

    @classmethod
    def from_text(cls, text: str) -> "ZoneConfig":
        try:
            return cls(parse_zone(text))
        except ValueError:
            from zoneinfo import available_timezones  # Only a wrong name pays for this import.

            hint = "write it as Australia/Brisbane or UTC+10"
            if similar := closest(text, available_timezones()):
                hint = f"did you mean {similar}?"
            raise ValueError(f"there is no time zone {text!r}; {hint}") from None


@dataclass(frozen=True)
class LabelThreshold:
    """One entry of a model's `thresholds`, which the file gives as `owl: 0.9`."""

    label: str
    threshold: Annotated[float, Range(0, 1)]


@dataclass(frozen=True)
class ModelConfig:
    """A bundle, and the settings that override its own."""

    path: Path
    label: str | None = None
    labels: tuple[str, ...] = ()
    threshold: Annotated[float, Range(0, 1)] | None = None
    thresholds: tuple[LabelThreshold, ...] = ()
    min_windows: Annotated[int, Range(1, 3600)] | None = None

    def manifests(self) -> list[Manifest]:
        """One for each label that is listened for, with these settings in place."""
        overrides = Overrides(
            labels=[self.label or "", *self.labels],
            threshold=self.threshold,
            thresholds={each.label: each.threshold for each in self.thresholds},
            min_windows=self.min_windows,
        )
        try:
            return overrides.apply(read_manifests(self.path))
        except UsageError as error:
            raise EsoEdgeError(f"{self.path}: {error}") from error


@dataclass(frozen=True)
class TeacherConfig:
    """The model that gives a second opinion, and the share of the time that it may take."""

    path: Path
    budget: Annotated[float, Range(0.001, 0.8)] = 0.25


@dataclass(frozen=True)
class SourceConfig:
    """Where the audio comes from: a microphone, or a command that writes PCM."""

    device: str | None = None
    command: tuple[str, ...] = field(default=(), repr=False)
    rate: Annotated[int, Range(MIN_RATE_HZ, MAX_RATE_HZ)] | None = None
    channels: Channels | None = None
    channel: Channels | None = None
    stall_s: Annotated[float, Range(0.5, 600)] = 3

    def __post_init__(self) -> None:
        if bool(self.device) == bool(self.command):
            raise ValueError("needs either a device or a command; `eso-edge doctor` lists the devices")
        if self.command and not self.rate:
            raise ValueError("a command needs a rate: the samples per second that it writes, such as 48000")
        channels = self.channels
        if self.command and not channels:
            channels = 1
        if self.channel and channels and self.channel > channels:
            raise ValueError(f"channel is {self.channel}, but channels is only {channels}")
        if any("\0" in text for text in (*self.command, self.device or "")):
            raise ValueError("holds a null character")
        if len(self.command) == 1 and not shlex.split(self.command[0]):
            raise ValueError("the command is empty")

    def command_words(self, folder: Path) -> list[str]:
        """The command as a list, also where it was written as one line."""
        if len(self.command) == 1 and not os.access(folder / self.command[0], os.X_OK):
            return shlex.split(self.command[0])
        return list(self.command)


@dataclass(frozen=True)
class ClipsConfig:
    """How the clip of each bout is cut, and how many are kept."""

    before_s: Annotated[float, Range(0, 60)] = 3
    after_s: Annotated[float, Range(0, 60)] = 3
    longest_s: Annotated[float, Range(1, 3600)] = 300
    budget_mb: Annotated[float, Range(0)] = 4000
    keep_free_mb: Annotated[float, Range(0)] = 200
    keep_best: Annotated[int, Range(1, 1000)] = 5
    format: Literal["flac", "wav"] = "flac"


@dataclass(frozen=True)
class BackgroundConfig:
    """Recordings that are made on a schedule, whatever the models find."""

    record_s: Annotated[int, Range(1, 3600)] = 60
    every_s: Annotated[int, Range(2, 30 * DAY_S)] = 3600
    budget_mb: Annotated[float, Range(1)] = 4000

    def __post_init__(self) -> None:
        if self.record_s >= self.every_s:
            raise ValueError("record_s must be less than every_s")


@dataclass(frozen=True)
class Config:
    """A recorder's whole config."""

    model: tuple[ModelConfig, ...]
    data_dir: Path
    source: SourceConfig
    recorder: str = field(default_factory=socket.gethostname)
    device_config: str | None = None
    backend: Literal["onnx", "tflite"] | None = None
    teacher: TeacherConfig | None = None
    location: Location | None = None
    timezone: ZoneConfig | None = None
    schedule: ScheduleConfig = field(default_factory=ScheduleConfig)
    clips: ClipsConfig = field(default_factory=ClipsConfig)
    background: BackgroundConfig | None = None
    footprint_interval_s: Annotated[float, Range(1, DAY_S)] = 600
    send: Send = field(default_factory=Send)
    serve: Serve = field(default_factory=Serve)

    def __post_init__(self) -> None:
        if not 1 <= len(self.model) <= MAX_MODELS:
            raise ValueError(f"model: must name 1 to {MAX_MODELS} bundles")
        if not 0 < len(self.recorder) <= MAX_NAME_CHARACTERS or not self.recorder.isprintable():
            raise ValueError(
                f"recorder: must be a name of 1 to {MAX_NAME_CHARACTERS} characters, on one line"
            )
        if self.schedule.follows_the_sun and not self.location:
            raise ValueError("location: is missing, but sunrise and sunset need a latitude and longitude")

    @property
    def zone(self) -> tzinfo | None:
        """None is the system's zone."""
        return self.timezone.info if self.timezone else None

    def timetable(self) -> Timetable:
        return Timetable(self.schedule, self.location, self.zone)


def load_config(path: Path) -> Config:
    """Raises `EsoEdgeError` with the file and the key at fault."""
    content = read_yaml(path)
    if not content:
        raise EsoEdgeError(f"{path}: is empty, but needs model, data_dir and source")
    if isinstance(content, dict) and content.get("model"):
        model = content["model"]
        content["model"] = list(map(_spelt_out, model)) if isinstance(model, list) else _spelt_out(model)
    if isinstance(content, dict) and content.get("teacher") not in (None, "", "~", "null"):
        content["teacher"] = _spelt_out(content["teacher"])
    return build(Config, content, path)


def _spelt_out(model: Any) -> Any:
    """A model that is only a path stands for `{path: ...}`, and its `thresholds` for a list."""
    if isinstance(model, str):
        return {"path": model}
    if isinstance(model, dict) and isinstance(model.get("thresholds"), dict):
        entries = [{"label": label, "threshold": number} for label, number in model["thresholds"].items()]
        return model | {"thresholds": entries}
    return model
