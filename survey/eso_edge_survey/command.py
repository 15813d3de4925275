"""`eso-edge survey`: turn data folders into a study's tables and report."""

import argparse
from pathlib import Path

from eso_edge.cli.options import ExpandWildcards, add_archive_option, add_overwrite_option, bounded
from eso_edge.console import say
from eso_edge.errors import UsageError, needs_extra
from eso_edge.files.results import OutputGuard
from eso_edge.store.folders import find_data_folders
from eso_edge_survey.darwin_core.publication import LICENSE_URLS, Publication, names_by_label
from eso_edge_survey.options import MAX_OCCASION_DAYS, OCCASION_ORIGINS


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "data",
        type=Path,
        nargs="+",
        action=ExpandWildcards,
        metavar="DATA",
        help="data folders, or folders that hold data folders",
    )
    parser.add_argument(
        "-o", "--output", type=Path, required=True, metavar="DIR", help="the folder for the results"
    )
    parser.add_argument(
        "--sites", type=Path, metavar="FILE", help="a table of sites, with positions, zones and deployments"
    )
    parser.add_argument(
        "--epsg",
        type=bounded(int, 1024, 999_999),
        metavar="CODE",
        help="the system of that table's eastings and northings, such as 32756 for UTM zone 56 south",
    )
    parser.add_argument("--label", help="only this species, in any letter case")
    add_overwrite_option(parser)
    _add_day_options(parser.add_argument_group("local days"))
    _add_history_options(parser.add_argument_group("detection history"))
    _add_darwin_core_options(parser.add_argument_group("Darwin Core archive"))


def _add_day_options(group: argparse._ArgumentGroup) -> None:
    group.add_argument(
        "--timezone",
        metavar="ZONE",
        help="such as Australia/Brisbane, for sites to which the table gives none",
    )
    group.add_argument(
        "--day-start-hour",
        type=bounded(int, 0, 23),
        default=0,
        metavar="H",
        help="12 starts the day at noon, which keeps a night together (default: 0)",
    )
    group.add_argument(
        "--first-day", metavar="DATE", help="such as 2025-05-10; the first occasion starts then"
    )
    group.add_argument("--last-day", metavar="DATE", help="leave out the days after this one")


def _add_history_options(group: argparse._ArgumentGroup) -> None:
    group.add_argument(
        "--occasion-days",
        type=bounded(int, 1, MAX_OCCASION_DAYS),
        default=1,
        metavar="N",
        help="the days in an occasion (default: 1)",
    )
    group.add_argument(
        "--occasions-from",
        type=str.lower,
        choices=OCCASION_ORIGINS,
        default="calendar",
        help="count the same days for all sites, or from each deployment's start (default: calendar)",
    )
    group.add_argument(
        "--min-effort-minutes",
        type=bounded(float, 0),
        default=0.0,
        metavar="M",
        help="an occasion with less effort is NA (default: any effort will do)",
    )
    group.add_argument(
        "--precision",
        type=bounded(float, 0, 1),
        metavar="P",
        help="also count unreviewed bouts, from the score at which the verdicts support this precision",
    )
    group.add_argument(
        "--verdicts", type=Path, metavar="FILE", help="verdicts that `review` kept outside the data folders"
    )
    add_archive_option(group)


def _add_darwin_core_options(group: argparse._ArgumentGroup) -> None:
    group.add_argument(
        "--scientific-name",
        action="append",
        default=[],
        metavar="NAME",
        help="write the archive, for this species; with several labels, repeat it as LABEL=NAME",
    )
    group.add_argument(
        "--exact-coordinates",
        action="store_true",
        help="publish exact positions and site names, and show coordinates on the report's map",
    )
    group.add_argument("--creator", default="", metavar="NAME", help="the organisation that made the data")
    group.add_argument("--email", default="", metavar="ADDRESS", help="the creator's address for questions")
    group.add_argument("--license", type=str.upper, choices=list(LICENSE_URLS), help="the data's licence")


def run(arguments: argparse.Namespace) -> int:
    with needs_extra("survey"):
        from eso_edge.store.study import as_result_input
        from eso_edge_survey.darwin_core.archive import what_is_missing
        from eso_edge_survey.outputs import ALWAYS_WRITTEN, REPORT_NAME, write_outputs
        from eso_edge_survey.surveying import survey

    if not arguments.scientific_name and (arguments.creator or arguments.email or arguments.license):
        raise UsageError(
            "--creator, --email and --license are for the archive, which needs --scientific-name"
        )
    guard = OutputGuard(
        "survey",
        arguments.overwrite,
        labels=[arguments.label],
        inputs=(as_result_input(folder) for path in arguments.data for folder in find_data_folders(path)),
        also_read=[arguments.sites, arguments.verdicts],
    )
    guard.check_folder(arguments.output)
    guard.check(*(arguments.output / name for name in ALWAYS_WRITTEN))

    results = survey(
        arguments.data,
        arguments.sites,
        epsg=arguments.epsg,
        label=arguments.label,
        timezone=arguments.timezone,
        first_day=arguments.first_day,
        last_day=arguments.last_day,
        day_start_hour=arguments.day_start_hour,
        occasion_days=arguments.occasion_days,
        occasions_from=arguments.occasions_from,
        min_effort_minutes=arguments.min_effort_minutes,
        precision=arguments.precision,
        verdicts=arguments.verdicts,
        archives=arguments.archive,
    )
    publication = Publication(
        scientific_names=names_by_label(arguments.scientific_name, list(results.labels)),
        has_exact_coordinates=arguments.exact_coordinates,
        creator=arguments.creator,
        email=arguments.email,
        license=arguments.license or "",
    )
    write_outputs(results, arguments.output, publication, guard)
    for notice in results.notices:
        say(notice)
    if publication.scientific_names:
        for notice in what_is_missing(results, publication):
            say(notice)
    say(f"wrote the tables and {arguments.output / REPORT_NAME}")
    return 0
