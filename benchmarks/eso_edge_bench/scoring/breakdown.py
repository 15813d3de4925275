"""Take one model's results apart: by site, by bout rule, and by what its false alarms were."""

from collections import Counter, defaultdict
from dataclasses import dataclass

import numpy as np

from eso_edge.core.settings import BoutRules
from eso_edge.spans import spans_of, touch_any
from eso_edge_bench.scoring.accuracy import Accuracy, accuracy_of, per_hour
from eso_edge_bench.scoring.evaluation import FileResult, ModelResult
from eso_edge_datasets.annotations import Box
from eso_edge_datasets.counting import Counts
from eso_edge_datasets.sweep import sweep

TOP_FOLDER = "."
NO_LABEL = "(no label)"
NOTHING_ANNOTATED = "(nothing annotated)"

_THRESHOLDS = (*(step / 100 for step in range(1, 100)), 0.995, 0.999)
_MIN_WINDOWS = (1, 2, 3, 4, 5)


def by_site(model: ModelResult) -> dict[str, Accuracy]:
    files_by_site = defaultdict(list)
    for file in model.files:
        files_by_site[file.recording.site or TOP_FOLDER].append(file)
    return {site: accuracy_of(files_by_site[site]) for site in sorted(files_by_site)}


@dataclass(frozen=True, kw_only=True)
class SweepPoint:
    """What a model would have scored under one bout rule."""

    rules: BoutRules
    counts: Counts
    false_alarms_per_hour: float | None


def by_bout_rule(model: ModelResult) -> list[SweepPoint]:
    """Rising thresholds for each `min_windows`. The model's own `min_windows` comes last."""
    own = model.rules.bouts
    thresholds = sorted({*_THRESHOLDS, own.threshold})
    min_windows = [minimum for minimum in _MIN_WINDOWS if minimum != own.min_windows]
    min_windows.append(own.min_windows)
    totals = np.zeros((len(min_windows), len(thresholds), len(Counts._fields)), np.int64)
    for file in model.files:
        totals += sweep(
            file.probabilities,
            file.source.duration_s,
            spans_of(file.calls),
            model.rules,
            file.counted,
            thresholds=thresholds,
            min_windows=min_windows,
        )

    listened_s = sum(file.listened_s for file in model.files)
    points = []
    for minimum, by_threshold in zip(min_windows, totals.tolist(), strict=True):
        for threshold, fields in zip(thresholds, by_threshold, strict=True):
            counts = Counts(*fields)
            point = SweepPoint(
                rules=BoutRules(threshold, minimum),
                counts=counts,
                false_alarms_per_hour=per_hour(counts.fp, listened_s),
            )
            points.append(point)
    return points


def false_alarms_by_label(model: ModelResult) -> dict[str, int]:
    """How many false alarms overlap each label, the commonest first. One alarm can overlap several."""
    alarms: Counter[str] = Counter()
    for file in model.files:
        for labels in labels_under_false_alarms(file):
            alarms.update(labels or [NOTHING_ANNOTATED])
    return dict(alarms.most_common())


def labels_under_false_alarms(file: FileResult) -> list[list[str]]:
    """For each false alarm, the labels of the boxes that it overlaps.

    The model's own label is among them where the alarm touched a call too briefly to qualify.
    """
    alarms = spans_of(file.judgement.false_alarms)
    if not len(alarms):
        return []
    boxes_by_label: dict[str, list[Box]] = defaultdict(list)
    for box in file.recording.boxes:
        boxes_by_label[" / ".join(box.labels) or NO_LABEL].append(box)
    labels: list[list[str]] = [[] for _ in alarms]
    for label in sorted(boxes_by_label):
        for index in np.flatnonzero(touch_any(alarms, spans_of(boxes_by_label[label]))):
            labels[index].append(label)
    return labels
