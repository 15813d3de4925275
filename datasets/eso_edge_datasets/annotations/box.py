"""A box: an annotated stretch of a recording."""

import math
from dataclasses import dataclass

from eso_edge_datasets.annotations.labels import Verdict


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
    verdict: Verdict | None = None
    """What a reviewer said of it, if anybody did."""
    confidence: float | None = None
    """From 0 to 1 if a detector wrote it, and None if a person did."""
    channels: tuple[int, ...] = ()
    """Those on which it was drawn, counted from 1. Empty if the table does not say."""
    unread_denials: tuple[str, ...] = ()
    """The headings of columns that say no of it, without telling what was asked."""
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

    @property
    def shown_label(self) -> str:
        """All its labels as one text."""
        return " / ".join(self.labels)
