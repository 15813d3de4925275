"""Find the rows of `sites.csv` that are about a source."""

from collections.abc import Sequence

from eso_edge.names import folded
from eso_edge_survey.names import folder_parts
from eso_edge_survey.sites.records import Deployment
from eso_edge_survey.sources import SurveySource


def rows_about(source: SurveySource, rows: Sequence[Deployment]) -> list[Deployment]:
    """A row goes by its `folder`, or else its `recorder`, or else its site's name.

    Where several folders fit, as `north` and `north/pond` may, only the closest does.
    """
    names = (folded(source.recorder), folded(source.default_site))
    fits = {row.folder: _fit(row.folder, source) for row in rows if row.folder}
    closest = max((fit for fit in fits.values() if fit), default=None)
    matching = []
    for row in rows:
        if not row.folder:
            is_about_it = folded(row.recorder or row.site.name) in names
        else:
            is_about_it = closest is not None and fits[row.folder] == closest and _allows(row, source)
        if is_about_it:
            matching.append(row)
    return matching


def _allows(row: Deployment, source: SurveySource) -> bool:
    """Many recordings do not say which recorder made them."""
    if row.recorder and source.recorder:
        return folded(row.recorder) == folded(source.recorder)
    return True


def _fit(folder: str, source: SurveySource) -> tuple[bool, int] | None:
    """Whether the folder lies at the top of the archive, and how deep in the source's path it ends.

    None if its names do not come in a row in that path.
    """
    wanted = folder_parts(folder)
    parts = folder_parts(source.folder)
    archive_depth = len(parts) - len(folder_parts(source.subfolder))
    starts = [start for start in range(len(parts)) if parts[start : start + len(wanted)] == wanted]
    return max(((start == archive_depth, start + len(wanted)) for start in starts), default=None)
