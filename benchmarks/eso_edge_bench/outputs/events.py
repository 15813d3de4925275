"""TensorBoard events: one run for each bundle."""

import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from eso_edge.errors import needs_extra
from eso_edge.files.atomic import atomic_path
from eso_edge_bench.outputs.comparison_table import comparison_table
from eso_edge_bench.results import Results

with needs_extra("evaluate"):
    from tensorboardX.proto.event_pb2 import Event
    from tensorboardX.record_writer import RecordWriter
    from tensorboardX.summary import scalar, text


def write_events(results: Results, name: str, path: Path) -> None:
    with atomic_path(path) as partial:
        writer, now = RecordWriter(str(partial)), time.time()
        try:
            writer.write(Event(wall_time=now, file_version="brain.Event:2").SerializeToString())
            for step, summary in _summaries(results, name):
                writer.write(Event(wall_time=now, step=step, summary=summary).SerializeToString())
        finally:
            writer.close()


def _summaries(results: Results, name: str) -> Iterator[tuple[int, Any]]:
    """Steps are thousandths of a threshold in the sweep, and milliseconds in the memory's course."""
    run = results.run
    # TensorBoard renders Markdown; indented lines stay text.
    for tag, lines in (("machine", [run["machine"]]), ("notices", [*run["failures"], *run["notices"]])):
        yield 0, text(tag, "\n".join(f"    {ascii(' '.join(line.split()))[1:-1]}" for line in lines))
    for key in ("tp", "fp", "fn", "tn"):
        yield 0, scalar(f"counts/{key}", results.metrics[name][key])
    for backend, cases in results.cases.items():
        for line in comparison_table(cases):
            if (value := line.cells[name].value) is not None:
                tag = "_".join(filter(None, (line.measure.key, line.basis)))
                yield 0, scalar(f"{backend}/{tag}", value / line.measure.scale)
        for time_s, mb in results.memory.get((name, backend), [[]])[0]:
            yield round(time_s * 1000), scalar(f"{backend}/ram_mb_by_ms", mb)
    for point in results.metrics[name]["sweep"]:
        for key in ("precision", "recall", "f1"):
            if point[key] is not None:
                yield round(point["threshold"] * 1000), scalar(f"sweep/{key}", point[key])
