"""Divide the audio into folds, so that every call can be judged by a network that has not heard it."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from eso_edge.bundle.manifest import HeldOutBy
from eso_edge.spans import touch_any
from eso_edge_datasets.windows import NEGATIVE, LabelledScores
from eso_edge_train.stretches import Stretch, count_calls, for_label, joined

Unit = list[Stretch]
"""Stretches that go into one fold together."""

FOLDS = 3

_LOWEST_FAIR_SHARE = 0.15
_BLOCKS_PER_RECORDING = 12
_MINIMUM_BLOCK_S = 10
# Scores closer together than this depend on the same sounds.
_INDEPENDENT_S = 2

# A coin does this many standard errors better than expected in that share of trials.
_STANDARD_ERRORS = 2.58
_SHARE_OF_TRIALS = 1 / 200
# With hours of audio, a useless trace of skill would be significant.
_MINIMUM_AUC = 0.6
_MINIMUM_RARITY = 1.5


@dataclass(frozen=True, kw_only=True)
class Folds:
    """Parts of the audio that share no second."""

    parts: list[list[Stretch]]
    by: HeldOutBy

    @property
    def stretches(self) -> list[Stretch]:
        return [stretch for part in self.parts for stretch in part]

    def without(self, fold: int) -> list[Stretch]:
        return [stretch for index, part in enumerate(self.parts) if index != fold for stretch in part]

    def can_judge(self, label: str) -> bool:
        """Whether each fold leaves calls and background to learn from, and all together can rule out luck."""
        parts = [for_label(part, label) for part in self.parts]
        calls = list(map(count_calls, parts))
        background = list(map(background_windows, parts))
        return (
            max(calls) < sum(calls)
            and max(background) < sum(background)
            and auc_beyond_chance(positives=sum(calls), negatives=sum(background)) <= 1
        )


def auc_beyond_chance(*, positives: int, negatives: int) -> float:
    """The AUC that rules out luck, by the Mann-Whitney test. It is infinite if no AUC would, with so few.

    Neighbouring windows hear the same sounds, so count calls, and `background_windows`.
    """
    chance_of_no_fault = 1 / math.comb(positives + negatives, positives)
    if chance_of_no_fault > _SHARE_OF_TRIALS:
        return math.inf
    standard_error = math.sqrt((positives + negatives + 1) / (12 * positives * negatives))
    return min(1, max(_MINIMUM_AUC, 0.5 + _STANDARD_ERRORS * standard_error))


def top_ranks_beat_chance(scores: LabelledScores, *, positives: int, negatives: int) -> bool:
    """Whether too many calls rank near the top for luck, by Fisher's method. The counts are as for the AUC.

    A model may know a species' song and not yet its other calls. Its AUC is then low, but it is no coin.
    """
    if not positives or not negatives:
        return False
    background = np.sort(scores.negatives)
    at_least_as_high = len(background) - np.searchsorted(background, scores.positives)
    rarity = np.mean(np.log((1 + len(background)) / (1 + at_least_as_high)))
    # A coin's rarity has a gamma distribution with a mean of 1. Its quantile is Wilson and Hilferty's.
    variance = 1 / positives + 1 / negatives
    by_luck = (1 - variance / 9 + _STANDARD_ERRORS * math.sqrt(variance) / 3) ** 3
    return bool(rarity >= max(by_luck, _MINIMUM_RARITY))


def background_windows(stretches: Sequence[Stretch]) -> int:
    """About how many windows without a call these stretches have, far enough apart to be independent."""
    count = 0
    for stretch in stretches:
        is_free = stretch.label_windows(np.arange(stretch.duration_s), window_s=1) == NEGATIVE
        edges = np.flatnonzero(np.diff(is_free, prepend=False, append=False))
        count += int(np.ceil((edges[1::2] - edges[::2]) / _INDEPENDENT_S).sum())
    return count


def make_folds(
    stretches: Sequence[Stretch], labels: Sequence[str], window_s: int, random: np.random.Generator
) -> Folds:
    """Of whole sites if each fold then has a fair share of everything, else of files, else of time."""
    by_site = _grouped(stretches, lambda stretch: stretch.audio.recording.site)
    by_file = _grouped(stretches, lambda stretch: stretch.audio.recording.name)
    whole_units: dict[HeldOutBy, list[Unit]] = {"site": by_site, "file": by_file}
    for by, units in whole_units.items():
        parts, lowest_share = _deal(units, labels, random)
        if lowest_share >= _LOWEST_FAIR_SHARE:
            return Folds(parts=parts, by=by)
    blocks = [[block] for stretch in stretches for block in _blocks(stretch, window_s)]
    could_be_cut = len(blocks) > len(stretches)
    return Folds(parts=_deal(blocks, labels, random)[0], by="time" if could_be_cut else "file")


def _grouped(stretches: Sequence[Stretch], key: Callable[[Stretch], str]) -> list[Unit]:
    groups = defaultdict(list)
    for stretch in stretches:
        groups[key(stretch)].append(stretch)
    return list(groups.values())


def _blocks(stretch: Stretch, window_s: int) -> list[Stretch]:
    """Cut a recording into about a dozen blocks, between calls where that can be done."""
    block_s = max(_MINIMUM_BLOCK_S, 2 * window_s, stretch.duration_s // _BLOCKS_PER_RECORDING)
    if stretch.audio.recording.is_sorted_clip:
        return [stretch]
    cuts_s = [stretch.start_s]
    while cuts_s[-1] + 2 * block_s <= stretch.stop_s:
        choices_s = cuts_s[-1] + block_s + np.arange(block_s // 2)
        in_a_call = touch_any(np.column_stack([choices_s, choices_s]).astype(float), stretch.audio.call_spans)
        cuts_s.append(int(choices_s[np.argmin(in_a_call)]))
    stops_s = [*cuts_s[1:], stretch.stop_s]
    return [Stretch(stretch.audio, start, stop) for start, stop in zip(cuts_s, stops_s, strict=True)]


def _deal(
    units: list[Unit], labels: Sequence[str], random: np.random.Generator
) -> tuple[list[list[Stretch]], float]:
    """The folds, and the lowest share that any has of a label's calls or of the background.

    The units with the largest shares of the calls are dealt first. Each goes to the fold with the fewest
    calls of its labels, or, if it has none, to the one with the least background.
    """
    shuffled = [units[index] for index in random.permutation(len(units))]
    calls = np.zeros((len(units), len(labels)))
    for index, unit in enumerate(shuffled):
        calls[index] = [count_calls(for_label(unit, label)) for label in labels]
    shares = calls / np.maximum(calls.sum(axis=0), 1)

    shares_dealt = np.zeros((FOLDS, len(labels)))
    background = np.zeros(FOLDS)
    parts: list[list[Stretch]] = [[] for _ in range(FOLDS)]
    for index in np.argsort(-shares.sum(axis=1), kind="stable"):
        fold = int(np.argmin(shares_dealt @ shares[index] if shares[index].any() else background))
        parts[fold] += shuffled[index]
        shares_dealt[fold] += shares[index]
        background[fold] += background_windows(shuffled[index])
    lowest_share = min(shares_dealt.min(initial=1), background.min() / max(background.sum(), 1))
    return [joined(part) for part in parts], float(lowest_share)
