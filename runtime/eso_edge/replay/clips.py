"""Cut each bout's audio out of its recording, or that of a random sample of bouts."""

import random
from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Any, TextIO

import numpy as np
import soundfile
from numpy.typing import NDArray

from eso_edge.audio.joined import JoinedAudio
from eso_edge.errors import EsoEdgeError
from eso_edge.files.results import OutputGuard
from eso_edge.files.tables import table_writer
from eso_edge.formats.rows import COLUMNS, Detection, Source, row
from eso_edge.replay.bouts import RecordingResult
from eso_edge.replay.recording import RecordingHeader

_BLOCK_FRAMES = 1 << 16
_MAX_WAV_BYTES = 0xFFFF_0000
_MAX_SAMPLE_BYTES = 4


@dataclass(frozen=True)
class ClipOptions:
    """What the user asked of `--clips`."""

    folder: Path
    margin_s: float
    sample_size: int | None


@dataclass(eq=False)
class _FileClips:
    """The bouts that start in one file, and the files of its series that their clips reach into."""

    header: RecordingHeader
    source: Source
    detections: list[Detection]
    files: list[RecordingHeader]
    needed_frames: float
    """How far into the series the clips reach."""


@dataclass(frozen=True)
class _SampledClip:
    """A bout that is in the random sample so far."""

    number: int
    """Its place among all bouts."""
    file_clips: _FileClips
    detection: Detection


class ClipWriter:
    """Writes the clips, and an index of them to `index`. The same run gives the same sample.

    `stem_of` gives the start of the names of a recording's clips, below the folder.
    """

    def __init__(
        self, options: ClipOptions, index: TextIO, stem_of: Callable[[str], Path], guard: OutputGuard
    ) -> None:
        self.errors: list[str] = []
        self.written = 0
        self._options = options
        self._stem_of = stem_of
        self._guard = guard
        self._write_row = table_writer(index, ["clip", *COLUMNS])
        # The files of this series that a margin can reach back into, and the clips that need files to come.
        self._recent_files: deque[RecordingHeader] = deque()
        self._waiting: deque[_FileClips] = deque()
        self._random = random.Random(0)
        self._sample: list[_SampledClip] = []
        self._bouts_seen = 0

    def add(self, result: RecordingResult) -> None:
        header = result.header
        margin_frames = self._options.margin_s * header.rate_hz
        while self._recent_files and self._recent_files[0].end_frames <= header.offset_frames - margin_frames:
            self._recent_files.popleft()
        self._recent_files.append(header)
        for file_clips in self._waiting:
            file_clips.files.append(header)
        if detections := result.detections():
            last_end_s = max(detection.bout.end_s for detection in detections)
            file_clips = _FileClips(
                header=header,
                source=result.source,
                detections=detections,
                files=list(self._recent_files),
                needed_frames=header.offset_frames + last_end_s * header.rate_hz + margin_frames,
            )
            self._waiting.append(file_clips)

        while self._waiting and (header.ends_series or self._waiting[0].needed_frames <= header.end_frames):
            self._cut_or_sample(self._waiting.popleft())
        if header.ends_series:
            self._recent_files.clear()

    def finish(self) -> None:
        """Cut the sample, which is known only after the last bout."""
        self._sample.sort(key=lambda clip: clip.number)
        for file_clips, clips in groupby(self._sample, key=lambda clip: clip.file_clips):
            self._cut(file_clips, [clip.detection for clip in clips])

    def _cut_or_sample(self, file_clips: _FileClips) -> None:
        sample_size = self._options.sample_size
        if sample_size is None:
            self._cut(file_clips, file_clips.detections)
            return
        # Reservoir sampling: each bout is as likely to stay.
        for detection in file_clips.detections:
            self._bouts_seen += 1
            clip = _SampledClip(self._bouts_seen, file_clips, detection)
            if len(self._sample) < sample_size:
                self._sample.append(clip)
            elif (place := self._random.randrange(self._bouts_seen)) < sample_size:
                self._sample[place] = clip

    def _cut(self, file_clips: _FileClips, detections: Iterable[Detection]) -> None:
        header = file_clips.header
        source = file_clips.source
        if header.stream or source.path is None or not source.path.is_file():
            self.errors.append(f"{source.file}: is not a file that can be read again, so it has no clips")
            return
        guard = self._guard.about(header.as_input())
        files = [file.as_joined_file() for file in file_clips.files]
        try:
            with JoinedAudio(files, header.audio_format, source.channel) as audio:
                for detection in detections:
                    path = self._clip_path(source, detection)
                    with guard.path(path) as partial:
                        _write_clip(audio, self._clip_frames(file_clips, detection), partial, path)
                        _raise_if_unreadable(audio, file_clips)
                    clip_name = path.relative_to(self._options.folder).as_posix()
                    self._write_row([clip_name, *row(source, detection, COLUMNS).values()])
                    self.written += 1
        except EsoEdgeError as error:
            self.errors.append(str(error))

    def _clip_path(self, source: Source, detection: Detection) -> Path:
        bout = detection.bout
        suffix = f"_{int(bout.start_s):06}-{int(bout.end_s):06}s_{detection.model}.wav"
        return self._options.folder / f"{self._stem_of(source.file)}{suffix}"

    def _clip_frames(self, file_clips: _FileClips, detection: Detection) -> range:
        """In the series. It may reach past the end, where reading stops."""
        header = file_clips.header
        margin_s = self._options.margin_s
        start = header.offset_frames + round((detection.bout.start_s - margin_s) * header.rate_hz)
        stop = header.offset_frames + round((detection.bout.end_s + margin_s) * header.rate_hz)
        return range(max(file_clips.files[0].offset_frames, start), stop)


def _raise_if_unreadable(audio: JoinedAudio, file_clips: _FileClips) -> None:
    """Damage has been reported already, and the clip keeps what is sound. A file that has gone has not."""
    for header, outcome in zip(file_clips.files, audio.outcomes, strict=True):
        if outcome.error and not header.error:
            raise EsoEdgeError(outcome.error)


def _write_clip(audio: JoinedAudio, frames: range, partial: Path, path: Path) -> None:
    is_large = len(frames) * audio.channels * _MAX_SAMPLE_BYTES >= _MAX_WAV_BYTES
    try:
        with (
            partial.open("wb") as file,
            soundfile.SoundFile(
                file.fileno(),
                mode="w",
                samplerate=audio.rate_hz,
                channels=audio.channels,
                subtype=_subtype(audio.bits),
                format="RF64" if is_large else "WAV",
                closefd=False,
            ) as clip,
        ):
            for block in audio.blocks(_BLOCK_FRAMES, frames.start, frames.stop):
                clip.write(_writable(block))
    except soundfile.LibsndfileError as error:
        raise OSError(f"{path}: cannot be written; is the disk full?") from error


def _subtype(bits: int | None) -> str:
    """Never floats: such WAVs are stamped with the time, so a second run would not give the same bytes."""
    if bits == 32:
        return "PCM_32"
    if bits is not None and bits <= 16:
        return "PCM_16"
    return "PCM_24"


def _writable(block: NDArray[Any]) -> NDArray[Any]:
    if block.dtype == np.int8:
        block = block.astype(np.int16) << 8
    finite: NDArray[Any] = np.nan_to_num(block)
    return finite
