"""Have the teacher hear the recordings of a tape, and keep its embeddings for the next training."""

import sqlite3
from collections.abc import Collection, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

import numpy as np

from eso_edge.backends.teacher import LoadedTeacher
from eso_edge.console import progress
from eso_edge.core.second_opinion import square_roots
from eso_edge.core.settings import Floats
from eso_edge.errors import EsoEdgeError
from eso_edge_train.examples import Source
from eso_edge_train.spectrograms import Indices, Spectrogram
from eso_edge_train.stretches import AnnotatedAudio
from eso_edge_train.time_budget import Deadline

_SCHEMA = """
CREATE TABLE IF NOT EXISTS embeddings (
    recording TEXT NOT NULL,
    channel INTEGER NOT NULL,  -- 0 for the mean of all
    start_s INTEGER NOT NULL,
    float16_values BLOB NOT NULL,
    UNIQUE (recording, channel, start_s)
)
"""
_WAIT_FOR_ANOTHER_TRAINING_S = 60


class CachedTeacher:
    """A teacher that hears each window once. A recording is known by its samples, wherever it lies."""

    def __init__(self, teacher: LoadedTeacher, cache_folder: Path) -> None:
        self.teacher = teacher
        self._path = cache_folder / f"teacher-{teacher.checksum}.sqlite"
        cache_folder.mkdir(parents=True, exist_ok=True)
        self._execute(_SCHEMA, [()])

    def embeddings(self, audio: AnnotatedAudio, starts_s: Sequence[int]) -> Floats:
        """As (windows, values). New ones are rounded as the kept ones are, so the cache changes no model."""
        key = (audio.checksum, audio.channel or 0)
        query = (
            "SELECT start_s, float16_values FROM embeddings "
            "WHERE recording = ? AND channel = ? AND start_s BETWEEN ? AND ?"
        )
        by_start = dict(self._execute(query, [(*key, min(starts_s), max(starts_s))]))
        if missing := [start_s for start_s in starts_s if start_s not in by_start]:
            heard = self.teacher.embed_file(audio.recording.audio, missing, audio.channel)
            new = dict(zip(missing, map(np.ndarray.tobytes, np.nan_to_num(heard.astype("<f2"))), strict=True))
            self._execute(
                "INSERT OR IGNORE INTO embeddings VALUES (?, ?, ?, ?)",
                [(*key, *each) for each in new.items()],
            )
            by_start |= new
        return np.array([np.frombuffer(by_start[start_s], "<f2") for start_s in starts_s], np.float32)

    def _execute(self, statement: str, rows: Sequence[tuple[object, ...]]) -> list[tuple[int, bytes]]:
        """Once for each row of parameters, in one transaction."""
        try:
            with (
                closing(sqlite3.connect(self._path, timeout=_WAIT_FOR_ANOTHER_TRAINING_S)) as database,
                database,
            ):
                return [found for row in rows for found in database.execute(statement, row)]
        except sqlite3.Error as error:
            raise EsoEdgeError(
                f"{self._path}: the cache cannot be used ({error}); delete it, or give another --cache"
            ) from error


@dataclass(frozen=True, kw_only=True)
class HeardWindows:
    """The teacher's windows on one tape."""

    source: Source
    steps: Indices
    """As (windows, steps of a window). Past the end of its recording, a window has the tape's dead step 0."""
    embeddings: Floats
    """Their `square_roots`."""

    def __len__(self) -> int:
        return len(self.steps)

    @property
    def middles(self) -> Indices:
        return self.steps[:, self.steps.shape[1] // 2]


def hear(
    teacher: CachedTeacher, source: Source, every_s: int, deadline: Deadline, damaged: Collection[str]
) -> HeardWindows:
    """Recordings get no windows once time has run out, or if their names are among the `damaged`."""
    tape = source.tape
    per_s = tape.features.steps_per_s
    window_s = teacher.teacher.window_s
    within_a_window = np.arange(window_s * per_s)
    steps = [np.empty((0, len(within_a_window)), np.intp)]
    embeddings = [np.empty((0, teacher.teacher.embedding_size), np.float32)]
    total_s = sum(len(each.live_seconds) for each in source.spectrograms)
    with progress(total_s, " s", "teacher") as advance:
        for recording, spectrogram in zip(source.recordings, source.spectrograms, strict=True):
            place = tape.places[recording]
            stretch = spectrogram.stretch
            for starts_s in _window_starts_s(spectrogram, window_s, every_s):
                if stretch.audio.recording.name in damaged or deadline.has_passed():
                    break
                in_recording_s = [stretch.seconds_heard.start + each for each in starts_s]
                embeddings.append(teacher.embeddings(stretch.audio, in_recording_s))
                on_tape = place.start + np.array(starts_s)[:, None] * per_s + within_a_window
                steps.append(np.where(on_tape < place.stop, on_tape, 0))
            advance(len(spectrogram.live_seconds))
    return HeardWindows(
        source=source, steps=np.concatenate(steps), embeddings=square_roots(np.concatenate(embeddings))
    )


def _window_starts_s(spectrogram: Spectrogram, window_s: int, every_s: int) -> list[list[int]]:
    """Those of the windows that hear live audio, a minute at a time. The last ends with the spectrogram."""
    live = spectrogram.live_seconds
    last_s = max(0, len(live) - window_s)
    starts_s = [each for each in [*range(0, last_s, every_s), last_s] if live[each : each + window_s].any()]
    return [list(in_a_minute) for _, in_a_minute in groupby(starts_s, lambda start_s: start_s // 60)]
