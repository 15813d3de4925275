"""The reference images grouped by individual, and the search for a query's best individuals."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from eso_edge.console import some_of
from eso_edge.errors import EsoEdgeError
from eso_edge_identify.features import Features, Floats, Indices
from eso_edge_identify.proposals import NEW_INDIVIDUAL, Proposal
from eso_edge_identify.spelling import look_up_images, visible_id

_BELOW_ANY_COSINE = -2.0
# Below every individual's number, so new_individual wins a tie, as it does in pyseter.
_NEW_INDIVIDUAL_NUMBER = -1


@dataclass
class Shortlist:
    """A query's ranking so far, and the references that could still change it."""

    query: Floats
    score_by_individual: dict[int, float]
    last_place_score: float
    columns: Indices


class Catalogue:
    """The known individuals and their reference images.

    Individuals are numbered in the order of their IDs. References are sorted by individual, and a
    reference's place in that order is its column:

        column       0  1  2  3  4
        order        3  0  4  1  2     the reference's row in `vectors`
        individual   0  0  0  1  2
    """

    def __init__(self, references: Features, ids: Mapping[str, str], top: int, new_below: float) -> None:
        reference_ids = _reference_ids(references, ids)
        self.ids = sorted(set(reference_ids))
        number_by_id = {individual_id: number for number, individual_id in enumerate(self.ids)}
        individual_by_row = np.array([number_by_id[individual_id] for individual_id in reference_ids])
        self.vectors = references.vectors
        self.order: Indices = np.argsort(individual_by_row, kind="stable")
        self._individual_by_column: list[int] = individual_by_row[self.order].tolist()
        first_columns = np.searchsorted(self._individual_by_column, np.arange(len(self.ids) + 1))
        self._first_columns: list[int] = first_columns.tolist()
        self._top = top
        self._new_below = new_below

    def similarities(self, queries: Floats) -> Iterator[Floats]:
        """Each query's similarity to every column, from one float32 matrix product."""
        for similarity_by_row in queries @ self.vectors.T:
            yield similarity_by_row.take(self.order)

    def rank_by_similarities(self, query: Floats, similarities: Floats) -> list[Proposal]:
        """Rank from a query's similarity to every column. Overwrites `similarities`."""
        score_by_individual = {_NEW_INDIVIDUAL_NUMBER: self._new_below}
        for individual, column in self._leading_individuals(similarities):
            score_by_individual[individual] = self._score(query, column)
        return self._proposals(score_by_individual)

    def shortlist(self, query: Floats, upper_bounds: Floats) -> Shortlist:
        """Score the likeliest individuals, and list the references whose bounds could still beat them.

        Overwrites `upper_bounds`.
        """
        score_by_individual = {_NEW_INDIVIDUAL_NUMBER: self._new_below}
        for individual, column in self._leading_individuals(upper_bounds.copy()):
            score = self._score(query, column)
            score_by_individual[individual] = score
            # The individual's other images matter only if they could raise its score.
            upper_bounds[column] = -np.inf
            own_bounds = upper_bounds[self._columns_of(individual)]
            own_bounds[own_bounds <= score] = -np.inf
            if len(score_by_individual) == self._top and min(score_by_individual.values()) < self._new_below:
                break  # new_individual takes one of the places.
        last_place_score = _BELOW_ANY_COSINE
        if len(score_by_individual) >= self._top:
            last_place_score = sorted(score_by_individual.values())[-self._top]
        return Shortlist(
            query=query,
            score_by_individual=score_by_individual,
            last_place_score=last_place_score,
            columns=np.flatnonzero(upper_bounds >= last_place_score),
        )

    def rank_by_shortlists(self, shortlists: Sequence[Shortlist]) -> list[list[Proposal]]:
        """Score the shortlisted references in float32, and give each query's final ranking."""
        # A block of queries fits in the cache. In this order, each reference comes from memory only once.
        shortlists_by_column = defaultdict(list)
        for shortlist in shortlists:
            for column in shortlist.columns.tolist():
                shortlists_by_column[column].append(shortlist)
        for column, its_shortlists in shortlists_by_column.items():
            reference = self.vectors[self.order[column]]
            individual = self._individual_by_column[column]
            for shortlist in its_shortlists:
                score = float(reference.dot(shortlist.query))
                if score >= shortlist.last_place_score:
                    scores = shortlist.score_by_individual
                    scores[individual] = max(score, scores.get(individual, score))
        return [self._proposals(shortlist.score_by_individual) for shortlist in shortlists]

    def _leading_individuals(self, values: Floats) -> Iterator[tuple[int, int]]:
        """The `top` individuals by their highest value, each with that column. Overwrites `values`."""
        for _ in range(min(self._top, len(self.ids))):
            column = int(values.argmax())
            individual = self._individual_by_column[column]
            values[self._columns_of(individual)] = -np.inf
            yield individual, column

    def _columns_of(self, individual: int) -> slice:
        return slice(self._first_columns[individual], self._first_columns[individual + 1])

    def _score(self, query: Floats, column: int) -> float:
        """Every reported score is one such dot product, so its digits do not depend on the job's size."""
        return float(self.vectors[self.order[column]].dot(query))

    def _proposals(self, score_by_individual: dict[int, float]) -> list[Proposal]:
        # Rounding can carry a cosine just past 1.
        cosines = {
            individual: min(1.0, max(-1.0, score)) for individual, score in score_by_individual.items()
        }
        best_first = sorted(cosines, key=lambda individual: (-cosines[individual], individual))
        return [
            Proposal(rank=rank, predicted_id=self._id_of(individual), score=cosines[individual])
            for rank, individual in enumerate(best_first[: self._top], start=1)
        ]

    def _id_of(self, individual: int) -> str:
        if individual == _NEW_INDIVIDUAL_NUMBER:
            return NEW_INDIVIDUAL
        return self.ids[individual]


def _reference_ids(references: Features, ids: Mapping[str, str]) -> list[str]:
    reference_ids = [visible_id(text) for text in look_up_images(references.names, ids)]
    without_id = [
        name
        for name, individual_id in zip(references.names, reference_ids, strict=True)
        if individual_id in ("", NEW_INDIVIDUAL)
    ]
    if without_id:
        raise EsoEdgeError(
            f"{references.source}: references without an ID "
            f"(not listed, empty, not text or {NEW_INDIVIDUAL}): {some_of(without_id)}"
        )
    return reference_ids
