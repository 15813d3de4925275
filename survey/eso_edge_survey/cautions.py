"""Notices on results that were computed, but may not mean what they seem to."""

from collections import defaultdict
from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd

from eso_edge.console import counted, some_of
from eso_edge.core.settings import Flags
from eso_edge.local_time import day_from_number
from eso_edge_survey.counts import Occupancy
from eso_edge_survey.occasions import Occasions
from eso_edge_survey.options import SurveyOptions
from eso_edge_survey.results import LabelResults

_SUSPICIOUS_PAUSE_DAYS = 2 * 366


def about_occasions(labels: dict[str, LabelResults], options: SurveyOptions) -> Iterator[str]:
    """Each caution is given once, with its number of occasions over all the labels that it is about."""

    def caution(cells_of: Callable[[Occupancy], Flags], text: str) -> Iterator[str]:
        counts = {label: int(cells_of(results.occupancy).sum()) for label, results in labels.items()}
        if total := sum(counts.values()):
            names = some_of((label for label, count in counts.items() if count), 20)
            yield f"{names}: {text.format(counted(total, 'occasion'))}"

    waiting = "the history has NA for {} whose bouts wait for a verdict"
    if options.day_start_hour:
        waiting += f"; `eso-edge review --day-start-hour {options.day_start_hour}` has the same days"
    yield from caution(lambda cells: cells.is_undecided, waiting)
    yield from caution(
        lambda cells: cells.is_detected & (cells.undecided > 0),
        "the counts have NA for {} with both confirmed bouts and others that wait for a verdict; "
        "to get those counts, review the others or give --precision",
    )
    yield from caution(lambda cells: cells.is_too_short, "the history has NA for {} below the minimum effort")


def about_labels(labels: dict[str, LabelResults]) -> Iterator[str]:
    """A caution that holds for several labels is given once, since an import can bring hundreds."""
    labels_by_caution = defaultdict(list)
    for label, results in labels.items():
        for caution in _about_label(results):
            labels_by_caution[caution].append(label)
    return (f"{some_of(names, 20)}: {caution}" for caution, names in labels_by_caution.items())


def _about_label(results: LabelResults) -> Iterator[str]:
    if doubt := results.doubt_about_absences:
        yield f"{doubt}; check it with `eso-edge evaluate` before you report any absence"
    if not results.is_verified and not results.bouts.empty:
        yield (
            "unverified, since no bout has a verdict; every bout counts as a detection, false or not, "
            "until `eso-edge review` has been run"
        )
    if results.verification.chosen_point and results.verification.caveat:
        yield results.verification.caveat
    if len(results.models) > 1:
        yield f"its bouts are from several models: {some_of(model.id for model in results.models)}"
    if results.repeated_bouts:
        repeated = counted(results.repeated_bouts, "bout")
        yield f"left out {repeated} that overlapping files or two models found again"


def about_empty_history(
    labels: dict[str, LabelResults], occasions: Occasions, by_deployment: Occasions
) -> Iterator[str]:
    """Advise to count from each deployment if most cells are empty, and that would save a third of them."""
    has_audio = np.any([results.occupancy.listened_ms > 0 for results in labels.values()], axis=0)
    empty = int(np.count_nonzero(~has_audio))
    if 2 * empty > has_audio.size and 3 * by_deployment.count <= 2 * occasions.count:
        yield (
            f"{empty:,} of the history's {has_audio.size:,} cells have no audio, since the sites were "
            f"recorded on different days; with --occasions-from deployment it has "
            f"{counted(by_deployment.count, 'occasion')} in place of {occasions.count:,}"
        )


def about_long_pauses(site_days: pd.DataFrame) -> Iterator[str]:
    """A clock that lost its power often starts again in 2000."""
    days = np.unique(site_days["day"])
    for place in np.flatnonzero(np.diff(days) > _SUSPICIOUS_PAUSE_DAYS):
        before = day_from_number(days[place])
        after = day_from_number(days[place + 1])
        yield (
            f"there is no audio between {before} and {after}; "
            "if a clock was wrong, give `start`, `end` or `clock_offset_s` in the sites table"
        )
