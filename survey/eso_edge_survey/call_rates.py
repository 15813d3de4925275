"""Estimate how many true calls an hour the detector found at each site, with a 95 % interval.

Confirmed bouts count in full, and rejected ones not at all. The others count by the share of true calls in
the site's own random sample, since false alarms gather at some sites. The interval allows for that share's
error, for calls coming in bouts, and for the differences between days.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from eso_edge.confidence import Interval, poisson_interval, wilson_interval
from eso_edge.local_time import survey_days
from eso_edge.spans import HOUR_MS
from eso_edge.store.records import ModelRecord
from eso_edge_survey.counts import DetectionCounts
from eso_edge_survey.detections import Verification

RATE_COLUMNS = ["calls", "true_calls", "calls_per_hour", "low", "high"]

_RATE_DIGITS = 4
# Student's t for n degrees of freedom is about the normal's 1.96 times 1 + this / n.
_STUDENT_GROWTH = 1.3
_ALL_TRUE = Interval(estimate=1.0, low=1.0, high=1.0)


def estimate_call_rates(
    bouts: pd.DataFrame,
    counts: DetectionCounts,
    verification: Verification,
    models: Sequence[ModelRecord],
    day_start_hour: int,
) -> pd.DataFrame | None:
    """A row for every site, with `site`, `listened_ms` and the `RATE_COLUMNS`. What is unknown is NaN.

    None unless every model gives single calls. Without verdicts, all calls are taken for true.
    """
    if not models or not all(model.facts.gives_calls for model in models):
        return None
    is_open = ~bouts["confirmed"] & ~bouts["rejected"]
    calls = bouts["call_count"].fillna(0).astype(float)
    stands_for = verification.sample_weights.reindex(bouts["id"]).set_axis(bouts.index)
    bouts = pd.DataFrame(
        {
            "site": bouts["site"],
            "day": survey_days(bouts["local_hour"].to_numpy(), day_start_hour),
            "calls": calls,
            "confirmed_calls": calls * bouts["confirmed"],
            "open_calls": calls * is_open,
            "unsampled_calls": calls * (is_open & stands_for.isna()),
            "weight": (calls * stands_for).fillna(0),
            "is_true": bouts["confirmed"],
        }
    )
    overall_share = _true_share(bouts, fallback=None).estimate
    calls_per_bout = max(1.0, float(calls.mean())) if len(calls) else 1.0

    bouts_by_site: dict[Any, pd.DataFrame] = dict(iter(bouts.groupby("site", observed=True)))
    days_by_site: dict[Any, pd.DataFrame] = dict(iter(counts.daily.groupby("site", observed=True)))
    rows = []
    for site, listened_ms in counts.by_site["listened_ms"].items():
        row = {"site": site, "listened_ms": listened_ms}
        if listened_ms:
            own = bouts_by_site.get(site, bouts[:0])
            share = _true_share(own, overall_share) if verification.has_verdicts else _ALL_TRUE
            row |= _rate(own, days_by_site[site].set_index("day")["listened_ms"], share, calls_per_bout)
        rows.append(row)
    return pd.DataFrame(rows, columns=["site", "listened_ms", *RATE_COLUMNS])


def _true_share(bouts: pd.DataFrame, fallback: float | None) -> Interval:
    """Of the calls in the bouts without a clear verdict. Without a sample, it may be anything."""
    open_calls = bouts["open_calls"].sum()
    weights = bouts["weight"].to_numpy()
    if not open_calls:
        return _ALL_TRUE
    if not weights.any():
        return Interval(estimate=fallback, low=0.0, high=1.0)
    share = min(1.0, float(weights[bouts["is_true"].to_numpy()].sum() / weights.sum()))
    low, high = wilson_interval(share, weights.sum() ** 2 / (weights**2).sum())
    unsampled = bouts["unsampled_calls"].sum() / open_calls
    return Interval(estimate=share, low=low * (1 - unsampled), high=high * (1 - unsampled) + unsampled)


def _rate(
    bouts: pd.DataFrame, listened_ms_by_day: "pd.Series[int]", share: Interval, calls_per_bout: float
) -> dict[str, float]:
    listened_ms = listened_ms_by_day.to_numpy()
    day_places = listened_ms_by_day.index.get_indexer(pd.Index(bouts["day"]))
    confirmed_calls = bouts["confirmed_calls"].to_numpy()
    open_calls = bouts["open_calls"].to_numpy()

    def interval_of_calls(true_share: float) -> tuple[float, float]:
        by_day = np.bincount(day_places, confirmed_calls + true_share * open_calls, len(listened_ms))
        total = by_day.sum()
        if not total:
            return 0.0, poisson_interval(0)[1] * calls_per_bout
        variance = (confirmed_calls**2 + true_share * open_calls**2).sum()
        if freedom := len(by_day) - 1:
            residuals = by_day - total * listened_ms / listened_ms.sum()
            between_days = (residuals**2).sum() * len(by_day) / freedom
            variance = max(variance, between_days * (1 + _STUDENT_GROWTH / freedom) ** 2)
        # So many independent events of one size would vary as much.
        events = max(1, math.floor(total**2 / variance))
        low, high = poisson_interval(events)
        return low * total / events, high * total / events

    true_calls = (
        math.nan if share.estimate is None else confirmed_calls.sum() + share.estimate * open_calls.sum()
    )
    hours = listened_ms.sum() / HOUR_MS
    return {
        "calls": bouts["calls"].sum(),
        "true_calls": round(true_calls, 1),
        "calls_per_hour": _rounded(true_calls / hours),
        "low": _rounded(interval_of_calls(share.low)[0] / hours),
        "high": _rounded(interval_of_calls(share.high)[1] / hours),
    }


def _rounded(rate: float) -> float:
    return float(f"{rate:.{_RATE_DIGITS}g}")
