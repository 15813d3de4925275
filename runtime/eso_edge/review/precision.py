"""Estimate precision against score from verdicts, and find the threshold that reaches a target.

Precision is the share of true calls among these bouts at or above a score. Bouts marked unsure are left out.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from decimal import ROUND_DOWN, Decimal
from enum import Enum
from itertools import count

import numpy as np

from eso_edge.confidence import Counts, Interval, stratified_share
from eso_edge.console import counted
from eso_edge.review.strata import Strata
from eso_edge.review.tally import Marks, Tally, count_samples, find_samples
from eso_edge.store.verdicts import Verdicts

MIN_VERDICTS_FOR_A_THRESHOLD = 20
"""A few confirmed bouts at the very top make no threshold, unless no lower one can be found."""
_GROWTH_OF_PROJECTED_SAMPLE = 1.15
# A grid, or a second tab, gives a few verdicts before their turn.
_VERDICTS_OUT_OF_TURN = 24


@dataclass(frozen=True, kw_only=True)
class PrecisionPoint:
    """The precision of the bouts that score `threshold` or more, with its 95 % interval."""

    threshold: float
    bouts: int
    verdicts: int
    """The yeses and noes on which the estimate rests."""
    precision: float | None
    low: float
    high: float


class Outcome(str, Enum):
    """What the verdicts say about a target."""

    FOUND = "found"
    NONE_EXISTS = "none exists"
    NEEDS_MORE = "needs more"
    NEEDS_THE_TOP = "needs the top"
    """Only a threshold among the very highest scores is still possible, and the sample is too thin there."""
    ALL_UNSURE = "all unsure"


@dataclass(frozen=True, kw_only=True)
class ThresholdAdvice:
    """The lowest threshold whose whole interval reaches the target, or why there is none."""

    target: float
    outcome: Outcome
    point: PrecisionPoint | None = None
    """The threshold, if one was found. Keep the bouts whose score is `point.threshold` or more."""
    more_verdicts: int | None = None
    """About how many more verdicts would settle it, if they turn out like those so far."""
    ruled_out: PrecisionPoint | None = None
    """The highest threshold that the verdicts rule out. They rule out the lower ones too."""

    def sentence(self) -> str:
        """The answer, and where there is none, the reason and the next step."""
        target = f"a precision of {self.target:g}"
        if point := self.point:
            return (
                f"Scores of {score_text(point.threshold)} or more reach {target}: "
                f"{counted(point.bouts, 'bout')}, with a precision of {point.precision:.2f} "
                f"(95 % interval {point.low:.2f} to {point.high:.2f})."
            )
        more_verdicts = counted(self.more_verdicts or 0, "more verdict")
        if self.outcome is Outcome.NEEDS_MORE:
            return (
                f"It takes about {more_verdicts} from the review page's sample to tell "
                f"which threshold, if any, reaches {target}."
            )
        if self.outcome is Outcome.ALL_UNSURE:
            return (
                f"Every verdict is unsure, so nothing tells whether a threshold reaches {target}. "
                "Decide some of them under Judged on the review page."
            )
        reason = "The bouts with the highest scores fall short of it, and so do those below them."
        if top := self.ruled_out:
            reason = (
                f"Even the top {counted(top.bouts, 'bout')}, from a score of {score_text(top.threshold)}, "
                f"{'has' if top.bouts == 1 else 'have'} at most {top.high:.3g}."
            )
        if self.outcome is Outcome.NEEDS_THE_TOP:
            return (
                f"Only a very high threshold may reach {target}. {reason} "
                f"It takes {more_verdicts} under Highest on the review page to tell."
            )
        return (
            f"No threshold reaches {target}. {reason} "
            "Count only confirmed bouts, lower the target, or train again with these verdicts."
        )


def points_to_plot(points: Iterable[PrecisionPoint], advised: PrecisionPoint | None) -> list[PrecisionPoint]:
    """A curve's points from the lowest threshold up, with the advised one among them."""
    by_threshold = {point.threshold: point for point in points}
    if advised:
        by_threshold[advised.threshold] = advised
    return [by_threshold[threshold] for threshold in sorted(by_threshold)]


def score_text(score: float) -> str:
    """A score with enough digits to tell those near 1 apart. It is rounded down, so it keeps its own bout.

    >>> score_text(0.73219), score_text(0.9999871)
    ('0.732', '0.9999871')
    """
    decimals = 3
    if 0 < 1 - score < 0.1:
        decimals = min(9, 2 - int(np.floor(np.log10(1 - score))))
    return f"{np.floor(round(score * 10**decimals, 4)) / 10**decimals:.{decimals}f}"


class PrecisionCurve:
    """What the verdicts say about one label's precision.

    `has_audio` tells, from its index, whether a bout can still be heard. The sample passes over those
    that cannot. It is asked about few bouts.

    >>> from eso_edge.store.verdicts import Verdict, VerdictRow
    >>> verdicts = Verdicts()
    >>> verdicts.add(VerdictRow(id="a", verdict=Verdict.YES))
    >>> verdicts.add(VerdictRow(id="b", verdict=Verdict.NO))
    >>> curve = PrecisionCurve(Strata(["a", "b"], [0.9, 0.6], ["north", "north"]), verdicts)
    >>> curve.points[-1].precision, curve.advice(0.9).point.threshold
    (0.5, 0.9)
    """

    def __init__(
        self, strata: Strata, verdicts: Verdicts, has_audio: Callable[[int], bool] = lambda _index: True
    ) -> None:
        self._strata = strata
        self._has_audio = has_audio
        self.marks = Marks(strata, verdicts)
        self._samples = find_samples(strata, self.marks, has_audio)
        self._tally = count_samples(strata, self.marks, self._samples)
        self.points = [self._point(band) for band in range(len(strata.band_edges))]
        """From the highest threshold to the lowest, which takes in every bout."""

    @property
    def caveat(self) -> str | None:
        """A sentence to show with the results, if many verdicts have no part in them."""
        marks = self.marks
        if not marks.is_reviewed.any() or marks.is_reviewed.all():
            return None
        if not marks.was_drawn.any():
            return (
                "None of the verdicts is from the sample that `eso-edge review` draws. Those that were typed "
                "or picked another way may be mostly true calls or mostly false, so they give no precision."
            )
        in_samples = sum(int(np.count_nonzero(marks.was_drawn[sample])) for sample in self._samples)
        waiting = int(np.count_nonzero(marks.was_drawn)) - in_samples
        if waiting <= _VERDICTS_OUT_OF_TURN:
            return None
        return (
            f"{waiting:,} verdicts from the sample will count once the bouts before them have one too. "
            "Those were skipped, filtered out or added later. Start Sample again, without a filter."
        )

    def advice(self, target: float) -> ThresholdAdvice:
        """Find the threshold for a precision such as 0.9."""
        marks = self.marks
        is_complete = marks.is_reviewed.all()
        is_ruled_out = all(point.high < target for point in self.points)
        top_to_review = self._top_to_review() if is_ruled_out else 0
        is_last_hope = is_complete or (is_ruled_out and not top_to_review)
        reaching = [
            point
            for point in self.points
            if point.precision is not None and _reaches(point.low, point.verdicts, target)
        ]
        if exact := self._lowest_exact_point(target, 1 if is_last_hope else MIN_VERDICTS_FOR_A_THRESHOLD):
            reaching.append(exact)
        if reaching:
            lowest = min(reaching, key=lambda point: point.threshold)
            return ThresholdAdvice(target=target, outcome=Outcome.FOUND, point=lowest)
        if is_complete and marks.is_unsure.any() and not marks.is_decided.any():
            return ThresholdAdvice(target=target, outcome=Outcome.ALL_UNSURE)
        if not is_ruled_out and not is_complete:
            more_verdicts = self._verdicts_to_settle(target)
            return ThresholdAdvice(target=target, outcome=Outcome.NEEDS_MORE, more_verdicts=more_verdicts)
        return ThresholdAdvice(
            target=target,
            outcome=Outcome.NEEDS_THE_TOP if top_to_review else Outcome.NONE_EXISTS,
            more_verdicts=top_to_review or None,
            ruled_out=self.points[0] if is_ruled_out and self.points else None,
        )

    def least_score_text(self, point: PrecisionPoint) -> str:
        """A short number to type, which keeps exactly the bouts of this point."""
        scores = self._strata.scores
        next_lower = scores[scores < point.threshold].max(initial=-1)
        exact = Decimal(repr(point.threshold))
        shorter = (exact.quantize(Decimal(10) ** -places, ROUND_DOWN) for places in range(2, 20))
        return next((f"{each:f}" for each in shorter if float(each) > next_lower), str(exact))

    def true_share_of(self, amounts: Counts) -> Interval | None:
        """The share of some amount, such as their time, that the true bouts have. Each bout has its amount.

        None until every stratum that has some of it has a sample.
        """
        sizes, sampled, true = np.zeros((3, len(self._samples)))
        for stratum, (members, sample) in enumerate(zip(self._strata.members, self._samples, strict=True)):
            sizes[stratum] = amounts[members].sum()
            if sizes[stratum] and not self.marks.is_reviewed[sample].any():
                return None
            decided = amounts[sample[self.marks.is_decided[sample]]]
            if total := decided.sum():
                # Kish's effective size, since a few large amounts tell less than many equal ones.
                sampled[stratum] = total if total == sizes[stratum] else total**2 / (decided**2).sum()
                true[stratum] = sampled[stratum] * amounts[sample[self.marks.is_yes[sample]]].sum() / total
        return stratified_share(sizes, sampled, true)

    def _top_to_review(self) -> int:
        """The open bouts among the highest scores, where a threshold may hide inside the top band."""
        scores = self._strata.scores
        in_top_band = np.flatnonzero(scores > self._strata.band_edges.max(initial=0))
        top = in_top_band[np.argsort(-scores[in_top_band])[:MIN_VERDICTS_FOR_A_THRESHOLD]]
        return sum(self._has_audio(int(index)) for index in top[~self.marks.is_reviewed[top]])

    def _point(self, band: int) -> PrecisionPoint:
        marks = self.marks
        threshold = float(self._strata.band_edges[band])
        is_kept = self._strata.scores >= threshold
        interval = self._interval(self._tally, band)
        # Verdicts outside the sample stand for no other bout, but they are certain of their own.
        bouts = max(1, int(np.count_nonzero(is_kept & ~marks.is_unsure)))
        at_least = int(np.count_nonzero(is_kept & marks.is_yes)) / bouts
        at_most = 1 - int(np.count_nonzero(is_kept & marks.is_no)) / bouts

        def possible(share: float) -> float:
            return max(at_least, min(share, at_most))

        # Strata that happen to be reviewed whole, such as those with only true calls, stand for no others.
        estimate = interval.estimate if marks.was_drawn.any() or at_least >= at_most - 1e-9 else None
        return PrecisionPoint(
            threshold=threshold,
            bouts=int(np.count_nonzero(is_kept)),
            verdicts=int(self._tally.sampled[self._strata.bands <= band].sum()),
            precision=None if estimate is None else possible(estimate),
            low=possible(interval.low),
            high=possible(interval.high),
        )

    def _interval(self, tally: Tally, band: int) -> Interval:
        kept = self._strata.bands <= band
        return stratified_share(tally.sizes[kept], tally.sampled[kept], tally.true[kept])

    def _lowest_exact_point(self, target: float, min_verdicts: int) -> PrecisionPoint | None:
        """Above the best unreviewed bout, the precision is known at every score, and not only at bands."""
        marks = self.marks
        scores = self._strata.scores
        best_unreviewed = scores[~marks.is_reviewed].max(initial=-np.inf)
        known = np.flatnonzero((scores > best_unreviewed) & marks.is_decided)
        known = known[np.argsort(-scores[known])]
        verdict_counts = np.arange(1, len(known) + 1)
        precisions = np.cumsum(marks.is_yes[known]) / verdict_counts
        is_last_of_its_score = np.diff(scores[known], append=-np.inf) < 0
        places = np.flatnonzero(
            (precisions >= target) & is_last_of_its_score & (verdict_counts >= min_verdicts)
        )
        if not len(places):
            return None
        place = places[-1]
        threshold = float(scores[known[place]])
        precision = float(precisions[place])
        return PrecisionPoint(
            threshold=threshold,
            bouts=int(np.count_nonzero(scores >= threshold)),
            verdicts=int(verdict_counts[place]),
            precision=precision,
            low=precision,
            high=precision,
        )

    def _verdicts_to_settle(self, target: float) -> int:
        """Let the sample grow, with today's share of yeses in each stratum, until it gives an answer."""
        tally = self._tally
        shares = self._expected_shares()
        bands = self._strata.bands
        for step in count():
            drawn = self._strata.drawn_after(_GROWTH_OF_PROJECTED_SAMPLE**step - 1)
            sampled = np.minimum(tally.sizes, np.maximum(tally.sampled, drawn))
            grown = replace(tally, sampled=sampled, true=sampled * shares)
            intervals = [self._interval(grown, band) for band in range(len(self.points))]
            is_found = any(
                _reaches(interval.low, sampled[bands <= band].sum(), target)
                for band, interval in enumerate(intervals)
            )
            is_ruled_out = all(interval.high < target for interval in intervals)
            if is_found or is_ruled_out or (drawn == self._strata.sizes).all():
                break
        unreviewed = int(np.count_nonzero(~self.marks.is_reviewed))
        return max(1, min(unreviewed, round((sampled - tally.sampled).sum())))

    def _expected_shares(self) -> Counts:
        """A stratum without a sample is expected to be like its band, and a band without one to be true."""
        tally = self._tally
        bands = self._strata.bands
        band_sampled = np.bincount(bands, tally.sampled)
        band_shares = np.where(band_sampled > 0, np.bincount(bands, tally.true) / band_sampled.clip(1), 1.0)
        return np.where(tally.sampled > 0, tally.true / tally.sampled.clip(1), band_shares[bands])


def _reaches(low: float, verdicts: float, target: float) -> bool:
    return low >= target and verdicts >= MIN_VERDICTS_FOR_A_THRESHOLD
