"""Write every window's probability, and read it back to find bouts under other rules."""

import math
from array import array
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import tzinfo
from pathlib import Path
from typing import TextIO

import numpy as np

from eso_edge.bundle.manifest import Manifest
from eso_edge.console import some_of
from eso_edge.errors import EsoEdgeError
from eso_edge.files.tables import Row, read_table, table_writer
from eso_edge.formats.rows import channel_name
from eso_edge.replay.archive import Scored
from eso_edge.replay.findings import Finding
from eso_edge.replay.plan import MAX_RECORDING_S, open_recording
from eso_edge.scorer import Scores


class ScoresWriter:
    def __init__(self, file: TextIO, manifests: Sequence[Manifest]) -> None:
        self._write_row = table_writer(file, ["file", "start_s", "probability", "channel", "model"])
        self._network_ids = [manifest.network_id for manifest in manifests]

    def add(self, finding: Finding) -> None:
        if finding.scores is None:
            return
        name, channel = finding.source.file, channel_name(finding.source.channel)
        for network_id, probabilities in zip(self._network_ids, finding.scores.probabilities, strict=True):
            for start_s, probability in enumerate(probabilities.tolist()):
                if not math.isnan(probability):
                    # Nine digits bring a float32 back exactly, so no decision changes.
                    self._write_row((name, start_s, f"{probability:.9g}", channel, network_id))


@dataclass
class _Saved:
    channel: int | None
    """0 where the table does not say."""
    probabilities: "list[array[float]]"


def _read(path: Path, manifests: Sequence[Manifest]) -> dict[str, _Saved]:
    places = {manifest.network_id: index for index, manifest in enumerate(manifests)}
    first_model = manifests[0].network_id
    saved: dict[str, _Saved] = {}
    models_seen: set[str] = set()
    for row in read_table(path, {"file": (), "start_s": (), "probability": ()}, {"channel": (), "model": ()}):
        if "model" not in row.cells and len(manifests) > 1:
            raise row.error("has no model column, so give just the one model that made it")
        model = row.cells.get("model", first_model).casefold()
        models_seen.add(model)
        if model in places:
            name = row.cells["file"]
            if name not in saved:
                saved[name] = _Saved(_channel(row), [array("f") for _ in manifests])
            _store(row, saved[name].probabilities[places[model]])
    if models_seen and (missing := [model for model in places if model not in models_seen]):
        raise EsoEdgeError(f"{path}: has scores of {some_of(sorted(models_seen))}, not of {some_of(missing)}")
    return saved


def _channel(row: Row) -> int | None:
    text = row.cells.get("channel", "")
    return None if text.casefold() == channel_name(None) else int(row.number("channel")) if text else 0


def _store(row: Row, probabilities: "array[float]") -> None:
    """Rows may come in any order, and some may be missing, as after sorting or filtering."""
    start_s, probability = row.number("start_s"), row.number("probability")
    if not (start_s.is_integer() and 0 <= start_s <= MAX_RECORDING_S):
        raise row.error(f"start_s must be a whole number from 0 to {MAX_RECORDING_S:,}")
    if not 0 <= probability <= 1:
        raise row.error("probability must be from 0 to 1")
    probabilities += array("f", [math.nan]) * (int(start_s) + 1 - len(probabilities))
    if not math.isnan(probabilities[int(start_s)]):
        raise row.error(f"the window at {start_s:g} s of {row.cells['file']} is listed twice")
    probabilities[int(start_s)] = probability


class SavedScores:
    def __init__(self, path: Path, manifests: Sequence[Manifest]) -> None:
        self._path, self._manifests = path, manifests
        self._saved = _read(path, manifests)
        self.names = list(self._saved)

    def recall(self, names: Sequence[str], zone: tzinfo | None) -> Iterator[Scored]:
        """Read the recordings' headers, for their times and lengths, but decode nothing."""
        shortest_s = min(manifest.features.window_s for manifest in self._manifests)
        for name in names:
            # A pipe was consumed by the first run, and opening one now could block.
            recording = open_recording(name, None, zone, pipes=False)
            saved = self._saved.get(name)
            if (
                saved is None
                and not recording.error
                and (recording.frames or 0) >= shortest_s * recording.rate_hz
            ):
                recording.error = f"{name}: has no scores under that name in {self._path}"
            if saved is None and recording.error:
                yield Scored(recording, None)
                continue
            saved = saved or _Saved(0, [array("f") for _ in self._manifests])
            if recording.error:
                recording.notices.append(
                    "its audio cannot be read, so its length and time come from its scores and name"
                )
            if saved.channel != 0:
                recording.channel = saved.channel
            rate_hz = recording.rate_hz or max(manifest.features.rate_hz for manifest in self._manifests)
            scored_s = len(saved.probabilities[0]) + self._manifests[0].features.window_s - 1
            frames = scored_s * rate_hz if recording.frames is None else recording.frames
            probabilities = [np.array(part, np.float32) for part in saved.probabilities]
            yield Scored(recording, Scores(rate_hz, frames, probabilities, None, []))
