"""`replay --data-dir`: hand each recording's bouts and effort to a data folder, and say what changed."""

import os
import sqlite3
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import tzinfo
from pathlib import Path

from eso_edge.audio.byte_checksums import byte_checksums, is_byte_checksum
from eso_edge.audio.identity import file_checksum
from eso_edge.audio.origin import ClockOptions, Origin
from eso_edge.audio.reader import STANDARD_INPUT
from eso_edge.console import counted, say, some_of
from eso_edge.errors import EsoEdgeError, UsageError, describe
from eso_edge.files.atomic import absolute
from eso_edge.files.locks import locked
from eso_edge.names import folded
from eso_edge.replay.bouts import ModelResult, RecordingResult, ReplayModel
from eso_edge.replay.recording import RecordingHeader, read_header
from eso_edge.store.archive.catalogue import Catalogue, SeenRecording, UnknownRecordingError
from eso_edge.store.archive.missing import MissingRecordings
from eso_edge.store.archive.place_table import PlaceTable
from eso_edge.store.archive.recordings import RecordingClock
from eso_edge.store.archive.writer import ArchiveWriter, Findings, RecordingSpan, ReplayedRecording
from eso_edge.store.database import is_damage, open_for_writing
from eso_edge.store.folders import DATABASE_NAME, belongs_to_data_folder
from eso_edge.store.records import Cause, StoredModel
from eso_edge.store.study import Study

_COMMIT_EVERY_S = 2.0
_MAX_RECORDINGS_PER_COMMIT = 2000
_SETTINGS = """
    PRAGMA busy_timeout = 60000;  -- In milliseconds. A reader may be recovering the log.
    PRAGMA cache_size = -16000;  -- In kB.
    PRAGMA wal_autocheckpoint = 2000;  -- In pages.
"""


@dataclass(frozen=True, kw_only=True)
class DataFolderOptions:
    """What the user asked of the data folder."""

    folder: Path
    paths: Sequence[str]
    """The files and folders to replay."""
    archive: Path | None
    clock: ClockOptions
    shown_zone: tzinfo | None
    separate_files: bool
    forget_missing: bool
    same_sites: bool
    from_scores: bool


def check_data_folder_run(
    options: DataFolderOptions,
    outputs: Sequence[Path],
    bundles: Sequence[Path],
    models: Sequence[ReplayModel],
) -> None:
    """Raises `UsageError` for a run whose results a data folder cannot hold."""
    if STANDARD_INPUT in options.paths:
        raise UsageError("--data-dir points at recordings, so it cannot take standard input; see `listen`")
    for output in outputs:
        if belongs_to_data_folder(output, options.folder):
            raise UsageError(f"{output}: is one of the data folder's own files; name another output")
    models_per_label = Counter(folded(model.manifest.label) for model in models)
    for label, count in models_per_label.items():
        if count > 1:
            suggested = next((bundle for bundle in bundles if bundle.name == "eso"), bundles[0])
            raise UsageError(
                f"{count} of the models have the label {label!r}, so a data folder would count each call "
                f"{count} times; name one bundle, as in `eso-edge replay {suggested} ...`, "
                f"or give each its own --data-dir: {some_of(bundles)}"
            )


@contextmanager
def open_data_folder(
    options: DataFolderOptions,
    models: Sequence[ReplayModel],
    checksums: Mapping[str, str],
    fail: Callable[[str], None],
) -> Iterator[Callable[[RecordingResult], None]]:
    """Give the function that takes a replay's results, in order."""
    stored_models = [
        StoredModel(
            model.model_id, model.manifest.label, model.manifest.features_json, model.manifest.facts_json
        )
        for model in models
    ]
    with open_archive(options, stored_models, checksums, fail) as add_recording:

        def add(result: RecordingResult) -> None:
            # A file that failed keeps its earlier results.
            if not result.header.error:
                add_recording(_replayed(result, stored_models, options))

        yield add


@contextmanager
def open_archive(
    options: DataFolderOptions,
    stored_models: Sequence[StoredModel],
    checksums: Mapping[str, str],
    fail: Callable[[str], None],
    new_writer: Callable[[sqlite3.Connection, Catalogue, bool], ArchiveWriter] = ArchiveWriter,
) -> Iterator[Callable[[ReplayedRecording], None]]:
    """Give the function that takes a run's recordings, in order. What it took before an interruption is kept.

    `checksums` are those of the run's files, by name. `fail` is told of each that cannot be kept.
    """
    with _sole_writer(options.folder) as connection:
        places = PlaceTable(connection, options.folder, options.paths, options.archive, options.shown_zone)
        catalogue = Catalogue(connection, places)
        on_disk = {} if catalogue.was_empty else _checksums_on_disk(checksums, options.from_scores)
        catalogue.recognise(on_disk)
        missing = MissingRecordings(connection, catalogue, on_disk)
        _refuse_another_card(missing, options)
        writer = new_writer(connection, catalogue, options.separate_files)
        waiting: list[ReplayedRecording] = []
        committed_s = time.monotonic()

        def commit() -> None:
            recordings = waiting.copy()
            waiting.clear()
            with connection:
                for recording in recordings:
                    try:
                        writer.put(recording)
                    except UnknownRecordingError as error:
                        fail(str(error))

        def add(recording: ReplayedRecording) -> None:
            nonlocal committed_s
            waiting.append(recording)
            if (
                time.monotonic() - committed_s >= _COMMIT_EVERY_S
                or len(waiting) >= _MAX_RECORDINGS_PER_COMMIT
            ):
                commit()
                committed_s = time.monotonic()

        connection.commit()
        try:
            yield add
        except KeyboardInterrupt:
            with suppress(sqlite3.Error):
                commit()
            raise
        commit()
        with connection:
            catalogue.keep_winter_time()
            missing.join_with_copies()
            notices = [*_settle_missing(missing, options), *_about_models(connection, writer, stored_models)]
    for notice in [*notices, *_about_contents(options.folder)]:
        say(f"{options.folder}: {notice}")


def _checksums_on_disk(checksums: Mapping[str, str], are_saved: bool) -> dict[Path, str]:
    """Saved scores have the checksums that their files had then."""
    now = ((name, file_checksum(name) if are_saved else checksum) for name, checksum in checksums.items())
    return {absolute(name): checksum for name, checksum in now if checksum}


def _refuse_another_card(missing: MissingRecordings, options: DataFolderOptions) -> None:
    if options.same_sites or options.forget_missing:
        return

    def recorder_of(path: Path) -> str:
        return read_header(str(path), None, options.clock).origin.recorder

    if sites := missing.sites_with_only_other_audio(recorder_of):
        raise EsoEdgeError(
            f"{options.folder}: the earlier recordings of {some_of(sites)} are all gone, and others are in "
            "their place. If this is another site's card, copy it to a folder of its own or name another "
            "--data-dir. If it is the same site, pass --same-sites, or --forget-missing to replace them"
        )


@contextmanager
def _sole_writer(folder: Path) -> Iterator[sqlite3.Connection]:
    """Open the database once no other replay is writing it."""
    path = folder / DATABASE_NAME

    def say_waiting() -> None:
        say(f"{folder}: waiting for another replay into it to end")

    folder.mkdir(parents=True, exist_ok=True)
    try:
        with (
            _without_daemon(folder),
            locked(folder / f".{DATABASE_NAME}.lock", on_waiting=say_waiting),
            closing(open_for_writing(path, lambda: False)) as connection,
        ):
            connection.executescript(_SETTINGS)
            yield connection
    except sqlite3.Error as error:
        if is_damage(error) and not path.exists():
            raise EsoEdgeError(
                f"{path}: was damaged ({error}), and is set aside; replay all its archives again"
            ) from error
        raise EsoEdgeError(f"{path}: cannot be written ({error})") from error


@contextmanager
def _without_daemon(folder: Path) -> Iterator[None]:
    """A daemon locks the folder itself. Sharing that lock keeps one from starting."""
    if sys.platform == "win32":
        yield
        return
    import fcntl

    descriptor = os.open(folder, os.O_RDONLY)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            raise EsoEdgeError(f"{folder}: `eso-edge listen` is writing here; name another folder") from None
        except OSError:
            pass  # Some network shares have no locks, and so can have no daemon either.
        yield
    finally:
        os.close(descriptor)


def _replayed(
    result: RecordingResult, models: Sequence[StoredModel], options: DataFolderOptions
) -> ReplayedRecording:
    header = result.header
    seen = seen_recording(header, result.scored.frames, options.clock)
    if options.from_scores:
        seen = _with_todays_file(seen)
    elif header.frames and seen.frames > header.frames:
        # It is still being recorded, and has grown since it was found.
        seen = replace(seen, checksum=file_checksum(seen.path, seen.frames) or seen.checksum)
    findings = [
        Findings(model, found.bouts, _effort_spans(result, found), found.calls_by_bout, found.model.checked)
        for model, found in zip(models, result.by_model, strict=True)
    ]
    return ReplayedRecording(
        seen,
        header.channel,
        findings,
        continues=header.offset_frames > 0,
        is_continued=not header.ends_series,
    )


def seen_recording(header: RecordingHeader, frames: int, clock: ClockOptions) -> SeenRecording:
    return SeenRecording(
        path=absolute(header.name),
        checksum=header.checksum,
        rate_hz=header.rate_hz,
        frames=frames,
        recorder=header.origin.recorder,
        clock=replace(_clock_of(header.origin, clock), is_from_pattern=clock.pattern is not None),
        stated_time=header.origin.stated_time,
    )


def _clock_of(origin: Origin, options: ClockOptions) -> RecordingClock:
    stated = origin.stated_time
    reading = stated and stated.replace(tzinfo=None)
    # The zone that was put on it is the user's, or its winter time for a clock that never changed.
    applied_zone = origin.start_time.tzinfo if origin.start_time else None
    if options.forced_zone:
        return RecordingClock(reading, applied_zone or options.forced_zone, "forced")
    if stated and stated.tzinfo:
        return RecordingClock(reading, stated.tzinfo, "file")
    return RecordingClock(reading, applied_zone or options.default_zone, "user")


def _with_todays_file(seen: SeenRecording) -> SeenRecording:
    """Saved scores name a file as it was called then. It may be gone, or be another recording by now."""
    checksum = file_checksum(seen.path)
    if checksum and seen.checksum in ("", checksum):
        return replace(seen, checksum=checksum)
    if checksum and is_byte_checksum(seen.checksum) and seen.checksum in byte_checksums(seen.path):
        return replace(seen, checksum=checksum)
    return replace(seen, is_on_disk=False)


def _effort_spans(result: RecordingResult, found: ModelResult) -> list[RecordingSpan]:
    """The live spans, and the gaps between them, in seconds from the start of the recording."""
    header = result.header
    duration_s = result.source.duration_s
    if found.status == "too short":
        return [RecordingSpan(start_s=0, duration_s=duration_s, cause=Cause.TOO_SHORT)]

    gap_cause = Cause.LOST if found.status == "damaged" else Cause.DEAD
    spans = []
    done_s = header.first_window_s
    for live in found.live_spans:
        if live.start > done_s:
            spans.append(RecordingSpan(header.seconds_into_file(done_s), live.start - done_s, gap_cause))
        spans.append(RecordingSpan(header.seconds_into_file(live.start), len(live), Cause.LISTENING))
        done_s = live.stop

    # No window covers a recording's last fraction of a second, and that is no gap.
    stop_s = (header.offset_frames + result.scored.frames) // header.rate_hz
    if not header.ends_series:
        stop_s = header.next_whole_second(header.offset_frames + result.scored.frames)
    if stop_s > done_s:
        spans.append(RecordingSpan(header.seconds_into_file(done_s), stop_s - done_s, gap_cause))
    return spans


def _settle_missing(missing: MissingRecordings, options: DataFolderOptions) -> Iterator[str]:
    recordings = missing.find()
    if not recordings:
        return
    which = f"{counted(len(recordings), 'recording')} whose audio is gone"
    paths = some_of(recording.path for recording in recordings)
    if options.forget_missing:
        missing.forget(recordings)
        yield f"withdrew the effort and the bouts, confirmed ones too, of {which}: {paths}"
    else:
        yield f"still counts {which}: {paths}; to withdraw what is gone, replay with --forget-missing"


def _about_models(
    connection: sqlite3.Connection, writer: ArchiveWriter, models: Sequence[StoredModel]
) -> Iterator[str]:
    if writer.recordings_scored_otherwise:
        yield (
            f"the bouts of {counted(writer.recordings_scored_otherwise, 'recording')} replace those that "
            "were found with another model, other rules or another channel"
        )
    for model in models:
        label = writer.spelling_of(model.label)
        query = "SELECT model, count(*) FROM replays WHERE label = ? AND model != ? GROUP BY model"
        for other_model, count in connection.execute(query, [label, model.id]):
            yield (
                f"for {label}, {other_model} still counts in {counted(count, 'recording')}; "
                "replay those too if the study should rest on one model"
            )


def _about_contents(folder: Path) -> Iterator[str]:
    with Study([folder]) as study:
        try:
            kept_ids = study.verdicts().kept_ids
        except (EsoEdgeError, OSError) as error:
            kept_ids = []
            yield f"its verdicts cannot be read: {describe(error)}"
        if kept_ids:
            yield (
                f"goes on counting {counted(len(kept_ids), 'confirmed bout')} that the latest replay does "
                f"not find: {some_of(kept_ids, 3)}; to withdraw one, change its verdict in verdicts.csv"
            )
        yield from study.notices()
        if undated := study.count_recordings("undated"):
            yield (
                f"`survey` leaves out its {counted(undated, 'recording')} without a start time; "
                "name them like 20250501_060000.wav, and replay them again"
            )
        sites = sorted({place.site for place in study.archive_places()})
        bouts = counted(sum(study.totals().values()), "bout")
        recordings = counted(study.count_recordings(), "recording")
        named_sites = f" ({some_of(sites)})" if sites else ""
        yield f"holds {bouts} in {recordings} from {counted(len(sites), 'site')}{named_sites}"
