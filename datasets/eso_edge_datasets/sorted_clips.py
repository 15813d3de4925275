"""Clips sorted into folders, where a folder's name is the label of every clip in it."""

from collections.abc import Collection, Iterable
from pathlib import Path

from eso_edge.names import folded
from eso_edge_datasets.annotations.box import Box
from eso_edge_datasets.durations import duration_s
from eso_edge_datasets.folder_names import Folders


class LabelFolders:
    """Tells which of a clip's folders names its label, as in `north/Presence` or `Presence/north`.

    A label folder is one named like a wanted label, one beside it, or another at the same depth.
    """

    def __init__(self, all_folders: Iterable[Folders], labels: Collection[str]) -> None:
        wanted = {folded(label) for label in labels}
        self._parents = {
            folders[:depth]
            for folders in set(all_folders)
            for depth, name in enumerate(folders)
            if folded(name) in wanted
        }
        self._depths = {len(parent) for parent in self._parents}

    def found_any(self) -> bool:
        """Whether some folder is named like a wanted label."""
        return bool(self._parents)

    def depth_in(self, folders: Folders) -> int | None:
        """The place of the label folder among these, or None for a clip that has not been sorted."""
        innermost_first = list(reversed(range(len(folders))))
        for depth in innermost_first:
            if folders[:depth] in self._parents:
                return depth
        # A site where the species was never heard has no folder of that name.
        for depth in innermost_first:
            if depth in self._depths:
                return depth
        return None


def whole_clip_boxes(audio: Path, label: str) -> list[Box]:
    """One box over the whole clip, or none if the clip cannot be read."""
    length_s = duration_s(audio)
    if length_s is None:
        return []
    return [Box(start_s=0.0, end_s=length_s, labels=(label,), whole_clip=True)]
