"""Decide which recording an annotation file, or a name in a list or a table, is about.

Recorders on one schedule give their files the same names, so a name alone does not identify a
recording. A match is firm if the folders agree too. It is loose if only the name does, as when the audio
was moved to a folder of another name. Where any site's folder has a firm match, a loose one is another
site's. Elsewhere only the user can tell, with `--match-by-name`. Nothing is matched by a guess.
"""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path, PureWindowsPath

from eso_edge.audio.search import AUDIO_SUFFIXES
from eso_edge.console import some_of
from eso_edge.errors import EsoEdgeError
from eso_edge.names import folded
from eso_edge_datasets.annotations.box import Box
from eso_edge_datasets.layout import Folders, Layout, site_folders, split_of_folders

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


@dataclass(frozen=True)
class Match:
    """The recordings that a name may stand for."""

    candidates: list[Path]
    is_firm: bool = True


class MatchChooser:
    """Decides on each of a folder's `matches`. Whether a loose one can hold depends on all the others."""

    def __init__(self, index: AudioIndex, matches: Iterable[Match], match_by_name: bool) -> None:
        self.loosely_matched: set[Path] = set()
        """The sources for which a loose match was taken."""
        self._match_by_name = match_by_name
        self._accepts_loose_matches = not any(
            match.is_firm and len(match.candidates) == 1 and index.has_site(match.candidates[0])
            for match in matches
        )

    def recording(self, match: Match, source: Path, name: str) -> Path | None:
        """None if the recording that `source` calls `name` is not here."""
        if match.is_firm:
            return only_one(match.candidates, source, name)
        if not self._accepts_loose_matches or not match.candidates:
            return None
        if not self._match_by_name:
            raise EsoEdgeError(
                f"{source}: {name} may be {some_of(match.candidates)}, but the folders differ, so it may be "
                "another site's; pass --match-by-name if it is the same, or rename the folders to agree"
            )
        self.loosely_matched.add(source)
        return only_one(match.candidates, source, name)


def match_annotation_file(path: Path, folders: Folders, index: AudioIndex) -> Match:
    """The recording that the file, which lies in `folders` of the dataset, is named for."""
    name = index.name_in(path)
    if name is None:
        return Match([])
    return _match_relative(name, folders, index)


def match_name(text: str, table_folders: Folders, named_for: Match, index: AudioIndex) -> Match:
    """The recording that a cell names. `named_for` is the one that the table's own name stands for."""
    name = parse_name(text)
    if not name.is_absolute:
        return _match_relative(name, table_folders, index)
    if found := index.in_folders(name, name.folders):
        return Match(found)
    if index.is_site_here(name.folders):
        return Match([])

    # The path is another computer's, so the table's own place must tell the site.
    beside_table = index.in_folders(name, table_folders)
    is_named_for_it = named_for.is_firm and beside_table == named_for.candidates
    if beside_table and (site_folders(table_folders) or is_named_for_it):
        return Match(beside_table)
    if index.is_site_here(table_folders):
        return Match([])
    return Match(index.in_any_folder(name), is_firm=False)


def _match_relative(name: WrittenName, source_folders: Folders, index: AudioIndex) -> Match:
    if found := index.in_folders(name, source_folders + name.folders):
        return Match(found)
    if index.is_site_here(source_folders):
        return Match([])
    if name.folders:
        return Match(index.in_folders(name, name.folders), is_firm=False)
    return Match(index.in_any_folder(name), is_firm=False)


def with_sites_as_folders(boxes: list[Box], index: AudioIndex) -> list[Box]:
    """Put each row's site before its recording's bare name, if the table's sites tell recordings apart.

    They do if one of them is a folder here, or if one name occurs at two. Otherwise they are only notes.
    """
    names_and_sites = {(box.file, folded(box.site)) for box in boxes if box.site}
    is_a_folder = any(index.is_site_here((site,)) for _, site in names_and_sites)
    has_namesakes = len({name for name, _ in names_and_sites}) < len(names_and_sites)
    if not is_a_folder and not has_namesakes:
        return boxes

    def at_site(name: str, site: str) -> str:
        if name and site and not parse_name(name).folders:
            return f"{site}/{name}"
        return name

    return [
        replace(box, file=at_site(box.file, box.site), end_file=at_site(box.end_file, box.site))
        for box in boxes
    ]


def without_other_sites(table: Path, recording_by_name: dict[str, Path]) -> dict[str, Path]:
    """Less the names that the table itself shows to be of another site than their recording.

    If a table has `north/x.wav` and `south/x.wav`, at most one of them is the `x.wav` that is here.
    """
    written = {text: parse_name(text).folders for text in recording_by_name}
    agreement = {text: _agreeing_folders(written[text], audio) for text, audio in recording_by_name.items()}
    named_folders = {audio.parent for text, audio in recording_by_name.items() if agreement[text]}

    names_by_recording: dict[Path, list[str]] = defaultdict(list)
    for text, audio in recording_by_name.items():
        is_elsewhere = audio.parent in named_folders and site_folders(written[text]) and not agreement[text]
        if not is_elsewhere:
            names_by_recording[audio].append(text)

    kept = {}
    for audio, names in names_by_recording.items():
        best = max(names, key=lambda text: (agreement[text], len(written[text])))
        for text in names:
            if _one_ends_with_the_other(written[text], written[best]):
                kept[text] = audio
            elif agreement[text] == agreement[best]:
                raise EsoEdgeError(
                    f"{table}: both {best} and {text} could be {audio}; "
                    "put the recordings in folders of the names that the table uses"
                )
    return kept


def _agreeing_folders(written: Folders, audio: Path) -> int:
    """How many site folders agree, from the innermost out. The dataset's own folder counts too."""
    actual = site_folders(audio.absolute().parts[:-1])
    return _common_length(reversed(site_folders(written)), reversed(actual))


def _one_ends_with_the_other(first: Folders, second: Folders) -> bool:
    return _common_length(reversed(first), reversed(second)) == min(len(first), len(second))


def _common_length(first: Iterable[str], second: Iterable[str]) -> int:
    length = 0
    for one, other in zip(first, second, strict=False):
        if one != other:
            break
        length += 1
    return length
