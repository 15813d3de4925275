"""Fill the run folder, and tell the user what is in it."""

import json
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path

from eso_edge.console import say
from eso_edge.errors import EsoEdgeError
from eso_edge.files.atomic import atomic_text
from eso_edge.files.guard import OutputGuard
from eso_edge.files.tables import table_writer
from eso_edge_bench.dataset.folder import REVIEW_SUFFIXES
from eso_edge_bench.outputs.review import write_false_alarms, write_misses
from eso_edge_bench.outputs.spreadsheets import TABLES
from eso_edge_bench.outputs.text import summary
from eso_edge_bench.results import Figures, Results

_EVENTS_FILE = "events.out.tfevents.eso-edge"
_REVIEWS = {REVIEW_SUFFIXES["misses"]: write_misses, REVIEW_SUFFIXES["false_alarms"]: write_false_alarms}


def require_report_libraries() -> None:
    """Learn of a missing extra before the work, not after it."""
    import_module("eso_edge_bench.outputs.events")
    import_module("eso_edge_bench.report.page")


def write_results(results: Results, folder: Path, with_report: bool) -> None:
    """Other files in the folder stay, but no figure of an earlier run is left among the new ones."""
    earlier = {folder / "report.html", *(folder / name for name in TABLES)} if _holds_a_run(folder) else set()
    earlier |= set(folder.glob(f"tensorboard/*/{_EVENTS_FILE}"))
    written = {*_write_tables(results, folder), *(_write_report(results, folder) if with_report else ())}
    with atomic_text(folder / "metrics.json") as file:
        print(json.dumps(results.metrics, indent=2, allow_nan=False), file=file)
    for path in earlier - written:
        path.unlink(missing_ok=True)
    for message in (*results.evaluation.failures, *results.evaluation.notices):
        say(f"eso-edge: {message}")
    print(summary(results), flush=True)
    say(f"wrote {folder / ('report.html' if with_report else 'metrics.json')} and the tables beside it")


def _holds_a_run(folder: Path) -> bool:
    return any(folder.glob(f"*{REVIEW_SUFFIXES['misses']}"))


def _write_tables(results: Results, folder: Path) -> Iterator[Path]:
    for name, rows_of in TABLES.items():
        if rows := [row | {"machine": results.run["machine"]} for row in rows_of(results)]:
            yield _write_csv(folder / name, rows)
    for name, model in results.evaluation.models.items():
        for suffix, write in _REVIEWS.items():
            path = folder / f"{name}{suffix}"
            try:
                with OutputGuard().text(path) as file:
                    write(file, model)
            except EsoEdgeError:  # These lists are made to be worked through in Raven.
                say(f"eso-edge: {path}: was edited or copied, so it is kept; move it away to get this run's")


def _write_csv(path: Path, rows: list[Figures]) -> Path:
    with atomic_text(path) as file:
        write = table_writer(file, list(rows[0]))
        for row in rows:
            write(float(f"{cell:.6g}") if isinstance(cell, float) else cell for cell in row.values())
    return path


def _write_report(results: Results, folder: Path) -> Iterator[Path]:
    from eso_edge_bench.outputs.events import write_events
    from eso_edge_bench.report.page import render_report

    for name in results.bundles:
        write_events(results, name, events := folder / "tensorboard" / name / _EVENTS_FILE)
        yield events
    with atomic_text(folder / "report.html") as file:
        file.write(render_report(results))
    yield folder / "report.html"
