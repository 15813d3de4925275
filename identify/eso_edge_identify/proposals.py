"""Proposed identities, which ranking gives and scoring takes."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

NEW_INDIVIDUAL = "new_individual"
DEFAULT_NEW_BELOW = 0.5
SCORED_RANKS = 5
MAXIMUM_PROPOSALS = 1000
RANKING_METHODS = ("auto", "plain", "screen")


class Proposal(NamedTuple):
    """One proposed identity for an image. Ranks start at 1. A table may have no scores."""

    rank: int
    predicted_id: str
    score: float | None = None


Predictions = Mapping[str, Sequence[Proposal]]
"""Each image's proposals, best first."""
