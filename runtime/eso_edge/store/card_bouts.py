"""Give a recorder's bouts in the form that they share with those of archives."""

from collections.abc import Iterator
from pathlib import Path

from eso_edge.store.reader import FolderReader
from eso_edge.store.records import StudyBout, card_place
from eso_edge.store.rows import BoutRow
from eso_edge.store.selection import Selection

# The recorder, and then the fields of `StudyBout` that follow its place.
_CELLS = """
    recorder, id, label, model, start_utc, 1, duration_s, max_probability, mean_probability, windows, channel,
    clip, coalesce(clip_start_s, 0), NULL, state, clock_synced, stream_s,
    coalesce(round(start_utc - uncorrected_utc, 3), 0.0)"""


def read_card_bouts(reader: FolderReader, selection: Selection) -> Iterator[StudyBout]:
    """Oldest first. Making a `BoutRow` on the way would take three times as long."""
    place = card_place(reader.folder, "")
    for cells in reader.bout_cells(_CELLS, selection):
        if cells[0] != place.recorder:
            place = card_place(reader.folder, cells[0])
        yield StudyBout._make((place, *cells[1:]))


def study_bout(row: BoutRow, folder: Path) -> StudyBout:
    return StudyBout(
        place=card_place(folder, row.recorder),
        id=row.id,
        label=row.label,
        model=row.model,
        timestamp=row.start_utc,
        has_zone=True,
        duration_s=row.duration_s,
        score=row.max_probability,
        mean_probability=row.mean_probability,
        windows=row.windows,
        channel=row.channel,
        file=row.clip,
        start_s=row.clip_start_s or 0.0,
        recording=None,
        state=row.state,
        clock_synced=bool(row.clock_synced),
        stream_s=row.stream_s,
        clock_corrected_s=row.clock_corrected_s,
    )
