"""Cut a clip of each bout, straight onto the card, so that a long bout takes no memory."""

import time
from collections import deque
from contextlib import suppress
from dataclasses import dataclass

from eso_edge.errors import describe
from eso_edge.recorder.capture.pcm import Samples
from eso_edge.recorder.clips.folder import ClipFolder, complete, partial_of, wav_header
from eso_edge.recorder.config.file import Clips
from eso_edge.recorder.log import log

_LONGEST_HISTORY_S = 180
_MOST_WAV_BYTES = 2**31


@dataclass
class Clip:
    """Frames count from the start of the stretch of audio."""

    name: str
    first_frame: int
    next_frame: int
    stop_frame: int
    written_bytes: int = 0


class Clipper:
    """`delay_s` is how long after its start a bout can become known."""

    def __init__(self, shelf: ClipFolder, settings: Clips, delay_s: float) -> None:
        self._shelf, self._settings = shelf, settings
        self._history_s = min(_LONGEST_HISTORY_S, settings.before_s + delay_s) if settings.budget_mb else 0
        self._history: deque[tuple[int, Samples]] = deque()
        self._clips: list[Clip] = []
        self._rate_hz = self._frames = 0
        self.error: str | None = None

    def begin(self, rate_hz: int) -> None:
        self._rate_hz, self._frames = rate_hz, 0

    def hear(self, samples: Samples) -> None:
        self._history.append((self._frames, samples))
        self._frames += len(samples)

    def open(self, start_s: float, start_utc: float, title: str) -> Clip | None:
        settings, rate_hz = self._settings, self._rate_hz
        if not settings.budget_mb:
            return None
        held_frame, samples = self._history[0]
        first = max(held_frame, round((start_s - settings.before_s) * rate_hz))
        # One long bout must not push out every other clip.
        most_bytes = min(_MOST_WAV_BYTES, settings.budget_mb * 1e6 / 2)
        frames = int(min(settings.longest_s * rate_hz, most_bytes / (samples.itemsize * samples.shape[1])))
        stamp = time.strftime("%Y%m%d_%H%M%SZ", time.gmtime(start_utc - start_s + first / rate_hz))
        self._clips.append(Clip(self._shelf.next_name(f"{stamp}_{title}"), first, first, first + frames))
        return self._clips[-1]

    def close(self, clip: Clip, end_s: float) -> None:
        clip.stop_frame = min(clip.stop_frame, round((end_s + self._settings.after_s) * self._rate_hz))

    def write(self, is_end: bool = False) -> None:
        """Bring the files up to the latest audio. At the end of a stretch, finish them all."""
        for clip in list(self._clips):
            try:
                if not self._append(clip):
                    self._drop(clip, "the card is below its floor of free space, or the budget is too small")
                elif is_end or clip.next_frame >= clip.stop_frame:
                    complete(self._shelf.folder / clip.name)
                    self._forget(clip)
                    self._shelf.used_bytes += clip.written_bytes
                    self.error = None
            except OSError as error:
                self._drop(clip, describe(error))
        oldest_frame = self._frames - self._history_s * self._rate_hz
        while self._history and (is_end or (len(self._history) > 1 and self._history[1][0] <= oldest_frame)):
            self._history.popleft()

    def _append(self, clip: Clip) -> bool:
        parts = [
            samples[max(0, clip.next_frame - frame) : clip.stop_frame - frame].tobytes()
            for frame, samples in self._history
            if clip.next_frame < frame + len(samples) and frame < clip.stop_frame
        ]
        partial = partial_of(self._shelf.folder / clip.name)
        if not clip.written_bytes:
            samples = self._history[0][1]
            parts.insert(0, wav_header(self._rate_hz, samples.shape[1], samples.itemsize, 0))
        size = sum(map(len, parts))
        if not self._shelf.make_room(size):
            return False
        if not clip.written_bytes:
            partial.parent.mkdir(parents=True, exist_ok=True)
        with partial.open("rb+" if clip.written_bytes else "wb") as file:
            file.seek(clip.written_bytes)
            file.writelines(parts)
        clip.written_bytes += size
        self._shelf.unfinished_bytes += size
        clip.next_frame = min(self._frames, clip.stop_frame)
        return True

    def _forget(self, clip: Clip) -> None:
        self._clips.remove(clip)
        self._shelf.unfinished_bytes -= clip.written_bytes

    def _drop(self, clip: Clip, cause: str) -> None:
        self._forget(clip)
        with suppress(OSError):
            partial_of(self._shelf.folder / clip.name).unlink()
        if not self.error:
            log(f"clips are not being kept: {cause}")
        self.error = cause
