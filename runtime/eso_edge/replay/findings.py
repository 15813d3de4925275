"""Apply the bout rules to a scored recording, and collect what there is to say about it."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from eso_edge.audio.reader import STANDARD_INPUT
from eso_edge.bundle.manifest import Manifest
from eso_edge.core.bouts import find_bouts, merge_bouts
from eso_edge.core.mel import heard_range_hz
from eso_edge.formats.rows import Detection, Source
from eso_edge.replay.archive import Scored
from eso_edge.scorer import Scores, scoring_notices


@dataclass(frozen=True)
class Finding:
    """Everything known about one recording. Without `scores`, it could not be read at all."""

    source: Source
    scores: Scores | None
    detections: list[Detection]
    notices: list[str]
    error: str


class BoutFinder:
    def __init__(self, manifests: Sequence[Manifest], merge_gap_s: float | None) -> None:
        self.manifests, self._merge_gap_s = manifests, merge_gap_s
        merging = "" if merge_gap_s is None else f"-gap{merge_gap_s:g}"
        self.model_ids = [manifest.model_id + merging for manifest in manifests]
        self._ranges_hz = [heard_range_hz(manifest.features) for manifest in manifests]

    def find(self, scored: Scored) -> Finding:
        recording, scores = scored.recording, scored.scores
        source = Source(
            recording.name,
            scores.frames / scores.rate_hz if scores else 0.0,
            scores.rate_hz if scores else 0,
            recording.origin.start_time,
            recording.origin.recorder,
            recording.channel,
            None if recording.name == STANDARD_INPUT else Path(recording.name),
        )
        if scores is None:
            return Finding(source, None, [], [], recording.error)
        detections = []
        for index, manifest in enumerate(self.manifests):
            bouts = find_bouts(
                scores.probabilities[index].tolist(), manifest.rules, manifest.features.window_s
            )
            if self._merge_gap_s is not None:
                bouts = merge_bouts(bouts, self._merge_gap_s)
            detections += [
                Detection(bout, manifest.label, self.model_ids[index], self._ranges_hz[index])
                for bout in bouts
            ]
        detections.sort(key=lambda detection: detection.bout.start_s)
        notices = recording.notices + scoring_notices(scores, self.manifests)
        if not scores.damage and (recording.frames or 0) - scores.frames > scores.rate_hz:
            promised_s = (recording.frames or 0) / scores.rate_hz
            notices.append(f"its header suggests {promised_s:.0f} s, but it holds {source.duration_s:.0f} s")
        return Finding(source, scores, detections, notices, scores.damage)
