"""Find the files of an archive that hold audio which another of its files holds too."""

import filecmp
import os
import re
import stat
import zlib
from array import array
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from pathlib import Path

import numpy as np

from eso_edge.audio.name_times import time_in_name

_SAMPLE_BYTES = 4096
# What file managers add to the name of a copy.
_COPY_MARK = re.compile(r"(?:[-_ ]+copy(?: ?\d+)?| ?\((?:\d+|copy)\))+(?=\.\w+$)")
_CLIP_NAME = re.compile(
    r"""
    (?: _\d{6,}-\d{6,}s_\w+-[0-9a-f]{8}-[^/\\]+   # From `replay --clips`: the seconds and the model.
    |   \d{9}_\d{8}_\d{6}Z_[^/\\]*_[0-9a-f]{16}     # From `listen`: a number, the time, the label and the ID.
    ) \.(?:wav|flac)$
    """,
    re.VERBOSE,
)


def is_own_clip(name: str) -> bool:
    """Whether this is the name of a clip that eso-edge cut out of other audio."""
    return _CLIP_NAME.search(name) is not None


def find_duplicates(names: Sequence[str]) -> dict[str, str]:
    """For each link to a recording and each copy of one, the name under which it counts.

    A copy has the same bytes, and the same name or the same time in its name. Files whose names give
    different times are different recordings, even if both hold the same silence.
    """
    if len(names) < 2:
        return {}
    # Hashes in arrays, since an archive can have a million recordings.
    file_keys = array("q")
    copy_keys = array("q")
    for name in names:
        file_key, copy_key = _keys(name)
        file_keys.append(hash(file_key))
        copy_keys.append(hash(copy_key))

    rank = _ranking(names)
    originals: dict[str, str] = {}
    for keys in (file_keys, copy_keys):
        for indices in indices_of_equal_keys(keys):
            candidates = [names[index] for index in indices if names[index] not in originals]
            for alike in _with_equal_samples(candidates):
                originals.update(_duplicates_among(sorted(alike, key=rank)))
    return originals


def _keys(name: str) -> tuple[Hashable, Hashable]:
    """What a file shares with its links, and what it shares with its copies."""
    with suppress(OSError, ValueError):
        status = os.stat(name)  # noqa: PTH116 (no Path is made)
        if stat.S_ISREG(status.st_mode) and status.st_size:
            # Some file systems number no files.
            file_key = (status.st_dev, status.st_ino) if status.st_ino else name
            label = _named_time(name) or _COPY_MARK.sub("", _file_name(name).casefold())
            return file_key, (status.st_size, label)
    return name, name


def indices_of_equal_keys(keys: "array[int]") -> Iterator[list[int]]:
    """The indices of each key that occurs more than once."""
    values = np.frombuffer(keys, np.int64)
    order = np.argsort(values, kind="stable")
    values = values[order]
    group: list[int] = []
    for place in np.flatnonzero(values[1:] == values[:-1]):
        if group and group[-1] != order[place]:
            yield group
            group = []
        if not group:
            group.append(int(order[place]))
        group.append(int(order[place + 1]))
    if group:
        yield group


def _with_equal_samples(names: list[str]) -> list[list[str]]:
    """Group files by a few of their bytes, which tells the recordings of different sites apart quickly."""
    groups: dict[int, list[str]] = {}
    for name in names:
        with suppress(OSError), Path(name).open("rb", buffering=0) as file:
            file.seek(os.fstat(file.fileno()).st_size // 2)
            groups.setdefault(zlib.crc32(file.read(_SAMPLE_BYTES)), []).append(name)
    return [group for group in groups.values() if len(group) > 1]


def _duplicates_among(names: list[str]) -> Iterator[tuple[str, str]]:
    """Each name that repeats an earlier one, with that one."""
    distinct: dict[datetime | None, list[str]] = {}
    for name in names:
        time = _named_time(name)
        earlier = distinct.setdefault(time, [])
        candidates = earlier if time or name == names[0] else [names[0], *earlier]
        if original := next((other for other in candidates if _have_same_bytes(name, other)), None):
            yield name, original
        else:
            earlier.append(name)


def _have_same_bytes(name: str, other: str) -> bool:
    try:
        status = Path(name).stat()
        is_same_file = status.st_ino != 0 and os.path.samestat(status, Path(other).stat())
        return is_same_file or filecmp.cmp(name, other, shallow=False)
    except OSError:
        return False


def _ranking(names: Sequence[str]) -> Callable[[str], tuple[int, ...]]:
    """The order in which duplicates are preferred: dated, no link, in the fuller folder, plainly named."""
    files_per_folder: Counter[str] = Counter()

    def rank(name: str) -> tuple[int, ...]:
        if not files_per_folder:
            files_per_folder.update(map(os.path.dirname, names))
        return (
            _named_time(name) is None,
            Path(name).is_symlink(),
            -files_per_folder[os.path.dirname(name)],  # noqa: PTH120 (as counted above)
            len(_file_name(name)),
        )

    return rank


def _named_time(name: str) -> datetime | None:
    named = time_in_name(name)
    return named.time if named else None


def _file_name(name: str) -> str:
    return os.path.basename(name)  # noqa: PTH119 (no Path is made)
