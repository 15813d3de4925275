"""Divide one label's bouts by score and site, and fix the random order in which each part is sampled.

A bout's place in that order follows from its ID alone. So every tab, reviewer and later command sees the
same sample, and a verdict that was given for another reason is used once the sample reaches its bout.
"""

import zlib
from collections import Counter
from collections.abc import Sequence
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray

Indices = NDArray[np.intp]

# Bands are cut by rank, because a trained model's scores crowd near 1. They are finer at the top, where
# all the true calls of a rare species may be.
_SHARES_ABOVE_BAND_EDGES = (0.01, 0.025, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)
_MIN_BOUTS_IN_A_BAND = 10
# Every stratum needs a verdict, so many sites cannot each have strata of their own.
_MAX_SITE_GROUPS = 6
_MIN_SHARE_OF_A_LARGE_SITE = 0.1


class Strata:
    """The bouts of one label, in strata of one score band and one site. Many small sites count as one.

    Bouts are named by their index in the three sequences.
    """

    def __init__(self, ids: Sequence[str], scores: ArrayLike, sites: Sequence[str]) -> None:
        self.ids = ids
        self.scores = np.asarray(scores, dtype=np.float64)
        self.band_edges = _band_edges(self.scores)
        """The lowest score of each band, from the top band down."""
        band_of_bout = np.searchsorted(-self.band_edges, -self.scores)
        keys = band_of_bout * _MAX_SITE_GROUPS + _site_groups(sites)
        order = np.lexsort((_random_numbers(ids), keys))
        stratum_keys, starts = np.unique(keys[order], return_index=True)
        self.members: list[Indices] = np.split(order, starts)[1:]
        """Each stratum's bouts, in the order in which they are drawn."""
        self.bands: Indices = stratum_keys // _MAX_SITE_GROUPS
        self.sizes: Indices = np.diff(starts, append=len(order))
        self.draws_per_round: NDArray[np.float64] = np.sqrt(self.sizes / self.sizes.max(initial=1))
        """By the square root of the size: large strata weigh most, and small sites still get their turn."""

    @cached_property
    def index_by_id(self) -> dict[str, int]:
        return dict(zip(self.ids, range(len(self.ids)), strict=True))

    def draw_order(self) -> Indices:
        """Every bout, in the order of the sample. The first round takes one from each stratum."""
        rounds = np.zeros(len(self.ids))
        for members, draws_per_round in zip(self.members, self.draws_per_round, strict=True):
            rounds[members] = np.arange(len(members)) / draws_per_round
        # Ties are shuffled, so that a round that is cut short is not all of one site or score.
        return np.lexsort((_random_numbers(self.ids) % 1009, rounds))

    def drawn_after(self, rounds: float) -> Indices:
        """How many bouts of each stratum the sample holds after so many rounds."""
        return np.minimum(self.sizes, (rounds * self.draws_per_round).astype(np.intp) + 1)


def _band_edges(scores: NDArray[np.float64]) -> NDArray[np.float64]:
    descending = np.sort(scores)[::-1]
    edges = []
    bouts_above = 0
    for share in _SHARES_ABOVE_BAND_EDGES:
        rank = round(share * len(scores))
        if bouts_above + _MIN_BOUTS_IN_A_BAND <= rank <= len(scores) - _MIN_BOUTS_IN_A_BAND:
            edges.append(descending[rank - 1])
            bouts_above = int(np.count_nonzero(scores >= edges[-1]))  # Equal scores stay together.
    if bouts_above < len(scores):
        edges.append(descending[-1])
    return np.array(edges, dtype=np.float64)


def _site_groups(sites: Sequence[str]) -> Indices:
    counts = Counter(sites)
    separate = sorted(counts, key=lambda site: (-counts[site], site))
    if len(separate) > _MAX_SITE_GROUPS:
        largest = separate[: _MAX_SITE_GROUPS - 1]
        separate = [site for site in largest if counts[site] >= _MIN_SHARE_OF_A_LARGE_SITE * len(sites)]
    group_by_site = dict.fromkeys(counts, len(separate)) | {
        site: group for group, site in enumerate(separate)
    }
    groups = map(group_by_site.__getitem__, sites)
    return np.fromiter(groups, dtype=np.intp, count=len(sites))


def _random_numbers(ids: Sequence[str]) -> NDArray[np.uint64]:
    """A number for each ID, which is the same on every run and has nothing to do with the bout."""
    numbers = np.fromiter(map(zlib.crc32, map(str.encode, ids)), dtype=np.uint64, count=len(ids))
    # Checksums of similar IDs are related. Multiplying by a large odd number and folding breaks that up.
    for _ in range(2):
        numbers *= np.uint64(0x9E3779B97F4A7C15)
        numbers ^= numbers >> np.uint64(32)
    return numbers
