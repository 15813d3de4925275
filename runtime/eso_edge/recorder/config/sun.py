"""Sunrise and sunset, from the low-precision solar coordinates of the Astronomical Almanac."""

from datetime import date
from math import acos, asin, cos, degrees, radians, sin
from typing import Literal

from eso_edge.times import DAY_S

_J2000 = date(2000, 1, 1)
_J2000_NOON_UTC = 946_728_000
# The sun's upper edge on the horizon, with refraction.
_ALTITUDE = radians(-0.833)


def sun_utc(event: Literal["sunrise", "sunset"], day: date, latitude: float, longitude: float) -> float:
    """Seconds since 1970. A polar night has both events at noon, and a polar day at midnight."""
    mean_noon = days = (day - _J2000).days - longitude / 360
    # The second round takes the sun's place at the event itself.
    for _ in range(2):
        anomaly = radians(357.529 + 0.98560028 * days)
        centre = 1.915 * sin(anomaly) + 0.020 * sin(2 * anomaly)
        ecliptic = radians(280.459 + 0.98564736 * days + centre)
        noon = mean_noon + 0.0053 * sin(anomaly) - 0.0069 * sin(2 * ecliptic)
        declination, place = asin(sin(ecliptic) * sin(radians(23.436))), radians(latitude)
        cosine = (sin(_ALTITUDE) - sin(place) * sin(declination)) / (cos(place) * cos(declination))
        half_day = degrees(acos(max(-1.0, min(1.0, cosine)))) / 360
        days = noon - half_day if event == "sunrise" else noon + half_day
    return _J2000_NOON_UTC + days * DAY_S
