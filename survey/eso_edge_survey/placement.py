"""Give each bout and each second of effort its site and its true time, and count what belongs to no site."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, time, timedelta, tzinfo
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from eso_edge.clocks import Clock, SiteZone, zone_that_stayed
from eso_edge.console import some_of
from eso_edge.errors import EsoEdgeError
from eso_edge.local_time import ZoneOffsets
from eso_edge.names import folded
from eso_edge.spans import HOUR_MS, SpanSet, to_ms
from eso_edge.times import DAY_S
from eso_edge_survey.left_out import LeftOut, Reason
from eso_edge_survey.options import SurveyOptions
from eso_edge_survey.reading import Source, StudyRecords, Timing
from eso_edge_survey.sites import Deployment, DeploymentIndex, Period, Site
from eso_edge_survey.sites_table.reading import SitesFile
from eso_edge_survey.zones import choose_zones

NO_MICROPHONE = -1
"""The microphone of recordings that name no recorder."""

# Two rows may share the day on which a recorder was moved, and that day can have 25 hours.
_MAX_SHARED_MS = 25 * HOUR_MS
_MAX_NAMES = 20
_NO_ROWS = np.empty(0, np.intp)


@dataclass(frozen=True, kw_only=True, eq=False)
class Effort:
    """When a site was listened to for one label, in milliseconds of UTC."""

    listening: list[SpanSet]
    """A set for each microphone. Their time adds up."""
    fault_ms: int
    """Dead audio, and the gaps that a recorder did not plan."""

    def listened_ms_between(self, edges_ms: NDArray[np.int64]) -> NDArray[np.int64]:
        """From each edge to the next, along the last axis."""
        before_ms = np.zeros_like(edges_ms)
        for microphone in self.listening:
            before_ms += microphone.length_before(edges_ms)
        return np.diff(before_ms)


@dataclass(frozen=True, kw_only=True, eq=False)
class Placement:
    """A study's bouts and effort, at their sites."""

    sites: list[Site]
    zones: dict[str, SiteZone]
    """For each site's name."""
    bouts: dict[str, pd.DataFrame]
    """For each label, with `site`, `microphone`, `local_hour`, and `start_ms` and `end_ms` in UTC."""
    effort: dict[str, dict[str, Effort]]
    """For each label, and the name of each site that has audio or bouts of it."""
    hours_with_audio: dict[Deployment, tuple[int, int]]
    """The first and the last local hour of each deployment that has live audio or bouts."""
    left_out: pd.DataFrame
    """The rows of `left_out.csv`."""
    notices: list[str]


@dataclass(frozen=True, kw_only=True, eq=False)
class _Recorder:
    """Sources that share their deployments, microphone and kind of time, such as a folder for each day."""

    name: str
    deployments: tuple[Deployment, ...]
    timing: Timing
    microphone: int
    bout_rows: NDArray[np.intp]
    effort_rows: NDArray[np.intp]


_Clocks = dict[Deployment, Clock]


def place_at_sites(study: StudyRecords, sites_file: SitesFile | None, options: SurveyOptions) -> Placement:
    """Raises `EsoEdgeError` if two rows of the sites table claim one recorder for more than a day."""
    sites, deployments_by_source = _find_deployments(study.sources, sites_file)
    zones, zone_notices = choose_zones(sites, deployments_by_source, options.timezone)
    recorders = _find_recorders(study, deployments_by_source)
    clocks, clock_notices = _find_clocks(recorders, study.effort, zones)

    sites_path = sites_file.path if sites_file else None
    kept = _Kept(zones)
    left_out = LeftOut(study.sources)
    for recorder in recorders:
        bouts = _in_milliseconds(study.bouts.take(recorder.bout_rows).drop(columns=["file", "state"]))
        effort = _in_milliseconds(study.effort.take(recorder.effort_rows))
        for readings, destination in _divide_time(recorder, clocks[recorder], zones, options, sites_path):
            for bouts_within, effort_within in _rows_within(readings, bouts, effort):
                if isinstance(destination, Reason):
                    is_one_microphone = recorder.microphone != NO_MICROPHONE
                    left_out.add(destination, bouts_within, effort_within, is_one_microphone)
                else:
                    clock = clocks[recorder][destination]
                    true_bouts = _in_utc(bouts_within, clock)
                    true_effort = _in_utc(effort_within, clock)
                    kept.add(destination, recorder.microphone, true_bouts, true_effort)

    effort_by_label = kept.take_effort()
    return Placement(
        sites=sites,
        zones=zones,
        bouts=kept.bouts(),
        effort=effort_by_label,
        hours_with_audio=kept.hours_with_audio,
        left_out=left_out.frame(),
        notices=[
            *left_out.notices(),
            *_about_silent_sites(sites, effort_by_label),
            *zone_notices,
            *clock_notices,
        ],
    )


def _about_silent_sites(sites: Sequence[Site], effort: dict[str, dict[str, Effort]]) -> Iterator[str]:
    live = {name for by_site in effort.values() for name, each in by_site.items() if each.listening}
    if silent := [site.name for site in sites if site.name not in live]:
        yield f"these sites have no live audio: {some_of(silent, _MAX_NAMES)}"


def _find_deployments(
    sources: Sequence[Source], sites_file: SitesFile | None
) -> tuple[list[Site], dict[Source, list[Deployment]]]:
    """The sites, and each source's deployments. Without a table, each stood at its own site throughout."""
    if sites_file:
        index = DeploymentIndex(sites_file.deployments)
        return sites_file.sites, {source: index.of(source) for source in sources}
    sites = {folded(source.place.site): Site(name=source.place.site) for source in sources}
    deployments = {source: [Deployment(site=sites[folded(source.place.site)])] for source in sources}
    return [sites[key] for key in sorted(sites)], deployments


def _find_recorders(
    study: StudyRecords, deployments_by_source: dict[Source, list[Deployment]]
) -> list[_Recorder]:
    microphones = {"": NO_MICROPHONE}
    source_numbers = defaultdict(list)
    for number, source in enumerate(study.sources):
        # Recordings without a time cannot be told to overlap.
        name = "" if source.timing is Timing.UNKNOWN else source.microphone
        microphone = microphones.setdefault(name, len(microphones))
        source_numbers[tuple(deployments_by_source[source]), source.timing, microphone].append(number)

    bout_rows = study.bouts.groupby("source").indices
    effort_rows = study.effort.groupby("source").indices
    return [
        _Recorder(
            name=study.sources[numbers[0]].name,
            deployments=deployments,
            timing=timing,
            microphone=microphone,
            bout_rows=np.concatenate([bout_rows.pop(number, _NO_ROWS) for number in numbers]),
            effort_rows=np.concatenate([effort_rows.pop(number, _NO_ROWS) for number in numbers]),
        )
        for (deployments, timing, microphone), numbers in source_numbers.items()
    ]


def _in_milliseconds(rows: pd.DataFrame) -> pd.DataFrame:
    """Whole numbers keep the sums exact. They are still readings of the recorder's clock."""
    timestamps = rows["timestamp"].fillna(0).to_numpy()
    return rows.drop(columns=["timestamp", "duration_s", "start_s"]).assign(
        start_ms=to_ms(timestamps),
        end_ms=to_ms(timestamps + rows["duration_s"].to_numpy()),
        recording_start_ms=to_ms(timestamps - rows["start_s"].to_numpy()),
    )


def _find_clocks(
    recorders: Sequence[_Recorder], effort: pd.DataFrame, zones: dict[str, SiteZone]
) -> tuple[dict[_Recorder, _Clocks], list[str]]:
    """Each recorder's clock in each of its deployments, and notices about summer time.

    A clock that states no zone follows the site's, unless its recordings prove that it did not change.
    """
    clocks: dict[_Recorder, _Clocks] = defaultdict(dict)
    uses_by_wall_clock = defaultdict(list)
    for recorder in recorders:
        for deployment in recorder.deployments:
            zone = None
            if recorder.timing is Timing.WALL_CLOCK:
                zone = deployment.clock_zone or zones[deployment.site.name].zone
                uses_by_wall_clock[_clock_name(recorder, deployment), zone].append((recorder, deployment))
            clocks[recorder][deployment] = Clock(offset_s=deployment.clock_offset_s, zone=zone)

    stayed = set()
    assumed_to_follow = set()
    for (_, zone), uses in uses_by_wall_clock.items():
        recordings = pd.concat(
            _recordings_during(row, clocks[recorder][row], zones, effort.take(recorder.effort_rows))
            for recorder, row in uses
        )
        if recordings.empty:
            continue
        starts_ms = recordings["start_ms"].to_numpy()
        ends_ms = recordings["end_ms"].to_numpy()
        if fixed_zone := zone_that_stayed(zone, starts_ms, ends_ms):
            for recorder, row in uses:
                clocks[recorder][row] = replace(clocks[recorder][row], zone=fixed_zone)
                stayed.add(f"{row.site.name} ({fixed_zone})")
        elif ZoneOffsets.around(zone, starts_ms).changes_on_the_wall(starts_ms.min(), ends_ms.max()):
            assumed_to_follow |= {row.site.name for _, row in uses if row.clock_zone is None}

    notices = []
    if names := some_of(sorted(stayed), _MAX_NAMES):
        notices.append(
            f"recordings at {names} state no zone and run through the hour that summer time skips, so their "
            "clocks did not change, and all their times are read in the zone from before the change"
        )
    if names := some_of(sorted(assumed_to_follow)):
        notices.append(
            f"recordings at {names} state no zone and span a change of summer time, which their clocks "
            "are taken to follow; if a clock stayed as it was set, give its zone, such as UTC+1, as "
            "`clock_timezone` in the sites table"
        )
    return clocks, notices


def _clock_name(recorder: _Recorder, deployment: Deployment) -> int | str:
    """Recordings that name no recorder have one clock if the sites table takes them by one name."""
    if recorder.microphone != NO_MICROPHONE:
        return recorder.microphone
    return folded(deployment.folder or deployment.recorder or deployment.site.name)


def _recordings_during(
    deployment: Deployment, clock: Clock, zones: dict[str, SiteZone], effort: pd.DataFrame
) -> pd.DataFrame:
    """For each span of a deployment, the clock's reading at its recording's start and at its own end."""
    effort = _in_milliseconds(effort)
    deployed = _deployed(deployment, clock, zones).intersection(clock.plausible_readings())
    effort = effort[deployed.contains(effort["start_ms"].to_numpy())]
    # A clock changes by its own reading, even if that is a little off. One with a wrong date cannot have
    # changed on the right day, which shows in its corrected readings.
    shift_ms = to_ms(clock.offset_s if abs(clock.offset_s) >= DAY_S else 0)
    return pd.DataFrame({"start_ms": effort["recording_start_ms"], "end_ms": effort["end_ms"]}) + int(
        shift_ms
    )


def _readings(period: Period, clock: Clock, site: Site, zones: dict[str, SiteZone]) -> SpanSet:
    zone = zones[site.name].zone
    return clock.readings_between(period.start_utc(zone), period.end_utc(zone))


def _deployed(deployment: Deployment, clock: Clock, zones: dict[str, SiteZone]) -> SpanSet:
    return _readings(deployment.period, clock, deployment.site, zones)


def _divide_time(
    recorder: _Recorder,
    clocks: _Clocks,
    zones: dict[str, SiteZone],
    options: SurveyOptions,
    sites_path: Path | None,
) -> Iterator[tuple[SpanSet, Deployment | Reason]]:
    """Every reading of a recorder's clock once: with its deployment, or the reason why it is left out."""
    if recorder.timing is Timing.UNKNOWN:
        yield SpanSet.always(), Reason.NO_TIME
        return
    if not recorder.deployments:
        yield SpanSet.always(), Reason.NO_SITE
        return

    deployed = {deployment: _deployed(deployment, clock, zones) for deployment, clock in clocks.items()}
    yield SpanSet.always().without(SpanSet.union(list(deployed.values()))), Reason.OUTSIDE_DEPLOYMENT

    contested = []
    for one, other in combinations(deployed, 2):
        if one.site == other.site and clocks[one] == clocks[other]:
            continue
        overlap = deployed[one].intersection(deployed[other])
        if overlap.length > _MAX_SHARED_MS:
            raise EsoEdgeError(
                f"{sites_path}, lines {one.line} and {other.line}: both are about {recorder.name} "
                "at the same time; give each its own start and end, or folder"
            )
        contested.append(overlap)
    taken = SpanSet.union(contested)
    yield taken, Reason.TWO_DEPLOYMENTS

    # Where two rows take the same audio, it is unknown which of them was out of order.
    out_of_order = SpanSet.union(
        [
            _readings(period, clock, deployment.site, zones).intersection(deployed[deployment])
            for deployment, clock in clocks.items()
            for period in deployment.out_of_order
        ]
    )
    yield out_of_order.without(taken), Reason.OUT_OF_ORDER
    taken = SpanSet.union([taken, out_of_order])

    for deployment, clock in clocks.items():
        own = deployed[deployment].without(taken)
        taken = SpanSet.union([taken, own])
        timed = own.intersection(clock.plausible_readings())
        chosen_days = clock.readings_between(*_chosen_days_utc(options, zones[deployment.site.name].zone))
        yield own.without(timed), Reason.NO_TIME
        yield timed.without(chosen_days), Reason.OUTSIDE_DAYS
        yield timed.intersection(chosen_days), deployment


def _chosen_days_utc(options: SurveyOptions, zone: tzinfo) -> tuple[float, float]:
    day_start = time(options.day_start_hour)
    start_utc = -np.inf
    end_utc = np.inf
    if options.first_day:
        start_utc = datetime.combine(options.first_day, day_start, zone).timestamp()
    if options.last_day:
        end_utc = datetime.combine(options.last_day + timedelta(days=1), day_start, zone).timestamp()
    return start_utc, end_utc


def _rows_within(
    readings: SpanSet, bouts: pd.DataFrame, effort: pd.DataFrame
) -> Iterator[tuple[pd.DataFrame, pd.DataFrame]]:
    """For each span of these readings that has any: the bouts that start in it, and the effort cut to it."""
    bout_starts_ms = bouts["start_ms"].to_numpy()
    starts_ms = effort["start_ms"].to_numpy()
    ends_ms = effort["end_ms"].to_numpy()
    for span in readings.ranges():
        bout_is_inside = (bout_starts_ms >= span.start) & (bout_starts_ms < span.stop)
        is_inside = (starts_ms < span.stop) & (ends_ms > span.start)
        if bout_is_inside.any() or is_inside.any():
            cut_effort = effort[is_inside].assign(
                start_ms=np.maximum(starts_ms[is_inside], span.start),
                end_ms=np.minimum(ends_ms[is_inside], span.stop),
            )
            yield bouts[bout_is_inside], cut_effort


def _in_utc(rows: pd.DataFrame, clock: Clock) -> pd.DataFrame:
    corrections_ms = clock.corrections_ms(rows["recording_start_ms"].to_numpy())
    return rows.drop(columns=["source", "recording_start_ms"]).assign(
        start_ms=rows["start_ms"].to_numpy() + corrections_ms,
        end_ms=rows["end_ms"].to_numpy() + corrections_ms,
    )


def _effort_of(parts_by_microphone: dict[int, list[pd.DataFrame]]) -> Effort:
    """Microphones add up, but each one's time counts once, however many files hold it."""
    listening = []
    fault_ms = 0
    for microphone, parts in parts_by_microphone.items():
        spans = pd.concat(parts)
        starts_ms = spans["start_ms"].to_numpy()
        ends_ms = spans["end_ms"].to_numpy()
        is_listening = spans["is_listening"].to_numpy()
        if microphone == NO_MICROPHONE:
            listening += SpanSet.layers(starts_ms[is_listening], ends_ms[is_listening])
            fault_ms += int((ends_ms - starts_ms)[~is_listening].sum())
        else:
            listened = SpanSet.covering(starts_ms[is_listening], ends_ms[is_listening])
            faults = SpanSet.covering(starts_ms[~is_listening], ends_ms[~is_listening])
            listening.append(listened)
            fault_ms += faults.without(listened).length
    return Effort(listening=[each for each in listening if not each.is_empty], fault_ms=fault_ms)


class _Kept:
    """Gathers the rows that belong to a site."""

    def __init__(self, zones: dict[str, SiteZone]) -> None:
        self.hours_with_audio: dict[Deployment, tuple[int, int]] = {}
        self._zones = zones
        self._site_type = pd.CategoricalDtype(list(zones))
        self._bouts: dict[str, list[pd.DataFrame]] = defaultdict(list)
        # For each label and site, and then for each microphone.
        self._effort: dict[tuple[str, str], dict[int, list[pd.DataFrame]]] = {}

    def add(self, deployment: Deployment, microphone: int, bouts: pd.DataFrame, effort: pd.DataFrame) -> None:
        """The times are in UTC."""
        site = deployment.site.name
        self._note_hours(deployment, bouts, effort[effort["is_listening"]])
        starts_ms = bouts["start_ms"].to_numpy()
        bouts = bouts.assign(
            site=pd.Series(site, bouts.index, self._site_type),
            microphone=np.int32(microphone),
            local_hour=ZoneOffsets.around(self._zones[site].zone, starts_ms).local_hours(starts_ms),
        )
        bout_rows: dict[Any, Any] = bouts.groupby("label", observed=True).indices
        effort_rows: dict[Any, Any] = effort.groupby("label", observed=True).indices
        spans = effort[["start_ms", "end_ms", "is_listening"]]
        for label in {*bout_rows, *effort_rows}:
            self._bouts[label].append(bouts.take(bout_rows.get(label, _NO_ROWS)))
            parts_by_microphone = self._effort.setdefault((label, site), defaultdict(list))
            parts_by_microphone[microphone].append(
                spans.take(effort_rows.get(label, _NO_ROWS)).reset_index(drop=True)
            )

    def _note_hours(self, deployment: Deployment, bouts: pd.DataFrame, listening: pd.DataFrame) -> None:
        times_ms = np.concatenate([bouts["start_ms"], listening["start_ms"], listening["end_ms"] - 1])
        if len(times_ms):
            ends_ms = np.array([times_ms.min(), times_ms.max()])
            offsets = ZoneOffsets.around(self._zones[deployment.site.name].zone, ends_ms)
            hours = [*offsets.local_hours(ends_ms).tolist(), *self.hours_with_audio.get(deployment, ())]
            self.hours_with_audio[deployment] = (min(hours), max(hours))

    def bouts(self) -> dict[str, pd.DataFrame]:
        return {label: pd.concat(parts, ignore_index=True) for label, parts in self._bouts.items()}

    def take_effort(self) -> dict[str, dict[str, Effort]]:
        """The labels are sorted, and the sites are in their own order. The rows' memory is given back."""
        labels = sorted({label for label, _ in self._effort})
        return {
            label: {
                site: _effort_of(self._effort.pop((label, site)))
                for site in self._zones
                if (label, site) in self._effort
            }
            for label in labels
        }
