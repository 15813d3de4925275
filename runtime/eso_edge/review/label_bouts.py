"""One label's bouts as columns, and the three orders in which they can be reviewed."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import date, datetime
from functools import cached_property

import numpy as np

from eso_edge.review.strata import Indices, Strata
from eso_edge.review.tally import Marks, Mask
from eso_edge.store.records import StudyBout
from eso_edge.store.verdicts import Chosen

_NO_DAY = 0


@dataclass(frozen=True, kw_only=True)
class BoutFilter:
    """Which of a label's bouts to go through. Days are local, and both ends count."""

    site: str | None = None
    first_day: date | None = None
    last_day: date | None = None


@dataclass(frozen=True, kw_only=True)
class ReviewProgress:
    """How far the review of the filtered bouts has come."""

    bouts: int
    yes: int
    no: int
    unsure: int
    site_days: int
    confirmed_site_days: int
    open_site_days: int
    """Those with no yes so far, and bouts still to review."""

    @property
    def reviewed(self) -> int:
        return self.yes + self.no + self.unsure


class LabelBouts:
    """All the bouts of one label, by site and time. Bouts are named by their index in `bouts`."""

    def __init__(self, bouts: list[StudyBout], local_time: Callable[[StudyBout], datetime | None]) -> None:
        self.bouts = sorted(bouts, key=_site_and_time)
        sites = [bout.place.site for bout in self.bouts]
        self.strata = Strata([bout.id for bout in self.bouts], [bout.score for bout in self.bouts], sites)
        self.sites = list(dict.fromkeys(sites))
        number_by_site = {site: number for number, site in enumerate(self.sites)}
        self._site_numbers = np.array([number_by_site[site] for site in sites])
        moments = map(local_time, self.bouts)
        self._days = np.array([moment.toordinal() if moment else _NO_DAY for moment in moments])
        site_day_keys = self._site_numbers * (date.max.toordinal() + 1) + self._days
        self.site_days: Indices = np.unique(site_day_keys, return_inverse=True)[1]
        """A number for each bout's site and day. A site's bouts without a time count as one day."""

    def matching(self, wanted: BoutFilter) -> Mask:
        is_wanted = np.ones(len(self.bouts), dtype=bool)
        if wanted.site is not None:
            is_wanted &= np.array([site == wanted.site for site in self.sites])[self._site_numbers]
        if wanted.first_day:
            is_wanted &= self._days >= wanted.first_day.toordinal()
        if wanted.last_day:
            is_wanted &= (self._days <= wanted.last_day.toordinal()) & (self._days != _NO_DAY)
        return is_wanted

    def still_to_review(self, way: Chosen, wanted: BoutFilter, marks: Marks) -> Indices:
        """The bouts that have no verdict, in the order of this way."""
        is_open = self.matching(wanted) & ~marks.is_reviewed
        if way is Chosen.SAMPLE:
            return self._sample_order[is_open[self._sample_order]]
        if way is Chosen.BEST:
            is_open &= ~self._is_of_a_confirmed_day(marks)
            return self._best_first_order[is_open[self._best_first_order]]
        return np.flatnonzero(is_open)

    def progress(self, wanted: BoutFilter, marks: Marks) -> ReviewProgress:
        is_wanted = self.matching(wanted)
        is_settled = marks.is_reviewed | self._is_of_a_confirmed_day(marks)
        return ReviewProgress(
            bouts=int(is_wanted.sum()),
            yes=int((is_wanted & marks.is_yes).sum()),
            no=int((is_wanted & marks.is_no).sum()),
            unsure=int((is_wanted & marks.is_unsure).sum()),
            site_days=self._count_site_days(is_wanted),
            confirmed_site_days=self._count_site_days(is_wanted & marks.is_yes),
            open_site_days=self._count_site_days(is_wanted & ~is_settled),
        )

    def _count_site_days(self, is_counted: Mask) -> int:
        return int(np.count_nonzero(np.bincount(self.site_days[is_counted])))

    def _is_of_a_confirmed_day(self, marks: Marks) -> Mask:
        yeses_per_site_day = np.bincount(self.site_days, weights=marks.is_yes)
        return yeses_per_site_day[self.site_days] > 0

    @cached_property
    def _sample_order(self) -> Indices:
        return self.strata.draw_order()

    @cached_property
    def _best_first_order(self) -> Indices:
        """Every day's best bout, then every day's second best, and so on.

        So a day full of false alarms holds up no other day.
        """
        # The mean tells bouts apart whose highest probability is exactly 1.
        means = np.array([bout.mean_probability for bout in self.bouts])
        by_day = np.lexsort((-means, -self.strata.scores, self.site_days))
        days = self.site_days[by_day]
        rank_in_day = np.arange(len(days)) - np.searchsorted(days, days)
        return by_day[np.argsort(rank_in_day, kind="stable")]


def _site_and_time(bout: StudyBout) -> tuple[str, float, str, float, str]:
    return bout.place.site, bout.timestamp or 0.0, bout.file or "", bout.start_s, bout.id
