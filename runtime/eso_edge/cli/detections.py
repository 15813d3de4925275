"""`eso-edge detections`: export the bouts, calls, effort or footprint of data folders."""

import argparse
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING

from eso_edge.cli.options import ExpandWildcards, add_archive_option, add_overwrite_option, bounded
from eso_edge.console import counted, say, some_of
from eso_edge.errors import EsoEdgeError, UsageError, describe
from eso_edge.files.results import OutputGuard
from eso_edge.formats import SUFFIXES
from eso_edge.store.folders import DATABASE_NAME, belongs_to_data_folder, find_data_folders, is_data_folder
from eso_edge.times import parse_time

if TYPE_CHECKING:
    from eso_edge.store.records import Selection
    from eso_edge.store.study import Study


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "inputs",
        type=Path,
        nargs="+",
        action=ExpandWildcards,
        metavar="DATA",
        help="data folders, a folder that holds data folders, or recorders' configs",
    )
    parser.add_argument(
        "--since",
        "--from",
        metavar="TIME",
        help="such as 2026-03-01, 2026-03-01T05:30+08:00 or 24h; UTC by default",
    )
    parser.add_argument("--until", "--to", metavar="TIME", help="leave out what starts at or after this")
    parser.add_argument("--label", help="only this species, in any letter case")
    parser.add_argument(
        "--min-score",
        type=bounded(float, 0, 1),
        default=0.0,
        metavar="P",
        help="only the bouts whose unrounded max_probability is at least P, as `review` advises",
    )
    parser.add_argument(
        "--verdict",
        type=str.lower,
        choices=["yes", "no", "unsure", "unreviewed"],
        action="append",
        default=[],
        help="only the bouts with this verdict; give it again for several",
    )
    parser.add_argument(
        "--verdicts", type=Path, metavar="FILE", help="verdicts that are kept outside the data folders"
    )
    add_archive_option(parser)
    parser.add_argument(
        "--table", choices=["bouts", "calls", "effort", "footprint"], default="bouts", help="default: bouts"
    )
    parser.add_argument("--format", choices=list(SUFFIXES), default="csv", help="default: csv")
    parser.add_argument("-o", "--output", type=Path, metavar="FILE", help="default: standard output")
    add_overwrite_option(parser)


def run(arguments: argparse.Namespace) -> int:
    # These load numpy, which --help has no use for.
    from eso_edge.store.records import FAR_FUTURE_UTC, FAR_PAST_UTC, Selection
    from eso_edge.store.study import Study, as_result_input
    from eso_edge.store.tables import FORMATS_FOR_ANY_TABLE, TableChoice, write_table

    since_utc = _parse_time_option("--since", arguments.since, default=FAR_PAST_UTC)
    until_utc = _parse_time_option("--until", arguments.until, default=FAR_FUTURE_UTC)
    if since_utc >= until_utc:
        raise UsageError("--since must lie before --until")
    selection = Selection(since_utc=since_utc, until_utc=until_utc, label=arguments.label)
    has_detections = arguments.table in ("bouts", "calls")
    if not has_detections and arguments.format not in FORMATS_FOR_ANY_TABLE:
        raise UsageError(f"--table {arguments.table} can be written only as csv or jsonl")
    if not has_detections and (arguments.verdict or arguments.min_score):
        raise UsageError(f"--verdict and --min-score do not apply to --table {arguments.table}")
    for archive in arguments.archive:
        if not archive.is_dir():
            raise UsageError(f"{archive}: no such folder")
    folders, has_bad_input = _find_folders(arguments.inputs)
    if not folders:
        return 1

    output = None if str(arguments.output) == "-" else arguments.output
    study = Study(folders, arguments.archive, arguments.verdicts, keeps_going=True)
    guard = OutputGuard(
        "detections",
        arguments.overwrite,
        labels=[arguments.label],
        inputs=map(as_result_input, folders),
        also_read=[*arguments.inputs, *study.verdict_files.paths],
    )
    if output and any(belongs_to_data_folder(output, folder) for folder in folders):
        raise UsageError(f"{output}: is one of a data folder's own files; name another output")

    choice = TableChoice(arguments.table, arguments.format, selection, arguments.verdict, arguments.min_score)
    notices = study.verdict_notices() if has_detections else []
    if choice.table == "calls":
        notices += _notices_about_calls(study, selection)
    open_output = guard.csv if arguments.format == "csv" else guard.text
    with study, open_output(output) as file:
        write_table(file, study, choice)
        notices += study.notices()
        for fault in study.faults.values():
            say(f"eso-edge: {fault}; some or all of its rows are missing")
        if not study.has_databases and study.nearest_start(FAR_PAST_UTC, is_later=True) is None:
            outcome = f"so {output} is left as it was" if output else "so there are no rows"
            raise EsoEdgeError(f"{some_of(folders)}: nothing could be read, {outcome}")
    labels = study.labels()
    if selection.label and labels and not any(map(selection.has_label, labels)):
        notices.append(f"no model has the label {selection.label!r}; the labels are {some_of(labels, 20)}")
    for notice in notices:
        say(notice)
    return 1 if has_bad_input or study.faults else 0


def _notices_about_calls(study: "Study", selection: "Selection") -> list[str]:
    from eso_edge.bundle.summary import rough_times_notice

    models = study.models()
    rough_labels = set()
    without_calls: Counter[str] = Counter()
    for bout in study.bouts(selection):
        if bout.calls_json is None:
            without_calls[bout.model] += 1
        elif bout.model in models and models[bout.model].facts.rough_times:
            rough_labels.add(bout.label)
    notices = [rough_times_notice(sorted(rough_labels))] if rough_labels else []
    if without_calls:
        notices.append(
            f"left out {counted(without_calls.total(), 'bout')} of {some_of(without_calls)}, for which no "
            "single calls were kept; only a streaming model gives them"
        )
    return notices


def _parse_time_option(option: str, text: str | None, default: float) -> float:
    if not text:
        return default
    try:
        return parse_time(text)
    except ValueError as error:
        raise UsageError(f"{option}: {error}") from None


def _find_folders(inputs: list[Path]) -> tuple[list[Path], bool]:
    """The inputs' data folders, and whether some input had none."""
    folders = []
    has_bad_input = False
    for path in inputs:
        try:
            folders += _data_folders_of(path)
        except (EsoEdgeError, OSError) as error:
            has_bad_input = True
            say(f"eso-edge: {describe(error)}")
    return folders, has_bad_input


def _data_folders_of(path: Path) -> list[Path]:
    if path.is_dir() or path.name == DATABASE_NAME:
        return find_data_folders(path)
    # Only a config needs the recorder's code.
    from eso_edge.recorder.config.file import load_config

    data_dir = load_config(path).data_dir
    if not is_data_folder(data_dir):
        raise EsoEdgeError(f"{data_dir}: holds no {DATABASE_NAME}; `eso-edge listen` makes it")
    return [data_dir]
