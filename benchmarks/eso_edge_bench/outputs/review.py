"""Misses and false alarms, as Raven tables over the test files laid end to end."""

import math
from collections.abc import Iterator
from statistics import fmean
from typing import TextIO

import numpy as np

from eso_edge.core.bouts import Bout
from eso_edge.core.mel import heard_range_hz
from eso_edge.formats import write_detections
from eso_edge.formats.rows import Detection
from eso_edge_bench.scoring.breakdown import labels_under_false_alarms
from eso_edge_bench.scoring.evaluation import FileResult, ModelResult


def write_misses(file: TextIO, model: ModelResult) -> None:
    """Every call that is a false negative or that no bout qualifies with."""
    detections_by_source = ((result.source, _misses(result, model)) for result in model.files)
    write_detections(file, "raven", detections_by_source, ["outcome"])


def write_false_alarms(file: TextIO, model: ModelResult) -> None:
    """Every false alarm, with the labels that it overlaps."""
    detections_by_source = ((result.source, _false_alarms(result, model)) for result in model.files)
    write_detections(file, "raven", detections_by_source, ["overlaps"])


def _false_alarms(result: FileResult, model: ModelResult) -> Iterator[Detection]:
    manifest = model.detector.manifest
    band_hz = heard_range_hz(manifest.features)
    for bout, labels in zip(result.judgement.false_alarms, labels_under_false_alarms(result), strict=True):
        yield Detection(
            bout=bout,
            label=manifest.label,
            model=manifest.model_id,
            band_hz=band_hz,
            extra={"overlaps": "; ".join(labels)},
        )


def _misses(result: FileResult, model: ModelResult) -> Iterator[Detection]:
    manifest = model.detector.manifest
    band_hz = heard_range_hz(manifest.features)
    judgement = result.judgement
    for index in np.flatnonzero(result.counted & (judgement.false_negative | ~judgement.found)):
        call = result.calls[index]
        # The windows that hear any of the call show how near a miss it was.
        first_window = max(0, math.floor(call.start_s) - model.rules.window_s + 1)
        probabilities = result.probabilities[first_window : math.ceil(call.end_s)].tolist()
        bout = Bout(
            start_s=call.start_s,
            end_s=call.end_s,
            windows=len(probabilities),
            max_probability=max(probabilities, default=0),
            mean_probability=fmean(probabilities or [0]),
        )
        outcome = "false negative" if judgement.false_negative[index] else "touched too briefly"
        yield Detection(
            bout=bout,
            label=manifest.label,
            model=manifest.model_id,
            band_hz=call.band_hz or band_hz,
            extra={"outcome": outcome},
        )
