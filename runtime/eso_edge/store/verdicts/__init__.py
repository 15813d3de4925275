"""Read `verdicts.csv`: what people said of bouts, as the review page wrote it or a spreadsheet saved it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from enum import Enum
from pathlib import Path

from eso_edge.console import some_of
from eso_edge.errors import EsoEdgeError
from eso_edge.files.tables import (
    Columns,
    Row,
    find_header,
    open_text,
    replace_bad_bytes,
    rows_under,
    top_lines,
)
from eso_edge.store.verdict_ids import NumberLikeIds, looks_like_a_number
from eso_edge.times import parse_datetime

VERDICTS_NAME = "verdicts.csv"
REQUIRED_COLUMNS: Columns = {"id": ["bout_id"], "verdict": []}
OPTIONAL_COLUMNS: Columns = {"reviewer": ["who"], "reviewed_at": ["when"], "chosen": []}


class Verdict(str, Enum):
    """Whether a bout is a call of the species that its label names."""

    YES = "yes"
    NO = "no"
    UNSURE = "unsure"


class Chosen(str, Enum):
    """How a bout came to be reviewed, which decides whether it may stand for others."""

    SAMPLE = "sample"
    BEST = "best"
    ALL = "all"
    TYPED = ""


_VERDICT_BY_SPELLING = {
    **dict.fromkeys(["yes", "y", "true", "1"], Verdict.YES),
    **dict.fromkeys(["no", "n", "false", "0"], Verdict.NO),
    **dict.fromkeys(["unsure", "u", "?"], Verdict.UNSURE),
}
_CHOSEN_BY_SPELLING = {chosen.value: chosen for chosen in Chosen}


@dataclass(frozen=True, slots=True, kw_only=True)
class VerdictRow:
    """One row of a verdicts file."""

    id: str
    verdict: Verdict
    reviewer: str = ""
    reviewed_at: str = ""
    """As the file has it. The review page writes ISO 8601, in UTC."""
    chosen: Chosen = Chosen.TYPED


@dataclass
class Verdicts:
    """The verdict that counts for each bout."""

    by_id: dict[str, VerdictRow] = field(default_factory=dict)
    notices: list[str] = field(default_factory=list)
    """Sentences for the user, about rows that could not be matched with a bout."""

    def of(self, bout_id: str) -> Verdict | None:
        """The bout's verdict, or None if nobody has given one."""
        row = self.by_id.get(bout_id)
        return row.verdict if row else None

    def add(self, row: VerdictRow) -> None:
        """Of two rows for one bout, the later counts: by their times, or else by their order."""
        known = self.by_id.get(row.id)
        if known is None:
            self.by_id[row.id] = row
            return
        latest = known if _is_earlier(row, known) else row
        if Chosen.SAMPLE in (known.chosen, row.chosen):
            # A change of mind does not take a bout out of the sample.
            latest = replace(latest, chosen=Chosen.SAMPLE)
        self.by_id[row.id] = latest


def _is_earlier(row: VerdictRow, other: VerdictRow) -> bool:
    moment = parse_datetime(row.reviewed_at)
    other_moment = parse_datetime(other.reviewed_at)
    if moment and other_moment and moment.tzinfo and other_moment.tzinfo:
        return moment < other_moment
    return False


def verdict_files(folders: Iterable[Path], elsewhere: Path | None = None) -> list[Path]:
    """The files with verdicts on these data folders: each folder's own, and the one `elsewhere` if named."""
    files = [folder / VERDICTS_NAME for folder in folders]
    files = [path for path in files if path.is_file()]
    if elsewhere is not None:
        named = named_verdict_file(elsewhere)
        if not named.is_file():
            raise EsoEdgeError(f"{named}: no such file")
        files.append(named)
    return files


def named_verdict_file(path: Path) -> Path:
    """The file that `--verdicts PATH` means: that file, or `verdicts.csv` in that folder."""
    return path / VERDICTS_NAME if path.is_dir() else path


FileVersion = tuple[int, int] | None


def file_version(path: Path) -> FileVersion:
    """Something that changes when the file does. None if there is no such file."""
    try:
        status = path.stat()
    except FileNotFoundError:
        return None
    return status.st_mtime_ns, status.st_size


def read_verdicts(files: Iterable[Path], bout_ids: Iterable[str]) -> Verdicts:
    """The verdicts in these files. A cell that is no verdict raises `EsoEdgeError`, naming its line.

    `bout_ids` are those of all the bouts, unfiltered. They serve to recover IDs that a spreadsheet has
    turned into numbers, and are read only if there is such an ID, so a generator costs nothing otherwise.
    """
    verdicts = Verdicts()
    number_like_ids = None
    for path in files:
        lost = []
        for row in _rows_with_a_verdict(path):
            bout_id = replace_bad_bytes(row.cells["id"]).lstrip("'").lower()
            if looks_like_a_number(bout_id):
                if number_like_ids is None:
                    number_like_ids = NumberLikeIds(bout_ids)
                matches = number_like_ids.that_could_be(bout_id)
                if len(matches) != 1:
                    lost.append(f"line {row.line} ({row.cells['id']})")
                    continue
                bout_id = matches[0]
            verdicts.add(_verdict_row(row, bout_id))
        if lost:
            verdicts.notices.append(
                f"{path}: left out {some_of(lost)}: the ID is a number that fits no single bout, as when a "
                "spreadsheet has rounded it; review the bout again, or type its ID after an apostrophe"
            )
    return verdicts


def _rows_with_a_verdict(path: Path) -> Iterator[Row]:
    # Excel's plain CSV is not UTF-8. That may garble a reviewer's name, and must not cost a verdict.
    with open_text(path, keep_bad_bytes=True) as file:
        top = top_lines(file)
        if not "".join(top).strip():
            return
        header = find_header(path, top, REQUIRED_COLUMNS, OPTIONAL_COLUMNS)
        for row in rows_under(header, path, [*top, *file]):
            if row.cells["verdict"]:
                yield row


def _verdict_row(row: Row, bout_id: str) -> VerdictRow:
    cells = row.cells
    verdict = _VERDICT_BY_SPELLING.get(cells["verdict"].lower())
    if verdict is None:
        raise row.error(f"the verdict is {cells['verdict']!r}, but must be yes, no or unsure")
    if not bout_id:
        raise row.error("has a verdict but no id")
    return VerdictRow(
        id=bout_id,
        verdict=verdict,
        reviewer=replace_bad_bytes(cells.get("reviewer", "")),
        reviewed_at=replace_bad_bytes(cells.get("reviewed_at", "")),
        chosen=_CHOSEN_BY_SPELLING.get(cells.get("chosen", "").lower(), Chosen.TYPED),
    )
