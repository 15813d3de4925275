"""From data folders to a study's results: counts with effort, detection histories, Darwin Core and a report.

results = survey(["data"], sites="sites.csv", occasion_days=7)
for row in results.by_site_day:
    print(row["site"], row["date"], row["listened_s"], row["bouts"])
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from eso_edge.errors import needs_extra

if TYPE_CHECKING:
    from eso_edge_survey.results import Survey
    from eso_edge_survey.surveying import survey
    from eso_edge_survey.table import Table

__all__ = ["Survey", "Table", "survey"]

_MODULES = {"Survey": "results", "Table": "table", "survey": "surveying"}


def __getattr__(name: str) -> Any:
    # Imported on first use, so that the command's help needs no pandas.
    if name in _MODULES:
        with needs_extra("survey"):
            return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
