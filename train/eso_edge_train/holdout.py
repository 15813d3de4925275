"""Set audio aside for validation: whole sites if there are enough, else files, else stretches of time."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from eso_edge.bundle.manifest import HeldOutBy
from eso_edge.core.settings import Doubles, Flags
from eso_edge.spans import touch_any
from eso_edge_datasets.windows import NEGATIVE, label_windows
from eso_edge_train.chance import auc_beyond_chance
from eso_edge_train.stretches import Stretch, count_calls, joined

Unit = list[Stretch]
"""Stretches that go to training or to validation together."""

MINIMUM_VALIDATION_CALLS = 3
MINIMUM_TRAINING_CALLS = 5
MINIMUM_BACKGROUND_WINDOWS = 4
"""In each part, counting windows that do not overlap."""

_WANTED_SHARE = 0.25
# A small dataset gives up more than that, to hold out this many calls and background windows.
_ENOUGH_TO_RULE_OUT_LUCK = (4, 8)
_LOWEST_SHARE = 0.12
_HIGHEST_SHARE = 0.4
_ATTEMPTS = 20
_BLOCKS_PER_RECORDING = 12
_MINIMUM_BLOCK_WINDOWS = 5


@dataclass(frozen=True, kw_only=True)
class Holdout:
    """The audio to learn from, and the audio to check on. They share no second."""

    training: list[Stretch]
    validation: list[Stretch]
    by: HeldOutBy

    def is_usable(self, window_s: int) -> bool:
        """Whether there is enough to learn from, and enough held out to tell a good model from luck."""
        held_out_calls = count_calls(self.validation)
        held_out_background = background_windows(self.validation, window_s)
        return (
            count_calls(self.training) >= MINIMUM_TRAINING_CALLS
            and background_windows(self.training, window_s) >= MINIMUM_BACKGROUND_WINDOWS
            and held_out_calls >= MINIMUM_VALIDATION_CALLS
            and held_out_background >= MINIMUM_BACKGROUND_WINDOWS
            and auc_beyond_chance(positives=held_out_calls, negatives=held_out_background) <= 1
        )


def background_windows(stretches: Sequence[Stretch], window_s: int) -> int:
    """About how many windows without a call fit side by side into these stretches."""
    count = 0
    for stretch in stretches:
        starts_s = np.arange(stretch.duration_s - window_s + 1)
        is_free = label_windows(starts_s, window_s, stretch.touching_calls) == NEGATIVE
        # A run of n free starts holds ceil(n / window_s) windows.
        edges = np.flatnonzero(np.diff(is_free, prepend=False, append=False))
        count += int(np.ceil((edges[1::2] - edges[::2]) / window_s).sum())
    return count


def hold_out(stretches: Sequence[Stretch], window_s: int, random: np.random.Generator) -> Holdout:
    """About a quarter of the calls and of the other audio, in the largest units that allow it."""
    by_site = _grouped(stretches, lambda stretch: stretch.audio.recording.site)
    by_file = _grouped(stretches, lambda stretch: stretch.audio.recording.name)
    whole_units: dict[HeldOutBy, list[Unit]] = {"site": by_site, "file": by_file}
    for by, units in whole_units.items():
        holdout, is_balanced = _divide(units, by, window_s, random)
        if is_balanced and holdout.is_usable(window_s):
            return holdout
    blocks = [[block] for stretch in stretches for block in _blocks(stretch, window_s)]
    by_time = _divide(blocks, "time", window_s, random)[0]
    if len(blocks) == len(by_file):  # Short clips cannot be cut.
        return Holdout(training=by_time.training, validation=by_time.validation, by="file")
    return by_time


def _grouped(stretches: Sequence[Stretch], key: Callable[[Stretch], str]) -> list[Unit]:
    groups = defaultdict(list)
    for stretch in stretches:
        groups[key(stretch)].append(stretch)
    return list(groups.values())


def _blocks(stretch: Stretch, window_s: int) -> list[Stretch]:
    """Cut a recording into about a dozen blocks, between calls where that can be done."""
    block_s = max(_MINIMUM_BLOCK_WINDOWS * window_s, stretch.duration_s // _BLOCKS_PER_RECORDING)
    if stretch.audio.is_sorted_clip:
        return [stretch]
    cuts_s = [stretch.start_s]
    while cuts_s[-1] + 2 * block_s <= stretch.stop_s:
        choices_s = cuts_s[-1] + block_s + np.arange(block_s // 2)
        in_a_call = touch_any(np.column_stack([choices_s, choices_s]).astype(float), stretch.audio.call_spans)
        cuts_s.append(int(choices_s[np.argmin(in_a_call)]))
    stops_s = [*cuts_s[1:], stretch.stop_s]
    return [Stretch(stretch.audio, start, stop) for start, stop in zip(cuts_s, stops_s, strict=True)]


def _divide(
    units: list[Unit], by: HeldOutBy, window_s: int, random: np.random.Generator
) -> tuple[Holdout, bool]:
    """The best of several random divisions, and whether it holds out a fair share of everything."""
    amounts = np.array([[count_calls(unit), background_windows(unit, window_s)] for unit in units], float)
    totals = amounts.sum(axis=0)
    shares = amounts / np.maximum(totals, 1)
    wanted = np.clip(np.array(_ENOUGH_TO_RULE_OUT_LUCK) / np.maximum(totals, 1), _WANTED_SHARE, 0.4)

    attempts = [_pick(shares, wanted, random) for _ in range(_ATTEMPTS)]
    # Rounded, so that the first fair division wins, and the seed decides among the fair ones.
    held = min(attempts, key=lambda picked: round(_distance(shares[picked].sum(axis=0), wanted), 1))
    held_shares = shares[held].sum(axis=0)
    holdout = Holdout(
        training=joined(stretch for index in np.flatnonzero(~held) for stretch in units[index]),
        validation=joined(stretch for index in np.flatnonzero(held) for stretch in units[index]),
        by=by,
    )
    return holdout, bool(np.all((held_shares >= _LOWEST_SHARE) & (held_shares <= _HIGHEST_SHARE)))


def _pick(shares: Doubles, wanted: Doubles, random: np.random.Generator) -> Flags:
    """Go through the units in random order, and take each that brings the shares nearer to those wanted."""
    picked = np.zeros(len(shares), np.bool_)
    held = np.zeros_like(wanted)
    for index in random.permutation(len(shares)):
        if _distance(held + shares[index], wanted) < _distance(held, wanted):
            held += shares[index]
            picked[index] = True
    return picked


def _distance(shares: Doubles, wanted: Doubles) -> float:
    return float(np.linalg.norm(shares - wanted))
