"""Fill the training report's template. Pictures and sounds go inside the page, and users' text stays text."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from matplotlib.figure import Figure

from eso_edge.bundle.folder import read_manifests
from eso_edge.bundle.streaming import Label, LabelManifest
from eso_edge.core.mel import bands_hz
from eso_edge.core.settings import FeatureSettings
from eso_edge.errors import EsoEdgeError
from eso_edge.report.chromosome import BoxToDraw, plot_chromosome
from eso_edge.report.figures import ResponsivePicture, data_uri
from eso_edge.report.page import load_template
from eso_edge.report.sounds import Example, playable
from eso_edge_train.report import plots
from eso_edge_train.report.mistakes import Event, Outcomes, find_outcomes
from eso_edge_train.retraining.comparison import Comparison
from eso_edge_train.stretches import count_calls, for_label, total_s
from eso_edge_train.training import TrainingResult
from eso_edge_train.validation import Validation

# Each example is a picture and a sound inside the page, so many labels must share this number.
_MOST_EXAMPLES = 24


@dataclass(frozen=True, kw_only=True)
class _CheckedLabel:
    """What the report shows of a label that the folds have judged."""

    entry: Label
    validation: Validation
    outcomes: Outcomes


def render_report(
    result: TrainingResult,
    models: Path,
    cautions: Sequence[str],
    failures: Sequence[str],
    notices: Sequence[str],
    comparison: Comparison | None,
) -> str:
    """`models` is the folder in which the bundles already lie."""
    filters: dict[str, Callable[..., object]] = {
        "percent": lambda share: f"{100 * share:.0f}",
        "bands": _describe_bands,
        "calls": count_calls,
    }
    template = load_template("eso_edge_train.report", "report.html", filters)

    features = result.eso.features
    manifest = read_manifests(models / "eso")[0]
    assert isinstance(manifest, LabelManifest)
    checked = [
        _CheckedLabel(entry=entry, validation=validation, outcomes=find_outcomes(validation))
        for entry, label in zip(manifest.bundle.labels, result.eso.labels, strict=True)
        if (validation := result.eso.validations.get(label.name))
    ]
    call = _clearest_call(result, checked)
    each = max(1, _MOST_EXAMPLES // max(len(checked), 1))

    def sounds(events: Sequence[Event]) -> object:
        examples: list[Example] = [event.as_example() for event in events[:each]]
        return playable(examples, bands_hz(features))

    return template.render(
        bundle=manifest.bundle,
        checked=checked,
        result=result,
        models={"eso": result.eso, "baseline": result.baseline},
        unlabelled_s=total_s(result.unlabelled),
        cautions=cautions,
        failures=failures,
        notices=notices,
        comparison=comparison,
        bands=ResponsivePicture(
            wide=data_uri(_bands_over(call, models / "eso", features, narrow=False)),
            narrow=data_uri(_bands_over(call, models / "eso", features, narrow=True)),
        ),
        precision_against_recall=data_uri(plots.plot_precision_against_recall(checked[0].validation))
        if len(checked) == 1
        else None,
        generations=data_uri(plots.plot_generations(result.trials)),
        tried_bands=data_uri(plots.plot_tried_bands(result)),
        sounds=sounds,
    )


def _clearest_call(result: TrainingResult, checked: Sequence[_CheckedLabel]) -> Event:
    """The one that the folds are surest of, or without folds the first."""
    if checked:
        outcomes = checked[0].outcomes
        return (outcomes.found or outcomes.missed[::-1])[0]
    stretches = for_label(result.eso.trained_on, result.eso.labels[0].name)
    audio = next(stretch.audio for stretch in stretches if stretch.audio.calls)
    return Event(audio=audio, start_s=audio.calls[0].start_s, end_s=audio.calls[0].end_s, probability=0)


def _describe_bands(features: FeatureSettings) -> str:
    return ", ".join(f"{low_hz:,.0f}–{high_hz:,.0f}" for low_hz, high_hz in bands_hz(features))


def _bands_over(call: Event, bundle: Path, features: FeatureSettings, *, narrow: bool) -> Figure:
    audio = call.audio
    centred_s = round((call.start_s + call.end_s - features.window_s) / 2)
    start_s = max(0, min(centred_s, int(audio.duration_s) - features.window_s))
    boxes: list[BoxToDraw] = []
    for box in audio.calls:
        if not box.whole_clip and box.start_s < call.end_s and box.end_s > call.start_s:
            low_hz, high_hz = box.band_hz or (None, None)
            boxes.append((box.start_s, box.end_s, low_hz, high_hz))
    try:
        return plot_chromosome(
            bundle, audio.recording.audio, start_s=start_s, channel=audio.channel, boxes=boxes, narrow=narrow
        )
    except EsoEdgeError:  # Damage beside the call must not cost the user the trained models.
        return plot_chromosome(bundle, narrow=narrow)
