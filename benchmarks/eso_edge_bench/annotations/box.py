"""An annotated stretch of a recording."""

import math
import unicodedata
from dataclasses import dataclass
from functools import lru_cache


def folded(text: str) -> str:
    """The same for a name in any letter case, with any spaces, and with accents as macOS stores them."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


@lru_cache(maxsize=4096)
def label_key(label: str) -> str:
    """Also without a full stop or invisible characters."""
    return "".join(filter(str.isprintable, folded(label))).rstrip(". ")


@dataclass(frozen=True, slots=True)
class Box:
    start_s: float
    end_s: float
    labels: tuple[str, ...] = ()
    """A table may give several, such as a species' code and its name."""
    band_hz: tuple[float, float] | None = None
    file: str = ""
    """The recording, where the table names it."""
    detected: bool = False
    """Whether it has the columns of this detector's own output."""
    whole_clip: bool = False
    """Whether it only says that the call is somewhere in the clip, as a folder's name does."""

    def __post_init__(self) -> None:
        if not 0 <= self.start_s <= self.end_s < math.inf:
            raise ValueError(f"a box cannot run from {self.start_s:g} s to {self.end_s:g} s")

    def has_label(self, label: str) -> bool:
        return label_key(label) in map(label_key, self.labels)
