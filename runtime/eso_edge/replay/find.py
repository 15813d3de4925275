"""Step 1 of a replay: find the files under the user's paths, and keep one for each recording.

Files hold the same recording if they have the same samples, and start times that do not differ.
An MP3 or Ogg copy has other samples, and `lossy_copies` finds those.
"""

import math
import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime, timezone
from functools import cached_property
from itertools import compress, filterfalse
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from eso_edge.audio.identity import (
    SAME_START_TOLERANCE_S,
    sample_checksum,
    start_times_differ,
    whole_checksum,
)
from eso_edge.audio.origin import ClockOptions, RecorderClocks, read_origin
from eso_edge.audio.reader import STANDARD_INPUT, AudioFile
from eso_edge.audio.search import AudioSearch
from eso_edge.console import counted, say, some_of
from eso_edge.errors import EsoEdgeError
from eso_edge.files.results import Input
from eso_edge.replay.lossy_copies import find_lossy_copies
from eso_edge.replay.recording import RecordingHeader, ScoredRecording, read_header, unreadable_header

_CLIP_NAME = re.compile(
    r"""
    (?: _\d{6,}-\d{6,}s_\w+-[0-9a-f]{8}-[^/\\]+   # From `replay --clips`: the seconds and the model.
    |   \d{9}_\d{8}_\d{6}Z_[^/\\]*_[0-9a-f]{16}     # From `listen`: a number, the time, the label and the ID.
    ) \.(?:wav|flac)$
    """,
    re.VERBOSE,
)

# What is kept of each file lies in arrays, since an archive can have a million.
IDENTITY = np.dtype([("checksum", "S24"), ("frames", "i8"), ("rate_hz", "i8")])
"""The checksum is empty, and the numbers are 0, where they are not known."""
_IDENTITY_AND_START = np.dtype([("identity", IDENTITY), ("reading_s", "f8"), ("moment_s", "f8")])
_UNKNOWN = (("", 0, 0), math.nan, math.nan)


@dataclass(frozen=True, kw_only=True)
class Inputs:
    """The files of one run."""

    paths: Sequence[str]
    """What the user named."""
    names: list[str]
    """The recordings to score, in order."""
    identities: NDArray[np.void]
    """An `IDENTITY` for each name."""
    clocks: RecorderClocks
    missing: list[str] = field(default_factory=list)
    """The user's paths that do not exist. They are among `names`, so that they are reported as failed."""
    skipped: list[ScoredRecording] = field(default_factory=list)
    """What cannot be read as it is. Each one's error has the cause and the remedy."""
    repeats: int = 0
    """How many links, copies and clips were left out."""

    def recordings(self) -> Iterator[tuple[str, str, int]]:
        """The name, the checksum and the frames of each."""
        for index, name in enumerate(self.names):
            checksum, frames, _ = self.identities[index].item()
            yield name, checksum.decode(), frames

    @cached_property
    def checksums(self) -> dict[str, str]:
        """By name. A pipe has none, nor has an unreadable file."""
        return {name: checksum for name, checksum, _ in self.recordings() if checksum}

    def headers(self, channel: int | None) -> Iterator[RecordingHeader]:
        for name, checksum, frames in self.recordings():
            header = read_header(name, channel, self.clocks.options, known_frames=frames)
            header.origin = self.clocks.corrected(name, header.origin)
            header.checksum = checksum
            yield header

    def what_results_are_about(self, min_duration_s: int = 0) -> Iterator[Input]:
        """Not the missing or unreadable files, so that results can be replaced once those are mended."""
        missing = set(self.missing)
        is_long_enough = self.identities["frames"] >= self.identities["rate_hz"] * min_duration_s
        for name, checksum, frames in compress(self.recordings(), is_long_enough):
            if checksum or not (name in missing or is_file(name)):
                yield Input(name, checksum, frames)


def find_inputs(
    paths: Sequence[str], clock: ClockOptions, *, leave_out: Path | None, needs_checksums: bool
) -> Inputs:
    """Search the paths, but not the folder `leave_out`, and say what is skipped.

    A single file cannot be a copy, so it gets a checksum only if the run `needs_checksums`.
    """
    search = AudioSearch(leave_out=[leave_out] if leave_out else [])
    found = list(search.walk(paths))
    if not found and not search.skipped:
        raise EsoEdgeError(f"{some_of(paths)}: found no WAV, FLAC, MP3 or Ogg files")
    names = _without_clips(found)

    clocks = RecorderClocks(clock)
    with_checksums = needs_checksums or len(names) > 1
    facts = np.fromiter(
        (_identity_and_start(name, clocks, with_checksums) for name in names), _IDENTITY_AND_START, len(names)
    )
    if notice := clocks.notice():
        say(notice)
    if originals := _find_copies(names, facts, clock) | find_lossy_copies(names):
        pairs = (f"{name} (the same as {originals[name]})" for name in names if name in originals)
        say(f"skipped {counted(len(originals), 'duplicate')}, so that nothing counts twice: {some_of(pairs)}")
        facts = facts[[name not in originals for name in names]]
        names = [name for name in names if name not in originals]

    named_paths = [path for path in paths if path != STANDARD_INPUT]
    return Inputs(
        paths=paths,
        names=names,
        identities=facts["identity"].copy(),
        clocks=clocks,
        missing=[str(Path(path)) for path in filterfalse(os.path.exists, named_paths)],
        skipped=[
            ScoredRecording(unreadable_header(name, f"{name}: {advice}", clock, is_skipped=True))
            for name, advice in sorted(search.skipped.items())
        ],
        repeats=len(found) - len(names),
    )


def is_file(name: str) -> bool:
    """False for a pipe too, which can be read only once, and whose opening can block."""
    return name != STANDARD_INPUT and os.path.isfile(name)  # noqa: PTH113 (it never raises)


def _without_clips(names: list[str]) -> list[str]:
    clips = [name for name in names if _CLIP_NAME.search(name)]
    # With nothing else to score, the user must mean the clips.
    if not clips or len(clips) == len(names):
        return names
    say(
        f"skipped {counted(len(clips), 'clip')} that eso-edge cut from other audio; "
        f"to score clips, replay them on their own: {some_of(clips)}"
    )
    return list(filterfalse(_CLIP_NAME.search, names))


def _identity_and_start(
    name: str, clocks: RecorderClocks, with_checksum: bool
) -> tuple[tuple[str, int, int], float, float]:
    """What cannot be read stays unknown here, and is reported when it is scored."""
    if not is_file(name):
        return _UNKNOWN
    try:
        with AudioFile(name) as audio:
            frames = audio.true_frames() or 0
            checksum = sample_checksum(audio, frames) if with_checksum else ""
    except EsoEdgeError:
        return _UNKNOWN
    origin = read_origin(name, audio.tags, clocks.options)
    clocks.note(name, origin)
    return (checksum, frames, audio.rate_hz), *_reading_and_moment_s(origin.stated_time)


def _reading_and_moment_s(time: datetime | None) -> tuple[float, float]:
    """The clock's reading, and the moment, in seconds since 1970. Without a zone they are the same."""
    if time is None:
        return math.nan, math.nan
    reading_s = time.replace(tzinfo=timezone.utc).timestamp()
    return reading_s, time.timestamp() if time.tzinfo else reading_s


def _find_copies(names: Sequence[str], facts: NDArray[np.void], clock: ClockOptions) -> dict[str, str]:
    """For each file that holds the same recording as a preferred one, the name of that one."""
    suspects = list(_suspected_copies(facts))
    files_per_folder = Counter(map(os.path.dirname, names if suspects else ()))
    # A folder of favourites has nothing but copies, where a site has recordings of its own too.
    copies_per_folder = Counter(os.path.dirname(names[index]) for indices in suspects for index in indices)  # noqa: PTH120

    def preference(name: str, stated_time: datetime | None) -> tuple[int, ...]:
        folder, file_name = os.path.split(name)
        return (
            stated_time is None,
            os.path.islink(name),  # noqa: PTH114 (no Path is made)
            not file_name.lower().endswith(".wav"),  # Converters drop the tags of a recorder's WAV.
            files_per_folder[folder] == copies_per_folder[folder],
            -files_per_folder[folder],
            len(file_name),
        )

    originals: dict[str, str] = {}
    for indices in suspects:
        # A checksum covers only excerpts, which an edited copy may share.
        with_same_samples: defaultdict[str, list[tuple[str, datetime | None]]] = defaultdict(list)
        for index in indices:
            name = names[index]
            with suppress(EsoEdgeError), AudioFile(name) as audio:
                stated_time = read_origin(name, audio.tags, clock).stated_time
                with_same_samples[whole_checksum(name) or name].append((name, stated_time))
        for files in with_same_samples.values():
            originals.update(_at_the_same_time(sorted(files, key=lambda file: preference(*file))))
    return originals


def _suspected_copies(facts: NDArray[np.void]) -> Iterator[list[int]]:
    """The indices of all files with one checksum, wherever two of them may have the same start time."""
    checksums = facts["identity"]["checksum"]
    suspected = set()
    for times_s in (facts["reading_s"], facts["moment_s"]):
        order = np.lexsort((times_s, checksums))
        in_order = checksums[order]
        differ_in_time = np.diff(times_s[order]) >= SAME_START_TOLERANCE_S  # Not where one is unknown.
        suspected.update(in_order[1:][(in_order[1:] == in_order[:-1]) & ~differ_in_time])
    for checksum in suspected - {b""}:
        first = np.searchsorted(in_order, checksum, side="left")
        stop = np.searchsorted(in_order, checksum, side="right")
        yield sorted(order[first:stop].tolist())


def _at_the_same_time(files: Sequence[tuple[str, datetime | None]]) -> Iterator[tuple[str, str]]:
    """The name of each file whose start time does not differ from an earlier one's, with that one's name.

    Files without a time must come last.
    """
    first_name, _ = files[0]
    kept_by_second: defaultdict[int, list[tuple[str, datetime]]] = defaultdict(list)
    for name, time in files:
        if time is None:
            if name != first_name:
                yield name, first_name
            continue
        seconds = set(map(math.floor, _reading_and_moment_s(time)))
        nearby = [
            kept
            for second in seconds
            for step in (0, -1, 1)
            for kept in kept_by_second.get(second + step, ())
        ]
        if same := [other for other, other_time in nearby if not start_times_differ(time, other_time)]:
            yield name, same[0]
            continue
        for second in seconds:
            kept_by_second[second].append((name, time))
