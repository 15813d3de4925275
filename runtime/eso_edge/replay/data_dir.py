"""`replay --data-dir`: keep each recording's bouts and effort in a data folder."""

import json
import sqlite3
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from eso_edge.audio.reader import STANDARD_INPUT
from eso_edge.bundle.folder import find_bundles
from eso_edge.console import counted, say, some_of
from eso_edge.errors import EsoEdgeError, UsageError
from eso_edge.names import folded
from eso_edge.recorder.status.status_socket import without_daemon
from eso_edge.replay.bouts import RecordingResult, ReplayModel
from eso_edge.replay.data_dir_effort import effort_spans
from eso_edge.replay.data_dir_identity import RecordingFinder, SeenRecording
from eso_edge.replay.data_dir_notices import closing_notices
from eso_edge.replay.data_dir_places import ArchiveChooser, absolute
from eso_edge.replay.request import ReplayRequest
from eso_edge.store.archive_rows import ArchivedRecording, LabelReplay
from eso_edge.store.archive_writer import ArchiveWriter
from eso_edge.store.database import is_damage, open_for_writing
from eso_edge.store.folders import DATABASE_NAME, belongs_to_recorder
from eso_edge.store.recording_checksums import RecordingChecksums, checksums_if_readable
from eso_edge.store.records import StoredModel
from eso_edge.store.verdicts import VERDICTS_NAME, read_verdicts, verdict_files

_COMMIT_EVERY_S = 2.0
_MAX_RECORDINGS_PER_COMMIT = 2000
_SETTINGS = """
    PRAGMA busy_timeout = 60000;  -- In milliseconds. Another replay may be committing.
    PRAGMA cache_size = -16000;  -- In kB.
    PRAGMA wal_autocheckpoint = 2000;  -- In pages.
"""


@dataclass(frozen=True, slots=True)
class _WaitingRecording:
    """A result that has yet to be committed."""

    result: RecordingResult
    seen: SeenRecording
    is_on_disk: bool


class DataFolderOutput:
    """Takes a run's results in order, and commits them every few seconds. `open_data_folder` makes it."""

    def __init__(
        self,
        connection: sqlite3.Connection,
        folder: Path,
        request: ReplayRequest,
        models: Sequence[ReplayModel],
        names: Sequence[str],
    ) -> None:
        self.errors: list[str] = []
        self._connection = connection
        self._folder = folder
        self._request = request
        self._models = _stored_models(connection, models)
        self._verdicts = _read_verdicts(connection, folder)
        self._writer = ArchiveWriter(connection, folder, self._verdicts)
        self._finder = RecordingFinder(connection)
        self._archives = ArchiveChooser(
            request.paths or names, named=request.archive, known=self._finder.archives_with_sites
        )
        self._waiting: list[_WaitingRecording] = []
        self._committed_s = time.monotonic()
        # The last recording of an unfinished series. Its bouts are put once the next one is linked to it.
        self._held: tuple[int, ArchivedRecording, list[LabelReplay]] | None = None
        self._overwritten_paths: list[str] = []

    def add(self, result: RecordingResult) -> None:
        self._waiting.append(_look_at(result))
        is_due = time.monotonic() - self._committed_s >= _COMMIT_EVERY_S
        if is_due or len(self._waiting) >= _MAX_RECORDINGS_PER_COMMIT:
            self.commit()

    def commit(self) -> None:
        waiting = self._waiting
        self._waiting = []
        with self._connection:
            self._connection.execute("BEGIN IMMEDIATE")
            for each in waiting:
                self._put(each)
        self._committed_s = time.monotonic()

    def say_outcome(self) -> None:
        if self._overwritten_paths:
            say(
                f"{self._folder}: other audio was replayed before under the names of "
                f"{counted(len(self._overwritten_paths), 'recording')}, as when two cards are mounted at one "
                f"place; both count: {some_of(self._overwritten_paths)}"
            )
        changed = self._writer.recordings_with_new_model
        for notice in closing_notices(self._connection, self._models, changed, self._verdicts):
            say(f"{self._folder}: {notice}")

    def _put(self, waiting: _WaitingRecording) -> None:
        held = self._held
        self._held = None
        recording = self._identify(waiting, previous_id=held[1].id if held else None)
        if recording:
            number = self._writer.put_recording(recording)
            if self._request.separate_files:
                self._writer.separate(number)
            self._held = (number, recording, self._replays(waiting.result))
        if held:
            self._writer.put_replays(*held)
        if self._held and waiting.result.header.ends_series:
            self._writer.put_replays(*self._held)
            self._held = None

    def _identify(self, waiting: _WaitingRecording, previous_id: str | None) -> ArchivedRecording | None:
        """None for a file that failed, whose earlier results stay as they are."""
        header = waiting.result.header
        seen = waiting.seen
        if header.error:
            return None
        known = self._finder.find(seen)
        if known is None and not seen.checksums.content:
            self.errors.append(f"{header.name}: is not a file that can be read again, so it is not kept")
            return None
        if known is None and any(each.path == seen.path for each in self._finder.namesakes(seen.path)):
            self._overwritten_paths.append(header.name)

        if known and not waiting.is_on_disk:
            # Saved scores name a file as it was called then, and from that working folder.
            folder = known.folder
            name = known.name
        else:
            folder = self._archives.choose(seen.path.parent, known.folder if known else None)
            name = seen.path.name
        checksums = known.checksums if known and not seen.checksums.content else seen.checksums
        start_time = header.origin.start_time
        zone = self._request.shown_zone or (start_time.tzinfo if start_time else None)
        return ArchivedRecording(
            id=known.id if known else self._finder.new_id(seen),
            archive=folder.archive,
            subfolder=folder.subfolder,
            name=name,
            recorder=seen.recorder,
            start_time=start_time,
            rate_hz=header.rate_hz,
            frames=seen.frames,
            content=checksums.content,
            opening=checksums.opening,
            previous_id=previous_id,
            is_continued=not header.ends_series,
            timezone_name=str(zone) if zone else None,
        )

    def _replays(self, result: RecordingResult) -> list[LabelReplay]:
        return [
            LabelReplay(
                model=model,
                channel=result.source.channel,
                bouts=effort.bouts,
                spans=effort_spans(result, effort),
            )
            for model, effort in zip(self._models, result.by_model, strict=True)
        ]


def check_data_folder_run(folder: Path, request: ReplayRequest, models: Sequence[ReplayModel]) -> None:
    """Raises `UsageError` for a run whose results a data folder cannot hold."""
    if STANDARD_INPUT in request.paths:
        raise UsageError("--data-dir points at recordings, so it cannot take standard input; see `listen`")
    for output in request.outputs.files:
        if belongs_to_recorder(output, folder) or absolute(output) == absolute(folder / VERDICTS_NAME):
            raise UsageError(f"{output}: is one of the data folder's own files; name another output")
    models_per_label = Counter(folded(model.manifest.label) for model in models)
    for label, count in models_per_label.items():
        if count > 1:
            bundles = [bundle for path in request.models for bundle in find_bundles(path)]
            suggested = next((bundle for bundle in bundles if bundle.name == "eso"), bundles[0])
            raise UsageError(
                f"{count} of the models have the label {label!r}, so a data folder would count each call "
                f"{count} times; name one bundle, as in `eso-edge replay {suggested} ...`, "
                f"or give each its own --data-dir: {some_of(bundles)}"
            )


@contextmanager
def open_data_folder(
    folder: Path, request: ReplayRequest, models: Sequence[ReplayModel], names: Sequence[str]
) -> Iterator[DataFolderOutput]:
    """What was added before an interruption is kept."""
    path = folder / DATABASE_NAME
    folder.mkdir(parents=True, exist_ok=True)
    try:
        with without_daemon(folder), closing(open_for_writing(path, lambda: False)) as connection:
            connection.executescript(_SETTINGS)
            output = DataFolderOutput(connection, folder, request, models, names)
            try:
                yield output
            except KeyboardInterrupt:
                with suppress(sqlite3.Error):
                    output.commit()
                raise
            output.commit()
            output.say_outcome()
    except sqlite3.Error as error:
        if is_damage(error) and not path.exists():
            raise EsoEdgeError(
                f"{path}: was damaged ({error}), and is set aside; replay all its archives again"
            ) from error
        raise EsoEdgeError(f"{path}: cannot be written ({error})") from error


def _look_at(result: RecordingResult) -> _WaitingRecording:
    """Read the file's checksums now, while its audio is likely to be in the system's cache."""
    header = result.header
    checksums = RecordingChecksums(content=header.saved_checksum, opening="")
    is_on_disk = False
    if not header.error and (on_disk := checksums_if_readable(header.name)):
        is_on_disk = header.saved_checksum in ("", on_disk.content)
        if is_on_disk:
            checksums = on_disk
    seen = SeenRecording(
        path=absolute(header.name),
        recorder=header.origin.recorder,
        frames=result.scored.frames,
        checksums=checksums,
    )
    return _WaitingRecording(result, seen, is_on_disk)


def _stored_models(connection: sqlite3.Connection, models: Sequence[ReplayModel]) -> list[StoredModel]:
    """A label keeps the spelling that the folder has, or `Gibbon` would be counted beside `gibbon`."""
    spellings = {folded(label): label for (label,) in connection.execute("SELECT label FROM labels")}
    return [
        StoredModel(
            id=model.model_id,
            label=spellings.get(folded(model.manifest.label), model.manifest.label),
            features_json=json.dumps(asdict(model.manifest.features)),
        )
        for model in models
    ]


def _read_verdicts(connection: sqlite3.Connection, folder: Path) -> dict[str, str]:
    def bout_ids() -> Iterator[str]:
        for (bout_id,) in connection.execute("SELECT id FROM bouts"):
            yield bout_id

    verdicts = read_verdicts(verdict_files([folder]), bout_ids())
    return {bout_id: row.verdict.value for bout_id, row in verdicts.by_id.items()}
