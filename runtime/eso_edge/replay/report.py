"""Send each recording's findings to every output that was asked for."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack

from eso_edge.console import say
from eso_edge.errors import EsoEdgeError, needs_extra
from eso_edge.files.guard import OutputGuard
from eso_edge.formats import SUFFIXES, write_detections
from eso_edge.formats.rows import Detection, Source
from eso_edge.replay.findings import BoutFinder, Finding
from eso_edge.replay.mirror import Mirror
from eso_edge.replay.request import Request
from eso_edge.replay.saved_scores import ScoresWriter
from eso_edge.replay.summary import Summary


class Report:
    """Tables get their names only once they are complete."""

    def __init__(
        self, request: Request, finder: BoutFinder, names: Sequence[str], guard: OutputGuard
    ) -> None:
        self._guard = guard
        self._request, self._finder = request, finder
        needs_mirror = request.per_file or request.clips
        self._mirror = Mirror(request.paths or names, names if needs_mirror else ())
        self.failures = 0

    def write(self, findings: Iterable[Finding]) -> None:
        request = self._request
        with ExitStack() as files:
            sinks: list[Callable[[Finding], None]] = [self._announce]
            summary = clips = None
            if request.scores:
                file = files.enter_context(self._guard.text(request.scores))
                sinks.append(ScoresWriter(file, self._finder.manifests).add)
            if request.summary:
                file = files.enter_context(self._guard.text(request.summary))
                summary = Summary(file, self._finder, request.zone)
                sinks.append(summary.add)
            if request.clips:
                from eso_edge.replay.clips import ClipCutter

                file = files.enter_context(self._guard.text(request.clip_index))
                clips = ClipCutter(
                    request.clips,
                    file,
                    self._mirror,
                    request.clip_margin_s,
                    request.clip_sample,
                    self._guard,
                )
                sinks.append(clips.add)
            self._write_bouts(_through(sinks, findings))
            if clips:
                clips.finish()
                for error in clips.errors:
                    self._fail(error)
        if summary:
            self._plot(summary)

    def _write_bouts(self, readable: Iterator[tuple[Source, list[Detection]]]) -> None:
        request = self._request
        if not (request.per_file and request.output):
            with self._guard.text(request.output) as file:
                write_detections(file, request.format, readable)
            return
        for source, detections in readable:
            path = self._mirror.place(request.output, source.file, SUFFIXES[request.format])
            try:
                with self._guard.text(path) as file:
                    write_detections(file, request.format, [(source, detections)])
            except EsoEdgeError as error:
                self._fail(str(error))

    def _announce(self, finding: Finding) -> None:
        for notice in finding.notices:
            say(f"{finding.source.file}: {notice}")
        if finding.error:
            self._fail(finding.error + ("; what decodes is scored" if finding.scores else ""))

    def _fail(self, message: str) -> None:
        self.failures += 1
        say(f"eso-edge: {message}")

    def _plot(self, summary: Summary) -> None:
        path = self._request.plot
        assert path
        if not any(activity.effort_s for activity in summary.activities):
            say(f"{path}: not drawn, as no scored recording has a start time")
            return
        try:
            with needs_extra("plot"):
                from eso_edge.replay.activity_plot import plot_activity
        except EsoEdgeError as error:
            say(f"{path}: not drawn; {error}")
            return
        with self._guard.path(path) as partial:
            plot_activity(summary.activities, ", ".join(sorted(summary.clocks)), partial)


def _through(
    sinks: Sequence[Callable[[Finding], None]], findings: Iterable[Finding]
) -> Iterator[tuple[Source, list[Detection]]]:
    for finding in findings:
        for sink in sinks:
            sink(finding)
        if finding.scores:
            yield finding.source, finding.detections
            sys.stdout.flush()  # Whoever reads a pipe gets each recording's bouts at once.
