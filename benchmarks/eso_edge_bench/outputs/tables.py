"""The results as tables: CSV files of figures, and Raven tables of the misses and false alarms.

Every row of figures names the machine, so that it survives being pasted elsewhere. The Raven tables are
over the test files laid end to end.
"""

from collections.abc import Callable, Iterator, Mapping
from statistics import fmean
from typing import TextIO

import numpy as np

from eso_edge.core.bouts import Bout
from eso_edge.files.tables import table_writer
from eso_edge.formats import write_detections
from eso_edge.formats.rows import Detection
from eso_edge_bench.outputs.comparison_table import comparison_table, detection_cell
from eso_edge_bench.outputs.metrics import accuracy_json, plan_json, sweep_point_json
from eso_edge_bench.results import RunResults
from eso_edge_bench.scoring.accuracy import labels_under_false_alarms
from eso_edge_bench.scoring.evaluation import FileResult, ModelResult
from eso_edge_datasets.call_matching import CallCounts
from eso_edge_datasets.counting import probabilities_over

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


def _plan(results: RunResults) -> Iterator[CellsByColumn]:
    for case in results.cases:
        for row in plan_json(case):
            yield {"bundle": case.name, **row}


def by_label(results_by_label: Mapping[str, RunResults]) -> Iterator[CellsByColumn]:
    for label, results in results_by_label.items():
        for case in results.cases:
            single = (case.single_calls or CallCounts()).figures()
            yield {
                "label": label,
                "bundle": case.name,
                "threshold": case.manifest.rules.threshold,
                **accuracy_json(case.accuracy),
                **{
                    f"single_calls_{key}": figure if case.single_calls else None
                    for key, figure in single.items()
                },
            }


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
    "plan.csv": _plan,
    "by_site.csv": _by_site,
    "by_file.csv": _by_file,
    "sweep.csv": _sweep,
}
BENCH_TABLES: dict[str, Table] = {"ram.csv": _memory}


def write_misses(file: TextIO, model: ModelResult) -> None:
    """Every call that is a false negative or that no bout qualifies with."""
    detections_by_source = ((result.source, _misses(result, model)) for result in model.files)
    write_detections(file, "raven", detections_by_source, ["outcome"])


def write_false_alarms(file: TextIO, model: ModelResult) -> None:
    """Every false alarm, with the labels that it overlaps."""
    detections_by_source = ((result.source, _false_alarms(result, model)) for result in model.files)
    write_detections(file, "raven", detections_by_source, ["overlaps"])


def _false_alarms(result: FileResult, model: ModelResult) -> Iterator[Detection]:
    manifest = model.detector.manifest
    band_hz = manifest.band_hz
    for bout, labels in zip(result.judgement.false_alarms, labels_under_false_alarms(result), strict=True):
        yield Detection(
            bout=bout,
            label=manifest.label,
            model=manifest.model_id,
            band_hz=band_hz,
            extra={"overlaps": "; ".join(labels)},
        )


def _misses(result: FileResult, model: ModelResult) -> Iterator[Detection]:
    manifest = model.detector.manifest
    band_hz = manifest.band_hz
    judgement = result.judgement
    for index in np.flatnonzero(judgement.false_negative | ~judgement.found):
        call = result.calls[index]
        probabilities = probabilities_over(
            result.probabilities, call.start_s, call.end_s, model.rules.window_s
        ).tolist()
        bout = Bout(
            start_s=call.start_s,
            end_s=call.end_s,
            windows=len(probabilities),
            max_probability=max(probabilities, default=0),
            mean_probability=fmean(probabilities or [0]),
        )
        outcome = "false negative" if judgement.false_negative[index] else "touched too briefly"
        yield Detection(
            bout=bout,
            label=manifest.label,
            model=manifest.model_id,
            band_hz=call.band_hz or band_hz,
            extra={"outcome": outcome},
        )
