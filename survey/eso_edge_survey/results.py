"""What a survey found: the tables, and all that the report and the Darwin Core archive are made from."""

from dataclasses import dataclass
from functools import cached_property

from eso_edge.store.records import ModelRecord
from eso_edge_survey.count_tables import SiteCounts, by_site
from eso_edge_survey.occupancy import Occupancy
from eso_edge_survey.options import SurveyOptions
from eso_edge_survey.sites.records import Site
from eso_edge_survey.table import Table
from eso_edge_survey.verification import Verification


@dataclass(frozen=True, kw_only=True)
class Totals:
    """One label's sums over all sites."""

    listened_ms: int
    fault_ms: int
    bouts: int
    confirmed: int
    rejected: int
    detections: int
    undecided: int
    repeated_bouts: int


@dataclass(frozen=True, kw_only=True, eq=False)
class LabelResults:
    """All results for one label."""

    label: str
    verification: Verification
    models: list[ModelRecord]
    site_counts: list[SiteCounts]
    occupancy: Occupancy

    @property
    def is_verified(self) -> bool:
        return self.verification.rule.has_verdicts

    @cached_property
    def totals(self) -> Totals:
        days = [counts.daily for counts in self.site_counts]
        records = [counts.record for counts in self.site_counts]
        return Totals(
            listened_ms=sum(int(daily.listened_ms.sum()) for daily in days),
            fault_ms=sum(record.fault_ms for record in records),
            bouts=sum(int(daily.bouts.sum()) for daily in days),
            confirmed=sum(int(daily.confirmed.sum()) for daily in days),
            rejected=sum(int(daily.rejected.sum()) for daily in days),
            detections=sum(int(daily.detections.sum()) for daily in days),
            undecided=sum(int(daily.undecided.sum()) for daily in days),
            repeated_bouts=sum(record.repeated_bouts for record in records),
        )


@dataclass(frozen=True, kw_only=True, eq=False)
class Survey:
    """A study's results. Each table is the same as the CSV file of its name."""

    options: SurveyOptions
    sites: list[Site]
    days: range
    """The numbers of the days from the first occasion's start to the last one's end."""
    labels: dict[str, LabelResults]
    left_out: Table
    notices: list[str]
    """What the command prints, such as the recorders that match no site."""

    @property
    def site_counts(self) -> list[SiteCounts]:
        return [counts for results in self.labels.values() for counts in results.site_counts]

    @property
    def public_ids(self) -> dict[str, str]:
        """For each site's name, an ID that says nothing of where it is."""
        return {site.name: f"site-{number}" for number, site in enumerate(self.sites, 1)}

    @cached_property
    def by_site(self) -> Table:
        return by_site(self.site_counts, self.public_ids)

    @cached_property
    def by_site_day(self) -> Table:
        return Table.stacked([counts.by_day() for counts in self.site_counts])

    @cached_property
    def by_site_hour(self) -> Table:
        return Table.stacked([counts.by_hour() for counts in self.site_counts])

    @cached_property
    def history(self) -> dict[str, Table]:
        """For each label."""
        return {label: results.occupancy.history() for label, results in self.labels.items()}

    @cached_property
    def effort_hours(self) -> dict[str, Table]:
        """For each label."""
        return {label: results.occupancy.effort_hours() for label, results in self.labels.items()}
