"""Step 1 of a replay: find the files under the user's paths, and keep one for each recording."""

import math
import os
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime, timezone
from pathlib import Path

from eso_edge.audio.identity import sample_checksum, start_times_differ, whole_checksum
from eso_edge.audio.origin import ClockOptions, read_origin
from eso_edge.audio.reader import STANDARD_INPUT, AudioFile
from eso_edge.audio.search import AudioSearch
from eso_edge.console import counted, say, some_of
from eso_edge.errors import EsoEdgeError

_CLIP_NAME = re.compile(
    r"""
    (?: _\d{6,}-\d{6,}s_\w+-[0-9a-f]{8}-[^/\\]+   # From `replay --clips`: the seconds and the model.
    |   \d{9}_\d{8}_\d{6}Z_[^/\\]*_[0-9a-f]{16}     # From `listen`: a number, the time, the label and the ID.
    ) \.(?:wav|flac)$
    """,
    re.VERBOSE,
)


@dataclass(frozen=True)
class Inputs:
    """The files of one run."""

    names: list[str]
    """The recordings to score, in order."""
    present: list[str]
    """Every recording that is there, with its links and copies: what the results are about."""
    checksums: Mapping[str, str]
    """The checksum of each of `names` that has one. A pipe has none, nor has an unreadable file."""
    missing: list[str] = field(default_factory=list)
    """The user's paths that do not exist. They are among `names`, so that they are reported as failed."""
    skipped: dict[str, str] = field(default_factory=dict)
    """What cannot be read as it is, each with the cause and the remedy."""
    repeats: int = 0
    """How many links, copies and clips were left out."""


@dataclass(frozen=True, slots=True)
class _File:
    """What tells one file's recording from another's."""

    name: str
    checksum: str
    stated_time: datetime | None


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
    missing = [str(Path(path)) for path in paths if path != STANDARD_INPUT and not os.path.exists(path)]  # noqa: PTH110 (it never raises)
    recordings = _without_clips(found)
    files = list(_identify(recordings, clock)) if needs_checksums or len(recordings) > 1 else []
    originals = _find_copies(files)
    if originals:
        pairs = (f"{name} (the same as {originals[name]})" for name in recordings if name in originals)
        say(f"skipped {counted(len(originals), 'duplicate')}, so that nothing counts twice: {some_of(pairs)}")
    names = _without(recordings, set(originals))
    return Inputs(
        names=names,
        present=_without(recordings, set(missing)),
        checksums={file.name: file.checksum for file in files if file.name not in originals},
        missing=missing,
        skipped=dict(sorted(search.skipped.items())),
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
    return _without(names, set(clips))


def _without(names: list[str], left_out: set[str]) -> list[str]:
    """The same list if nothing is left out, since it can be long."""
    if not left_out:
        return names
    return [name for name in names if name not in left_out]


def _identify(names: Iterable[str], clock: ClockOptions) -> Iterator[_File]:
    """What cannot be read is left out here, and is reported when it is scored."""
    for name in filter(is_file, names):
        with suppress(EsoEdgeError), AudioFile(name) as audio:
            checksum = sample_checksum(audio, audio.true_frames() or 0)
            yield _File(name, checksum, read_origin(name, audio.tags, clock).stated_time)


def _find_copies(files: Sequence[_File]) -> dict[str, str]:
    """For each file that holds the same recording as a preferred one, the name of that one."""
    files_per_folder = Counter(os.path.dirname(file.name) for file in files)  # noqa: PTH120 (no Path is made)

    def preference(file: _File) -> tuple[int, ...]:
        folder, file_name = os.path.split(file.name)
        return (
            file.stated_time is None,
            os.path.islink(file.name),  # noqa: PTH114 (no Path is made)
            not file_name.lower().endswith(".wav"),  # Converters drop the tags of a recorder's WAV.
            -files_per_folder[folder],
            len(file_name),
        )

    originals: dict[str, str] = {}
    for alike in _groups(files, key=lambda file: file.checksum):
        # A checksum covers only excerpts, but files are read throughout only where their times agree too.
        if any(_at_the_same_time(alike)):
            for same in _groups(alike, key=lambda file: whole_checksum(file.name) or file.name):
                originals.update(_at_the_same_time(sorted(same, key=preference)))
    return originals


def _groups(files: Sequence[_File], key: Callable[[_File], Hashable]) -> Iterable[list[_File]]:
    """The files that share their key with another."""
    first_files: dict[Hashable, _File] = {}
    groups: dict[str, list[_File]] = {}
    for file in files:
        first = first_files.setdefault(key(file), file)
        if first is not file:
            groups.setdefault(first.name, [first]).append(file)
    return groups.values()


def _at_the_same_time(files: Sequence[_File]) -> Iterator[tuple[str, str]]:
    """The name of each file whose start time does not differ from that of an earlier one, with that name."""
    first = files[0]
    kept_by_second: defaultdict[int, list[_File]] = defaultdict(list)
    for file in files:
        seconds = _seconds_of(file.stated_time)
        candidates = [] if file is first else [first]
        for second in seconds:
            for nearby in (second, second - 1, second + 1):
                candidates += kept_by_second.get(nearby, ())
        for other in candidates:
            if not start_times_differ(file.stated_time, other.stated_time):
                yield file.name, other.name
                break
        else:
            for second in seconds:
                kept_by_second[second].append(file)


def _seconds_of(time: datetime | None) -> set[int]:
    """The clock's reading, and the moment if the zone is known, in whole seconds since 1970."""
    if time is None:
        return set()
    reading = time.replace(tzinfo=timezone.utc)
    return {math.floor(each.timestamp()) for each in (reading, time) if each.tzinfo}
