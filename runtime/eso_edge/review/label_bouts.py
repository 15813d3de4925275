"""One label's bouts as columns, and the orders in which they can be reviewed."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import date, datetime
from functools import lru_cache

import numpy as np

from eso_edge.review.strata import Indices, Strata
from eso_edge.review.tally import Marks, Mask
from eso_edge.store.records import StudyBout
from eso_edge.store.verdicts import Chosen

_NO_TIME = 0


@dataclass(frozen=True, kw_only=True)
class BoutFilter:
    """Which of a label's bouts to go through. Days are local, and both ends count."""

    site: str | None = None
    first_day: date | None = None
    last_day: date | None = None
    day_start_hour: int = 0
    """As in `survey`, a day is named by the date on which it starts."""

    @property
    def narrows(self) -> bool:
        return bool(self.site or self.first_day or self.last_day)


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
    unsure_site_days: int
    """Those with no yes and nothing left to review, but an unsure bout. `survey` cannot decide them."""

    @property
    def reviewed(self) -> int:
        return self.yes + self.no + self.unsure


@dataclass(frozen=True, kw_only=True)
class _Days:
    """What follows from the hour at which days start."""

    ordinals: Indices
    site_days: Indices
    """A number for each bout's site and day. A site's bouts without a time count as one day."""
    best_first: Indices


class LabelBouts:
    """All the bouts of one label, by site and time. Bouts are named by their index in `bouts`."""

    def __init__(self, bouts: list[StudyBout], local_time: Callable[[StudyBout], datetime | None]) -> None:
        self.bouts = sorted(bouts, key=_site_and_time)
        sites = [bout.place.site for bout in self.bouts]
        self.strata = Strata([bout.id for bout in self.bouts], [bout.score for bout in self.bouts], sites)
        self.sites = list(dict.fromkeys(sites))
        number_by_site = {site: number for number, site in enumerate(self.sites)}
        self._site_numbers = np.array([number_by_site[site] for site in sites], np.intp)
        moments = map(local_time, self.bouts)
        hours = [24 * moment.toordinal() + moment.hour if moment else _NO_TIME for moment in moments]
        self._local_hours = np.array(hours, np.intp)
        # The mean tells bouts apart whose highest probability is exactly 1.
        means = np.array([bout.mean_probability for bout in self.bouts])
        self._orders = {
            Chosen.SAMPLE: self.strata.draw_order(),
            Chosen.TOP: np.lexsort((-means, -self.strata.scores)),
            Chosen.ALL: np.arange(len(self.bouts)),
        }
        self.days = lru_cache(maxsize=2)(self._days_starting_at)

    def matching(self, wanted: BoutFilter) -> Mask:
        is_wanted = np.ones(len(self.bouts), dtype=bool)
        days = self.days(wanted.day_start_hour).ordinals
        if wanted.site is not None:
            is_wanted &= np.array([site == wanted.site for site in self.sites], bool)[self._site_numbers]
        if wanted.first_day:
            is_wanted &= days >= wanted.first_day.toordinal()
        if wanted.last_day:
            is_wanted &= (days <= wanted.last_day.toordinal()) & (self._local_hours != _NO_TIME)
        return is_wanted

    def is_open(self, way: Chosen, wanted: BoutFilter, marks: Marks) -> Mask:
        """Whether each bout needs a verdict in this way."""
        is_open = self.matching(wanted) & ~marks.is_reviewed
        return is_open & ~self._shares_a_day_with(marks.is_yes, wanted) if way is Chosen.BEST else is_open

    def order(self, way: Chosen, wanted: BoutFilter) -> Indices:
        return self.days(wanted.day_start_hour).best_first if way is Chosen.BEST else self._orders[way]

    def progress(self, wanted: BoutFilter, marks: Marks) -> ReviewProgress:
        is_wanted = self.matching(wanted)
        site_days = self.days(wanted.day_start_hour).site_days

        def days_with(is_counted: Mask) -> Mask:
            has_one = np.zeros(site_days.max(initial=0) + 1, bool)
            has_one[site_days[is_wanted & is_counted]] = True
            return has_one

        is_confirmed = days_with(marks.is_yes)
        is_open = days_with(~marks.is_reviewed) & ~is_confirmed
        return ReviewProgress(
            bouts=int(np.count_nonzero(is_wanted)),
            yes=int(np.count_nonzero(is_wanted & marks.is_yes)),
            no=int(np.count_nonzero(is_wanted & marks.is_no)),
            unsure=int(np.count_nonzero(is_wanted & marks.is_unsure)),
            site_days=int(days_with(is_wanted).sum()),
            confirmed_site_days=int(is_confirmed.sum()),
            open_site_days=int(is_open.sum()),
            unsure_site_days=int((days_with(marks.is_unsure) & ~is_confirmed & ~is_open).sum()),
        )

    def _shares_a_day_with(self, is_chosen: Mask, wanted: BoutFilter) -> Mask:
        site_days = self.days(wanted.day_start_hour).site_days
        return np.isin(site_days, site_days[is_chosen])

    def _days_starting_at(self, hour: int) -> _Days:
        ordinals = (self._local_hours - hour) // 24
        keys = self._site_numbers.astype(np.int64) * (date.max.toordinal() + 2) + ordinals
        site_days = np.unique(keys, return_inverse=True)[1]
        # Every day's best bout comes first, then every day's second best, so no day holds up another.
        by_score = self._orders[Chosen.TOP]
        by_day = by_score[np.argsort(site_days[by_score], kind="stable")]
        rank_in_day = np.arange(len(by_day)) - np.searchsorted(site_days[by_day], site_days[by_day])
        best_first = by_day[np.argsort(rank_in_day, kind="stable")]
        return _Days(ordinals=ordinals, site_days=site_days, best_first=best_first)


def _site_and_time(bout: StudyBout) -> tuple[str, float, str, float, str]:
    return bout.place.site, bout.timestamp or 0.0, bout.file or "", bout.start_s, bout.id
