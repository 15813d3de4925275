"""Sunrise and sunset, from the low-precision solar coordinates of the Astronomical Almanac."""

from datetime import date
from math import acos, asin, cos, degrees, radians, sin
from typing import Literal

from eso_edge.times import DAY_S

SunEvent = Literal["sunrise", "sunset"]

_J2000 = date(2000, 1, 1)
_J2000_NOON_UTC = 946_728_000
_AXIAL_TILT = radians(23.436)
# The sun's upper edge on the horizon, with refraction.
_ALTITUDE_AT_EVENT = radians(-0.833)


def sun_utc(event: SunEvent, day: date, latitude: float, longitude: float) -> float:
    """Seconds since 1970. A polar night has both events at noon, and a polar day at midnight."""
    # Times here are in days since noon on 1 January 2000.
    mean_noon = (day - _J2000).days - longitude / 360
    event_time = mean_noon
    # The second round takes the sun's place at the event itself.
    for _ in range(2):
        mean_anomaly = radians(357.529 + 0.98560028 * event_time)
        equation_of_centre = 1.915 * sin(mean_anomaly) + 0.020 * sin(2 * mean_anomaly)
        ecliptic_longitude = radians(280.459 + 0.98564736 * event_time + equation_of_centre)
        noon = mean_noon + 0.0053 * sin(mean_anomaly) - 0.0069 * sin(2 * ecliptic_longitude)
        declination = asin(sin(ecliptic_longitude) * sin(_AXIAL_TILT))
        half_day = _half_day(radians(latitude), declination)
        event_time = noon - half_day if event == "sunrise" else noon + half_day
    return _J2000_NOON_UTC + event_time * DAY_S


def _half_day(latitude: float, declination: float) -> float:
    """The days from sunrise to noon. Both angles are in radians."""
    cosine = (sin(_ALTITUDE_AT_EVENT) - sin(latitude) * sin(declination)) / (cos(latitude) * cos(declination))
    hour_angle = acos(max(-1.0, min(1.0, cosine)))
    return degrees(hour_angle) / 360
