"""Step 4 of a replay: send each recording's result to every output that was asked for."""

import os
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import cached_property, partial
from pathlib import Path
from typing import TextIO

from eso_edge.audio.reader import STANDARD_INPUT
from eso_edge.console import counted, say, some_of
from eso_edge.errors import EsoEdgeError
from eso_edge.files.atomic import absolute
from eso_edge.files.results import OutputGuard, ProtectedFileError
from eso_edge.files.tables import table_writer
from eso_edge.formats import detections_writer, suffix_of, write_detections
from eso_edge.formats.rows import channel_name, plain_seconds
from eso_edge.replay.activity_plot import HourlyCounts, plot_activity, reason_not_to_plot
from eso_edge.replay.bouts import RecordingResult, ReplayModel
from eso_edge.replay.find import Inputs
from eso_edge.replay.request import Outputs, TableOutput
from eso_edge.times import iso_time

_SUMMARY_COLUMNS = (
    "file",
    "status",
    "start_time",
    "duration_s",
    "seconds_scored",
    "dead_s",
    "bouts",
    "label",
    "recorder",
    "channel",
    "model",
    "notes",
    "live_s",
    "continues",
)


class ResultWriter:
    """Writes a run's outputs. Its tables get their names only once they are complete.

    Making one refuses, before any work, a run that could not write all its tables.
    """

    def __init__(
        self, outputs: Outputs, models: Sequence[ReplayModel], inputs: Inputs, also_read: Sequence[Path] = ()
    ) -> None:
        self.failures = 0
        self.totals = RunTotals(models, inputs.repeats)
        self.receivers: list[Callable[[RecordingResult], None]] = [self._announce, self.totals.add]
        """Each gets every complete result, in order."""
        self.guard = OutputGuard(
            "replay",
            outputs.overwrite,
            labels=[model.manifest.label for model in models],
            # A file without a window is not in saved scores, and a run from those must not be refused for it.
            inputs=inputs.what_results_are_about(min_duration_s=min(model.window_s for model in models)),
            also_read=also_read,
        )
        self._outputs = outputs
        self._models = models
        self._inputs = inputs
        self._extra_columns = ["checked"] if any(model.checked is not None for model in models) else []
        self._check()

    def write(self, results: Iterable[RecordingResult]) -> None:
        outputs = self._outputs
        with ExitStack() as files:
            if outputs.plot:
                files.enter_context(self._plot(outputs.plot))
            if outputs.scores:
                from eso_edge.replay.saved_scores import ScoresWriter  # A plain run needs no SQLite.

                file = files.enter_context(self.guard.csv(outputs.scores))
                self.receivers.append(ScoresWriter(file, [model.manifest for model in self._models]).add)
            if outputs.summary:
                file = files.enter_context(self.guard.csv(outputs.summary))
                self.receivers.append(_SummaryWriter(file).add)
            finish_clips = self._start_clips(files)
            table_writers = [self._start_table(table, files) for table in outputs.tables]

            for result in results:
                if not result.scored.is_partial:
                    for receive in self.receivers:
                        receive(result)
                for write in table_writers:
                    write(result)
            finish_clips()
            self._refuse_to_replace_with_nothing()

    def fail(self, message: str) -> None:
        self.failures += 1
        say(f"eso-edge: {message}")

    def _check(self) -> None:
        try:
            self.guard.check(*self._outputs.files)
        except ProtectedFileError as error:
            if not self._inputs.missing:
                raise
            missing = some_of(self._inputs.missing)
            raise EsoEdgeError(f"{missing}: no such file or folder, so nothing is done; {error}") from error
        for table in self._outputs.tables:
            if table.path and table.is_folder:
                self.guard.check_folder(table.path)
                for each in self._inputs.what_results_are_about() if table.path.is_dir() else ():
                    self.guard.about(each).check(self._own_table_path(str(each.path), table))

    def _announce(self, result: RecordingResult) -> None:
        for notice in result.notices:
            say(f"{result.source.file}: {notice}")
        if result.header.error:
            self.fail(result.header.error)
        elif result.scored.damage:
            self.fail(f"{result.scored.damage}; what decodes at a known time is scored")

    def _start_table(self, table: TableOutput, files: ExitStack) -> Callable[[RecordingResult], None]:
        """Give the function that takes every result, the partial ones of a pipe too."""
        if table.is_folder:
            return partial(self._write_own_table, table)
        file = files.enter_context(self._open_table(self.guard, table.path, table.format))
        write = files.enter_context(detections_writer(file, table.format, self._extra_columns, table.table))
        written_from_pipe = 0

        def write_each_once(result: RecordingResult) -> None:
            nonlocal written_from_pipe
            detections = result.detections(table.table)
            if result.scored.is_partial:
                write(result.source, detections)
                written_from_pipe += len(detections)
            else:
                if not result.header.error:
                    write(result.source, detections[written_from_pipe:])
                written_from_pipe = 0
            sys.stdout.flush()  # Whoever reads a pipe gets the bouts at once.

        return write_each_once

    def _open_table(
        self, guard: OutputGuard, path: Path | None, format_name: str
    ) -> AbstractContextManager[TextIO]:
        # Standard output's CSV waits to see whether it needs a byte order mark, unless it cannot need one.
        if format_name != "csv" or (path is None and self._has_only_ascii_names()):
            return guard.text(path)
        return guard.csv(path)

    def _has_only_ascii_names(self) -> bool:
        labels_are_ascii = all(model.manifest.label.isascii() for model in self._models)
        return labels_are_ascii and all(name.isascii() for name in self._inputs.names)

    def _write_own_table(self, table: TableOutput, result: RecordingResult) -> None:
        header = result.header
        if result.scored.is_partial or header.error:
            return
        guard = self.guard.about(header.as_input())
        by_source = [(result.source, result.detections(table.table))]
        try:
            with self._open_table(guard, self._own_table_path(header.name, table), table.format) as file:
                write_detections(file, table.format, by_source, self._extra_columns, table.table)
        except EsoEdgeError as error:
            self.fail(str(error))

    def _own_table_path(self, name: str, table: TableOutput) -> Path:
        assert table.path is not None
        return table.path / f"{self._names.stem_of(name)}{suffix_of(table.format, table.table)}"

    @cached_property
    def _names(self) -> "_OutputNames":
        return _OutputNames(self._inputs.paths, self._inputs.names)

    def _start_clips(self, files: ExitStack) -> Callable[[], None]:
        """Give the function that finishes them."""
        outputs = self._outputs
        index_path = outputs.clip_index
        if outputs.clips is None or index_path is None:
            return lambda: None

        from eso_edge.replay.clips import ClipOptions, ClipWriter  # It needs libsndfile, as WAV does not.

        options = ClipOptions(outputs.clips, outputs.clip_margin_s, outputs.clip_sample)
        index = files.enter_context(self.guard.csv(index_path))
        clips = ClipWriter(options, index, self._names.stem_of, self.guard)
        self.receivers.append(clips.add)

        def finish() -> None:
            clips.finish()
            for error in clips.errors:
                self.fail(error)
            if clips.errors and not clips.written and index_path.is_file():
                raise EsoEdgeError(f"{index_path}: left as before, since no clip could be cut")

        return finish

    @contextmanager
    def _plot(self, path: Path) -> Iterator[None]:
        """Count the results of the block, and draw them after it."""
        counts = HourlyCounts(self._models)
        self.receivers.append(counts.add)
        yield
        if reason := reason_not_to_plot(counts):
            say(f"{path}: not drawn; {reason}")
            self.guard.remove_leftovers(path)
            return
        with self.guard.path(path) as unfinished:
            plot_activity(counts, unfinished)

    def _refuse_to_replace_with_nothing(self) -> None:
        """Not even with `--overwrite`: the likely cause is a disk that is not plugged in."""
        earlier = [path for path in self._outputs.files if path.is_file() and path.stat().st_size]
        if earlier and not self.totals.scored:
            raise EsoEdgeError(f"{some_of(earlier)}: left as before, since no recording could be read")


class _OutputNames:
    """Names each recording's own table and clips, in folders like the archive's.

    `paths` are what the user named, and `names` the recordings found there.
    """

    def __init__(self, paths: Sequence[str], names: Sequence[str]) -> None:
        folders = {path if path.is_dir() else path.parent for path in map(absolute, paths)}
        # Paths on two drives of Windows have no folder in common.
        is_on_one_drive = len({folder.drive.casefold() for folder in folders}) == 1
        self._root = Path(os.path.commonpath(list(folders))) if is_on_one_drive else None
        stem_counts = Counter(map(_stem_key, names))
        self._shared_stems = {stem for stem, count in stem_counts.items() if count > 1}

    def stem_of(self, name: str) -> Path:
        """`site/a.wav` gives `site/a`, but keeps its extension if there is also an `a.flac`."""
        if name == STANDARD_INPUT:
            return Path("stdin")
        relative = self._relative(absolute(name))
        stem = relative.name if _stem_key(name) in self._shared_stems else relative.stem
        return relative.parent / stem

    def _relative(self, path: Path) -> Path:
        if self._root is not None:
            return path.relative_to(self._root)
        drive_folder = path.drive.replace(":", "").strip("\\")
        return drive_folder / path.relative_to(path.anchor)


def _stem_key(name: str) -> str:
    """The same for two recordings whose outputs would get one name, also where case is ignored."""
    path = absolute(name)
    return str(path.parent / path.stem).casefold()


class _SummaryWriter:
    """Writes a row for each recording and model, so that "no calls" differs from "not listened to"."""

    def __init__(self, file: TextIO) -> None:
        self._write_row = table_writer(file, _SUMMARY_COLUMNS)
        self._previous_in_series = ""

    def add(self, result: RecordingResult) -> None:
        header = result.header
        source = result.source
        notes = list(result.notices)
        if failure := header.error or result.scored.damage:
            notes.insert(0, failure.removeprefix(f"{source.file}: "))
        for each in result.by_model:
            cells = {
                "file": source.file,
                "status": each.status,
                "start_time": iso_time(source.start_time, source.shown_zone),
                "duration_s": plain_seconds(source.duration_s),
                "seconds_scored": each.scored_s,
                "dead_s": result.scored.dead_s,
                "bouts": len(each.bouts),
                "label": each.model.manifest.label,
                "recorder": source.recorder,
                "channel": None if header.error else channel_name(source.channel),
                "model": each.model.model_id,
                "notes": "; ".join(notes),
                "live_s": each.live_s,
                "continues": self._previous_in_series,
            }
            self._write_row([cells[column] for column in _SUMMARY_COLUMNS])
        self._previous_in_series = "" if header.ends_series else source.file


class RunTotals:
    """What a run scored and found. `repeats` counts the duplicates and clips that it left out."""

    def __init__(self, models: Sequence[ReplayModel], repeats: int) -> None:
        self.scored = 0
        self._shortest_bout_s = max(model.shortest_bout_s for model in models)
        self._skipped = repeats
        self.without_time = 0
        self._too_short = 0
        self._live_s = 0
        self._dead_s = 0
        self._bouts = 0
        self._calls = 0
        self._passed_s = 0
        self._has_calls = any(model.call_rules for model in models)

    def add(self, result: RecordingResult) -> None:
        if result.header.error:
            self._skipped += 1
            return
        self.scored += 1
        if result.source.start_time is None:
            self.without_time += 1
        if any(each.status == "too short" for each in result.by_model):
            self._too_short += 1
        self._live_s += max(each.live_s for each in result.by_model)
        self._passed_s += result.scored.passed_s
        self._dead_s += result.scored.dead_s or 0
        self._bouts += sum(len(each.bouts) for each in result.by_model)
        self._calls += sum(len(each.calls) for each in result.by_model)

    def teacher_line(self) -> str:
        share = self._passed_s / max(1, self._passed_s, self._live_s + self._dead_s)
        return f"{share:.1%} of the audio was passed to the teacher"

    def closing_line(self) -> str:
        recordings = (
            f"{counted(self.scored, 'recording')} scored, {self._skipped:,} skipped, "
            f"{self.without_time:,} without a start time"
        )
        if self._too_short:
            recordings += (
                f", {self._too_short:,} too short for a bout "
                f"(which takes {self._shortest_bout_s} s; see --min-windows)"
            )
        audio = f"{_hours(self._live_s)} hours of live audio"
        if self._dead_s:
            audio += f" and {_hours(self._dead_s)} dead"
        found = counted(self._bouts, "bout")
        if self._has_calls:
            found += f" and {counted(self._calls, 'call')}"
        return f"{recordings}; {audio}; {found}"


def _hours(seconds: int) -> str:
    """With enough decimals that a single second shows."""
    hours = seconds / 3600
    decimals = 4 if 0 < hours < 0.1 else 2
    return f"{hours:,.{decimals}f}"
