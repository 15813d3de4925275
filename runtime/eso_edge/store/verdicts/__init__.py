"""What people said of bouts. `file.py` reads and writes it, and `stretches.py` has the rule for verdicts."""

from dataclasses import dataclass, field, replace
from datetime import timezone
from enum import Enum

from eso_edge.times import parse_datetime

OUTSIDE_PREFIX = "outside-"
"""How the ID of a stretch outside the bouts starts. Reviewers check such stretches for missed calls."""


class Verdict(str, Enum):
    """Whether a bout is a call of the species that its label names."""

    YES = "yes"
    NO = "no"
    UNSURE = "unsure"
    WITHDRAWN = "withdrawn"
    """Takes back the rows before it. Only `Verdicts.latest` ever holds it."""


class Chosen(str, Enum):
    """How a bout came to be reviewed, which decides whether it may stand for others."""

    SAMPLE = "sample"
    BEST = "best"
    TOP = "top"
    ALL = "all"
    MISSED = "missed"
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
    other_species: str = ""
    """What calls instead, if the verdict is no."""
    note: str = ""

    @property
    def reviewed_utc(self) -> float | None:
        """None if the file gives no time that can be read. One without a zone is taken as UTC."""
        moment = parse_datetime(self.reviewed_at)
        return moment.replace(tzinfo=moment.tzinfo or timezone.utc).timestamp() if moment else None


@dataclass
class Verdicts:
    """The verdict that counts for each bout."""

    by_id: dict[str, VerdictRow] = field(default_factory=dict)
    given: dict[str, VerdictRow] = field(default_factory=dict)
    """Only those that people gave under the bout's own ID. The others follow from these."""
    latest: dict[str, VerdictRow] = field(default_factory=dict)
    """The last row under each ID, also if it is a withdrawal."""
    on_stretches: dict[str, VerdictRow] = field(default_factory=dict)
    """The verdicts on stretches outside the bouts, which are in neither `by_id` nor `given`."""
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
        if known := self.latest.get(row.id):
            row = latest_of(known, row)
        self.latest[row.id] = row
        for rows in [self.on_stretches] if row.id.startswith(OUTSIDE_PREFIX) else [self.given, self.by_id]:
            if row.verdict is Verdict.WITHDRAWN:
                rows.pop(row.id, None)
            else:
                rows[row.id] = row


def latest_of(first: VerdictRow, second: VerdictRow) -> VerdictRow:
    latest = first if _is_earlier(second, first) else second
    # A change of mind does not take a bout out of the sample.
    return replace(latest, chosen=Chosen.SAMPLE) if Chosen.SAMPLE in (first.chosen, second.chosen) else latest


def _is_earlier(row: VerdictRow, other: VerdictRow) -> bool:
    utc = row.reviewed_utc
    other_utc = other.reviewed_utc
    return utc is not None and other_utc is not None and utc < other_utc
