"""Say which of a million bouts still have their clips, without looking for each."""

import os
from functools import cache, lru_cache

from eso_edge.store.card.clips import CLIP_NAME
from eso_edge.store.records import Place

# Bouts come in the order of time, so each recorder needs one folder of clips at a time.
_LISTED_CLIP_FOLDERS = 256
_NUMBERED_FOLDER = slice(len("000000"))


class ClipListings:
    """Lists a folder of clips once, in place of a thousand looks, most of them for deleted clips."""

    def __init__(self) -> None:
        self.folder_of = cache(_audio_folder)
        """A place's folder of audio as text, with a separator at its end."""
        self._clips_in = lru_cache(_LISTED_CLIP_FOLDERS)(_clips_in)

    def has(self, folder: str, clip: str) -> bool:
        return clip in self._clips_in(folder, clip[_NUMBERED_FOLDER])


def _audio_folder(place: Place) -> str:
    return f"{place.audio_folder}{os.sep}"


def _clips_in(clips_folder: str, numbered_folder: str) -> set[str]:
    try:
        names = os.listdir(clips_folder + numbered_folder)  # noqa: PTH208 (no Path is made)
    except (OSError, ValueError):
        return set()
    return set(filter(CLIP_NAME.fullmatch, (f"{numbered_folder}/{name}" for name in names)))
