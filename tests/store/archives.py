"""Data folders with made-up recordings. Their audio need not exist."""

import hashlib
from contextlib import closing
from datetime import datetime, timezone
from pathlib import PurePosixPath

import soundfile

from eso_edge.audio.identity import file_checksum
from eso_edge.core.bouts import Bout
from eso_edge.store.archive.catalogue import Catalogue, SeenRecording
from eso_edge.store.archive.place_table import PlaceTable
from eso_edge.store.archive.recordings import RecordingClock
from eso_edge.store.archive.writer import ArchiveWriter, Findings, RecordingSpan, ReplayedRecording
from eso_edge.store.database import open_for_writing
from eso_edge.store.folders import DATABASE_NAME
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
    replay = Findings(
        model=StoredModel(id=model, label=label, features_json=FEATURES_JSON),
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


def write_many(folder, recordings, archive=None):
    """A recording that is really in `archive` can be played. Its length is then the file's own."""
    archive = (archive or folder.parent / "archive").absolute()
    findings_by_file = {}
    for *file, findings in recordings:
        findings_by_file.setdefault(tuple(file), []).append(findings)
    continued = {continues for *_file, continues in findings_by_file}
    with closing(open_for_writing(folder / DATABASE_NAME, lambda: False)) as connection, connection:
        catalogue = Catalogue(connection, PlaceTable(connection, folder, [str(archive / "any.wav")], archive))
        writer = ArchiveWriter(connection, catalogue, separate_files=False)
        for (path, start_time, duration_s, recorder, continues), findings in findings_by_file.items():
            rate_hz = 8000
            frames = round(duration_s * rate_hz)
            checksum = file_checksum(archive / path)
            if checksum:
                header = soundfile.info(archive / path)
                rate_hz = header.samplerate
                frames = header.frames
            seen = SeenRecording(
                path=archive / path,
                checksum=checksum or hashlib.sha256(ascii((path, recorder)).encode()).hexdigest(),
                rate_hz=rate_hz,
                frames=frames,
                recorder=recorder,
                clock=RecordingClock(start_time.replace(tzinfo=None), start_time.tzinfo)
                if start_time
                else RecordingClock(),
                stated_time=start_time,
            )
            writer.put(ReplayedRecording(seen, 1, findings, continues is not None, str(path) in continued))
        connection.execute("UPDATE places SET timezone = NULL")  # The times say nothing of the local zone.
    return folder
