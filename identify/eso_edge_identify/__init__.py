"""Photo-identification: rank known individuals for new photographs, and score the rankings.

    features, id_tables -> ranking -> predictions -> scoring -> report

The names below load on first use, so that the command line's help needs no numpy.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from eso_edge_identify.features import Features, load_features
    from eso_edge_identify.id_tables import read_identities, read_predictions, write_predictions
    from eso_edge_identify.proposals import NEW_INDIVIDUAL, Proposal
    from eso_edge_identify.ranking import identify
    from eso_edge_identify.scoring import IdScores, score_ids

__all__ = [
    "NEW_INDIVIDUAL",
    "Features",
    "IdScores",
    "Proposal",
    "identify",
    "load_features",
    "read_identities",
    "read_predictions",
    "score_ids",
    "write_predictions",
]
_MODULE_BY_NAME = {
    "NEW_INDIVIDUAL": "proposals",
    "Features": "features",
    "IdScores": "scoring",
    "Proposal": "proposals",
    "identify": "ranking",
    "load_features": "features",
    "read_identities": "id_tables",
    "read_predictions": "id_tables",
    "score_ids": "scoring",
    "write_predictions": "id_tables",
}


def __getattr__(name: str) -> object:
    if name not in _MODULE_BY_NAME:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULE_BY_NAME[name]}"), name)
