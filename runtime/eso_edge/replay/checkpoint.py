"""The scores of finished pieces, kept until a run is complete, so that it can be resumed."""

import json
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np

from eso_edge.errors import EsoEdgeError
from eso_edge.replay.plan import Piece
from eso_edge.replay.worker import Job
from eso_edge.scorer import Scores

_VERSION = 1
_SETUP = """
    PRAGMA locking_mode = EXCLUSIVE;
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = NORMAL;
    BEGIN EXCLUSIVE;
    CREATE TABLE IF NOT EXISTS pieces (key TEXT PRIMARY KEY, facts TEXT, probabilities BLOB);
    COMMIT;
"""


class Checkpoint:
    """A piece is found again only for the same models, back end and channel, and an unchanged file."""

    def __init__(self, database: sqlite3.Connection, job: Job) -> None:
        self._database, self._job = database, job

    def _key(self, piece: Piece) -> str:
        job, audio = self._job, [piece.path, piece.version, piece.first_s, piece.stop_s]
        return json.dumps([_VERSION, job.network_ids, job.backend, job.channel, audio])

    def get(self, piece: Piece) -> Scores | None:
        found = self._database.execute(
            "SELECT facts, probabilities FROM pieces WHERE key = ?", [self._key(piece)]
        ).fetchone()
        if found is None:
            return None
        rate_hz, frames, dead_s, lengths = json.loads(found[0])
        probabilities = np.split(np.frombuffer(found[1], "<f4"), np.cumsum(lengths)[:-1])
        return Scores(rate_hz, frames, probabilities, dead_s, [])

    def put(self, finished: Iterable[tuple[Piece, Scores | str]]) -> None:
        """Failures are left out, so that they are tried again."""
        with self._database:
            for piece, scores in finished:
                if isinstance(scores, Scores) and not scores.damage:
                    facts = [
                        scores.rate_hz,
                        scores.frames,
                        scores.dead_s,
                        list(map(len, scores.probabilities)),
                    ]
                    content = np.concatenate(scores.probabilities).astype("<f4").tobytes()
                    self._database.execute(
                        "REPLACE INTO pieces VALUES (?, ?, ?)", [self._key(piece), json.dumps(facts), content]
                    )


@contextmanager
def open_checkpoint(path: Path, job: Job) -> Iterator[Checkpoint]:
    """The file is deleted if the block succeeds. While it is open, another run is refused."""
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with closing(sqlite3.connect(path, timeout=2)) as database:
            database.executescript(_SETUP)
            yield Checkpoint(database, job)
    except sqlite3.Error as error:
        if "locked" in str(error):
            raise EsoEdgeError(f"{path}: another replay is writing the same output") from error
        raise EsoEdgeError(
            f"{path}: cannot keep the run's progress ({error}); if it is damaged, delete it"
        ) from error
    path.unlink(missing_ok=True)
