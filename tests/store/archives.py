"""Data folders with made-up recordings. Their audio need not exist."""

from contextlib import closing
from datetime import datetime, timezone
from pathlib import PurePosixPath

import soundfile

from eso_edge.core.bouts import Bout
from eso_edge.store.archive_rows import ArchivedRecording, LabelReplay, RecordingSpan
from eso_edge.store.archive_writer import ArchiveWriter
from eso_edge.store.bout_ids import short_hash
from eso_edge.store.database import open_for_writing
from eso_edge.store.folders import DATABASE_NAME
from eso_edge.store.recording_checksums import RecordingChecksums, read_checksums
from eso_edge.store.records import Cause, StoredModel

NOON = datetime(2026, 3, 1, 12, tzinfo=timezone.utc)
MODEL_ID = "eso-0123abcd-0.8x3"
FEATURES_JSON = """{"rate_hz": 8000, "window_s": 2, "n_fft": 256, "hop": 128, "n_mels": 32,
    "f_min_hz": 100, "f_max_hz": 4000, "genes": [{"position": 8, "height": 8}]}"""


def recording(
    path,
    start_time=NOON,
    duration_s=60.0,
    bouts=(),
    dead=(),
    label="whistler",
    model=MODEL_ID,
    recorder="",
    continues=None,
):
    """`bouts` are (start_s, duration_s, score), `dead` are (start_s, duration_s), `continues` is a path.

    `start_time` may lack a zone, or be None. Give one path twice for two labels.
    """
    replay = LabelReplay(
        model=StoredModel(id=model, label=label, features_json=FEATURES_JSON),
        channel=1,
        bouts=[Bout(start_s, start_s + length_s, 3, score, score) for start_s, length_s, score in bouts],
        spans=_spans(duration_s, dead),
    )
    return PurePosixPath(path), start_time, duration_s, recorder, continues, replay


def _spans(duration_s, dead):
    spans = []
    done_s = 0
    for start_s, length_s in dead:
        spans.append(RecordingSpan(done_s, start_s - done_s, Cause.LISTENING))
        spans.append(RecordingSpan(start_s, length_s, Cause.DEAD))
        done_s = start_s + length_s
    spans.append(RecordingSpan(done_s, duration_s - done_s, Cause.LISTENING))
    return [span for span in spans if span.duration_s > 0]


def write_archive(folder, *recordings, **options):
    return write_many(folder, recordings, **options)


def write_many(folder, recordings, archive=None, verdicts=None):
    """A recording that is really in `archive` can be played. Its length is then the file's own."""
    has_audio = archive is not None
    archive = (archive or folder.parent / "archive").absolute()
    with closing(open_for_writing(folder / DATABASE_NAME, lambda: False)) as connection, connection:
        writer = ArchiveWriter(connection, folder, verdicts or {})
        for path, start_time, duration_s, recorder, continues, replay in recordings:
            rate_hz = 8000
            frames = round(duration_s * rate_hz)
            checksums = RecordingChecksums(content=str(path), opening="")
            if has_audio and (archive / path).exists():
                header = soundfile.info(archive / path)
                rate_hz = header.samplerate
                frames = header.frames
                checksums = read_checksums(archive / path)
            entry = ArchivedRecording(
                id=short_hash(path, recorder),
                archive=archive,
                subfolder="/".join(path.parts[:-1]),
                name=path.name,
                recorder=recorder,
                start_time=start_time,
                rate_hz=rate_hz,
                frames=frames,
                content=checksums.content,
                opening=checksums.opening,
                previous_id=short_hash(continues, recorder) if continues else None,
            )
            writer.put(entry, [replay])
    return folder
