"""Estimate whether the screen would be faster than the plain product, before paying for any of it.

The unit of cost is the time of one multiplication in the plain float32 product. The constants are
rounded, against the screen, from runs of `benchmarks/speed/identify.py`.
"""

from dataclasses import dataclass

import numpy as np

from eso_edge_identify.features import Floats
from eso_edge_identify.screen.rounding import approximate_mean, round_vectors

# The share of the plain product's time that the 8-bit product saves.
_SAVED_SHARE_WITH_VNNI = 0.7
_SAVED_SHARE_WITHOUT_VNNI = 0.45
# Loading ONNX Runtime and onnx, and the trial.
_START_COST = 4e10
# Rounding one number, and for a reference also transposing it.
_REFERENCE_NUMBER_COST = 200
_QUERY_NUMBER_COST = 150
# Turning one pair's product into a bound, and searching it.
_PAIR_COST = 100
# Scoring one pair by itself waits for memory, and for Python.
_SHORTLISTED_NUMBER_COST = 10
_SHORTLISTED_PAIR_COST = 3e4
# Python's further work on a screened query.
_QUERY_COST = 2e6

_SAMPLED_VECTORS = 64


@dataclass(frozen=True)
class Processor:
    """What the processor offers to an 8-bit product. The screen is known to win only with AVX2."""

    has_avx2: bool
    has_vnni: bool


def this_processor() -> Processor:
    """Ask numpy. It names VNNI only as a part of Ice Lake's AVX-512, so other VNNI counts as none."""
    extensions = np.show_config(mode="dicts").get("SIMD Extensions", {})
    names = {*extensions.get("baseline", []), *extensions.get("found", [])}
    return Processor(has_avx2="AVX2" in names or "X86_V3" in names, has_vnni="AVX512_ICL" in names)


@dataclass(frozen=True)
class RankingJob:
    """The size of a ranking, and what it runs on."""

    references: int
    queries: int
    vector_size: int
    threads: int
    processor: Processor

    def screen_wins(self, mean_shortlist_length: float) -> bool:
        """Whether screening saves more than it costs. Threads share neither the start nor Python's work."""
        if not self.processor.has_avx2:
            return False
        saved_share = _SAVED_SHARE_WITH_VNNI if self.processor.has_vnni else _SAVED_SHARE_WITHOUT_VNNI
        saved = self.queries * self.references * self.vector_size * saved_share
        preparing = _START_COST * self.threads + self.references * self.vector_size * _REFERENCE_NUMBER_COST
        per_query = (
            _QUERY_COST * self.threads
            + self.vector_size * _QUERY_NUMBER_COST
            + self.references * _PAIR_COST
            + mean_shortlist_length * self._shortlisted_pair_cost()
        )
        return saved > preparing + self.queries * per_query

    def maximum_shortlist_length(self) -> float:
        """Past this length, a query is ranked sooner by the plain product."""
        return self.references * self.vector_size / self._shortlisted_pair_cost()

    def _shortlisted_pair_cost(self) -> float:
        # These products are so short that threads only take turns at them.
        return (self.vector_size * _SHORTLISTED_NUMBER_COST + _SHORTLISTED_PAIR_COST) * self.threads


def typical_bound_margin(references: Floats, queries: Floats, processor: Processor) -> float:
    """How far the screen's bounds would lie above the similarities, from rounding a sample."""
    mean = approximate_mean(references)
    sampled_rows = np.arange(0, len(references), max(1, len(references) // _SAMPLED_VECTORS))
    rounded_references = round_vectors(references, sampled_rows, mean, limit_pair_sums=not processor.has_vnni)
    rounded_queries = round_vectors(queries, np.arange(len(queries)), mean, limit_pair_sums=False)
    from_queries = rounded_queries.error_length.mean() * rounded_references.length.mean()
    from_references = rounded_queries.length.mean() * rounded_references.error_length.mean()
    return float(from_queries + from_references)
