"""Sites against dates: the hours listened, and the bouts an hour.

Only the cells are a picture, of one pixel each. The page sets the names and dates beside it as text, so they
show in any script and on any screen.
"""

import math
from base64 import b64encode
from dataclasses import dataclass
from io import BytesIO

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import ListedColormap, to_hex
from matplotlib.image import imsave
from numpy.typing import NDArray

from eso_edge.local_time import day_from_number
from eso_edge.spans import HOUR_MS
from eso_edge_survey.counts import DetectionCounts, per_hour
from eso_edge_survey.occasions import Occasions

NO_EFFORT = "#d5d9df"
"""The colour of sites and times without audio, in every picture."""

# A phone can still show each of so many.
_MAX_COLUMNS = 200
_MAX_DATES = 8
_MIN_MONTHS_NAMED = 6
_KEY_COLOURS = 9
# Even a minute of effort, or one bout, stands out from none.
_EFFORT_COLOURS = ListedColormap(colormaps["Blues"](np.linspace(0.35, 0.95, 128)))
_RATE_COLOURS = ListedColormap(colormaps["YlOrRd"](np.linspace(0.15, 1, 128)))


@dataclass(frozen=True, kw_only=True)
class Calendar:
    """A picture with a row for each site, and what the page writes around it."""

    picture: str
    """A data URI."""
    days_per_cell: int
    dates: list[tuple[float, str]]
    """Some of them, each with its distance from the left edge in per cent."""
    key_colours: list[str]
    key_numbers: list[float]
    """For the key's left end, middle and right end."""


def effort_calendar(counts: DetectionCounts, days: range) -> Calendar:
    """The hours listened in a day, on the days with audio."""
    cells = _cells(counts, days)
    listened_ms = counts.matrix("listened_ms", cells)
    with np.errstate(invalid="ignore"):
        hours = listened_ms / HOUR_MS / counts.matrix("days", cells)
    highest = float(np.nanmax(hours, initial=0)) or 1.0
    return _calendar(hours / highest, _EFFORT_COLOURS, days, [0, highest / 2, highest])


def rate_calendar(counts: DetectionCounts, days: range) -> Calendar:
    """The square root of the rate sets the colour, which keeps quiet days apart beside a chorus."""
    cells = _cells(counts, days)
    rates = per_hour(counts.matrix("standing", cells), counts.matrix("listened_ms", cells))
    # One bout in a few seconds of audio must not set the scale for all.
    highest = float(np.percentile(rates[rates > 0], 99, method="higher")) if (rates > 0).any() else 1.0
    shares = np.where(rates == 0, -1, np.sqrt(rates / highest))
    return _calendar(shares, _RATE_COLOURS, days, [0, highest / 4, highest])


def _days_per_cell(days: range) -> int:
    return math.ceil(len(days) / _MAX_COLUMNS)


def _cells(counts: DetectionCounts, days: range) -> Occasions:
    return Occasions.by_calendar(len(counts.by_site), days, _days_per_cell(days))


def _calendar(
    shares: NDArray[np.float64], colours: ListedColormap, days: range, key: list[float]
) -> Calendar:
    """A share of NaN is grey, and one below 0 is white."""
    png = BytesIO()
    imsave(png, colours.with_extremes(bad=NO_EFFORT, under="white")(shares, bytes=True), format="png")
    return Calendar(
        picture=f"data:image/png;base64,{b64encode(png.getvalue()).decode()}",
        days_per_cell=_days_per_cell(days),
        dates=_dates(days, shares.shape[1] * _days_per_cell(days)),
        key_colours=[to_hex(colours(share)) for share in np.linspace(0, 1, _KEY_COLOURS)],
        key_numbers=key,
    )


def _dates(days: range, days_drawn: int) -> list[tuple[float, str]]:
    """Some days, or else some months' starts. Each text stands to the right of its place."""
    dates = [(place, day_from_number(number)) for place, number in enumerate(days)]
    month_starts = [(place, day) for place, day in dates if day.day == 1]
    has_months = len(month_starts) >= _MIN_MONTHS_NAMED
    candidates = month_starts if has_months else dates
    return [
        (round(100 * place / days_drawn, 2), f"{day:%b %Y}" if has_months else f"{day.day} {day:%b}")
        for place, day in candidates[:: math.ceil(len(candidates) / _MAX_DATES)]
        if place <= 0.88 * days_drawn
    ]
