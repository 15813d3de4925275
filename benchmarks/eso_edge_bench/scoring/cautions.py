"""Name whatever makes a model's figures mean less than they seem to."""

from collections.abc import Iterator

import numpy as np

from eso_edge.console import some_of
from eso_edge.spans import longer_than, spans_of
from eso_edge_bench.scoring.accuracy import Accuracy, Chance
from eso_edge_bench.scoring.changes import ENOUGH_FILES, Interval
from eso_edge_bench.scoring.evaluation import Evaluation, ModelResult
from eso_edge_datasets.counting import Counts

# Below this AUC a detector is of no use, however narrow the interval.
_MINIMUM_USEFUL_AUC = 0.6


def short_calls(model: ModelResult) -> list[str]:
    """Where the calls are that are no longer than the minimum overlap."""
    places = []
    for file in model.files:
        is_short = ~longer_than(spans_of(file.calls), model.rules.minimum_overlap_s)
        for index in np.flatnonzero(is_short):
            places.append(f"{file.source.file} at {file.calls[index].start_s:.1f} s")
    return places


def about_the_test(evaluation: Evaluation) -> Iterator[str]:
    for model in evaluation.models.values():
        short = short_calls(model)
        if short and model.rules.counting == "eso":
            calls = sum(file.judgement.counts.calls for file in model.files)
            yield (
                f"{len(short)} of {calls} calls are too short ever to qualify under eso counting, at "
                f"{model.rules.minimum_overlap_s:g} s or less (a lower --overlap admits more): "
                f"{some_of(short, 3)}"
            )
    files = len(evaluation.reference.files)
    if files < ENOUGH_FILES:
        yield f"intervals need {ENOUGH_FILES} files or more to be trusted, and this test has {files}"


def about_the_ranking(name: str, accuracy: Accuracy, auc_interval: Interval | None) -> Iterator[str]:
    if accuracy.auc is None:
        if accuracy.positive_windows:
            yield (
                "no window is free of calls, so this test cannot tell a detector from one that always fires; "
                "add audio without the species"
            )
        return
    if accuracy.auc < _MINIMUM_USEFUL_AUC:
        yield (
            f"{name} ranks windows little or no better than chance: "
            f"its AUC is {accuracy.auc:.2f}, and a coin's is 0.50"
        )
    elif auc_interval is not None and auc_interval[0] <= 0.5:
        yield (
            f"{name} may rank windows no better than chance: the interval of its AUC, "
            f"{auc_interval[0]:.2f} to {auc_interval[1]:.2f}, does not lie above a coin's 0.50"
        )


def about_the_bouts(name: str, model: ModelResult, accuracy: Accuracy, chance: Chance) -> Iterator[str]:
    counts = accuracy.counts
    rules = model.rules.bouts
    if not counts.windows_in_bouts:
        highest = max(float(file.probabilities.max(initial=0)) for file in model.files)
        caution = (
            f"{name} found no bout at all; its highest probability is {highest:.2f}, and a bout needs "
            f"{rules.min_windows} in a row above {rules.threshold:g}"
        )
        most_windows = max(len(file.probabilities) for file in model.files)
        if most_windows < rules.min_windows:
            caution += f", but no recording has more than {most_windows} (see --min-windows)"
        yield caution
        return
    if flattery := about_long_bouts(model):
        yield f"{name} {flattery}"
    coin_f1 = chance.coin.counts.f1
    if counts.f1 is not None and coin_f1 and counts.f1 <= coin_f1:
        yield f"{name} has an F1 of {100 * counts.f1:.1f} %, no more than a coin's {100 * coin_f1:.1f} %"


def about_long_bouts(model: ModelResult) -> str | None:
    """Words that follow the name of a model that fires most of the time. Clips of calls do not count."""
    files = [
        file for file in model.files if not (file.recording.is_sorted_clip and (file.calls or file.doubtful))
    ]
    share = Counts.total(file.judgement.counts for file in files).share_in_bouts
    if share is None or share <= 0.5:
        return None
    return (
        f"has {share:.0%} of the windows in bouts, and a long bout counts once, so its figures may flatter it"
    )
