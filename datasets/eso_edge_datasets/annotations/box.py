"""A box: an annotated stretch of a recording."""

import math
from dataclasses import dataclass

from eso_edge.names import folded


@dataclass(frozen=True, slots=True)
class Box:
    """A stretch of one recording, in seconds from its start, with what it was labelled."""

    start_s: float
    end_s: float
    labels: tuple[str, ...] = ()
    """A table may give several, such as a species' code and its name."""
    band_hz: tuple[float, float] | None = None
    file: str = ""
    """The recording, as the table names it, if it does."""
    site: str = ""
    """What the table has in a column of sites, if it has one."""
    detected: bool = False
    """Whether a detector wrote it, not a person."""
    whole_clip: bool = False
    """Whether it only says that the call is somewhere in the clip, as a folder's name does."""
    end_file: str = ""
    """The recording in which it ends, where the table says that this is a later one."""
    end_in_end_file_s: float | None = None
    """Where it ends in that recording, if the table tells."""
    call_id: str = ""
    """Shared by the two parts of a call that runs from one recording into the next. Otherwise empty."""
    continued: bool = False
    """Whether it is the second such part, and so no call of its own."""

    def __post_init__(self) -> None:
        if not 0 <= self.start_s <= self.end_s < math.inf:
            raise ValueError(f"a box cannot run from {self.start_s:g} s to {self.end_s:g} s")

    def has_label(self, label: str) -> bool:
        return folded(label) in map(folded, self.labels)
