"""Find the recordings that a name in a list or a table, or an annotation file's own name, may stand for.

Recorders on one schedule give their files the same names, so a name alone does not identify a
recording. Its folders must agree too.
"""

import re
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath

from eso_edge.audio.search import AUDIO_SUFFIXES
from eso_edge.console import some_of
from eso_edge.errors import EsoEdgeError
from eso_edge.names import folded
from eso_edge_datasets.folder_names import Folders, site_folders, split_of_folders
from eso_edge_datasets.layout import Layout

_ANNOTATION_WORD = re.compile(r"[ _-](labels?|annotations?|selections?)$")


@dataclass(frozen=True, kw_only=True)
class WrittenName:
    """A recording's name as somebody wrote it, folded and taken apart."""

    folders: Folders
    stem: str
    ending: str = ""
    is_absolute: bool = False


def parse_name(text: str) -> WrittenName:
    """Take apart a path as any system writes it, with or without its folders and ending."""
    path = PureWindowsPath(folded(text))  # This class takes either kind of slash.
    folders = tuple(part for part in path.parts[:-1] if part not in (path.anchor, ".."))
    has_ending = path.suffix in AUDIO_SUFFIXES or path.suffix == ".svl"
    return WrittenName(
        folders=folders,
        stem=path.stem if has_ending else path.name,
        ending=path.suffix if has_ending else "",
        is_absolute=bool(path.anchor),
    )


class _Namesakes:
    """The recordings that share a stem, by their sites."""

    def __init__(self) -> None:
        self.at_site: dict[Folders, list[Path]] = defaultdict(list)
        self.within: dict[Folders, list[Path]] = defaultdict(list)
        """By every run of neighbouring folders in their site, and all of them by the empty run."""

    def add(self, audio: Path, site: Folders) -> None:
        self.at_site[site].append(audio)
        ends = range(len(site) + 1)
        for run in {site[first:last] for first in ends for last in ends}:
            self.within[run].append(audio)


class AudioIndex:
    """A dataset's recordings by name and folder. A look-up is as quick however many share a name."""

    def __init__(self, layout: Layout) -> None:
        self._folders = {audio: layout.folders_of(audio) for audio in layout.audio_files}
        sites = {folders: site_folders(folders) for folders in set(self._folders.values())}
        self._site_names = {name for site in sites.values() for name in site}
        self._by_stem: dict[str, _Namesakes] = defaultdict(_Namesakes)
        for audio, folders in self._folders.items():
            self._by_stem[folded(audio.stem)].add(audio, sites[folders])

    def has_site(self, audio: Path) -> bool:
        """Whether the recording lies in a folder that may name a site."""
        return bool(site_folders(self._folders[audio]))

    def is_site_here(self, folders: Folders) -> bool:
        """Whether the innermost of these folders that may name a site is one that holds recordings."""
        site = site_folders(folders)
        return bool(site) and site[-1] in self._site_names

    def in_any_folder(self, name: WrittenName) -> list[Path]:
        """The recordings of this name, wherever they are. The list must not be changed."""
        if name.stem not in self._by_stem:
            return []
        return self._by_stem[name.stem].within[()]

    def in_folders(self, name: WrittenName, folders: Folders) -> list[Path]:
        """The recordings of this name whose folders agree best with these. None is at another site."""
        if name.stem not in self._by_stem:
            return []
        namesakes = self._by_stem[name.stem]
        site = site_folders(folders)
        best_first = [namesakes.at_site.get(site, []), namesakes.within.get(site, [])]
        # The written folders may begin outside the dataset, as a path from another computer does.
        best_first += [namesakes.at_site.get(site[first:], []) for first in range(1, len(site))]
        if not self.is_site_here(folders):
            best_first.append(namesakes.at_site.get((), []))

        for candidates in best_first:
            found = [audio for audio in candidates if self._splits_agree(audio, folders)]
            if found:
                return self._closest(found, name, folders)
        return []

    def name_in(self, annotations: Path) -> WrittenName | None:
        """The name that an annotation file shares with some recording.

        `a.svl`, `a.wav.csv`, `a.Table.1.selections.txt` and `a_labels.txt` are all named for `a.wav`.
        """
        whole = folded(annotations.stem)
        # A dot before a digit is part of the name: `a.2.svl` is not about `a.wav`.
        cuts = [dot.start() for dot in re.finditer(r"\.(?!\d)", whole)]
        longest_first = [whole, _ANNOTATION_WORD.sub("", whole)]
        longest_first += [whole[:cut] for cut in reversed(cuts)]
        for text in longest_first:
            if text in self._by_stem:
                return WrittenName(folders=(), stem=text)
            if (name := parse_name(text)).stem in self._by_stem:
                return name
        return None

    def _splits_agree(self, audio: Path, folders: Folders) -> bool:
        own_folders = self._folders[audio]
        own_split = split_of_folders(own_folders)
        if own_split is None:
            return True
        return split_of_folders(folders[-len(own_folders) :]) in (None, own_split)

    def _closest(self, found: list[Path], name: WrittenName, folders: Folders) -> list[Path]:
        """Between `audio/a.wav`, `audio/a.flac` and `data/a.wav`, the ending and the other folders decide."""
        if len(found) == 1:
            return found
        written = set(map(folded, folders))

        def agreement(audio: Path) -> tuple[bool, int, bool]:
            own = set(map(folded, self._folders[audio]))
            return own == written, len(own & written), audio.suffix.lower() == name.ending

        best = max(map(agreement, found))
        return [audio for audio in found if agreement(audio) == best]


def only_one(candidates: list[Path], source: Path, name: str) -> Path | None:
    """The one candidate, or None for none. To choose among several would be a guess."""
    if len(candidates) > 1:
        raise EsoEdgeError(f"{source}: {name} could be any of {some_of(candidates)}; name its folder too")
    return candidates[0] if candidates else None
