"""Studies in which every call is known, reviewed without a mistake, for the estimate of missed calls.

Run as a module, it prints the table of docs/review.md.
"""

import tempfile
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path

import numpy as np

from eso_edge.core.bouts import Bout
from eso_edge.review.label_bouts import BoutFilter
from eso_edge.review.missed_calls import estimate_missed_calls
from eso_edge.review.outside import STRETCH_MS
from eso_edge.review.session import ReviewSession
from eso_edge.spans import SpanSet
from eso_edge.store.records import StoredModel
from eso_edge.store.study import Study
from eso_edge.store.verdicts import Chosen
from tests.store.archives import NOON, recording, write_many

RECORDINGS = 12
RECORDING_MS = 1_200_000


@dataclass(frozen=True)
class Scene:
    """A species, and a detector whose bouts are the windows of `window_ms` that hold a call it found."""

    calls_per_recording: int
    call_ms: int
    window_ms: int
    found_share: float
    calls_in_a_series: int = 1
    false_per_recording: int = 10


SCENES = {
    "short calls, windows of 1 s": Scene(40, 500, 1000, found_share=0.7),
    "songs in series, windows of 3 s": Scene(48, 1500, 3000, found_share=0.6, calls_in_a_series=8),
    "long calls": Scene(8, 15_000, 1000, found_share=0.5),
    "rare calls, many false bouts": Scene(12, 800, 1000, found_share=0.5, false_per_recording=40),
    "nearly all found": Scene(40, 1000, 1000, found_share=0.97),
}


@dataclass(frozen=True)
class Truth:
    """The share that no found call's bout touches: of the stretches with a call, and of the calls."""

    of_stretches: float
    of_calls: float


def simulate(folder, scene_name, seed, sampled_bouts=200, checked_stretches=600):
    """Give the estimate and the truth. Sites differ threefold in how much they hear."""
    scene = SCENES[scene_name]
    random = np.random.default_rng(seed)
    files = []
    calls_by_file = {}
    counts = np.zeros(4)
    for number in range(RECORDINGS):
        series = random.poisson(scene.calls_per_recording / scene.calls_in_a_series * (1 + number % 3) / 2)
        steps_ms = random.integers(4000, 9000, (series, scene.calls_in_a_series)).cumsum(axis=1)
        starts_ms = (random.integers(0, RECORDING_MS - 100_000, (series, 1)) + steps_ms).ravel()
        found_ms = starts_ms[random.random(len(starts_ms)) < scene.found_share]
        false_ms = random.integers(0, RECORDING_MS - 5000, scene.false_per_recording)
        calls = SpanSet.covering(starts_ms, starts_ms + scene.call_ms)
        found = _cells(SpanSet.covering(found_ms, found_ms + scene.call_ms), scene.window_ms)
        bouts = SpanSet.union([found, _cells(SpanSet.covering(false_ms, false_ms + 1), scene.window_ms)])
        is_true = _touch(bouts.starts, bouts.ends, calls)
        scores = 0.5 + random.beta(2 + 3 * is_true, 3) / 2
        rows = [
            Bout(span.start / 1000, span.stop / 1000, len(span) // scene.window_ms, score, score)
            for span, score in zip(bouts.ranges(), scores, strict=True)
        ]
        path = folder / "archive" / f"site{number % 3}" / f"{seed}-{number}.wav"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
        name = f"{path.parent.name}/{path.name}"
        *file, findings = recording(name, NOON + timedelta(days=number), RECORDING_MS / 1000)
        files.append((*file, findings._replace(model=StoredModel("other", "whistler", "null"), bouts=rows)))
        calls_by_file[path.name] = calls

        with_call = _cells(calls, STRETCH_MS)
        missed = with_call.without(_cells(SpanSet(bouts.starts[is_true], bouts.ends[is_true]), STRETCH_MS))
        missed_calls = np.count_nonzero(~_touch(starts_ms, starts_ms + scene.call_ms, bouts))
        counts += [missed.length, with_call.length, missed_calls, len(starts_ms)]
    data = write_many(folder / "data", files)

    session = ReviewSession(Study([data]))
    lines = ["id,verdict,chosen"]
    for way, count in ((Chosen.SAMPLE, sampled_bouts), (Chosen.MISSED, checked_stretches)):
        for each in session.upcoming("whistler", way, BoutFilter(), count, tab="").bouts:
            has_call = _touch(round(each.start_s * 1000), round(each.end_s * 1000), calls_by_file[each.file])
            lines.append(f"{each.id},{int(has_call)},{way.value}")
    (data / "verdicts.csv").write_text("\n".join(lines), encoding="utf-8")
    with Study([data]) as study:
        return estimate_missed_calls(study, "whistler"), Truth(counts[0] / counts[1], counts[2] / counts[3])


def _cells(spans, cell_ms):
    """The whole cells of a grid that the spans touch."""
    return SpanSet.covering(spans.starts // cell_ms * cell_ms, -(-spans.ends // cell_ms) * cell_ms)


def _touch(starts_ms, ends_ms, spans):
    return spans.length_before(ends_ms) > spans.length_before(starts_ms)


def print_table(studies=200):
    print("estimate, width, true share of stretches, covered, true share of calls, covered")
    for scene in SCENES:
        rows = []
        for seed in range(studies):
            with tempfile.TemporaryDirectory() as folder:
                missed, truth = simulate(Path(folder), scene, seed)
            row = [missed.share, missed.high - missed.low]
            for share in (truth.of_stretches, truth.of_calls):
                row += [share, missed.low <= share <= missed.high]
            rows.append(row)
        print(scene, np.round(100 * np.mean(rows, axis=0), 1))


if __name__ == "__main__":
    print_table()
