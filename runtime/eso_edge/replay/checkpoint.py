"""The scores of finished pieces, kept until a run is complete, so that it can be resumed."""

import json
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np

from eso_edge.audio.joined import DecodingOutcome
from eso_edge.errors import EsoEdgeError
from eso_edge.replay.plan import Piece
from eso_edge.replay.workers import ScoredPiece, ScoringSetup
from eso_edge.scorer import Scores

# Raise it when scores change, so that those of an older release are not found.
_VERSION = 3
_LOCK_TIMEOUT_S = 2
_SETUP = """
    PRAGMA locking_mode = EXCLUSIVE;
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = NORMAL;
    PRAGMA cache_size = 64;
    BEGIN EXCLUSIVE;
    CREATE TABLE IF NOT EXISTS pieces (key TEXT PRIMARY KEY, facts TEXT, probabilities BLOB);
    COMMIT;
"""


class Checkpoint:
    """A piece is found again only for the same `ScoringSetup` and unchanged files."""

    def __init__(self, database: sqlite3.Connection, setup: ScoringSetup) -> None:
        self._database = database
        models = [each.model_id if setup.bouts_only else each.network_id for each in setup.manifests]
        self._setup_key = json.dumps([_VERSION, models, setup.backend, setup.channel, setup.keeps_steps])
        self._was_empty = database.execute("SELECT 1 FROM pieces").fetchone() is None

    def get(self, piece: Piece) -> ScoredPiece | None:
        if self._was_empty:
            return None
        query = "SELECT facts, probabilities FROM pieces WHERE key = ?"
        found = self._database.execute(query, [self._key(piece)]).fetchone()
        if found is None:
            return None
        frames, file_frames, dead_seconds, counts, steps_per_s, passed_s = json.loads(found[0])
        parts = np.split(np.frombuffer(found[1], "<f4"), np.cumsum(counts)[:-1])
        windows = parts[: len(steps_per_s)]
        scores = Scores(
            rate_hz=piece.audio_format.rate_hz,
            frames=frames,
            probabilities=[np.nan_to_num(part) for part in windows],
            dead=[np.isnan(part) for part in windows],
            dead_seconds=dead_seconds,
            steps=parts[len(steps_per_s) :],
            steps_per_s=steps_per_s,
            passed_s=passed_s,
        )
        return ScoredPiece(scores, [DecodingOutcome(frames=each) for each in file_frames])

    def put(self, finished: Iterable[tuple[Piece, ScoredPiece]]) -> None:
        """Pieces with a failure are left out, so that they are tried again."""
        with self._database:
            for piece, scored in finished:
                if not any(outcome.error or outcome.damage for outcome in scored.outcomes):
                    self._put(piece, scored)

    def _put(self, piece: Piece, scored: ScoredPiece) -> None:
        scores = scored.scores
        file_frames = [outcome.frames for outcome in scored.outcomes]
        counts = [len(part) for part in (*scores.probabilities, *scores.steps)]
        facts = json.dumps(
            [scores.frames, file_frames, scores.dead_seconds, counts, scores.steps_per_s, scores.passed_s]
        )
        # A dead window is stored as NaN.
        windows = np.concatenate(scores.probabilities, dtype="<f4")
        windows[np.concatenate(scores.dead)] = np.nan
        numbers = np.concatenate([windows, *scores.steps], dtype="<f4")
        self._database.execute(
            "REPLACE INTO pieces VALUES (?, ?, ?)", [self._key(piece), facts, numbers.tobytes()]
        )

    def _key(self, piece: Piece) -> str:
        files = [(file.path, file.offset_frames) for file in piece.files]
        return self._setup_key + json.dumps([files, piece.versions, piece.first_s, piece.stop_s])


@contextmanager
def open_checkpoint(path: Path, setup: ScoringSetup) -> Iterator[Checkpoint]:
    """The file is deleted if the block succeeds. While it is open, another run is refused."""
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with closing(sqlite3.connect(path, timeout=_LOCK_TIMEOUT_S)) as database:
            database.executescript(_SETUP)
            yield Checkpoint(database, setup)
    except sqlite3.Error as error:
        if "locked" in str(error):
            raise EsoEdgeError(f"{path}: another replay is writing the same output") from error
        raise EsoEdgeError(
            f"{path}: cannot keep the run's progress ({error}); if it is damaged, delete it"
        ) from error
    path.unlink(missing_ok=True)
