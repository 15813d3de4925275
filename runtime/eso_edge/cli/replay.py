"""The options of `eso-edge replay`."""

import argparse
import os
from pathlib import Path
from typing import TYPE_CHECKING

from eso_edge.audio.name_times import TimePattern
from eso_edge.cli.options import (
    ExpandWildcards,
    add_backend_option,
    add_override_options,
    add_overwrite_option,
    add_teacher_option,
    bounded,
    overrides_from,
    time_zone,
)
from eso_edge.errors import UsageError
from eso_edge.formats import SUFFIXES

if TYPE_CHECKING:
    from eso_edge.audio.origin import ClockOptions
    from eso_edge.replay.request import ReplayRequest, TableOutput

_MAX_CLIP_MARGIN_S = 3600
_MAX_JOBS = 1024


def add_arguments(parser: argparse.ArgumentParser) -> None:
    _add_input_options(parser)
    add_time_options(parser.add_argument_group("start times"))
    _add_output_options(parser.add_argument_group("output"))
    computing = parser.add_argument_group("computing")
    computing.add_argument(
        "--jobs", type=bounded(int, 1, _MAX_JOBS), metavar="N", help="processes (default: one a core)"
    )
    computing.add_argument("--scheduler", metavar="ADDRESS", help="run on the Dask cluster at this address")
    add_backend_option(parser)


def run(arguments: argparse.Namespace) -> int:
    from eso_edge.replay.run import replay

    failures = replay(make_request(arguments))
    return 1 if failures else 0


def make_request(arguments: argparse.Namespace) -> "ReplayRequest":
    from eso_edge.replay.request import Outputs, ReplayRequest

    return ReplayRequest(
        models=[arguments.model, *arguments.more_models],
        paths=arguments.paths,
        from_scores=arguments.from_scores,
        outputs=Outputs(
            tables=_tables(arguments),
            scores=arguments.scores,
            summary=arguments.summary,
            clips=arguments.clips,
            clip_sample=arguments.clip_sample,
            clip_margin_s=arguments.clip_margin,
            overwrite=arguments.overwrite,
        ),
        data_dir=arguments.data_dir,
        archive=arguments.archive,
        forget_missing=arguments.forget_missing,
        same_sites=arguments.same_sites,
        overrides=overrides_from(arguments),
        teacher=arguments.teacher,
        merge_gap_s=arguments.merge_gap,
        channel=arguments.channel,
        separate_files=arguments.separate_files,
        clock=clock_options(arguments),
        shown_zone=arguments.show_timezone,
        backend=arguments.backend,
        jobs=arguments.jobs,
        scheduler=arguments.scheduler,
    )


def _tables(arguments: argparse.Namespace) -> list["TableOutput"]:
    from eso_edge.replay.request import TableOutput

    if arguments.output not in (None, "-"):
        is_folder = arguments.per_file or _names_a_folder(arguments.output)
        tables = [TableOutput("bouts", arguments.format, Path(arguments.output), is_folder)]
    elif arguments.per_file:
        raise UsageError("--per-file needs a folder: give -o DIR")
    else:
        tables = [TableOutput("bouts", arguments.format, path=None)]
    if arguments.calls in ("", "-"):
        raise UsageError("--calls needs the name of a file or folder, since standard output is for the bouts")
    if arguments.calls:
        path = Path(arguments.calls)
        is_folder = _names_a_folder(arguments.calls) or (arguments.per_file and not path.suffix)
        format_name = "csv" if path.suffix.lower() == ".csv" else arguments.format
        tables.append(TableOutput("calls", format_name, path, is_folder))
    return tables


def _names_a_folder(text: str) -> bool:
    return Path(text).is_dir() or text.endswith(("/", os.sep))


def clock_options(arguments: argparse.Namespace) -> "ClockOptions":
    from eso_edge.audio.origin import ClockOptions

    return ClockOptions(
        default_zone=arguments.timezone, forced_zone=arguments.force_timezone, pattern=arguments.time_pattern
    )


def _add_input_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "model", type=Path, metavar="MODEL", help="a bundle, or a folder of bundles or of trained models"
    )
    parser.add_argument(
        "paths",
        nargs="*",
        action=ExpandWildcards,
        metavar="PATH",
        help="recordings, folders, or - for WAV on standard input",
    )
    parser.add_argument(
        "--model",
        dest="more_models",
        type=Path,
        action="append",
        default=[],
        metavar="MODEL",
        help="run this one too",
    )
    parser.add_argument(
        "--channel", type=bounded(int, 1), metavar="N", help="score this channel, from 1 (default: the mean)"
    )
    parser.add_argument(
        "--separate-files",
        action="store_true",
        help="keep files apart (default: gapless files of one recorder are scored as one recording)",
    )
    parser.add_argument(
        "--from-scores", type=Path, metavar="FILE", help="find bouts in saved scores, without decoding"
    )
    add_override_options(
        parser, "only this one of several labels (may be repeated), or a new name for the only one"
    )
    add_teacher_option(parser)
    parser.add_argument(
        "--merge-gap", type=bounded(float, 0), metavar="S", help="join bouts at most S seconds apart"
    )


def add_time_options(group: argparse._ArgumentGroup) -> None:
    group.add_argument(
        "--timezone",
        type=time_zone,
        metavar="ZONE",
        help="the zone of the recorder's clock, where files state none",
    )
    group.add_argument(
        "--force-timezone",
        type=time_zone,
        metavar="ZONE",
        help="the zone of the recorder's clock, also where files state another",
    )
    group.add_argument(
        "--show-timezone", type=time_zone, metavar="ZONE", help="write times in this zone (default: UTC)"
    )
    group.add_argument(
        "--time-pattern",
        type=_time_pattern,
        metavar="PATTERN",
        help="how names give the start time, as for strptime: %%y%%m%%d-%%H%%M%%S",
    )


def _add_output_options(group: argparse._ArgumentGroup) -> None:
    group.add_argument(
        "-o", "--output", metavar="FILE", help="write bouts here; a run that stops can then be resumed"
    )
    group.add_argument(
        "--calls",
        metavar="FILE",
        help="write each single call here: as CSV if the name ends in .csv, and otherwise in the --format",
    )
    group.add_argument("--format", choices=list(SUFFIXES), default="csv", help="default: csv")
    group.add_argument(
        "--per-file", action="store_true", help="one file a recording, under the folder given with -o"
    )
    group.add_argument(
        "--data-dir",
        type=Path,
        metavar="DIR",
        help="add bouts and effort to this folder, for review and survey",
    )
    add_archive_options(group)
    group.add_argument("--scores", type=Path, metavar="FILE", help="write every window's probability")
    group.add_argument(
        "--summary", type=Path, metavar="FILE", help="write a row a recording, and an activity plot beside it"
    )
    group.add_argument("--clips", type=Path, metavar="DIR", help="write each bout's audio")
    group.add_argument(
        "--clip-sample", type=bounded(int, 1), metavar="N", help="only N clips, chosen at random"
    )
    group.add_argument(
        "--clip-margin",
        type=bounded(float, 0, _MAX_CLIP_MARGIN_S),
        default=1.0,
        metavar="S",
        help="seconds around a clip's bout (default: 1)",
    )
    add_overwrite_option(group)


def add_archive_options(group: argparse._ArgumentGroup) -> None:
    group.add_argument(
        "--archive",
        type=Path,
        metavar="DIR",
        help="with --data-dir: the folder whose subfolders are the sites (default: the one replayed)",
    )
    group.add_argument(
        "--forget-missing",
        action="store_true",
        help="withdraw from the data folder this archive's recordings whose files are gone",
    )
    group.add_argument(
        "--same-sites",
        action="store_true",
        help="these recordings are from the same sites as the earlier ones that have gone from their folders",
    )


def _time_pattern(text: str) -> TimePattern:
    try:
        return TimePattern(text)
    except ValueError as error:
        raise argparse.ArgumentTypeError(f"{text!r} is no pattern for a time: {error}") from None
