"""The choices that a survey's tables depend on."""

from dataclasses import dataclass
from datetime import date, tzinfo
from pathlib import Path

from eso_edge.errors import UsageError

MAX_OCCASION_DAYS = 366
OCCASION_ORIGINS = ("calendar", "deployment")


@dataclass(frozen=True, kw_only=True)
class SurveyOptions:
    """Each is the command's option of the same name."""

    label: str | None = None
    timezone: tzinfo | None = None
    """For the sites to which `sites.csv` gives none."""
    first_day: date | None = None
    last_day: date | None = None
    day_start_hour: int = 0
    occasion_days: int = 1
    occasions_from: str = "calendar"
    min_effort_minutes: float = 0.0
    precision: float | None = None
    verdicts: Path | None = None
    archives: tuple[Path, ...] = ()
    """Where replayed archives are now, if they have moved."""

    def __post_init__(self) -> None:
        if self.day_start_hour not in range(24):
            raise UsageError("the day must start at a whole hour from 0 to 23")
        if self.occasion_days not in range(1, MAX_OCCASION_DAYS + 1):
            raise UsageError(f"an occasion must have from 1 to {MAX_OCCASION_DAYS} whole days")
        if self.occasions_from not in OCCASION_ORIGINS:
            raise UsageError(f"occasions must count from the {' or the '.join(OCCASION_ORIGINS)}")
        if not self.min_effort_minutes >= 0:
            raise UsageError("the minimum effort must be 0 minutes or more")
        if self.precision is not None and not 0 < self.precision < 1:
            raise UsageError("the precision must lie between 0 and 1, as 0.9 does")
        if self.first_day and self.last_day and self.last_day < self.first_day:
            raise UsageError("the last day must not lie before the first")
