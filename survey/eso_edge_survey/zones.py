"""Choose each site's time zone, and say where none is known."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import timezone, tzinfo

from eso_edge.clocks import SiteZone, known_zone
from eso_edge.console import some_of
from eso_edge_survey.reading import Source, Timing
from eso_edge_survey.sites import Deployment, Site

_HOW_TO_GIVE_A_ZONE = "give `timezone` in the sites table, or --timezone"


def choose_zones(
    sites: Sequence[Site], deployments_by_source: dict[Source, list[Deployment]], default: tzinfo | None
) -> tuple[dict[str, SiteZone], list[str]]:
    """The zone for each site's name, and notices on the sites for which none is known.

    The sites table comes first, then `default`, then the one zone that the site's data folders have,
    and then the offset with which its dates were written.
    """
    pairs_by_site = defaultdict(list)
    for source, deployments in deployments_by_source.items():
        for deployment in deployments:
            pairs_by_site[deployment.site.name].append((source, deployment))

    zones = {}
    in_utc = []
    on_their_clocks = []
    for site in sites:
        pairs = pairs_by_site[site.name]
        stored_zones = (source.zone for source, _ in pairs)
        if zone := known_zone(site.zone or default, stored_zones) or _offset_of_dates(
            row for _, row in pairs
        ):
            zones[site.name] = SiteZone(zone)
            continue
        timings = {Timing.UTC if row.clock_zone else source.timing for source, row in pairs}
        if Timing.UTC in timings:
            in_utc.append(site.name)
        if Timing.WALL_CLOCK in timings:
            on_their_clocks.append(site.name)
        zones[site.name] = SiteZone(timezone.utc, has_true_times=Timing.WALL_CLOCK not in timings)

    notices = []
    if names := some_of(sorted(in_utc)):
        notices.append(
            f"no time zone is known for {names}, so days and hours are in UTC; {_HOW_TO_GIVE_A_ZONE}"
        )
    if names := some_of(sorted(on_their_clocks)):
        notices.append(
            f"no time zone is known for {names}, so days and hours are those of the recorders' clocks, "
            f"and there is no sunrise or sunset; {_HOW_TO_GIVE_A_ZONE}"
        )
    return zones, notices


def _offset_of_dates(deployments: Iterable[Deployment]) -> tzinfo | None:
    """Camtrap DP has no column for the zone, but each of its times has an offset. UTC says nothing."""
    zones = (row.period.start.moment.tzinfo for row in deployments if row.period.start)
    return next((zone for zone in zones if zone not in (None, timezone.utc)), None)
