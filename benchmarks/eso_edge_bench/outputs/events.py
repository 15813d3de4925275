"""TensorBoard events: one run for each bundle."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from eso_edge.errors import needs_extra
from eso_edge_bench.outputs.comparison_table import comparison_table
from eso_edge_bench.results import CaseResult, RunResults


@contextmanager
def _as_if_not_installed(module: str) -> Iterator[None]:
    """Make `import module` fail for a while, unless it is loaded already."""
    if module in sys.modules:
        yield
        return
    sys.modules[module] = None  # type: ignore[assignment]
    try:
        yield
    finally:
        del sys.modules[module]


# tensorboardX loads torch wherever it is installed, only to name a type. That takes 200 MB and a second.
with needs_extra("evaluate"), _as_if_not_installed("torch"):
    from tensorboardX.proto.event_pb2 import Event
    from tensorboardX.record_writer import RecordWriter
    from tensorboardX.summary import scalar, text

StepAndSummary = tuple[int, Any]


def write_events(results: RunResults, case: CaseResult, path: Path) -> None:
    summaries = [*_notes(results), *_figures(results, case), *_sweep(case)]
    now_s = time.time()
    writer = RecordWriter(str(path))
    try:
        writer.write(Event(wall_time=now_s, file_version="brain.Event:2").SerializeToString())
        for step, summary in summaries:
            writer.write(Event(wall_time=now_s, step=step, summary=summary).SerializeToString())
    finally:
        writer.close()


def _notes(results: RunResults) -> Iterator[StepAndSummary]:
    notices = [*results.evaluation.failures, *results.notices]
    yield 0, text("machine", _as_plain_text(results.machine))
    yield 0, text("notices", "\n".join(map(_as_plain_text, notices)))


def _as_plain_text(message: str) -> str:
    """TensorBoard renders Markdown, in which an indented line stays text."""
    one_line = " ".join(message.split())
    return "    " + one_line.encode("ascii", "backslashreplace").decode()


def _figures(results: RunResults, case: CaseResult) -> Iterator[StepAndSummary]:
    """The steps of the memory's course are milliseconds."""
    for name in ("tp", "fp", "fn", "tn"):
        yield 0, scalar(f"counts/{name}", getattr(case.accuracy.counts, name))
    for backend, cases in results.cases_by_backend.items():
        for row in comparison_table(cases):
            value = row.cells[case.name].value
            if value is None:
                continue
            tag = f"{backend}/{row.measure.key}"
            if row.basis:
                tag += f"_{row.basis}"
            yield 0, scalar(tag, value / row.measure.scale)
        footprint = next(each.footprint for each in cases if each.name == case.name)
        if footprint:
            for sample in footprint.memory_by_run[0]:
                yield round(sample.time_s * 1000), scalar(f"{backend}/ram_mb_by_ms", sample.resident_mb)


def _sweep(case: CaseResult) -> Iterator[StepAndSummary]:
    """The steps are thousandths of a threshold."""
    for point in case.threshold_sweep:
        for name in ("precision", "recall", "f1"):
            value = getattr(point.counts, name)
            if value is not None:
                yield round(point.rules.threshold * 1000), scalar(f"sweep/{name}", value)
