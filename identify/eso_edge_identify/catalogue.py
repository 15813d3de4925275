"""The reference images grouped by individual, and the search for a query's best individuals."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from typing import NamedTuple

import numpy as np

from eso_edge.console import some_of
from eso_edge.errors import EsoEdgeError
from eso_edge_identify.features import Features, Floats, Indices
from eso_edge_identify.pairs import similarities
from eso_edge_identify.proposals import NEW_INDIVIDUAL, Proposal

_BELOW_ANY_COSINE = -2.0
_FLOAT32_TIE = 2e-6  # Two ways of summing one similarity can differ by this much.
_NEW = -1  # Below every individual's number, so new_individual wins a tie, as it does in pyseter.


class _Doubt(NamedTuple):
    """One query's scores so far by individual, and the columns that could still reach the floor."""

    best: dict[int, float]
    floor: float
    columns: Indices


class Catalogue:
    """A column is a reference's place in `order`, where each individual's images lie together."""

    def __init__(self, references: Features, ids: Mapping[str, str], top: int, new_below: float) -> None:
        labels = [ids.get(name) for name in references.names]
        unnamed = [
            name
            for name, label in zip(references.names, labels, strict=True)
            if not isinstance(label, str) or label in ("", NEW_INDIVIDUAL)
        ]
        if unnamed:
            raise EsoEdgeError(
                f"{references.source}: references without an ID "
                f"(not listed, empty, not text or {NEW_INDIVIDUAL}): {some_of(unnamed)}"
            )
        individuals = sorted(set(map(str, labels)))
        numbers = {individual: number for number, individual in enumerate(individuals)}
        owners = np.array([numbers[str(label)] for label in labels])
        self.vectors = references.vectors
        self.order: Indices = np.argsort(owners, kind="stable")
        self._owners: list[int] = owners[self.order].tolist()
        self._starts = np.searchsorted(self._owners, np.arange(len(individuals) + 1)).tolist()
        self._names = dict(enumerate(individuals)) | {_NEW: NEW_INDIVIDUAL}
        self._top, self._new_below = top, new_below

    def rank_by_scores(self, query: Floats, scores: Floats) -> list[Proposal]:
        """Rank from one query's similarity to every column. Overwrites `scores`."""
        best = {_NEW: self._new_below}
        for column, individual, _ in self._leaders(scores):
            best[individual] = self._similarity(query, column)
        return self._proposals(best)

    def rank_by_bounds(
        self, queries: Floats, bounds: Iterable[Floats], most_rescored: int, may_compile: bool
    ) -> list[list[Proposal] | None]:
        """Rank from upper bounds, which are overwritten. None where too many columns stay in doubt."""
        doubts = [
            self._doubt(query, query_bounds, most_rescored)
            for query, query_bounds in zip(queries, bounds, strict=True)
        ]
        chosen = [self.order[doubt.columns] if doubt else self.order[:0] for doubt in doubts]
        scores = similarities(queries, self.vectors, chosen, may_compile)
        return [
            self._settle(query, doubt, query_scores) if doubt else None
            for query, doubt, query_scores in zip(queries, doubts, scores, strict=True)
        ]

    def _doubt(self, query: Floats, bounds: Floats, most_rescored: int) -> _Doubt | None:
        """Score the likeliest individuals, which gives a floor that the other images have to reach."""
        best = {_NEW: self._new_below}
        for column, individual, columns in self._leaders(bounds.copy()):
            best[individual] = score = self._similarity(query, column)
            bounds[column] = -np.inf
            own = bounds[columns]
            own[own <= score] = -np.inf
            if len(best) == self._top and min(best.values()) < self._new_below:
                break  # new_individual takes one of the places.
        floor = sorted(best.values())[-self._top] if len(best) >= self._top else _BELOW_ANY_COSINE
        doubtful = np.flatnonzero(bounds >= floor)
        return _Doubt(best, floor, doubtful) if len(doubtful) <= most_rescored else None

    def _settle(self, query: Floats, doubt: _Doubt, scores: Floats) -> list[Proposal]:
        higher = np.flatnonzero(scores >= doubt.floor - _FLOAT32_TIE)
        winners: dict[int, int] = {}
        for column in doubt.columns[higher[np.argsort(-scores[higher], kind="stable")]].tolist():
            winners.setdefault(self._owners[column], column)
        for individual, column in islice(winners.items(), self._top):
            score = self._similarity(query, column)
            doubt.best[individual] = max(score, doubt.best.get(individual, score))
        return self._proposals(doubt.best)

    def _leaders(self, values: Floats) -> Iterator[tuple[int, int, slice]]:
        """The `top` individuals by value, each as its best column, itself and all its columns.

        Overwrites `values`.
        """
        for _ in range(min(self._top, len(self._starts) - 1)):
            column = int(values.argmax())
            individual = self._owners[column]
            columns = slice(self._starts[individual], self._starts[individual + 1])
            values[columns] = -np.inf
            yield column, individual, columns

    def _similarity(self, query: Floats, column: int) -> float:
        """Every reported score comes from here, so its digits do not depend on the job's size."""
        return float(self.vectors[self.order[column]].dot(query))

    def _proposals(self, best: dict[int, float]) -> list[Proposal]:
        # Rounding can carry a cosine just past 1.
        ranked = sorted((-min(1.0, max(-1.0, score)), individual) for individual, score in best.items())
        return [
            Proposal(rank, self._names[individual], -negated)
            for rank, (negated, individual) in enumerate(ranked[: self._top], 1)
        ]
