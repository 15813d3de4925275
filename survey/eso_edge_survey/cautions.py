"""Notices about results that were computed, but may not mean what they seem to."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from eso_edge.console import counted, some_of
from eso_edge.store.merge_report import MergeReport
from eso_edge.store.verdicts import Verdicts
from eso_edge_survey.intervals import HOUR_MS
from eso_edge_survey.local_time import ZoneOffsets, day_from_number
from eso_edge_survey.placement import SiteRecord
from eso_edge_survey.results import LabelResults

# Western China is the farthest from its sun, by a little over 3 hours.
_MAX_HOURS_FROM_SUN = 4
_SUSPICIOUS_PAUSE_DAYS = 2 * 366


def unmatched_verdicts(verdicts: Verdicts, bout_ids: Iterable[str]) -> list[str]:
    unmatched = set(verdicts.by_id).difference(bout_ids)
    if not unmatched:
        return []
    return [
        f"left out {counted(len(unmatched), 'verdict')} whose ID no bout has, as after a later replay: "
        f"{some_of(sorted(unmatched), 3)}"
    ]


def about_folders(report: MergeReport, has_sites_file: bool) -> Iterator[str]:
    for path, fault in report.salvage_faults.items():
        yield f"{path.name} was set aside as damaged ({fault}); the rows that can still be read are included"
    for name in report.shared_recorder_names():
        advice = "check that the sites table tells" if has_sites_file else "a sites table can tell"
        yield f"several cards have the recorder name {name!r}; {advice} them apart by `folder`"


def cautions_about(labels: Sequence[LabelResults]) -> list[str]:
    cautions = [f"{results.label}: {caution}" for results in labels for caution in _about_label(results)]
    records = [counts.record for results in labels for counts in results.site_counts]
    if misplaced := sorted({record.site.name for record in records if _is_far_from_its_zone(record)}):
        cautions.append(
            f"the longitude of {some_of(misplaced)} lies far from its time zone; "
            "check the sign, and that latitude and longitude are not swapped"
        )
    return [*cautions, *_about_long_pauses(labels)]


def _about_label(results: LabelResults) -> Iterator[str]:
    if not results.is_verified:
        yield (
            "unverified, since no bout has a verdict; every bout counts as a detection, false or not, "
            "until `eso-edge review` has been run"
        )
    if undecided := int(results.occupancy.is_undecided.sum()):
        yield f"the history has NA for {counted(undecided, 'occasion')} whose bouts wait for a verdict"
    if too_short := int(results.occupancy.is_too_short.sum()):
        yield f"the history has NA for {counted(too_short, 'occasion')} below the minimum effort"
    if results.verification.chosen_point and results.verification.caveat:
        yield results.verification.caveat
    if len(results.models) > 1:
        yield f"its bouts are from several models: {some_of(model.id for model in results.models)}"
    if repeated := results.totals.repeated_bouts:
        yield f"left out {counted(repeated, 'bout')} that overlapping files or two models found again"


def _is_far_from_its_zone(record: SiteRecord) -> bool:
    if record.site.position is None or record.site.zone is None:
        return False
    first_ms, _ = record.extent_ms
    offset_h = ZoneOffsets.between(record.zone, first_ms, first_ms).offsets_ms[0] / HOUR_MS
    from_sun_h = (offset_h - record.site.position.longitude / 15 + 12) % 24 - 12
    # People choose UTC on purpose, anywhere.
    return str(record.zone) != "UTC" and bool(abs(from_sun_h) > _MAX_HOURS_FROM_SUN)


def _about_long_pauses(labels: Sequence[LabelResults]) -> Iterator[str]:
    """A clock that lost its power often starts again in 2000."""
    all_counts = [counts for results in labels for counts in results.site_counts]
    days = np.unique(np.concatenate([counts.daily.periods for counts in all_counts]))
    for place in np.flatnonzero(np.diff(days) > _SUSPICIOUS_PAUSE_DAYS):
        before = day_from_number(days[place])
        after = day_from_number(days[place + 1])
        yield (
            f"there is no audio between {before} and {after}; "
            "if a clock was wrong, give `start`, `end` or `clock_offset_s` in the sites table"
        )
