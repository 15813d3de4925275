"""A site, and a recorder's stay at it."""

import math
from dataclasses import dataclass
from datetime import tzinfo

from eso_edge_survey.sites.dates import TypedMoment


@dataclass(frozen=True, kw_only=True)
class Position:
    """Decimal degrees on WGS 84. South and west are negative."""

    latitude: float
    longitude: float


@dataclass(frozen=True, kw_only=True)
class Site:
    """A place that was surveyed."""

    name: str
    position: Position | None = None
    zone: tzinfo | None = None
    """The zone of its days and hours, if `sites.csv` gives one."""
    country_code: str = ""


@dataclass(frozen=True, kw_only=True)
class Deployment:
    """One row of `sites.csv`: the audio of a recorder or a folder, between two moments, is of this site."""

    site: Site
    line: int = 0
    recorder: str = ""
    folder: str = ""
    start: TypedMoment | None = None
    end: TypedMoment | None = None
    clock_offset_s: float = 0.0
    """Added to the recorder's times to make them true."""
    clock_zone: tzinfo | None = None
    """The zone of the recorder's times that state none. By default it is the site's."""

    def start_utc(self, zone: tzinfo) -> float:
        return self.start.first_utc(zone) if self.start else -math.inf

    def end_utc(self, zone: tzinfo) -> float:
        return self.end.last_utc(zone) if self.end else math.inf
