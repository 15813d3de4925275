"""Give each source's effort and bouts to the sites at which it stood, and count what belongs to none."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import timezone, tzinfo
from itertools import combinations

import numpy as np

from eso_edge.console import some_of
from eso_edge.errors import EsoEdgeError
from eso_edge.names import folded
from eso_edge_survey.bouts import Bouts
from eso_edge_survey.intervals import HOUR_MS, Intervals
from eso_edge_survey.left_out import LeftOut, Reason
from eso_edge_survey.local_time import ZoneOffsets
from eso_edge_survey.microphones import MicrophoneParts, listening_sets
from eso_edge_survey.options import SurveyOptions
from eso_edge_survey.sites.matching import rows_about
from eso_edge_survey.sites.records import Deployment, Site
from eso_edge_survey.sites.sites_file import SitesFile
from eso_edge_survey.sources import Heard, SurveySource, Timing
from eso_edge_survey.stays import Stay

# Two rows may share the day on which a recorder was moved, and that day can have 25 hours.
_MAX_SHARED_MS = 25 * HOUR_MS
_MAX_NAMES = 20
_HOW_TO_GIVE_A_ZONE = "give `timezone` in the sites table, or --timezone"


@dataclass(frozen=True, kw_only=True, eq=False)
class SiteRecord:
    """All that was heard at one site for one label, in UTC."""

    site: Site
    zone: tzinfo
    has_true_times: bool
    """False if a clock's zone is unknown. Its readings then stand as if they were in UTC."""
    label: str
    listening: list[Intervals]
    """For each microphone."""
    fault_ms: int
    bouts: Bouts
    repeated_bouts: int
    """How many more were found, but are the same calls."""

    @property
    def zone_name(self) -> str:
        return str(self.zone) if self.has_true_times else "recorder's clock"

    @property
    def extent_ms(self) -> tuple[int, int]:
        """The first and last moment of effort or bouts, or zeros if there are none."""
        moments_ms = [self.bouts.starts_ms]
        for microphone in self.listening:
            moments_ms += [microphone.starts_ms[:1], microphone.ends_ms[-1:]]
        all_ms = np.concatenate(moments_ms)
        if len(all_ms) == 0:
            return 0, 0
        return int(all_ms.min()), int(all_ms.max())


class Placement:
    """Takes what each source heard, and then gives a record for each site and label."""

    def __init__(
        self, sources: Sequence[SurveySource], sites_file: SitesFile | None, options: SurveyOptions
    ) -> None:
        self._sites_file = sites_file
        self._options = options
        self._rows = sites_file.deployments if sites_file else _default_deployments(sources)
        self.sites = list(dict.fromkeys(row.site for row in self._rows))
        self._rows_by_source = {source: self._rows_about(source) for source in sources}
        self._sites_in_utc: set[str] = set()
        self._sites_on_their_clocks: set[str] = set()
        self.zones = self._choose_zones()
        self.left_out = LeftOut()
        self._sites_with_doubtful_clock: set[str] = set()
        self._sites_with_data: set[Site] = set()
        self._parts: dict[tuple[Site, str], dict[str | None, MicrophoneParts]] = defaultdict(dict)

    def _rows_about(self, source: SurveySource) -> list[Deployment]:
        if self._sites_file:
            return rows_about(source, self._rows)
        return [row for row in self._rows if folded(row.site.name) == folded(source.default_site)]

    def _choose_zones(self) -> dict[Site, tzinfo]:
        stored_zones: dict[Site, set[tzinfo]] = defaultdict(set)
        for source, row in self._matches():
            if source.zone:
                stored_zones[row.site].add(source.zone)
        zones = {}
        for site in self.sites:
            if zone := site.zone or self._options.timezone:
                zones[site] = zone
            elif len(stored_zones[site]) == 1:
                (zones[site],) = stored_zones[site]
        for source, row in self._matches():
            if row.site in zones:
                continue
            if source.timing is Timing.UTC or row.clock_zone:
                self._sites_in_utc.add(row.site.name)
            elif source.timing is Timing.WALL_CLOCK:
                self._sites_on_their_clocks.add(row.site.name)
        return {site: zones.get(site, timezone.utc) for site in self.sites}

    def _matches(self) -> Iterator[tuple[SurveySource, Deployment]]:
        for source, rows in self._rows_by_source.items():
            for row in rows:
                yield source, row

    def add(self, heard: Heard) -> None:
        spans = heard.listening
        if heard.source.timing is Timing.UNKNOWN:
            listened_ms = int((spans.ends_ms - spans.starts_ms).sum())
            self.left_out.add(
                Reason.NO_TIME,
                heard.source.name,
                heard.label,
                listened_ms=listened_ms,
                bouts=len(heard.bouts),
            )
            return
        listening = listening_sets(heard.source.microphone, spans.starts_ms, spans.ends_ms)
        for reason, times in self._place(heard):
            self.left_out.add(
                reason,
                heard.source.name,
                heard.label,
                listened_ms=sum(each.ms_within(times) for each in listening),
                bouts=int(times.contains(heard.bouts.starts_ms).sum()),
            )

    def _place(self, heard: Heard) -> list[tuple[Reason, Intervals]]:
        """Keep what belongs to a site. Give the rest of the source's own time, by the reason."""
        stays = [self._stay(row, heard.source) for row in self._rows_by_source[heard.source]]
        if not stays:
            return [(Reason.NO_SITE, Intervals.always())]
        contested = self._contested(stays, heard.source)
        deployed = Intervals.union([stay.deployed() for stay in stays])
        unplaced = [
            (Reason.OUTSIDE_DEPLOYMENT, Intervals.always().without(deployed)),
            (Reason.TWO_DEPLOYMENTS, contested),
        ]
        taken = contested
        for stay in stays:
            own = stay.deployed().without(taken)
            taken = Intervals.union([taken, own])
            timed = own.intersection(stay.plausible())
            chosen = timed.intersection(stay.chosen_days(self._options))
            unplaced.append((Reason.NO_TIME, own.without(timed)))
            unplaced.append((Reason.OUTSIDE_DAYS, timed.without(chosen)))
            self._keep(heard, stay, chosen)
        return unplaced

    def _stay(self, row: Deployment, source: SurveySource) -> Stay:
        site_zone = self.zones[row.site]
        clock_zone = None
        if source.timing is Timing.WALL_CLOCK:
            clock_zone = row.clock_zone or site_zone
        return Stay(deployment=row, site_zone=site_zone, clock_zone=clock_zone)

    def _contested(self, stays: Sequence[Stay], source: SurveySource) -> Intervals:
        """The source's times that two rows claim, for different sites or with different clocks."""
        overlaps = []
        periods = [(stay, stay.deployed()) for stay in stays]
        for (one, its_time), (other, others_time) in combinations(periods, 2):
            overlap = its_time.intersection(others_time)
            if overlap.is_empty or _outcome(one) == _outcome(other):
                continue
            if overlap.total_ms > _MAX_SHARED_MS and self._sites_file:
                raise EsoEdgeError(
                    f"{self._sites_file.path}, lines {one.deployment.line} and {other.deployment.line}: both "
                    f"are about {source.name} at the same time; give each its own start and end, or folder"
                )
            overlaps.append(overlap)
        return Intervals.union(overlaps)

    def _keep(self, heard: Heard, stay: Stay, within: Intervals) -> None:
        site = stay.deployment.site
        microphone = heard.source.microphone
        listening = listening_sets(microphone, *stay.true_spans(heard.listening, within))
        faults = listening_sets(microphone, *stay.true_spans(heard.faults, within))
        bouts = stay.true_bouts(heard, within)
        if all(each.is_empty for each in (*listening, *faults)) and len(bouts) == 0:
            return
        if not listening[0].is_empty:
            self._sites_with_data.add(site)
            if _assumes_summer_time(stay, listening[0]):
                self._sites_with_doubtful_clock.add(site.name)
        new_parts = MicrophoneParts(is_one_microphone=microphone is not None)
        parts = self._parts[site, heard.label].setdefault(microphone, new_parts)
        parts.listening += listening
        parts.faults += faults
        parts.bouts.append(bouts)

    def take_records(self) -> Iterator[SiteRecord]:
        """Each site's records, in the order of `sites`. They can be taken only once."""
        places = {site: place for place, site in enumerate(self.sites)}
        for site, label in sorted(self._parts, key=lambda key: (places[key[0]], key[1])):
            microphones = self._parts.pop((site, label)).values()
            bouts = Bouts.joined([parts.counted_bouts() for parts in microphones])
            yield SiteRecord(
                site=site,
                zone=self.zones[site],
                has_true_times=site.name not in self._sites_on_their_clocks,
                label=label,
                listening=[each for parts in microphones for each in parts.effort()],
                fault_ms=sum(parts.fault_ms() for parts in microphones),
                bouts=bouts,
                repeated_bouts=sum(len(each) for parts in microphones for each in parts.bouts) - len(bouts),
            )

    def notices(self) -> list[str]:
        notices = self.left_out.notices()
        if empty := [site.name for site in self.sites if site not in self._sites_with_data]:
            notices.append(f"these sites have no live audio: {some_of(empty, _MAX_NAMES)}")
        if names := some_of(sorted(self._sites_in_utc)):
            notices.append(
                f"no time zone is known for {names}, so days and hours are in UTC; {_HOW_TO_GIVE_A_ZONE}"
            )
        if names := some_of(sorted(self._sites_on_their_clocks)):
            notices.append(
                f"no time zone is known for {names}, so days and hours are those of the recorders' clocks, "
                f"and there is no sunrise or sunset; {_HOW_TO_GIVE_A_ZONE}"
            )
        if names := some_of(sorted(self._sites_with_doubtful_clock)):
            notices.append(
                f"recordings at {names} state no zone and span a change of summer time, which their clocks "
                "are taken to follow; if a clock stayed as it was set, give its zone, such as UTC+1, as "
                "`clock_timezone` in the sites table"
            )
        return notices


def _default_deployments(sources: Sequence[SurveySource]) -> list[Deployment]:
    names = {folded(source.default_site): source.default_site for source in sources}
    return [Deployment(site=Site(name=names[key])) for key in sorted(names)]


def _outcome(stay: Stay) -> tuple[Site, float, tzinfo | None]:
    return stay.deployment.site, stay.deployment.clock_offset_s, stay.clock_zone


def _assumes_summer_time(stay: Stay, listening: Intervals) -> bool:
    if stay.clock_zone is None or stay.deployment.clock_zone is not None:
        return False
    first_ms = int(listening.starts_ms[0])
    last_ms = int(listening.ends_ms[-1])
    changes_ms = ZoneOffsets.between(stay.clock_zone, first_ms, last_ms).changes_ms
    return bool(((changes_ms > first_ms) & (changes_ms < last_ms)).any())
