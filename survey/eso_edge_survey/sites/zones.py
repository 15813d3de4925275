"""Time zones as people type them."""

from datetime import tzinfo
from functools import cache
from zoneinfo import available_timezones

from eso_edge.times import parse_zone


def parse_typed_zone(text: str) -> tzinfo:
    """A zone in any letter case, or hours from UTC whose plus a spreadsheet has dropped.

    Raises `ValueError`, with a message for the user.
    """
    typed = text.strip().replace("−", "-")
    if typed[:1].isdigit():
        typed = f"+{typed}"
    try:
        return parse_zone(_zone_names().get(typed.lower().replace(" ", "_"), typed.replace(" ", "")))
    except ValueError:
        raise ValueError(f"{text!r} is no time zone; write it as Australia/Brisbane or UTC+10") from None


@cache
def _zone_names() -> dict[str, str]:
    return {name.lower(): name for name in available_timezones()}
