"""The options of `eso-edge import`."""

import argparse
from pathlib import Path

from eso_edge.cli.options import ExpandWildcards, bounded
from eso_edge.cli.replay import add_archive_options, add_time_options, clock_options

_MAX_JOBS = 1024


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "tables",
        nargs="+",
        action=ExpandWildcards,
        type=Path,
        metavar="TABLES",
        help="a detector's tables, or folders that hold them",
    )
    parser.add_argument(
        "--recordings",
        type=Path,
        required=True,
        metavar="DIR",
        help="all the recordings that the detector was run on, and no others",
    )
    parser.add_argument(
        "--data-dir", type=Path, required=True, metavar="DIR", help="add bouts and effort to this folder"
    )
    parser.add_argument(
        "--min-score", type=bounded(float, 0, 1), default=0.0, metavar="P", help="leave out the rows below P"
    )
    parser.add_argument(
        "--species",
        "--label",
        action="append",
        default=[],
        metavar="NAME",
        help="only this species, by any name that the tables give it; may be repeated",
    )
    parser.add_argument("--species-list", type=Path, metavar="FILE", help="only these species, one a line")
    parser.add_argument(
        "--detector",
        metavar="NAME",
        help="for the methods, such as 'BirdNET 2.4'; default: as the tables tell",
    )
    parser.add_argument(
        "--label-column", metavar="HEADING", help="default: the common name, or else the label"
    )
    parser.add_argument(
        "--score-column", metavar="HEADING", help="default: the confidence, or else the score"
    )
    parser.add_argument(
        "--match-by-name",
        action="store_true",
        help="take a recording of the right name although the table gives it another folder",
    )
    parser.add_argument(
        "--jobs",
        type=bounded(int, 1, _MAX_JOBS),
        metavar="N",
        help="files read at once (default: one a core)",
    )
    add_time_options(parser.add_argument_group("start times"))
    add_archive_options(parser.add_argument_group("the data folder"))


def run(arguments: argparse.Namespace) -> int:
    # Imported here, so that --help is instant.
    from eso_edge.replay.data_folder import DataFolderOptions
    from eso_edge_datasets.importing.run import ImportRequest, import_tables
    from eso_edge_datasets.importing.species import read_species_list

    listed = read_species_list(arguments.species_list) if arguments.species_list else []
    request = ImportRequest(
        tables=arguments.tables,
        recordings=arguments.recordings,
        data_folder=DataFolderOptions(
            folder=arguments.data_dir,
            paths=[str(arguments.recordings)],
            archive=arguments.archive,
            clock=clock_options(arguments),
            shown_zone=arguments.show_timezone,
            separate_files=False,
            forget_missing=arguments.forget_missing,
            same_sites=arguments.same_sites,
            from_scores=False,
        ),
        detector=" ".join((arguments.detector or "").split()) or None,
        min_score=arguments.min_score,
        species=[*arguments.species, *listed],
        label_column=arguments.label_column,
        score_column=arguments.score_column,
        match_by_name=arguments.match_by_name,
        jobs=arguments.jobs,
    )
    return 0 if import_tables(request) else 1
