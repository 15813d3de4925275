"""Read a detector's tables, find each row's recording, and keep the rows on disk until they are needed."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from eso_edge.console import progress, say, some_of
from eso_edge.errors import EsoEdgeError
from eso_edge.files.atomic import absolute
from eso_edge.files.tables import HeaderNotFoundError
from eso_edge.store.database import new_connection
from eso_edge_datasets.annotations import Box
from eso_edge_datasets.annotations.detections import NO_CALL, DetectorTable, open_detector_table
from eso_edge_datasets.importing.species import Species
from eso_edge_datasets.layout import Layout, find_annotation_files
from eso_edge_datasets.matching import (
    AudioIndex,
    Match,
    MatchChooser,
    match_annotation_file,
    match_name,
    with_sites_as_folders,
    without_other_sites,
)

_TABLE_SUFFIXES = (".csv", ".tsv", ".txt")


class KeptRow(NamedTuple):
    """A row of one recording, and where it was read."""

    label: str
    start_s: float
    end_s: float
    score: float
    mention: int
    line: int


@dataclass(slots=True)
class Mention:
    """The rows of one table that give one name for their recording, or the whole table if they give none."""

    table: Path
    name: str
    site: str
    first_line: int
    rows: int = 0
    """Those that are kept."""
    has_detections: bool = False
    """Of any species and score."""
    recording: Path | None = None


def find_tables(
    paths: Sequence[Path], label_column: str | None, score_column: str | None
) -> list[DetectorTable]:
    """A folder may hold other files too, such as BirdNET's settings. Those without times are passed over."""
    tables = {}
    passed_over = []
    for path in paths:
        if not path.exists():
            raise EsoEdgeError(f"{path}: no such file or folder")
        for file in find_annotation_files(path, "*") if path.is_dir() else [path]:
            try:
                if file.suffix.lower() not in _TABLE_SUFFIXES:
                    raise HeaderNotFoundError(f"{file}: is not a CSV or text table; save it as CSV UTF-8")
                tables[file.resolve()] = open_detector_table(file, label_column, score_column)
            except HeaderNotFoundError:
                if not path.is_dir():
                    raise
                passed_over.append(file)
    if passed_over:
        say(f"passed over what is no text table with a header of start times: {some_of(passed_over)}")
    if not tables:
        raise EsoEdgeError(f"{some_of(paths)}: found no table of detections")
    return list(tables.values())


class TableRows:
    """The rows of the wanted species. SQLite holds and sorts them, so memory does not grow with them."""

    def __init__(self, species: Species, min_score: float) -> None:
        self.mentions: list[Mention] = []
        self.rows_read = 0
        self._species = species
        self._min_score = min_score
        self._mentions_of: dict[Path, list[int]] = defaultdict(list)
        self._connection = new_connection()
        self._connection.executescript(f"""
            PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF;
            CREATE TABLE rows ({", ".join(KeptRow._fields)}); BEGIN""")

    def close(self) -> None:
        self._connection.close()

    def read(self, tables: Sequence[DetectorTable]) -> None:
        with progress(len(tables), " tables", "reading") as advance:
            for table in tables:
                self._connection.executemany("INSERT INTO rows VALUES (?, ?, ?, ?, ?, ?)", self._kept(table))
                advance(1)
        self._connection.execute("CREATE INDEX by_mention ON rows (mention)")

    def _kept(self, table: DetectorTable) -> Iterator[tuple[str, float, float, float, int, int]]:
        numbers: dict[tuple[str, str], int] = {}
        for line, name, site, start_s, end_s, names, score in table.rows():
            number = numbers.setdefault((name, site), len(self.mentions))
            if number == len(self.mentions):
                self.mentions.append(Mention(table.path, name, site, line))
            if names[0] == NO_CALL:
                continue
            self.rows_read += 1
            self.mentions[number].has_detections = True
            label = self._species.label_of(names)
            if label and score >= self._min_score:
                self.mentions[number].rows += 1
                yield label, start_s, end_s, score, number, line
        if not numbers:
            self.mentions.append(Mention(table.path, "", "", table.header.line))
        nameless = [self.mentions[number] for (name, _site), number in numbers.items() if not name]
        if nameless and len(nameless) < len(numbers):
            raise EsoEdgeError(
                f"{table.path}, line {nameless[0].first_line}: names no recording, though other rows do"
            )

    def pair(self, layout: Layout, named: Sequence[Path], match_by_name: bool) -> None:
        """Find the recording of each mention, by the rules for datasets. `named` are the user's TABLES."""
        index = AudioIndex(layout)
        recordings_folder = absolute(layout.folder)
        by_path = {str(absolute(audio)): audio for audio in layout.audio_files}
        tops = {absolute(path if path.is_dir() else path.parent) for path in named}
        # The folders below this one may name sites. On Windows, each drive has its own.
        top_of = cache(lambda drive: os.path.commonpath([top for top in tops if top.anchor == drive]))
        matches: dict[Path, list[tuple[Mention, str, Match]]] = {}
        for table, group in groupby(self.mentions, key=lambda mention: mention.table):
            folder = absolute(table.parent)
            top = recordings_folder if folder.is_relative_to(recordings_folder) else top_of(folder.anchor)
            folders = folder.relative_to(top).parts
            named_for = match_annotation_file(table, folders, index)
            mentions = list(group)
            boxes = with_sites_as_folders(
                [Box(0, 0, file=each.name, site=each.site) for each in mentions], index
            )
            matches[table] = []
            for mention, box in zip(mentions, boxes, strict=True):
                if box.file in by_path:
                    match = Match([by_path[box.file]])
                else:
                    match = match_name(box.file, folders, named_for, index) if box.file else named_for
                matches[table].append((mention, box.file, match))

        all_matches = (match for found in matches.values() for _mention, _name, match in found)
        chooser = MatchChooser(index, all_matches, match_by_name)
        for table, found in matches.items():
            chosen = {
                name: chooser.recording(match, table, name or "its recording") for _, name, match in found
            }
            here = without_other_sites(table, {name: audio for name, audio in chosen.items() if audio})
            for mention, name, _match in found:
                mention.recording = chosen[name] if name in by_path else here.get(name)
        for number, mention in enumerate(self.mentions):
            if mention.recording:
                self._mentions_of[mention.recording].append(number)

    def mentions_recording(self, recording: Path) -> bool:
        return recording in self._mentions_of

    def is_one_table_a_recording(self) -> bool:
        """Whether the detector wrote a table for each recording that it analysed, the silent ones too."""
        mentions_in = Counter(mention.table for mention in self.mentions)
        alone = [each for each in self.mentions if each.recording and mentions_in[each.table] == 1]
        has_an_empty_table = any(not mention.has_detections for mention in alone)
        return has_an_empty_table and {mention.recording for mention in alone} == self._mentions_of.keys()

    def of(self, recording: Path) -> list[KeptRow]:
        """By label and time. A row that several tables hold is given once."""
        numbers = ", ".join(map(str, self._mentions_of.get(recording, ())))
        query = f"""
            SELECT label, round(start_s, 3), round(end_s, 3), max(score), mention, line FROM rows
            WHERE mention IN ({numbers}) GROUP BY 1, 2, 3 ORDER BY 1, 2, 3"""
        return list(map(KeptRow._make, self._connection.execute(query)))
