"""Lay out a map of the sites: to scale, and without tiles. The page draws it, so names show in any script."""

import math
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.ticker import MaxNLocator

from eso_edge_survey.sites import KM_PER_DEGREE, Site

SIZE = 400
"""The map's width and height, in its own units. These are about a pixel each."""

_MAX_NAME_LENGTH = 18
_MIN_WIDTH_KM = 1.0
_NAME_HEIGHT = 11
_DOT_RADIUS = 5
# Above, below, right and left of its dot. The name's upper left corner lies so many units from the dot,
# and then such shares of the name's own width and height.
_PLACES_FOR_A_NAME = [
    ((0, -7), (-0.5, -1)),
    ((0, 7), (-0.5, 0)),
    ((8, 0), (0, -0.5)),
    ((-8, 0), (-1, -0.5)),
]

Point = tuple[float, float]


@dataclass(frozen=True, kw_only=True)
class SiteMap:
    """Places are in units from the upper left corner."""

    dots: dict[str, Point]
    """For the name of each site that has a position."""
    names: list[tuple[str, Point]]
    """The texts that have room, each with its middle."""
    scale_length: float
    scale_text: str
    meridians: list[tuple[float, str]]
    parallels: list[tuple[float, str]]


def lay_out_map(sites: Sequence[Site]) -> SiteMap | None:
    """None if no site has a position."""
    positions = {site.name: site.position for site in sites if site.position}
    if not positions:
        return None
    latitudes = np.array([position.latitude for position in positions.values()])
    longitudes = np.array([position.longitude for position in positions.values()])
    if np.ptp(longitudes) > 180:
        longitudes %= 360  # The sites lie on both sides of the date line.
    middle_latitude = (latitudes.min() + latitudes.max()) / 2
    middle_longitude = (longitudes.min() + longitudes.max()) / 2
    km_per_longitude = KM_PER_DEGREE * max(0.01, math.cos(math.radians(middle_latitude)))
    width_km = 1.3 * max(
        _MIN_WIDTH_KM, np.ptp(latitudes) * KM_PER_DEGREE, np.ptp(longitudes) * km_per_longitude
    )
    # Units for a degree. North is up, and the units count downwards.
    east = SIZE * km_per_longitude / width_km
    north = -SIZE * KM_PER_DEGREE / width_km

    places = zip(
        SIZE / 2 + (longitudes - middle_longitude) * east,
        SIZE / 2 + (latitudes - middle_latitude) * north,
        strict=True,
    )
    dots = {name: (round(x, 1), round(y, 1)) for name, (x, y) in zip(positions, places, strict=True)}
    power = 10 ** math.floor(math.log10(width_km / 4))
    scale_km = max(step * power for step in (1, 2, 5) if step * power <= width_km / 4)
    return SiteMap(
        dots=dots,
        names=_place_names(dots),
        scale_length=round(SIZE * scale_km / width_km, 1),
        scale_text=f"{scale_km:,g} km" if scale_km >= 1 else f"{scale_km * 1000:g} m",
        meridians=_lines_of_degrees(middle_longitude, east),
        parallels=_lines_of_degrees(middle_latitude, north),
    )


def _lines_of_degrees(middle: float, units_per_degree: float) -> list[tuple[float, str]]:
    reach = 0.4 * SIZE / abs(units_per_degree)
    return [
        (round(SIZE / 2 + (degrees - middle) * units_per_degree, 1), f"{(degrees + 180) % 360 - 180:.7g}°")
        for degrees in np.round(MaxNLocator(4).tick_values(middle - reach, middle + reach), 7)
        if abs(degrees - middle) <= reach
    ]


def _place_names(dots: dict[str, Point]) -> list[tuple[str, Point]]:
    """Put each name beside its dot. One that would cover another name or a dot is left out."""
    is_taken = np.zeros((SIZE, SIZE), bool)
    for x, y in dots.values():
        is_taken[_pixels(x - _DOT_RADIUS, y - _DOT_RADIUS, 2 * _DOT_RADIUS, 2 * _DOT_RADIUS)] = True
    names = []
    for name, (x, y) in dots.items():
        text = _shortened(name)
        width = _width_of(text)
        for (across, down), (widths, heights) in _PLACES_FOR_A_NAME:
            left = x + across + widths * width
            top = y + down + heights * _NAME_HEIGHT
            pixels = _pixels(left, top, width, _NAME_HEIGHT)
            if left > 0 and left + width < SIZE and not is_taken[pixels].any():
                is_taken[pixels] = True
                names.append((text, (round(left + width / 2, 1), round(top + _NAME_HEIGHT / 2, 1))))
                break
    return names


def _pixels(left: float, top: float, width: float, height: float) -> tuple[slice, slice]:
    return slice(round(top), round(top + height)), slice(round(left), round(left + width))


def _width_of(text: str) -> float:
    """A generous guess, since the reader's browser chooses the font."""
    is_wide = (unicodedata.east_asian_width(character) in "WF" for character in text)
    return _NAME_HEIGHT * sum(1.05 if wide else 0.63 for wide in is_wide)


def _shortened(name: str) -> str:
    half = _MAX_NAME_LENGTH // 2
    return f"{name[: half - 1]}…{name[-half:]}" if len(name) > _MAX_NAME_LENGTH else name
