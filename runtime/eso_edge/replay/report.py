"""Send each recording's result to every output that was asked for."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import cached_property
from pathlib import Path
from typing import TextIO

from eso_edge.console import say, some_of
from eso_edge.errors import EsoEdgeError, needs_extra
from eso_edge.files.guard import OutputGuard, ProtectedFileError
from eso_edge.formats import SUFFIXES, write_detections
from eso_edge.formats.rows import Detection, Source
from eso_edge.replay.find import Inputs
from eso_edge.replay.hourly_counts import HourlyCounts
from eso_edge.replay.output_names import OutputNames
from eso_edge.replay.request import ReplayRequest
from eso_edge.replay.results import RecordingResult, ReplayModel, StreamBouts
from eso_edge.replay.summary import SummaryWriter
from eso_edge.replay.totals import RunTotals

Results = Iterable[RecordingResult | StreamBouts]


class ReplayReport:
    """Writes a run's outputs. Its tables get their names only once they are complete."""

    def __init__(
        self, request: ReplayRequest, models: Sequence[ReplayModel], inputs: Inputs, guard: OutputGuard
    ) -> None:
        self.failures = 0
        self.totals = RunTotals(models, inputs.repeats)
        self._request = request
        self._models = models
        self._inputs = inputs
        self._guard = guard
        self._hourly_counts = HourlyCounts(models)
        self._receivers: list[Callable[[RecordingResult], None]] = [self._announce, self.totals.add]

    def check(self, saved_fingerprint: Callable[[str], int | None]) -> None:
        """Refuse, before any work, a run that could not write all its tables."""
        request = self._request
        try:
            self._guard.check(*request.output_files)
        except ProtectedFileError as error:
            if not self._inputs.missing:
                raise
            missing = some_of(self._inputs.missing)
            raise EsoEdgeError(f"{missing}: no such file or folder, so nothing is done; {error}") from error
        if request.data_dir:
            from eso_edge.replay.data_dir import check_data_folder_run  # A plain run needs no SQLite.

            self._guard.check_folder(request.data_dir)
            check_data_folder_run(request.data_dir, request, self._models)
        if request.table_folder is None:
            return
        self._guard.check_folder(request.table_folder)
        if request.table_folder.is_dir():
            for name in self._inputs.names:
                guard = self._guard.about(name, saved_fingerprint(name))
                guard.check(self._table_path(name, request.table_folder))

    @contextmanager
    def data_folder(self) -> Iterator[None]:
        """Open the data folder, if there is one, for a block that scores and writes."""
        request = self._request
        if request.data_dir is None:
            yield
            return

        from eso_edge.replay.data_dir import open_data_folder

        with open_data_folder(request.data_dir, request, self._models, self._inputs.names) as output:
            self._receivers.append(output.add)
            yield
        if self.totals.without_time:
            say(
                "`survey` leaves out recordings without a start time; "
                "name them like 20250501_060000.wav, and replay them again"
            )
        for error in output.errors:
            self._fail(error)

    def write(self, results: Results) -> None:
        request = self._request
        with ExitStack() as outputs:
            if request.scores:
                from eso_edge.replay.scores_table import ScoresWriter  # Its checksums load OpenSSL.

                file = outputs.enter_context(self._guard.csv(request.scores))
                network_ids = [model.manifest.network_id for model in self._models]
                self._receivers.append(ScoresWriter(file, network_ids, self._guard).add)
            if request.summary:
                file = outputs.enter_context(self._guard.csv(request.summary))
                self._receivers += [SummaryWriter(file, self._models).add, self._hourly_counts.add]
            finish_clips = self._start_clips(outputs)

            if request.table_folder:
                self._write_a_table_for_each(self._delivered(results), request.table_folder)
            else:
                file = outputs.enter_context(self._open_table(self._guard, request.output))
                write_detections(file, request.format, _by_source(self._delivered(results)))
            finish_clips()
            self._refuse_to_replace_with_nothing()
        if request.plot:
            self._plot(request.plot)

    @cached_property
    def _output_names(self) -> OutputNames:
        return OutputNames(self._request.paths or self._inputs.names, self._inputs.names)

    def _start_clips(self, outputs: ExitStack) -> Callable[[], None]:
        """Give the function that finishes them."""
        request = self._request
        index_path = request.clip_index
        if request.clips is None or index_path is None:
            return lambda: None

        from eso_edge.replay.clips import ClipOptions, ClipWriter  # It needs libsndfile, as WAV does not.

        options = ClipOptions(request.clips, request.clip_margin_s, request.clip_sample)
        index = outputs.enter_context(self._guard.csv(index_path))
        clips = ClipWriter(options, index, self._output_names, self._guard)
        self._receivers.append(clips.add)

        def finish() -> None:
            clips.finish()
            for error in clips.errors:
                self._fail(error)
            if clips.errors and not clips.written and index_path.is_file():
                raise EsoEdgeError(f"{index_path}: left as before, since no clip could be cut")

        return finish

    def _delivered(self, results: Results) -> Results:
        """The same results, each after every output but the table of bouts has had it."""
        for result in results:
            if isinstance(result, RecordingResult):
                for receive in self._receivers:
                    receive(result)
            yield result

    def _open_table(self, guard: OutputGuard, path: Path | None) -> AbstractContextManager[TextIO]:
        # Standard output's CSV waits to see whether it needs a byte order mark, unless it cannot need one.
        if self._request.format != "csv" or (path is None and self._has_only_ascii_names()):
            return guard.text(path)
        return guard.csv(path)

    def _has_only_ascii_names(self) -> bool:
        labels_are_ascii = all(model.manifest.label.isascii() for model in self._models)
        return labels_are_ascii and all(name.isascii() for name in self._inputs.names)

    def _write_a_table_for_each(self, results: Results, folder: Path) -> None:
        for result in results:
            if isinstance(result, StreamBouts) or result.header.error:
                continue
            header = result.header
            guard = self._guard.about(header.name, header.fingerprint)
            try:
                with self._open_table(guard, self._table_path(header.name, folder)) as file:
                    write_detections(file, self._request.format, [(result.source, result.detections)])
            except EsoEdgeError as error:
                self._fail(str(error))

    def _table_path(self, name: str, folder: Path) -> Path:
        return self._output_names.path_for(name, folder, SUFFIXES[self._request.format])

    def _announce(self, result: RecordingResult) -> None:
        for notice in result.notices:
            say(f"{result.source.file}: {notice}")
        if result.header.error:
            self._fail(result.header.error)
        elif result.scored.damage:
            self._fail(f"{result.scored.damage}; what decodes at a known time is scored")

    def _fail(self, message: str) -> None:
        self.failures += 1
        say(f"eso-edge: {message}")

    def _refuse_to_replace_with_nothing(self) -> None:
        """Not even with `--overwrite`: the likely cause is a disk that is not plugged in."""
        earlier = [path for path in self._request.output_files if path.is_file() and path.stat().st_size]
        if earlier and not self.totals.scored:
            raise EsoEdgeError(f"{some_of(earlier)}: left as before, since no recording could be read")

    def _plot(self, path: Path) -> None:
        try:
            if not any(hours.live_s for hours in self._hourly_counts.by_model.values()):
                raise EsoEdgeError("no recording with live audio has a start time")
            with needs_extra("plot"):
                from eso_edge.replay.activity_plot import plot_activity
        except EsoEdgeError as error:
            say(f"{path}: not drawn; {error}")
            self._guard.delete_own(path)
            return
        with self._guard.path(path) as partial:
            plot_activity(self._hourly_counts, partial)


def _by_source(results: Results) -> Iterator[tuple[Source, list[Detection]]]:
    """The detections of the readable recordings, each once, and a pipe's as they come."""
    written_from_stream = 0
    for result in results:
        if isinstance(result, StreamBouts):
            yield result.source, result.detections
            written_from_stream += len(result.detections)
        else:
            if not result.header.error:
                yield result.source, result.detections[written_from_stream:]
            written_from_stream = 0
        sys.stdout.flush()  # Whoever reads a pipe gets the bouts at once.
