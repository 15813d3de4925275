"""What to tell the user about a data folder, once a replay has been added to it."""

import sqlite3
from collections.abc import Collection, Iterator, Sequence

from eso_edge.console import counted, some_of
from eso_edge.store.archive_views import prepare_archive_selects
from eso_edge.store.records import REPLACED, StoredModel


def closing_notices(
    connection: sqlite3.Connection,
    models: Sequence[StoredModel],
    recordings_with_new_model: int,
    reviewed_ids: Collection[str],
) -> Iterator[str]:
    if recordings_with_new_model:
        yield (
            f"the bouts of {counted(recordings_with_new_model, 'recording')} replace those that another "
            "model or other rules had found"
        )
        replaced = connection.execute("SELECT id FROM recording_bouts WHERE state = ?", [REPLACED])
        if reviewed := sum(bout_id in reviewed_ids for (bout_id,) in replaced):
            yield f"no longer found: {counted(reviewed, 'reviewed bout')}; the verdicts are kept for `train`"
    for model in models:
        query = "SELECT model, count(*) FROM replays WHERE label = ? AND model != ? GROUP BY model"
        for other_model, count in connection.execute(query, [model.label, model.id]):
            yield (
                f"for {model.label}, {other_model} still counts in {counted(count, 'recording')}; "
                "replay those too if the study should rest on one model"
            )
    yield _contents(connection)


def _contents(connection: sqlite3.Connection) -> str:
    prepare_archive_selects(connection)
    query = "SELECT site, count(*) FROM recordings JOIN sites USING (place) GROUP BY site"
    recordings_by_site = dict(connection.execute(query))
    query = "SELECT count(*) FROM recording_bouts WHERE state != ?"
    (bouts,) = connection.execute(query, [REPLACED]).fetchone()
    recordings = counted(sum(recordings_by_site.values()), "recording")
    sites = counted(len(recordings_by_site), "site")
    if recordings_by_site:
        sites += f" ({some_of(recordings_by_site)})"
    return f"holds {counted(bouts, 'bout')} in {recordings} from {sites}"
