"""Durations and dates as they stand in sentences."""

from datetime import date


def duration(seconds: float) -> str:
    """In the unit that suits it, such as `40 s`, `12 min`, `2.5 h` or `1,200 h`."""
    if seconds < 120:
        return f"{seconds:.0f} s"
    if seconds < 3600:
        return f"{seconds / 60:.0f} min"
    if seconds < 100 * 3600:
        return f"{seconds / 3600:.1f} h"
    return f"{seconds / 3600:,.0f} h"


def long_date(day: date) -> str:
    return f"{day.day} {day:%B %Y}"
