"""Estimate precision against score from verdicts, and find the threshold that reaches a target.

Precision is the share of true calls among these bouts at or above a score. Bouts marked unsure are left out.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from enum import Enum
from itertools import count

import numpy as np

from eso_edge.confidence import Counts, Interval, stratified_share
from eso_edge.review.strata import Strata
from eso_edge.review.tally import Marks, Tally, count_sample
from eso_edge.store.verdicts import Verdicts

MIN_VERDICTS_FOR_A_THRESHOLD = 20
"""A few confirmed bouts at the very top make no threshold, unless every bout has been reviewed."""
_GROWTH_OF_PROJECTED_SAMPLE = 1.15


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


@dataclass(frozen=True, kw_only=True)
class ThresholdAdvice:
    """The lowest threshold whose whole interval reaches the target, or why there is none."""

    target: float
    outcome: Outcome
    point: PrecisionPoint | None = None
    """The threshold, if one was found. Keep the bouts whose score is `point.threshold` or more."""
    more_verdicts: int | None = None
    """About how many more sampled verdicts would settle it, if they turn out like those so far."""

    def sentence(self) -> str:
        if self.point is not None:
            point = self.point
            return (
                f"Scores of {score_text(point.threshold)} or more reach a precision of {self.target:g}: "
                f"{point.bouts:,} bouts, with a precision of {point.precision:.2f} "
                f"(95 % interval {point.low:.2f} to {point.high:.2f})."
            )
        if self.outcome is Outcome.NONE_EXISTS:
            return f"No threshold reaches a precision of {self.target:g}."
        verdicts = "verdict" if self.more_verdicts == 1 else "verdicts"
        return (
            f"It takes about {self.more_verdicts:,} more {verdicts} from the sample to tell "
            f"which threshold, if any, reaches a precision of {self.target:g}."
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
        self._marks = Marks(strata, verdicts)
        self._tally = count_sample(strata, self._marks, has_audio)
        self.points = [self._point(band) for band in range(len(strata.band_edges))]
        """From the highest threshold to the lowest, which takes in every bout."""

    @property
    def caveat(self) -> str | None:
        """A sentence to show with the results, if they rest on something that cannot be checked."""
        if not self._tally.takes_typed_for_random:
            return None
        return (
            "The verdicts were typed, not drawn by `eso-edge review`. The estimate holds only if their "
            "bouts were picked by score and site or at random, and not by how they sound or look."
        )

    def advice(self, target: float) -> ThresholdAdvice:
        """Find the threshold for a precision such as 0.9."""
        reaching = [point for point in self.points if _reaches(point.low, point.verdicts, target)]
        if exact := self._lowest_exact_point(target):
            reaching.append(exact)
        if reaching:
            lowest = min(reaching, key=lambda point: point.threshold)
            return ThresholdAdvice(target=target, outcome=Outcome.FOUND, point=lowest)
        if all(point.high < target for point in self.points) or self._marks.is_reviewed.all():
            return ThresholdAdvice(target=target, outcome=Outcome.NONE_EXISTS)
        more_verdicts = self._verdicts_to_settle(target)
        return ThresholdAdvice(target=target, outcome=Outcome.NEEDS_MORE, more_verdicts=more_verdicts)

    def _point(self, band: int) -> PrecisionPoint:
        marks = self._marks
        threshold = float(self._strata.band_edges[band])
        is_kept = self._strata.scores >= threshold
        interval = self._interval(self._tally, band)
        # Verdicts outside the sample stand for no other bout, but they are certain of their own.
        counted = max(1, int(np.count_nonzero(is_kept & ~marks.is_unsure)))
        at_least = int(np.count_nonzero(is_kept & marks.is_yes)) / counted
        at_most = 1 - int(np.count_nonzero(is_kept & marks.is_no)) / counted

        def possible(share: float) -> float:
            return max(at_least, min(share, at_most))

        return PrecisionPoint(
            threshold=threshold,
            bouts=int(np.count_nonzero(is_kept)),
            verdicts=int(self._tally.sampled[self._strata.bands <= band].sum()),
            precision=None if interval.estimate is None else possible(interval.estimate),
            low=possible(interval.low),
            high=possible(interval.high),
        )

    def _interval(self, tally: Tally, band: int) -> Interval:
        kept = self._strata.bands <= band
        return stratified_share(
            tally.sizes[kept], tally.sampled[kept], tally.true[kept], tally.out_of_reach[kept].sum()
        )

    def _lowest_exact_point(self, target: float) -> PrecisionPoint | None:
        """Above the best unreviewed bout, the precision is known at every score, and not only at bands."""
        marks = self._marks
        scores = self._strata.scores
        best_unreviewed = scores[~marks.is_reviewed].max(initial=-np.inf)
        known = np.flatnonzero((scores > best_unreviewed) & marks.is_decided)
        known = known[np.argsort(-scores[known])]
        verdict_counts = np.arange(1, len(known) + 1)
        precisions = np.cumsum(marks.is_yes[known]) / verdict_counts
        is_last_of_its_score = np.diff(scores[known], append=-np.inf) < 0
        has_enough = (verdict_counts >= MIN_VERDICTS_FOR_A_THRESHOLD) | marks.is_reviewed.all()
        places = np.flatnonzero((precisions >= target) & is_last_of_its_score & has_enough)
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
        sizes = tally.sizes + tally.out_of_reach
        shares = self._expected_shares()
        bands = self._strata.bands
        for step in count():
            drawn = self._strata.drawn_after(_GROWTH_OF_PROJECTED_SAMPLE**step - 1)
            sampled = np.minimum(sizes, np.maximum(tally.sampled, drawn))
            grown = replace(
                tally, sizes=sizes, sampled=sampled, true=sampled * shares, out_of_reach=sizes * 0
            )
            intervals = [self._interval(grown, band) for band in range(len(self.points))]
            is_found = any(
                _reaches(interval.low, sampled[bands <= band].sum(), target)
                for band, interval in enumerate(intervals)
            )
            is_ruled_out = all(interval.high < target for interval in intervals)
            if is_found or is_ruled_out or (drawn == self._strata.sizes).all():
                break
        unreviewed = int(np.count_nonzero(~self._marks.is_reviewed))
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
