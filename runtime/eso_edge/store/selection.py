"""Which rows a reader wants."""

import unicodedata
from dataclasses import dataclass

FAR_FUTURE_UTC = 1e12
FAR_PAST_UTC = -FAR_FUTURE_UTC


@dataclass(frozen=True)
class Selection:
    """What starts from `since_utc` on, and before `until_utc`. `label` applies to bouts only."""

    since_utc: float = FAR_PAST_UTC
    until_utc: float = FAR_FUTURE_UTC
    label: str | None = None

    @property
    def has_dates(self) -> bool:
        """If so, what has no time is left out."""
        return self.since_utc > FAR_PAST_UTC or self.until_utc < FAR_FUTURE_UTC

    def has_label(self, label: str) -> bool:
        """Whether this label is wanted, whatever its letter case and the spaces around it."""
        return self.label is None or comparable_label(label) == comparable_label(self.label)


def comparable_label(label: str) -> str:
    """The same for every spelling of one label."""
    # macOS may write an accent as a character of its own.
    return unicodedata.normalize("NFKC", label).casefold().strip()
