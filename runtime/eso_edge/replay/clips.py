"""Cut each bout's audio out of its recording, or that of a random sample of bouts."""

import random
from collections.abc import Iterable
from itertools import groupby
from pathlib import Path
from typing import TextIO

import numpy as np
import soundfile

from eso_edge.audio.reader import AudioFile, DamagedAudioError
from eso_edge.errors import EsoEdgeError
from eso_edge.files.guard import OutputGuard
from eso_edge.files.tables import table_writer
from eso_edge.formats.rows import COLUMNS, Detection, Source, row
from eso_edge.replay.findings import Finding
from eso_edge.replay.mirror import Mirror

_BLOCK_FRAMES = 1 << 16
_LARGEST_WAV_BYTES = 0xFFFF_0000


class ClipCutter:
    """Writes the clips, and an index of them to `index`. The same run gives the same sample."""

    def __init__(
        self,
        folder: Path,
        index: TextIO,
        mirror: Mirror,
        margin_s: float,
        sample_size: int | None,
        guard: OutputGuard,
    ) -> None:
        self._folder, self._mirror, self._margin_s = folder, mirror, margin_s
        self._sample_size, self._guard = sample_size, guard
        self._write_row = table_writer(index, ["clip", *COLUMNS])
        self._random = random.Random(0)
        self._sample: list[tuple[int, Source, Detection]] = []
        self._seen = 0
        self.errors: list[str] = []

    def add(self, finding: Finding) -> None:
        if self._sample_size is None:
            if finding.detections:
                self._cut(finding.source, finding.detections)
            return
        for detection in finding.detections:  # Reservoir sampling: each bout is as likely to stay.
            self._seen += 1
            if len(self._sample) < self._sample_size:
                self._sample.append((self._seen, finding.source, detection))
            elif (place := self._random.randrange(self._seen)) < self._sample_size:
                self._sample[place] = (self._seen, finding.source, detection)

    def finish(self) -> None:
        self._sample.sort(key=lambda entry: entry[0])
        for source, entries in groupby(self._sample, key=lambda entry: entry[1]):
            self._cut(source, (detection for _, _, detection in entries))

    def _cut(self, source: Source, detections: Iterable[Detection]) -> None:
        try:
            if not (source.path and source.path.is_file()):
                raise EsoEdgeError(f"{source.file}: is not a file that can be read again, so it has no clips")
            with AudioFile(source.file, source.channel) as audio:
                for detection in detections:
                    bout = detection.bout
                    suffix = f"_{bout.start_s:06.0f}-{bout.end_s:06.0f}s_{detection.model}.wav"
                    path = self._mirror.place(self._folder, source.file, suffix)
                    start = max(0, round((bout.start_s - self._margin_s) * audio.rate_hz))
                    stop = round(min(bout.end_s + self._margin_s, source.duration_s) * audio.rate_hz)
                    self._write(audio, start, stop, 1 if source.channel else audio.channels, path)
                    self._write_row(
                        [path.relative_to(self._folder).as_posix(), *row(source, detection, ()).values()]
                    )
        except EsoEdgeError as error:
            self.errors.append(str(error))

    def _write(self, audio: AudioFile, start: int, stop: int, channels: int, path: Path) -> None:
        # Float WAVs are stamped with the time, so a second run would not give the same bytes.
        subtype = "PCM_16" if audio.bits and audio.bits <= 16 else "PCM_32" if audio.bits == 32 else "PCM_24"
        container = "WAV" if (stop - start) * channels * 4 < _LARGEST_WAV_BYTES else "RF64"
        with (
            self._guard.path(path) as partial,
            partial.open("wb") as file,
        ):
            try:
                with soundfile.SoundFile(
                    file.fileno(), "w", audio.rate_hz, channels, subtype, format=container, closefd=False
                ) as clip:
                    for block in audio.blocks(_BLOCK_FRAMES, start, stop):
                        clip.write(
                            block.astype(np.int16) << 8 if block.dtype == np.int8 else np.nan_to_num(block)
                        )
            except DamagedAudioError:
                pass  # The recording has been reported; the clip keeps what is sound.
            except soundfile.LibsndfileError as error:
                raise OSError(f"{path}: cannot be written; is the disk full?") from error
