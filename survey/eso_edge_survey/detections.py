"""Decide which bouts count: each call once, and then by the label's verdicts."""

import os
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd

from eso_edge.core.settings import Flags
from eso_edge.errors import EsoEdgeError
from eso_edge.review.precision import PrecisionCurve, PrecisionPoint
from eso_edge.review.strata import Indices, Strata
from eso_edge.review.tally import Marks, find_samples
from eso_edge.spans import Integers, touch_any
from eso_edge.store.records import REPLACED, Place
from eso_edge_survey.placement import NO_MICROPHONE
from eso_edge_survey.reading import StudyRecords

# A negative window lies between two bouts of one model, so their starts are 2 s apart or more.
_SAME_START_MS = 1500


def each_call_once(bouts: pd.DataFrame) -> pd.DataFrame:
    """One label's bouts, without those in which a microphone's call was found again.

    A call is repeated where the same audio was scored twice: in overlapping files, or by two models.
    """
    is_repeat = np.zeros(len(bouts), bool)
    microphones = bouts["microphone"].to_numpy()
    for rows in bouts.groupby(["site", "microphone"], observed=True).indices.values():
        if microphones[rows[0]] != NO_MICROPHONE:
            is_repeat[rows] = _find_repeats(bouts.iloc[rows])
    return bouts[~is_repeat] if is_repeat.any() else bouts


def _find_repeats(bouts: pd.DataFrame) -> Flags:
    """Of one microphone's bouts that are the same call, all but the best.

    The best is a confirmed one, or else a rejected one, an unsure one, or the one with the highest score.
    """
    worst_first = np.lexsort([bouts[column] for column in ("score", "reviewed", "rejected", "confirmed")])
    ranks = np.argsort(worst_first)
    spans_ms = bouts[["start_ms", "end_ms"]].to_numpy()
    starts_ms, ends_ms = spans_ms.T
    models = bouts["model"].cat.codes.to_numpy()

    # One model found a call twice where two of its bouts start together.
    rows = np.lexsort((starts_ms, models))
    is_new_start = (np.diff(starts_ms[rows]) >= _SAME_START_MS) | (np.diff(models[rows]) != 0)
    rows = rows[ranks[rows] == _best_rank_in_run(ranks[rows], is_new_start)]

    # Of each chain of overlapping bouts, those of its best bout's model stay.
    rows = rows[np.argsort(starts_ms[rows], kind="stable")]
    is_new_chain = starts_ms[rows][1:] >= np.maximum.accumulate(ends_ms[rows])[:-1]
    best_rows = worst_first[_best_rank_in_run(ranks[rows], is_new_chain)]
    stays = models[rows] == models[best_rows]

    # A confirmed bout yields only to another confirmed bout of the same call.
    is_confirmed = bouts["confirmed"].to_numpy()[rows]
    spans_ms = spans_ms[rows]
    is_spared = is_confirmed & ~stays & ~touch_any(spans_ms, spans_ms[is_confirmed & stays])
    stays = is_spared | (stays & ~touch_any(spans_ms, spans_ms[is_spared]))

    is_repeat = np.ones(len(bouts), bool)
    is_repeat[rows[stays]] = False
    return is_repeat


def _best_rank_in_run(ranks: Integers, is_new_run: Flags) -> Integers:
    """For each bout. `is_new_run` has an entry for each bout but the first."""
    runs = np.append(0, np.cumsum(is_new_run))
    return pd.Series(ranks).groupby(runs).transform("max").to_numpy()


@dataclass(frozen=True, kw_only=True, eq=False)
class Verification:
    """What the verdicts say about one label, and so which of its bouts are detections."""

    has_verdicts: bool
    precision_curve: list[PrecisionPoint]
    """From the highest threshold to the lowest. Empty without verdicts."""
    target_precision: float | None = None
    chosen_point: PrecisionPoint | None = None
    """The lowest threshold that reaches the target precision."""
    caveat: str | None = None
    sample_weights: "pd.Series[float]" = field(default_factory=lambda: pd.Series(dtype=float))
    """By ID, for how many bouts without a clear verdict each bout stands: 0 unless it is in the sample.

    It is NaN for the bouts for which no sample stands. Only call rates need it, so it is empty without calls.
    """

    @property
    def name(self) -> str:
        """What the tables' `verification` column says."""
        if not self.has_verdicts:
            return "unverified"
        if self.chosen_point is None:
            return "confirmed"
        return f"precision {self.target_precision:g}"


def mark_detections(bouts: pd.DataFrame, verification: Verification) -> pd.DataFrame:
    """Add the flags `detections`, for the bouts that count, and `undecided`, for those that need a verdict.

    `standing` is either: nothing speaks against them. Rates use those, since only a sample is ever confirmed.
    """
    is_open = ~bouts["confirmed"] & ~bouts["rejected"]
    if not verification.has_verdicts:
        bouts = bouts.assign(detections=True, undecided=False)
    elif verification.chosen_point is None:
        bouts = bouts.assign(detections=bouts["confirmed"], undecided=is_open)
    else:
        reaches_threshold = bouts["score"] >= verification.chosen_point.threshold
        bouts = bouts.assign(detections=bouts["confirmed"] | (is_open & reaches_threshold), undecided=False)
    bouts["standing"] = bouts["detections"] | bouts["undecided"]
    return bouts


def verify(label: str, study: StudyRecords, target: float | None) -> Verification:
    """Estimate a label's precision as `review` does, from all its bouts, whatever the sites table leaves out.

    Raises `EsoEdgeError` if there is a target precision, and the verdicts support no threshold for it.
    """
    has_label = study.bouts["label"] == label
    if not study.bouts["reviewed"][has_label].any():
        if target is not None and has_label.any():
            raise EsoEdgeError(f"{label}: --precision needs verdicts, and it has none; run `eso-edge review`")
        return Verification(has_verdicts=False, precision_curve=[])

    # A bout of an earlier replay is there only because it was confirmed, so it would flatter the sample.
    is_current = study.bouts["state"] != REPLACED
    bouts = study.bouts.loc[has_label & is_current, ["id", "score", "source", "file"]]
    sources = bouts["source"].to_numpy()
    files = bouts["file"].to_numpy()
    sites = np.array([source.place.site for source in study.sources], object)[sources]
    strata = Strata(bouts["id"].tolist(), bouts["score"].to_numpy(), sites.tolist())

    def has_audio(row: int) -> bool:
        return _could_be_heard(study.sources[sources[row]].place, files[row])

    curve = PrecisionCurve(strata, study.verdicts, has_audio)
    verification = Verification(has_verdicts=True, precision_curve=curve.points, caveat=curve.caveat)
    if study.bouts["call_count"][has_label].notna().any():
        weights = _sample_weights(strata, curve.marks, find_samples(strata, curve.marks, has_audio))
        verification = replace(verification, sample_weights=weights)
    if target is None:
        return verification
    advice = curve.advice(target)
    if advice.point is None:
        raise EsoEdgeError(f"{label}: {advice.sentence()} Without --precision, only confirmed bouts count.")
    return replace(verification, target_precision=target, chosen_point=advice.point)


def _sample_weights(strata: Strata, marks: Marks, samples: list[Indices]) -> "pd.Series[float]":
    weights = np.full(len(strata.ids), np.nan)
    for members, sample in zip(strata.members, samples, strict=True):
        decided = sample[marks.is_decided[sample]]
        if len(decided):
            weights[members] = 0
            weights[decided] = np.count_nonzero(~marks.is_decided[members]) / len(decided)
    by_id = pd.Series(weights, list(strata.ids))
    return by_id[~by_id.index.duplicated()]


def _could_be_heard(place: Place, file: str | None) -> bool:
    """Whether `review` could have played a bout, so that the sample has a hole if it has no verdict.

    A file counts as deleted only where its archive is there. With the disk unplugged, every hole would
    otherwise close, and verdicts that were picked by hand or by date would pass for a random sample.
    """
    if file is None:
        return False
    if os.path.isfile(place.audio_folder / file):  # noqa: PTH113 (it never raises)
        return True
    return _is_missing_or_empty(place.archive or place.audio_folder)


def _is_missing_or_empty(folder: Path) -> bool:
    """An unplugged disk may leave an empty folder where it was mounted."""
    try:
        with os.scandir(folder) as entries:
            return next(entries, None) is None
    except OSError:
        return True
