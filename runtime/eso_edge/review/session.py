"""The state behind the review page: a study's bouts by label, what each tab gets next, and the verdicts."""

import time
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, tzinfo
from functools import cache
from itertools import islice

import numpy as np

from eso_edge.clocks import StudyClocks
from eso_edge.core.settings import FeatureSettings
from eso_edge.errors import EsoEdgeError
from eso_edge.names import folded
from eso_edge.review.label_bouts import BoutFilter, LabelBouts
from eso_edge.review.missed_calls import MissedCalls, missed_calls
from eso_edge.review.outside import OutsideAudio, checked_stretches, label_of_stretch
from eso_edge.review.precision import PrecisionCurve
from eso_edge.review.tabs import Tabs
from eso_edge.review.tally import Marks
from eso_edge.store.bout_audio import has_audio
from eso_edge.store.records import REPLACED, ModelRecord, StudyBout, model_record
from eso_edge.store.study import Study
from eso_edge.store.verdicts import Chosen, Verdict, VerdictRow
from eso_edge.times import utc_text

_MILLISECOND_S = 0.001


class UnseenVerdictError(EsoEdgeError):
    """The bout has another verdict by now than the one that the reviewer saw."""


@dataclass(frozen=True, kw_only=True)
class Upcoming:
    """The next bouts to review."""

    bouts: list[StudyBout]
    passed_over: int = 0
    """If none is left, how many were shown and got no verdict."""
    without_audio: int = 0
    """If none is left, how many were passed over because their audio is gone."""


class ReviewSession:
    """The bouts that a study had when the review began. Verdicts are read again as their files change.

    `zone` overrides the zones that the data folders name. Threads may share a session.
    """

    def __init__(self, study: Study, zone: tzinfo | None = None):
        self.study = study
        self._clocks = StudyClocks(study, zone)
        self._models = study.models()
        self.bouts_by_id = {bout.id: bout for bout in study.bouts()}
        self._spellings = study.label_spellings()
        self._bouts_of_earlier_replays: dict[str, list[StudyBout]] = defaultdict(list)
        bouts_by_label: dict[str, list[StudyBout]] = defaultdict(list)
        for bout in self.bouts_by_id.values():
            # A confirmed bout that the latest replay did not find says nothing of that replay's precision.
            group = self._bouts_of_earlier_replays if bout.state == REPLACED else bouts_by_label
            group[self.label_of(bout)].append(bout)
        self.by_label = {
            label: LabelBouts(bouts_by_label[label], self.local_time)
            for label in sorted({*self._spellings.values(), *bouts_by_label}, key=str.casefold)
        }
        self.outside = cache(lambda label: OutsideAudio(study, label, self.by_label[label].bouts))
        self._lacks_audio = {label: np.zeros(len(each.bouts), bool) for label, each in self.by_label.items()}
        self._tabs = Tabs()

    # About one bout.

    def find(self, bout_id: str) -> StudyBout | None:
        """A bout, or a stretch outside the bouts."""
        if label := label_of_stretch(bout_id, self.by_label):
            return self.outside(label).stretch(bout_id)
        return self.bouts_by_id.get(bout_id)

    def label_of(self, bout: StudyBout) -> str:
        return self._spellings.get(bout.label, bout.label)

    def local_time(self, bout: StudyBout) -> datetime | None:
        """When it started, as `survey` has it without a sites table."""
        if bout.recording is None and bout.place.archive:
            bout = bout._replace(place=bout.place._replace(archive=None))  # A card's background recording.
        return self._clocks.local_time(bout)

    def site_day(self, bout: StudyBout, wanted: BoutFilter) -> int | None:
        """A number that a label's bouts of one site and day share."""
        bouts = self.by_label[self.label_of(bout)]
        index = bouts.strata.index_by_id.get(bout.id)
        return None if index is None else int(bouts.days(wanted.day_start_hour).site_days[index])

    def model_of(self, bout: StudyBout) -> ModelRecord:
        """A background recording names no model, and gets that of the label's bouts."""
        labelled = self.by_label[self.label_of(bout)].bouts
        model_id = bout.model or (labelled[-1].model if labelled else "")
        return self._models.get(model_id) or model_record(model_id, None)

    def features_of(self, bout: StudyBout) -> FeatureSettings | None:
        return self.model_of(bout).features

    # Verdicts.

    def verdict_on(self, bout: StudyBout) -> VerdictRow | None:
        verdicts = self.study.verdicts()
        return verdicts.by_id.get(bout.id) or verdicts.on_stretches.get(bout.id)

    def record(
        self,
        bout: StudyBout,
        verdict: Verdict,
        way: Chosen,
        reviewer: str,
        *,
        other_species: str | None = None,
        note: str | None = None,
        seen: str | None = None,
    ) -> None:
        """Write a verdict. It is on disk when this returns.

        A note or another species that is None stays as it was.
        `seen` is the `version_of` the verdict that the reviewer saw. If the bout has another by now,
        nothing is written, and `UnseenVerdictError` is raised.
        """
        with self.study.verdict_files.holding(bout.place.data_folder):
            standing = self.verdict_on(bout)
            if seen is not None and seen != version_of(standing):
                raise UnseenVerdictError("This has been judged elsewhere meanwhile, so nothing was changed.")
            verdicts = self.study.verdicts()
            held_ids = verdicts.confirmed_by.get(bout.id, [])
            row = standing or VerdictRow(id=bout.id, verdict=verdict)
            species = row.other_species if other_species is None else self._spelt(other_species)
            row = replace(
                row,
                verdict=verdict,
                reviewer=reviewer,
                reviewed_at=_time_after(standing, *map(verdicts.latest.get, [bout.id, *held_ids])),
                chosen=way,
                other_species=species if verdict is Verdict.NO else "",
                note=row.note if note is None else note,
            )
            if verdict is not Verdict.YES:
                # It would stay confirmed as long as the stretches of earlier replays that it holds are.
                for held in self.study.find_bouts(held_ids) if held_ids else ():
                    self.study.add_verdict(held, replace(row, id=held.id))
            self.study.add_verdict(bout, row)

    def species(self) -> list[str]:
        """The labels, and the other species that reviewers have named."""
        named = {row.other_species for row in list(self.study.verdicts().latest.values())}
        return [*self.by_label, *sorted(named - {"", *self.by_label})]

    def _spelt(self, name: str) -> str:
        known = self.species() if name else []
        return next((each for each in known if folded(each) == folded(name)), name)

    def judged(self, label: str, wanted: BoutFilter) -> list[tuple[StudyBout, VerdictRow]]:
        """The bouts that have a verdict. Without a filter, the stretches too."""
        bouts = self.by_label[label]
        verdicts = self.study.verdicts()
        is_judged = bouts.matching(wanted) & Marks(bouts.strata, verdicts).is_reviewed
        found: list[StudyBout | None] = [bouts.bouts[index] for index in np.flatnonzero(is_judged)]
        if not wanted.narrows:
            found += self._bouts_of_earlier_replays[label]
            found += [self.outside(label).stretch(row.id) for row in checked_stretches(verdicts, label)]
        rows = {**verdicts.by_id, **verdicts.on_stretches}
        return [(bout, rows[bout.id]) for bout in found if bout and bout.id in rows]

    def judged_counts(self) -> Counter[str]:
        """For each label, how many of its bouts have a verdict."""
        judged = filter(None, map(self.bouts_by_id.get, list(self.study.verdicts().by_id)))
        return Counter(self.label_of(bout) for bout in judged if bout.state != REPLACED)

    def known_calls(self, label: str, count: int) -> list[StudyBout]:
        """The confirmed bouts with the highest scores that can still be heard."""
        bouts = self.by_label[label]
        confirmed = np.flatnonzero(Marks(bouts.strata, self.study.verdicts()).is_yes)
        best_first = confirmed[np.argsort(-bouts.strata.scores[confirmed], kind="stable")]
        return list(islice(filter(has_audio, (bouts.bouts[index] for index in best_first)), count))

    # What comes next.

    def upcoming(
        self,
        label: str,
        way: Chosen,
        wanted: BoutFilter,
        count: int,
        tab: str,
        shown: Sequence[str] | None = None,
    ) -> Upcoming:
        """The next open bouts that a tab has not `shown`, as `Tabs` has it. Those of other tabs come last."""
        own = self._tabs.update(tab, shown)
        reserved = self._tabs.reserved_by_others(own)
        free: list[StudyBout] = []
        taken: list[StudyBout] = []
        for bout in (
            self._open_stretches(label) if way is Chosen.MISSED else self._open_bouts(label, way, wanted)
        ):
            if bout.id not in own.shown:
                (taken if bout.id in reserved else free).append(bout)
            if len(free) == count:
                break
        chosen = (free or taken)[:count]
        own.ready = [bout.id for bout in chosen]
        if chosen:
            return Upcoming(bouts=chosen)
        if way is Chosen.MISSED:
            return Upcoming(bouts=[], passed_over=sum(1 for _ in self._open_stretches(label)))
        bouts = self.by_label[label]
        lacks_audio = self._lacks_audio[label]
        is_open = bouts.is_open(way, wanted, Marks(bouts.strata, self.study.verdicts()))
        without_audio = int(np.count_nonzero(is_open & lacks_audio))
        lacks_audio[:] = False  # Look again next time: the disk may have been plugged in.
        return Upcoming(bouts=[], passed_over=int(is_open.sum()) - without_audio, without_audio=without_audio)

    def _open_bouts(self, label: str, way: Chosen, wanted: BoutFilter) -> Iterator[StudyBout]:
        bouts = self.by_label[label]
        lacks_audio = self._lacks_audio[label]
        is_open = bouts.is_open(way, wanted, Marks(bouts.strata, self.study.verdicts())) & ~lacks_audio
        order = bouts.order(way, wanted)
        for index in order[is_open[order]]:
            if has_audio(bouts.bouts[index]):
                yield bouts.bouts[index]
            else:
                lacks_audio[index] = True

    def _open_stretches(self, label: str) -> Iterator[StudyBout]:
        verdicts = self.study.verdicts()
        stretches = self.outside(label).in_random_order(verdicts)
        return (stretch for stretch in stretches if stretch.id not in verdicts.on_stretches)

    # Results. They are about all the label's bouts, whatever the filter.

    def precision(self, label: str) -> PrecisionCurve:
        bouts = self.by_label[label]
        return PrecisionCurve(
            bouts.strata, self.study.verdicts(), lambda index: has_audio(bouts.bouts[index])
        )

    def missed_calls(self, label: str, curve: PrecisionCurve) -> MissedCalls:
        verdicts = self.study.verdicts()
        if not checked_stretches(verdicts, label):
            return MissedCalls(checked=0, with_call=0)
        return missed_calls(self.outside(label), verdicts, curve)


def version_of(row: VerdictRow | None) -> str:
    """A text that changes whenever a bout's verdict does."""
    if row is None:
        return ""
    facts = f"{row.verdict.value} {row.reviewed_at} {row.other_species} {row.note}"
    return f"{zlib.crc32(facts.encode(errors='replace')):08x}"


def _time_after(*rows: VerdictRow | None) -> str:
    """Now, unless another computer's clock ran ahead: the later of two rows counts, and this is the later."""
    earlier_utcs = [row.reviewed_utc + _MILLISECOND_S for row in rows if row and row.reviewed_utc]
    return utc_text(max([time.time(), *earlier_utcs]))
