"""Read a bout's audio, from its clip or from the recordings of its archive."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from eso_edge.audio.identity import holds_recording
from eso_edge.audio.reader import AudioFile, DamagedAudioError
from eso_edge.core.intake import mix_to_mono
from eso_edge.core.settings import Floats
from eso_edge.errors import EsoEdgeError
from eso_edge.store.clips import clip_length
from eso_edge.store.merge import NUMBERS_PER_FOLDER
from eso_edge.store.records import RecordingFile, StudyBout
from eso_edge.store.study import Study

_BLOCK_FRAMES = 1 << 16


class MissingAudioError(EsoEdgeError):
    """A bout's clip was deleted, or its recording is not where it was."""


@dataclass(frozen=True)
class BoutAudio:
    """A bout and its surroundings, as the one channel that the model heard."""

    samples: Floats
    rate_hz: int
    bout_start_s: float
    """Where the bout starts in the samples."""


def has_audio(bout: StudyBout) -> bool:
    """Whether its clip or recording is there. This does not open the file."""
    path = bout.path_text
    return path is not None and os.path.isfile(path)  # noqa: PTH113 (it never raises)


def length_of_clip(bout: StudyBout) -> tuple[float, int] | None:
    """The seconds and sample rate of a card's bout's clip. None if it is gone."""
    path = bout.path
    return clip_length(path.parent.parent, bout.file) if path else None


def read_bout_audio(bout: StudyBout, context_s: float = 2.0, max_s: float | None = None) -> BoutAudio:
    """The bout with `context_s` on each side, as far as there is audio, and no more than `max_s` in all."""
    start_s = bout.start_s - context_s
    stop_s = bout.start_s + bout.duration_s + context_s
    if max_s is not None:
        stop_s = min(stop_s, start_s + max_s)
    if bout.recording is None:
        return _read_clip(bout, start_s, stop_s)

    files, first_file_s = _recordings_around(bout, start_s, stop_s)
    start_s = max(start_s, first_file_s)
    rate_hz = files[0].rate_hz
    start = round((start_s - first_file_s) * rate_hz)
    stop = round((stop_s - first_file_s) * rate_hz)
    parts = []
    for file in files:
        parts.append(_read_mono(file.path, bout.channel, max(0, start), min(stop, file.frames)))
        start -= file.frames
        stop -= file.frames
    return BoutAudio(samples=np.concatenate(parts), rate_hz=rate_hz, bout_start_s=bout.start_s - start_s)


def _read_clip(bout: StudyBout, start_s: float, stop_s: float) -> BoutAudio:
    length = length_of_clip(bout)
    if length is None or bout.path is None:
        raise MissingAudioError(f"{bout.place.data_folder}: holds no clip of the bout {bout.id}")
    duration_s, rate_hz = length
    start_s = max(0, start_s)
    stop_s = min(stop_s, duration_s)
    samples = _read_mono(bout.path, None, round(start_s * rate_hz), round(stop_s * rate_hz))
    return BoutAudio(samples=samples, rate_hz=rate_hz, bout_start_s=bout.start_s - start_s)


def _recordings_around(
    bout: StudyBout, start_s: float, stop_s: float
) -> tuple[Sequence[RecordingFile], float]:
    """The joined files that the stretch lies in, and where the first starts, counted from the bout's own."""
    assert bout.recording is not None and bout.place.archive is not None
    with Study([bout.place.data_folder], archives=[bout.place.archive]) as study:
        own = study.recording(bout.recording % NUMBERS_PER_FOLDER)
        if own is None or not _is_unchanged(own):
            cause = "is another recording now" if own and own.path.exists() else "is not there"
            raise MissingAudioError(f"{bout.path}: {cause}; if the archive has moved, name it with --archive")
        files = [own]
        first_file_s = 0.0
        while (
            first_file_s > start_s and (file := study.recording(files[0].number, -1)) and _is_unchanged(file)
        ):
            files.insert(0, file)
            first_file_s -= file.duration_s
        end_s = own.duration_s
        while end_s < stop_s and (file := study.recording(files[-1].number, 1)) and _is_unchanged(file):
            files.append(file)
            end_s += file.duration_s
    return files, first_file_s


def _is_unchanged(file: RecordingFile) -> bool:
    """Another card may be mounted at the same place, with the same names. A file may also have grown."""
    return holds_recording(file.path, file.checksum, file.frames)


def _read_mono(path: Path, channel: int | None, start: int, stop: int) -> Floats:
    """Silence stands in for what is damaged."""
    samples = np.zeros(max(0, stop - start), np.float32)
    if len(samples) == 0:
        return samples
    done = 0
    try:
        with AudioFile(str(path), channel) as audio:
            for block in audio.blocks(_BLOCK_FRAMES, start, stop):
                mix_to_mono(block, samples[done : done + len(block)])
                done += len(block)
    except DamagedAudioError:
        pass
    except EsoEdgeError as error:
        raise MissingAudioError(str(error)) from error
    return np.nan_to_num(samples, copy=False, posinf=0, neginf=0)
