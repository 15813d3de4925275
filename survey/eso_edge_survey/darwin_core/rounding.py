"""Round a position to about 10 km, so that a published record leads nobody to a rare animal."""

import math
from dataclasses import dataclass

from eso_edge_survey.sites.records import Position

_STEP_DEGREES = 0.1
# The longest degree on the ellipsoid, so that the uncertainty is never understated.
_METRES_PER_DEGREE = 111_700
_MAX_TENTHS_OF_LONGITUDE = 100


@dataclass(frozen=True, kw_only=True)
class RoundedPosition:
    """The centre of a grid cell. Every position in the cell gives the same values."""

    position: Position
    uncertainty_m: int
    """From the centre to the farthest corner."""


def round_position(exact: Position) -> RoundedPosition:
    """To 0.1°. From 60° towards the poles, where degrees of longitude are short, to a multiple of that."""
    latitude = _rounded(exact.latitude, _STEP_DEGREES)
    tenths = min(_MAX_TENTHS_OF_LONGITUDE, int(1 / math.cos(math.radians(latitude))))
    longitude_step = tenths * _STEP_DEGREES
    longitude = max(-180.0, min(180.0, _rounded(exact.longitude, longitude_step)))
    widest_latitude = max(0.0, abs(latitude) - _STEP_DEGREES / 2)
    half_width_degrees = longitude_step / 2 * math.cos(math.radians(widest_latitude))
    corner_m = math.hypot(_STEP_DEGREES / 2, half_width_degrees) * _METRES_PER_DEGREE
    return RoundedPosition(
        position=Position(latitude=latitude, longitude=longitude),
        uncertainty_m=100 * math.ceil(corner_m / 100),
    )


def _rounded(degrees: float, step: float) -> float:
    return round(round(degrees / step) * step, 1)
