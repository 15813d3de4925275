"""`eso-edge detections`."""

import argparse
from pathlib import Path

from eso_edge.console import say
from eso_edge.errors import EsoEdgeError, UsageError, describe
from eso_edge.formats import SUFFIXES

MAX_FOLDERS = 300
_SEARCH_DEPTH = 3


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "inputs",
        type=Path,
        nargs="+",
        metavar="CONFIG",
        help="recorders' configs, their data folders, or a folder that holds data folders",
    )
    add(
        "--since",
        "--from",
        metavar="TIME",
        help="such as 2026-03-01, 2026-03-01T05:30+08:00 or 24h; UTC by default",
    )
    add("--until", "--to", metavar="TIME", help="leave out what starts at or after this")
    add("--label", help="only this species")
    add("--table", choices=["bouts", "effort", "footprint"], default="bouts", help="default: bouts")
    add("--format", choices=list(SUFFIXES), default="csv", help="default: csv")
    add("-o", "--output", type=Path, metavar="FILE", help="default: standard output")
    add("--overwrite", action="store_true", help="replace an output that eso-edge did not write")


def _data_folders(path: Path) -> list[Path]:
    from eso_edge.recorder.config.file import load_config
    from eso_edge.store.rows import DAMAGED_FILES, FILE_NAME

    if path.is_file() and path.name == FILE_NAME:
        return [path.parent]
    top = path if path.is_dir() else load_config(path).data_dir
    depths = range(_SEARCH_DEPTH + 1 if path.is_dir() else 1)
    patterns = ["*/" * depth + name for depth in depths for name in (FILE_NAME, DAMAGED_FILES)]
    if found := {file.parent for pattern in patterns for file in top.glob(pattern)}:
        return sorted(found)
    raise EsoEdgeError(f"{top}: holds no {FILE_NAME}; `eso-edge listen` makes it")


def _time(option: str, text: str | None, otherwise: float) -> float:
    from eso_edge.times import parse_time

    try:
        return parse_time(text) if text else otherwise
    except ValueError as error:
        raise UsageError(f"{option}: {error}") from None


def run(arguments: argparse.Namespace) -> int:
    from eso_edge.files.guard import OutputGuard
    from eso_edge.store.merge import Export
    from eso_edge.store.reader import FOR_EVER_S, Selection
    from eso_edge.store.rows import FILE_NAME, Footprint, Span

    since_utc = _time("--since", arguments.since, -FOR_EVER_S)
    until_utc = _time("--until", arguments.until, FOR_EVER_S)
    if since_utc >= until_utc:
        raise UsageError("--since must lie before --until")
    if arguments.table != "bouts" and arguments.format not in ("csv", "jsonl"):
        raise UsageError(f"--table {arguments.table} can be written only as csv or jsonl")
    folders, has_failed = [], False
    for path in arguments.inputs:
        try:
            folders += _data_folders(path)
        except (EsoEdgeError, OSError) as error:
            if len(arguments.inputs) == 1:
                raise
            has_failed = True
            say(f"eso-edge: {describe(error)}")
    if len(folders) > MAX_FOLDERS:
        raise UsageError(f"found {len(folders)} data folders, but can merge only {MAX_FOLDERS} at once")
    output = None if str(arguments.output) == "-" else arguments.output
    if output and _is_input(output.resolve(), arguments.inputs, folders):
        raise UsageError(f"{output}: is a recorder's own file; name another output")
    export = Export(folders, Selection(since_utc, until_utc, arguments.label))
    with OutputGuard(arguments.overwrite).text(output) as file:
        if arguments.table == "bouts":
            export.write_bouts(file, arguments.format)
        else:
            export.write_table(file, arguments.format, Span if arguments.table == "effort" else Footprint)
    for fault in export.faults.values():
        say(f"eso-edge: {fault}; any rows before the fault are included")
    for name in export.shared_names():
        say(f"several data folders have the recorder name {name!r}; set `recorder` in each config")
    # A database that was set aside is known to be damaged.
    return int(has_failed or any(path.name == FILE_NAME for path in export.faults))


def _is_input(output: Path, inputs: list[Path], folders: list[Path]) -> bool:
    from eso_edge.store.rows import CLIPS_FOLDER

    return any(output == path.resolve() for path in inputs) or any(
        (output.parent == folder and ".sqlite3" in output.name)
        or output.is_relative_to(folder / CLIPS_FOLDER)
        for folder in map(Path.resolve, folders)
    )
