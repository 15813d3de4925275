"""Decide which recording an annotation file, or a name in one, is about. Nothing is matched by a guess.

A match is firm if the folders agree. It is loose if only the name does, as when the audio was moved to
a folder of another name. Where any site's folder has a firm match, a loose one is another site's.
Elsewhere only the user can tell, with `--match-by-name`.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from eso_edge.errors import EsoEdgeError
from eso_edge.names import folded
from eso_edge_datasets.annotations.box import Box
from eso_edge_datasets.folder_names import Folders, site_folders
from eso_edge_datasets.names import AudioIndex, WrittenName, parse_name


@dataclass(frozen=True)
class Match:
    """The recordings that a name may stand for."""

    candidates: list[Path]
    is_firm: bool = True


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
