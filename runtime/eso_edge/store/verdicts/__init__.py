"""What people said of bouts. `file.py` reads and writes it, and `stretches.py` has the rule for verdicts."""

from dataclasses import dataclass, field, replace
from enum import Enum

from eso_edge.times import parse_datetime


class Verdict(str, Enum):
    """Whether a bout is a call of the species that its label names."""

    YES = "yes"
    NO = "no"
    UNSURE = "unsure"


class Chosen(str, Enum):
    """How a bout came to be reviewed, which decides whether it may stand for others."""

    SAMPLE = "sample"
    BEST = "best"
    ALL = "all"
    TYPED = ""


@dataclass(frozen=True, slots=True, kw_only=True)
class VerdictRow:
    """One row of a verdicts file."""

    id: str
    verdict: Verdict
    reviewer: str = ""
    reviewed_at: str = ""
    """As the file has it. The review page writes ISO 8601, in UTC."""
    chosen: Chosen = Chosen.TYPED


@dataclass
class Verdicts:
    """The verdict that counts for each bout."""

    by_id: dict[str, VerdictRow] = field(default_factory=dict)
    given: dict[str, VerdictRow] = field(default_factory=dict)
    """Only those that people gave under the bout's own ID. The others follow from these."""
    confirmed_by: dict[str, list[str]] = field(default_factory=dict)
    """For a bout that holds confirmed stretches of earlier replays, the IDs of those."""
    kept_ids: list[str] = field(default_factory=list)
    """The confirmed bouts of earlier replays that no other bout holds. They go on counting."""
    notices: list[str] = field(default_factory=list)
    """Sentences for the user, about rows that could not be matched with a bout."""

    @property
    def overruled_ids(self) -> list[str]:
        """The bouts that hold a confirmed stretch, though they were given another verdict themselves."""
        return sorted(
            bout_id
            for bout_id in self.confirmed_by
            if bout_id in self.given and self.given[bout_id].verdict is not Verdict.YES
        )

    def of(self, bout_id: str) -> Verdict | None:
        """The bout's verdict, or None if nobody has given one."""
        row = self.by_id.get(bout_id)
        return row.verdict if row else None

    def add(self, row: VerdictRow) -> None:
        """Of two rows for one bout, the later counts: by their times, or else by their order."""
        if known := self.given.get(row.id):
            row = latest_of(known, row)
        self.given[row.id] = row
        self.by_id[row.id] = row


def latest_of(first: VerdictRow, second: VerdictRow) -> VerdictRow:
    latest = first if _is_earlier(second, first) else second
    # A change of mind does not take a bout out of the sample.
    return replace(latest, chosen=Chosen.SAMPLE) if Chosen.SAMPLE in (first.chosen, second.chosen) else latest


def _is_earlier(row: VerdictRow, other: VerdictRow) -> bool:
    moment = parse_datetime(row.reviewed_at)
    other_moment = parse_datetime(other.reviewed_at)
    if moment and other_moment and moment.tzinfo and other_moment.tzinfo:
        return moment < other_moment
    return False
