"""Sites and deployments, and which deployments are about a source of audio."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import tzinfo
from functools import lru_cache

from eso_edge.names import folded
from eso_edge_survey.reading import Source
from eso_edge_survey.typed_values import TypedMoment

KM_PER_DEGREE = 111.2

_REMEMBERED_PATHS = 4096


@dataclass(frozen=True, kw_only=True)
class Position:
    """Decimal degrees on WGS 84. South and west are negative."""

    latitude: float
    longitude: float

    def km_to(self, other: "Position") -> float:
        """On a flat map, which is close for places that are near each other."""
        degrees_east = (other.longitude - self.longitude + 180) % 360 - 180
        shrinking = math.cos(math.radians(self.latitude))
        return KM_PER_DEGREE * math.hypot(other.latitude - self.latitude, degrees_east * shrinking)


@dataclass(frozen=True, kw_only=True)
class Site:
    """A place that was surveyed."""

    name: str
    position: Position | None = None
    zone: tzinfo | None = None
    """The zone of its days and hours, if `sites.csv` gives one."""
    country_code: str = ""


@dataclass(frozen=True, kw_only=True)
class Period:
    """From one typed moment to another. Either end may be open."""

    start: TypedMoment | None = None
    end: TypedMoment | None = None

    def start_utc(self, zone: tzinfo) -> float:
        return self.start.first_utc(zone) if self.start else -math.inf

    def end_utc(self, zone: tzinfo) -> float:
        return self.end.last_utc(zone) if self.end else math.inf


@dataclass(frozen=True, kw_only=True)
class Deployment:
    """One row of `sites.csv`: the audio of a recorder or a folder, in this period, is of this site."""

    site: Site
    line: int = 0
    recorder: str = ""
    folder: str = ""
    other_names: tuple[str, ...] = ()
    """The IDs of its location, its device and itself, which other programs' tables have."""
    period: Period = Period()
    out_of_order: tuple[Period, ...] = ()
    clock_offset_s: float = 0.0
    """Added to the recorder's times to make them true."""
    clock_zone: tzinfo | None = None
    """The zone of the recorder's times that state none. By default it is the site's."""


class DeploymentIndex:
    """Finds the rows that are about a source. A row goes by its `folder`, its `recorder`, or else its site.

    Where several folders fit, as `north` and `north/pond` may, only the closest does. A row's other names
    count only for a source that no row takes otherwise.
    """

    def __init__(self, deployments: Sequence[Deployment]) -> None:
        self._by_last_folder: dict[str, list[Deployment]] = defaultdict(list)
        self._by_name: dict[str, list[Deployment]] = defaultdict(list)
        self._by_other_name: dict[str, list[Deployment]] = defaultdict(list)
        for row in deployments:
            if row.folder:
                self._by_last_folder["".join(_folder_names(row.folder)[-1:])].append(row)
                continue
            self._by_name[folded(row.recorder or row.site.name)].append(row)
            for name in row.other_names:
                self._by_other_name[folded(name)].append(row)

    def of(self, source: Source) -> list[Deployment]:
        """In the table's order."""
        place = source.place
        names = (folded(place.recorder), folded(place.site))
        matching = {row for name in names for row in self._by_name[name]}
        for path in source.folders:
            candidates = (row for name in ("", *_folder_names(path)) for row in self._by_last_folder[name])
            fits = {row: fit for row in candidates if (fit := _fit(row.folder, path, place.subfolder))}
            closest = max(fits.values(), default=None)
            matching |= {
                row for row in fits if fits[row] == closest and _allows_recorder(row, place.recorder)
            }
        matching = matching or {row for name in names for row in self._by_other_name[name]}
        return sorted(matching, key=lambda row: row.line)


def _allows_recorder(row: Deployment, recorder: str) -> bool:
    """Many recordings do not say which recorder made them."""
    if row.recorder and recorder:
        return folded(row.recorder) == folded(recorder)
    return True


def _fit(folder: str, path: str, subfolder: str) -> tuple[bool, int] | None:
    """Whether the folder lies at the top of the archive, and how deep in the path it ends.

    None if its names do not come in a row in the path. `subfolder` is the path's part below the archive.
    """
    wanted = _folder_names(folder)
    names = _folder_names(path)
    archive_depth = len(names) - len(_folder_names(subfolder))
    starts = [start for start in range(len(names)) if names[start : start + len(wanted)] == wanted]
    return max(((start == archive_depth, start + len(wanted)) for start in starts), default=None)


@lru_cache(_REMEMBERED_PATHS)
def _folder_names(path: str) -> tuple[str, ...]:
    """The comparable names in a path, whichever way its slashes lean."""
    names = folded(path).replace("\\", "/").split("/")
    return tuple(name for name in names if name not in ("", "."))
