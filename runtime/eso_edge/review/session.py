"""The state behind the review page: the bouts, their verdicts, and who is looking at which."""

import time
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, tzinfo
from functools import cache

import numpy as np

from eso_edge.core.settings import FeatureSettings
from eso_edge.review.label_bouts import BoutFilter, LabelBouts, ReviewProgress
from eso_edge.review.precision import PrecisionCurve
from eso_edge.review.tally import Marks
from eso_edge.store.bout_audio import has_audio
from eso_edge.store.records import REPLACED, Place, StudyBout
from eso_edge.store.study import Study
from eso_edge.store.verdicts import Chosen, Verdict, VerdictRow
from eso_edge.times import parse_zone, utc_text

_RESERVED_FOR_S = 120


@dataclass(frozen=True, kw_only=True)
class Upcoming:
    """The next bouts to review."""

    bouts: list[StudyBout]
    site_days: list[int]
    """For each of them, a number that those of one site and day share."""
    without_audio: int
    """How many have been passed over so far, because their audio is gone."""


class ReviewSession:
    """The bouts that a study had when the review began. Verdicts are read again as their files change.

    `zone` overrides the zones that the data folders name. Threads may share a session.
    """

    def __init__(self, study: Study, zone: tzinfo | None = None):
        self.study = study
        self._zone = zone
        self._zone_of = cache(self._find_zone)
        self._models = study.models()
        self.bouts_by_id = {bout.id: bout for bout in study.bouts()}
        spellings = study.label_spellings()
        bouts_by_label = defaultdict(list)
        for bout in self.bouts_by_id.values():
            # A confirmed bout that the latest replay did not find says nothing of that replay's precision.
            if bout.state != REPLACED:
                bouts_by_label[spellings.get(bout.label, bout.label)].append(bout)
        self.by_label = {
            label: LabelBouts(bouts_by_label[label], self.local_time)
            for label in sorted(bouts_by_label, key=str.casefold)
        }
        self._lacks_audio = {label: np.zeros(len(each.bouts), bool) for label, each in self.by_label.items()}
        self._reservations: dict[str, tuple[float, list[str]]] = {}

    def local_time(self, bout: StudyBout) -> datetime | None:
        """When it started, on the clocks of its place. It has no zone if its recording has none."""
        moment = bout.start_time
        if moment is None or moment.tzinfo is None:
            return moment
        return moment.astimezone(self._zone_of(bout.place))

    def _find_zone(self, place: Place) -> tzinfo | None:
        name = place.timezone_name or self.study.timezone_name(place.data_folder)
        if self._zone or not name:
            return self._zone
        try:
            return parse_zone(name)
        except ValueError:
            return None  # This computer does not know that zone. Every time shown names the one in use.

    def features_of(self, bout: StudyBout) -> FeatureSettings | None:
        model = self._models.get(bout.model)
        return model.features if model else None

    def record(self, bout: StudyBout, verdict: Verdict, way: Chosen, reviewer: str) -> None:
        """Write a verdict. It is on disk when this returns."""
        row = VerdictRow(
            id=bout.id, verdict=verdict, reviewer=reviewer, reviewed_at=utc_text(time.time()), chosen=way
        )
        self.study.add_verdict(bout, row)

    def upcoming(self, label: str, way: Chosen, wanted: BoutFilter, count: int, tab: str) -> Upcoming:
        """The next bouts for one browser tab. Those that another tab has ready come last."""
        bouts = self.by_label[label]
        lacks_audio = self._lacks_audio[label]
        order = bouts.still_to_review(way, wanted, self._marks(label))
        reserved = set(self._reserved_by_others(tab))
        free: list[int] = []
        taken: list[int] = []
        for index in order[~lacks_audio[order]]:
            bout = bouts.bouts[index]
            if not has_audio(bout):
                lacks_audio[index] = True
            elif bout.id in reserved:
                taken.append(index)
            else:
                free.append(index)
            if len(free) == count:
                break
        chosen = (free + taken)[:count]
        self._reservations[tab] = (time.monotonic(), [bouts.bouts[index].id for index in chosen])
        without_audio = int(lacks_audio[order].sum())
        if not chosen:
            lacks_audio[:] = False  # Look again next time: the disk may have been plugged in.
        return Upcoming(
            bouts=[bouts.bouts[index] for index in chosen],
            site_days=bouts.site_days[chosen].tolist(),
            without_audio=without_audio,
        )

    def _reserved_by_others(self, tab: str) -> Iterable[str]:
        for other_tab, (since_s, bout_ids) in list(self._reservations.items()):
            if time.monotonic() - since_s > _RESERVED_FOR_S:
                self._reservations.pop(other_tab, None)
            elif other_tab != tab:
                yield from bout_ids

    def progress(self, label: str, wanted: BoutFilter) -> ReviewProgress:
        return self.by_label[label].progress(wanted, self._marks(label))

    def precision(self, label: str) -> PrecisionCurve:
        """Of all the label's bouts, whatever the filter."""
        bouts = self.by_label[label]
        return PrecisionCurve(
            bouts.strata, self.study.verdicts(), lambda index: has_audio(bouts.bouts[index])
        )

    def _marks(self, label: str) -> Marks:
        return Marks(self.by_label[label].strata, self.study.verdicts())
