"""A recorder's config file."""

import os
import shlex
from dataclasses import dataclass, field
from datetime import tzinfo
from pathlib import Path
from typing import Annotated, Literal

from eso_edge.core.ranges import Range
from eso_edge.core.settings import MAX_CHANNELS, MAX_RATE_HZ, MIN_RATE_HZ
from eso_edge.errors import EsoEdgeError
from eso_edge.files.schema import build, nearest, read_yaml
from eso_edge.recorder.config.network import Send, Serve
from eso_edge.recorder.config.schedule import Location, Schedule, Timetable

MAX_MODELS = 16
Channels = Annotated[int, Range(1, MAX_CHANNELS)]


@dataclass(frozen=True)
class Zone:
    info: tzinfo

    @classmethod
    def from_text(cls, text: str) -> "Zone":
        from eso_edge.times import parse_zone

        try:
            return cls(parse_zone(text))
        except ValueError:
            from zoneinfo import available_timezones

            hint = nearest(text, available_timezones())
            hint = hint if hint.endswith("?") else "write it as Australia/Brisbane or UTC+10"
            raise ValueError(f"there is no time zone {text!r}; {hint}") from None


@dataclass(frozen=True)
class Model:
    path: Path
    label: str | None = None
    threshold: Annotated[float, Range(0, 1)] | None = None
    min_windows: Annotated[int, Range(1, 3600)] | None = None


@dataclass(frozen=True)
class Source:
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
            raise ValueError("a command needs a rate: the samples a second that it writes, such as 48000")
        channels = self.channels or (1 if self.command else None)
        if self.channel and channels and self.channel > channels:
            raise ValueError(f"channel is {self.channel}, but channels is only {channels}")
        if "\0" in "".join([*self.command, self.device or ""]):
            raise ValueError("holds a null character")
        if len(self.command) == 1 and not shlex.split(self.command[0]):
            raise ValueError("the command is empty")

    def words(self, folder: Path) -> list[str]:
        """The command as a list, also where it was written as one line."""
        is_line = len(self.command) == 1 and not os.access(folder / self.command[0], os.X_OK)
        return shlex.split(self.command[0]) if is_line else list(self.command)


@dataclass(frozen=True)
class Clips:
    before_s: Annotated[float, Range(0, 60)] = 3
    after_s: Annotated[float, Range(0, 60)] = 3
    longest_s: Annotated[float, Range(1, 3600)] = 300
    budget_mb: Annotated[float, Range(0)] = 4000
    keep_free_mb: Annotated[float, Range(0)] = 200


@dataclass(frozen=True)
class Config:
    model: tuple[Model, ...]
    data_dir: Path
    source: Source
    recorder: str = field(default_factory=lambda: os.uname().nodename)
    device_config: str | None = None
    backend: Literal["onnx", "tflite"] | None = None
    location: Location | None = None
    timezone: Zone | None = None
    schedule: Schedule = field(default_factory=Schedule)
    clips: Clips = field(default_factory=Clips)
    footprint_interval_s: Annotated[float, Range(1, 86_400)] = 600
    send: Send = field(default_factory=Send)
    serve: Serve = field(default_factory=Serve)

    def __post_init__(self) -> None:
        if not 1 <= len(self.model) <= MAX_MODELS:
            raise ValueError(f"model: must name 1 to {MAX_MODELS} bundles")
        if not 0 < len(self.recorder) <= 100 or not self.recorder.isprintable():
            raise ValueError("recorder: must be a name of 1 to 100 characters, on one line")
        if self.schedule.follows_the_sun and not self.location:
            raise ValueError("location: is missing, but sunrise and sunset need a latitude and longitude")

    @property
    def zone(self) -> tzinfo | None:
        """None is the system's zone."""
        return self.timezone.info if self.timezone else None

    def timetable(self) -> Timetable:
        return Timetable(self.schedule, self.location, self.zone)


def load_config(path: Path) -> Config:
    content = read_yaml(path)
    if not content:
        raise EsoEdgeError(f"{path}: is empty, but needs model, data_dir and source")
    if isinstance(content, dict) and (models := content.get("model")):
        # A bare path stands for {path: ...}.
        if isinstance(models, list):
            content["model"] = [{"path": model} if isinstance(model, str) else model for model in models]
        elif isinstance(models, str):
            content["model"] = {"path": models}
    return build(Config, content, path)
