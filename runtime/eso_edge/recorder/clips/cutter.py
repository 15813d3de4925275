"""Cut clips out of a stretch of audio, straight onto the card, so that a long one takes no memory."""

from collections import deque
from dataclasses import dataclass

from eso_edge.errors import describe
from eso_edge.recorder.capture.pcm import Samples
from eso_edge.recorder.clips.folder import ClipFolder
from eso_edge.recorder.clips.retention import ClipContent
from eso_edge.recorder.clips.writing import append_samples, complete_clip, discard_clip, fits_flac
from eso_edge.recorder.config.file import ClipsConfig
from eso_edge.recorder.log import log

_MAX_HISTORY_S = 180
_MAX_CLIP_BYTES = 2**31
_NO_ROOM = "the card is below keep_free_mb, or budget_mb is too small for more than each day's best clip"


@dataclass
class OpenClip:
    """A clip that is being written. Frames count from the start of the stretch."""

    name: str
    content: ClipContent
    first_frame: int
    next_frame: int
    stop_frame: int
    written_bytes: int = 0


@dataclass(frozen=True, slots=True)
class _HeldBlock:
    """Samples that a clip may still need."""

    first_frame: int
    samples: Samples

    @property
    def stop_frame(self) -> int:
        return self.first_frame + len(self.samples)


class ClipCutter:
    """Holds the latest audio, and writes the clips that are open. Times count from the stretch's start.

    `delay_s` is how long after its start a clip can be asked for.
    """

    def __init__(self, folder: ClipFolder, settings: ClipsConfig, delay_s: float) -> None:
        self.folder = folder
        self._settings = settings
        self._history_s = min(_MAX_HISTORY_S, settings.before_s + delay_s) if folder.budget_bytes else 0
        self._history: deque[_HeldBlock] = deque()
        self._open_clips: list[OpenClip] = []
        self._rate_hz = 0
        self._frames = 0
        self.error: str | None = None
        """Why the last clip could not be kept."""

    def begin(self, rate_hz: int) -> None:
        self._rate_hz = rate_hz
        self._frames = 0

    def push(self, samples: Samples) -> None:
        self._history.append(_HeldBlock(self._frames, samples))
        self._frames += len(samples)

    def open(self, start_s: float, title: str, content: ClipContent) -> OpenClip | None:
        """Begin a clip of what starts at `start_s`. None if clips are turned off."""
        if not self.folder.budget_bytes:
            return None
        oldest = self._history[0]
        channels = oldest.samples.shape[1]
        first_frame = max(oldest.first_frame, round((start_s - self._settings.before_s) * self._rate_hz))
        # One long bout must not push out every other clip.
        max_bytes = min(_MAX_CLIP_BYTES, self.folder.budget_bytes / 2)
        max_frames = min(
            self._settings.longest_s * self._rate_hz, max_bytes / (channels * oldest.samples.itemsize)
        )
        is_flac = self._settings.format == "flac" and fits_flac(self._rate_hz, channels)
        first_utc = content.start_utc - start_s + first_frame / self._rate_hz
        clip = OpenClip(
            name=self.folder.next_name(first_utc, title, ".flac" if is_flac else ".wav"),
            content=content,
            first_frame=first_frame,
            next_frame=first_frame,
            stop_frame=first_frame + int(max_frames),
        )
        self._open_clips.append(clip)
        return clip

    def describe(self, clip: OpenClip, content: ClipContent) -> None:
        """A bout's score can rise, also after its clip has reached its longest."""
        clip.content = content
        self.folder.describe(clip.name, content)

    def close(self, clip: OpenClip, end_s: float) -> None:
        """What the clip is of has ended. `write` completes it once the audio after that has come."""
        clip.stop_frame = min(clip.stop_frame, round((end_s + self._settings.after_s) * self._rate_hz))

    def write(self) -> None:
        """Bring the files up to the latest audio, and forget the audio that no clip can need."""
        for clip in list(self._open_clips):
            self._write_clip(clip)
        oldest_needed_frame = self._frames - self._history_s * self._rate_hz
        while len(self._history) > 1 and self._history[0].stop_frame <= oldest_needed_frame:
            self._history.popleft()

    def end(self) -> None:
        """The stretch has ended: complete every clip, as far as it has got."""
        for clip in self._open_clips:
            clip.stop_frame = min(clip.stop_frame, self._frames)
        self.write()
        self._history.clear()

    def _write_clip(self, clip: OpenClip) -> None:
        path = self.folder.path / clip.name
        blocks = [
            held.samples[max(0, clip.next_frame - held.first_frame) : clip.stop_frame - held.first_frame]
            for held in self._history
            if clip.next_frame < held.stop_frame and held.first_frame < clip.stop_frame
        ]
        size_bytes = sum(samples.nbytes for samples in blocks)
        unfinished_bytes = sum(each.written_bytes for each in self._open_clips)
        try:
            if blocks:
                if not self.folder.make_room(unfinished_bytes, size_bytes):
                    raise OSError(_NO_ROOM)
                append_samples(path, blocks, self._rate_hz, is_first=not clip.written_bytes)
                clip.written_bytes += size_bytes
                clip.next_frame = min(self._frames, clip.stop_frame)
            if clip.next_frame < clip.stop_frame:
                return
            complete_clip(path)
            self.folder.add(clip.name, clip.content)
            self.error = None
        except (OSError, ValueError) as error:
            discard_clip(path)
            if not self.error:
                log(f"clips are not being kept: {describe(error)}")
            self.error = describe(error)
        self._open_clips.remove(clip)
