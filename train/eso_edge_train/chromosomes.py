"""Chromosomes, which are sets of bands of mel rows: where to start, and how to vary them."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from eso_edge.core.settings import Doubles, Flags, Gene

Chromosome = tuple[Gene, ...]
"""Genes from low to high. None touches another."""

# The CNN halves the rows three times, so a gene whose height is a multiple of this wastes none.
_HEIGHT_STEP = 8
_MAXIMUM_GENES = 3
# With fewer rows, a network cannot tell a whistle from the part of a broader sound that crosses its band.
_MINIMUM_ROWS = 2 * _HEIGHT_STEP
# The search starts from these shares of the rows.
_SHARE_FOR_ONE_LABEL = 0.5
_SHARE_FOR_SEVERAL_LABELS = 0.75
_SHARE_TO_GROW_BY = 0.25
# Genes may reach past the annotated band: other individuals sing higher or lower, and other species too.
_MARGIN_ROWS = 5
_ATTEMPTS = 20


def count_rows(chromosome: Chromosome) -> int:
    return sum(gene.height for gene in chromosome)


@dataclass(frozen=True)
class ChromosomeSpace:
    """The chromosomes that a search may try, on a spectrogram of `mel_rows`."""

    mel_rows: int
    allowed: range
    """The rows that genes may cover."""
    label_count: int = 1

    @staticmethod
    def around(call_rows: range | None, mel_rows: int, label_count: int = 1) -> "ChromosomeSpace":
        """Keep to the calls' rows where those are known.

        With few recordings, other bands can seem to predict the calls, as crickets do an owl.
        """
        if call_rows is None:
            return ChromosomeSpace(mel_rows, range(mel_rows), label_count)
        first = min(max(call_rows.start - _MARGIN_ROWS, 0), mel_rows - _MINIMUM_ROWS)
        stop = min(max(call_rows.stop + _MARGIN_ROWS, first + _MINIMUM_ROWS), mel_rows)
        return ChromosomeSpace(mel_rows, range(first, stop), label_count)

    @property
    def maximum_rows(self) -> int:
        return self._height(_SHARE_TO_GROW_BY)

    def _height(self, further_share: float = 0) -> int:
        share = _SHARE_FOR_ONE_LABEL if self.label_count == 1 else _SHARE_FOR_SEVERAL_LABELS
        rows = min(round((share + further_share) * self.mel_rows), len(self.allowed))
        return max(rows // _HEIGHT_STEP * _HEIGHT_STEP, _MINIMUM_ROWS)

    def first_band(self, contrast: Doubles) -> Chromosome:
        """The one wide gene that holds most of `contrast`, which has a value a row."""
        height = self._height()
        # The taper puts the calls in the middle of a band that is wider than they are.
        taper = np.sqrt(np.hanning(height + 2)[1:-1]) + 2
        totals = np.convolve(contrast[self.allowed.start : self.allowed.stop], taper, "valid")
        return (Gene(self.allowed.start + int(np.argmax(totals)), height),)

    def mask(self, chromosome: Chromosome) -> Flags:
        """For each mel row, whether a gene covers it."""
        covered = np.zeros(self.mel_rows, np.bool_)
        for gene in chromosome:
            covered[gene.position : gene.position + gene.height] = True
        return covered

    def random(self, random: np.random.Generator) -> Chromosome:
        while True:
            genes = [self._random_gene(random) for _ in range(random.integers(1, _MAXIMUM_GENES + 1))]
            if chromosome := self._as_chromosome(genes):
                return chromosome

    def child(self, mother: Chromosome, father: Chromosome, random: np.random.Generator) -> Chromosome:
        """The mother's genes below a random row and the father's above it, with one mutation."""
        for _ in range(_ATTEMPTS):
            cut = random.integers(self.allowed.start, self.allowed.stop)
            genes = [gene for gene in mother if gene.position < cut]
            genes += [gene for gene in father if gene.position >= cut]
            if chromosome := self._as_chromosome(self._mutated(genes or list(mother), random)):
                return chromosome
        return mother

    def _mutated(self, genes: list[Gene], random: np.random.Generator) -> list[Gene]:
        others = list(genes)
        gene = others.pop(random.integers(len(others)))
        shift = int(random.choice([-2, -1, 1, 2]))
        growth = int(random.choice([-_HEIGHT_STEP, _HEIGHT_STEP]))
        growth_below = round(growth * random.random())
        replacements = [
            [Gene(gene.position + shift, gene.height)],
            [Gene(gene.position - growth_below, gene.height + growth)],
            [gene, self._random_gene(random)],
            [],
        ]
        return others + replacements[random.choice(len(replacements), p=[0.35, 0.45, 0.1, 0.1])]

    def _random_gene(self, random: np.random.Generator) -> Gene:
        height = _HEIGHT_STEP * int(random.integers(1, self.maximum_rows // _HEIGHT_STEP + 1))
        return Gene(int(random.integers(self.allowed.start, self.allowed.stop - height + 1)), height)

    def _as_chromosome(self, genes: list[Gene]) -> Chromosome | None:
        """These genes in order, or None if they break a rule."""
        genes = sorted(genes, key=lambda gene: gene.position)
        if not 1 <= len(genes) <= _MAXIMUM_GENES or any(gene.height < 1 for gene in genes):
            return None
        if (
            genes[0].position < self.allowed.start
            or genes[-1].position + genes[-1].height > self.allowed.stop
        ):
            return None
        if any(lower.position + lower.height >= upper.position for lower, upper in pairwise(genes)):
            return None
        if not _MINIMUM_ROWS <= count_rows(tuple(genes)) <= self.maximum_rows:
            return None
        return tuple(genes)
