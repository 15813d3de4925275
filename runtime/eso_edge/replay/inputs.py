"""Decide which of the files under the user's paths get scored, and say what is left out."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from eso_edge.audio.converted_copies import find_converted_copies
from eso_edge.audio.duplicates import find_duplicates, is_own_clip
from eso_edge.audio.reader import STANDARD_INPUT
from eso_edge.audio.search import AudioSearch
from eso_edge.console import counted, say, some_of
from eso_edge.errors import EsoEdgeError


@dataclass(frozen=True)
class Inputs:
    """The files of one run."""

    names: list[str]
    """The recordings to score, in order."""
    present: list[str]
    """Every recording that is there, with its links and copies: what the results are about."""
    missing: list[str] = field(default_factory=list)
    """The user's paths that do not exist. They are among `names`, so that they are reported as failed."""
    skipped: dict[str, str] = field(default_factory=dict)
    """What cannot be read as it is, each with the cause and the remedy."""
    repeats: int = 0
    """How many links, copies and clips were left out."""


def find_inputs(paths: Sequence[str], clips_folder: Path | None) -> Inputs:
    """Search the paths, but not the folder to which this run writes its clips."""
    search = AudioSearch(leave_out=[clips_folder] if clips_folder else [])
    found = list(search.walk(paths))
    if not found and not search.skipped:
        raise EsoEdgeError(f"{some_of(paths)}: found no WAV, FLAC, MP3 or Ogg files")
    missing = [str(Path(path)) for path in paths if path != STANDARD_INPUT and not _exists(path)]
    recordings = _without_clips(found)
    names = _without_duplicates(recordings)
    return Inputs(
        names=names,
        present=_without(recordings, set(missing)),
        missing=missing,
        skipped=dict(sorted(search.skipped.items())),
        repeats=len(found) - len(names),
    )


def _exists(path: str) -> bool:
    try:
        Path(path).stat()
    except (OSError, ValueError):
        return False
    return True


def _without_clips(names: list[str]) -> list[str]:
    clips = [name for name in names if is_own_clip(name)]
    # With nothing else to score, the user must mean the clips.
    if not clips or len(clips) == len(names):
        return names
    say(
        f"skipped {counted(len(clips), 'clip')} that eso-edge cut from other audio; "
        f"to score clips, replay them on their own: {some_of(clips)}"
    )
    return _without(names, set(clips))


def _without_duplicates(names: list[str]) -> list[str]:
    originals = find_duplicates(names)
    originals |= find_converted_copies(_without(names, set(originals)))
    if originals:
        pairs = (f"{name} (the same as {originals[name]})" for name in names if name in originals)
        say(f"skipped {counted(len(originals), 'duplicate')}, so that nothing counts twice: {some_of(pairs)}")
    return _without(names, set(originals))


def _without(names: list[str], left_out: set[str]) -> list[str]:
    """The same list if nothing is left out, since it can be long."""
    if not left_out:
        return names
    return [name for name in names if name not in left_out]
