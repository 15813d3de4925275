"""The results as CSV. Every row names the machine, so that it survives being pasted elsewhere."""

from collections.abc import Callable, Iterator
from typing import TextIO

from eso_edge.files.tables import table_writer
from eso_edge_bench.outputs.comparison_table import comparison_table, detection_cell
from eso_edge_bench.outputs.metrics import accuracy_json, sweep_point_json
from eso_edge_bench.results import RunResults

CellsByColumn = dict[str, object]
Table = Callable[[RunResults], Iterator[CellsByColumn]]


def write_table(file: TextIO, rows: Iterator[CellsByColumn], machine: str) -> None:
    """The first row gives the columns. Every table has one."""
    write_row = None
    for row in rows:
        if write_row is None:
            write_row = table_writer(file, [*row, "machine"])
        write_row([*map(_rounded, row.values()), machine])


def _rounded(cell: object) -> object:
    if isinstance(cell, float):
        return float(f"{cell:.6g}")
    return cell


def _summary(results: RunResults) -> Iterator[CellsByColumn]:
    for backend, cases in results.cases_by_backend.items():
        for row in comparison_table(cases):
            for case, main_case in zip(cases, results.cases, strict=True):
                cell = row.cells[case.name]
                low, high = cell.spread or (None, None)
                cells: CellsByColumn = {
                    "bundle": case.name,
                    "backend": backend,
                    "figure": row.measure.name,
                    "value": cell.value,
                    "unit": row.measure.unit,
                    "low": low,
                    "high": high,
                    "change_percent": cell.change_percent,
                    "may_be_noise": cell.tone == "noise",
                    "basis": row.basis or "",
                }
                if case.footprint:
                    cells["throttled"] = "; ".join(sorted(case.footprint.throttled))
                    cells["over_ram_budget"] = case.footprint.over_ram_budget
                    cells["busy_machine"] = case.footprint.busy_machine
                cells["difference"] = cell.difference
                cells["coin"] = None
                cells["always_fires"] = None
                if row.section == "Detection":
                    cells["coin"] = detection_cell(row.measure, main_case.chance.coin).value
                    cells["always_fires"] = detection_cell(row.measure, main_case.chance.always).value
                yield cells


def _by_site(results: RunResults) -> Iterator[CellsByColumn]:
    for case in results.cases:
        for site, accuracy in case.by_site.items():
            yield {"bundle": case.name, "site": site, **accuracy_json(accuracy)}


def _by_file(results: RunResults) -> Iterator[CellsByColumn]:
    for case in results.cases:
        for file in case.model.files:
            yield {"bundle": case.name, "file": file.source.file, **file.judgement.counts.figures()}


def _sweep(results: RunResults) -> Iterator[CellsByColumn]:
    for case in results.cases:
        for point in case.sweep:
            yield {"bundle": case.name, **sweep_point_json(point)}


def _memory(results: RunResults) -> Iterator[CellsByColumn]:
    for backend, cases in results.cases_by_backend.items():
        for case in cases:
            assert case.footprint
            for run, samples in enumerate(case.footprint.memory_by_run, 1):
                for sample in samples:
                    yield {
                        "bundle": case.name,
                        "backend": backend,
                        "run": run,
                        "time_s": sample.time_s,
                        "ram_mb": sample.resident_mb,
                    }


EVALUATION_TABLES: dict[str, Table] = {
    "summary.csv": _summary,
    "by_site.csv": _by_site,
    "by_file.csv": _by_file,
    "sweep.csv": _sweep,
}
BENCH_TABLES: dict[str, Table] = {"ram.csv": _memory}
