"""Clips sorted into folders, where a folder's name is the label of every clip in it."""

from collections.abc import Collection, Iterable
from pathlib import Path

from eso_edge.audio.reader import AudioFile
from eso_edge.errors import EsoEdgeError
from eso_edge_bench.annotations.box import Box, label_key

_BLOCK_FRAMES = 1 << 16

Folders = tuple[str, ...]
"""The names of the folders that a recording lies in, outermost first."""


class LabelFolders:
    """Tells which of a clip's folders names its label, as in `north/Presence` or `Presence/north`.

    A label folder is one named like a wanted label, and any other at the same depth.
    """

    def __init__(self, all_folders: Iterable[Folders], labels: Collection[str]) -> None:
        self._wanted = {label_key(label) for label in labels}
        distinct = set(all_folders)
        parents = {
            folders[:depth]
            for folders in distinct
            for depth, name in enumerate(folders)
            if label_key(name) in self._wanted
        }
        self._depths = {len(parent) for parent in parents}
        self._parents = parents

    def found_any(self) -> bool:
        """Whether some folder is named like a wanted label."""
        return bool(self._parents)

    def depth_in(self, folders: Folders) -> int | None:
        """The place of the label folder among these, or None for a clip that has not been sorted."""
        innermost_first = range(len(folders) - 1, -1, -1)
        for depth in innermost_first:
            if folders[:depth] in self._parents:
                return depth
        # A site where the species was never heard has no folder of that name.
        for depth in innermost_first:
            if depth in self._depths:
                return depth
        return None


def whole_clip_boxes(audio: Path, label: str) -> list[Box]:
    """One box over the whole clip. A clip that cannot be read gets none: whoever reads it next reports it."""
    try:
        with AudioFile(audio) as file:
            frames = file.frames
            if frames is None:
                frames = sum(len(block) for block in file.blocks(_BLOCK_FRAMES))
            duration_s = frames / file.rate_hz
    except EsoEdgeError:
        return []
    return [Box(start_s=0.0, end_s=duration_s, labels=(label,), whole_clip=True)]
