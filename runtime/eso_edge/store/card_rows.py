"""Give a recorder's bouts and effort in the form that they share with those of archives."""

from collections.abc import Collection, Iterator, Sequence

from eso_edge.store.reader import FolderReader
from eso_edge.store.records import Selection, StudyBout, StudyEffort, card_place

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
        yield StudyBout._make((place,) + cells[1:])  # noqa: RUF005 (quicker than unpacking)


def read_card_effort(
    reader: FolderReader, selection: Selection, labels: Sequence[str], without_causes: Collection[str]
) -> Iterator[StudyEffort]:
    """In no order. `labels` are those of the spans for which the card notes no others."""
    labels = list(filter(selection.has_label, labels))
    labels_by_span = reader.labels_by_span()
    query = f"""
        SELECT recorder, {"id" if labels_by_span else "NULL"}, start_utc, duration_s, cause FROM all_effort
        WHERE start_utc + duration_s >= ? AND start_utc < ?
        AND cause NOT IN ({", ".join("?" for _ in without_causes)})"""
    rows = reader.query(query, [selection.since_utc, selection.until_utc, *without_causes])
    place = card_place(reader.folder, "")
    for recorder, span_id, start_utc, duration_s, cause in rows:
        if recorder != place.recorder:
            place = card_place(reader.folder, recorder)
        span_labels = labels
        if span_id in labels_by_span:
            span_labels = list(filter(selection.has_label, labels_by_span[span_id]))
        for label in span_labels:
            yield StudyEffort(place, label, start_utc, True, duration_s, cause)
