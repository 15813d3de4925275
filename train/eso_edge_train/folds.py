"""Divide the audio into folds, so that every call can be judged by a network that has not heard it."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from eso_edge.bundle.manifest import HeldOutBy
from eso_edge.spans import touch_any
from eso_edge_datasets.windows import NEGATIVE, LabelledScores
from eso_edge_train.stretches import Stretch, count_calls, joined

Unit = list[Stretch]
"""Stretches that go into one fold together."""

FOLDS = 3

_LOWEST_FAIR_SHARE = 0.15
_BLOCKS_PER_RECORDING = 12
_MINIMUM_BLOCK_WINDOWS = 5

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

    def can_judge(self, window_s: int) -> bool:
        """Whether each fold leaves calls and background to learn from, and all together can rule out luck."""
        calls = [count_calls(part) for part in self.parts]
        background = [background_windows(part, window_s) for part in self.parts]
        return (
            all(calls)
            and max(background) < sum(background)
            and auc_beyond_chance(positives=sum(calls), negatives=sum(background)) <= 1
        )


def auc_beyond_chance(*, positives: int, negatives: int) -> float:
    """The AUC that rules out luck, by the Mann-Whitney test. It is infinite if no AUC would, with so few.

    Windows overlap, so count calls, and windows that lie side by side.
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


def background_windows(stretches: Sequence[Stretch], window_s: int) -> int:
    """About how many windows without a call fit side by side into these stretches."""
    count = 0
    for stretch in stretches:
        starts_s = np.arange(stretch.duration_s - window_s + 1)
        is_free = stretch.label_windows(starts_s, window_s) == NEGATIVE
        # A run of n free starts holds ceil(n / window_s) windows.
        edges = np.flatnonzero(np.diff(is_free, prepend=False, append=False))
        count += int(np.ceil((edges[1::2] - edges[::2]) / window_s).sum())
    return count


def make_folds(stretches: Sequence[Stretch], window_s: int, random: np.random.Generator) -> Folds:
    """Of whole sites if each fold then has a fair share of everything, else of files, else of time."""
    by_site = _grouped(stretches, lambda stretch: stretch.audio.recording.site)
    by_file = _grouped(stretches, lambda stretch: stretch.audio.recording.name)
    whole_units: dict[HeldOutBy, list[Unit]] = {"site": by_site, "file": by_file}
    for by, units in whole_units.items():
        parts, lowest_share = _deal(units, window_s, random)
        if lowest_share >= _LOWEST_FAIR_SHARE:
            return Folds(parts=parts, by=by)
    blocks = [[block] for stretch in stretches for block in _blocks(stretch, window_s)]
    could_be_cut = len(blocks) > len(by_file)
    return Folds(parts=_deal(blocks, window_s, random)[0], by="time" if could_be_cut else "file")


def _grouped(stretches: Sequence[Stretch], key: Callable[[Stretch], str]) -> list[Unit]:
    groups = defaultdict(list)
    for stretch in stretches:
        groups[key(stretch)].append(stretch)
    return list(groups.values())


def _blocks(stretch: Stretch, window_s: int) -> list[Stretch]:
    """Cut a recording into about a dozen blocks, between calls where that can be done."""
    block_s = max(_MINIMUM_BLOCK_WINDOWS * window_s, stretch.duration_s // _BLOCKS_PER_RECORDING)
    if stretch.audio.recording.is_sorted_clip:
        return [stretch]
    cuts_s = [stretch.start_s]
    while cuts_s[-1] + 2 * block_s <= stretch.stop_s:
        choices_s = cuts_s[-1] + block_s + np.arange(block_s // 2)
        in_a_call = touch_any(np.column_stack([choices_s, choices_s]).astype(float), stretch.audio.call_spans)
        cuts_s.append(int(choices_s[np.argmin(in_a_call)]))
    stops_s = [*cuts_s[1:], stretch.stop_s]
    return [Stretch(stretch.audio, start, stop) for start, stop in zip(cuts_s, stops_s, strict=True)]


def _deal(units: list[Unit], window_s: int, random: np.random.Generator) -> tuple[list[list[Stretch]], float]:
    """The folds, and the lowest share that any has of the calls or of the background.

    The units with most calls are dealt first. Each goes to the fold with the fewest calls, or, if it has
    none, to the one with the least background.
    """
    calls = np.zeros(FOLDS)
    background = np.zeros(FOLDS)
    parts: list[list[Stretch]] = [[] for _ in range(FOLDS)]
    shuffled = [units[index] for index in random.permutation(len(units))]
    for unit in sorted(shuffled, key=count_calls, reverse=True):
        fold = int(np.argmin(calls if count_calls(unit) else background))
        parts[fold] += unit
        calls[fold] += count_calls(unit)
        background[fold] += background_windows(unit, window_s)
    lowest_share = min(amounts.min() / max(amounts.sum(), 1) for amounts in (calls, background))
    return [joined(part) for part in parts], float(lowest_share)
