"""Fill the training report's template. Pictures and sounds go inside the page, and users' text stays text."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from matplotlib.figure import Figure

from eso_edge.bundle.folder import read_manifest
from eso_edge.core.mel import bands_hz
from eso_edge.core.settings import FeatureSettings
from eso_edge.errors import EsoEdgeError
from eso_edge.report.chromosome import BoxToDraw, plot_chromosome
from eso_edge.report.figures import data_uri
from eso_edge.report.page import load_template, stylesheet
from eso_edge_train.report import plots
from eso_edge_train.report.mistakes import Event, find_outcomes, read_sound
from eso_edge_train.retraining.comparison import Comparison
from eso_edge_train.search import relative_size
from eso_edge_train.training import TrainingResult

MISTAKES_SHOWN = 6
"""Of each kind."""


@dataclass(frozen=True, kw_only=True)
class _ShownMistake:
    """An event, with its spectrogram and its sound in the form that the page holds."""

    event: Event
    picture_uri: str
    sound_uri: str
    slowed_by: int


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
        "sentence": lambda text: f"{text[0].upper()}{text[1:]}.",
        "bands": _describe_bands,
    }
    template = load_template("eso_edge_train.report", "report.html", filters)

    features = result.eso.features
    outcomes = find_outcomes(result.eso)
    manifest = read_manifest(models / "eso")
    clearest_call = (outcomes.found or outcomes.missed[::-1])[0]
    return template.render(
        stylesheet=stylesheet(),
        label=manifest.label,
        record=manifest.training,
        result=result,
        models={"eso": result.eso, "baseline": result.baseline},
        colours=plots.COLOURS,
        sizes=[relative_size(result.plan.features, model.features.genes) for model in result.finalists],
        cautions=cautions,
        failures=failures,
        notices=notices,
        comparison=comparison,
        bands_wide=data_uri(_bands_over(clearest_call, models / "eso", features, narrow=False)),
        bands_narrow=data_uri(_bands_over(clearest_call, models / "eso", features, narrow=True)),
        precision_against_recall=data_uri(plots.plot_precision_against_recall(result)),
        generations=data_uri(plots.plot_generations(result.trials)),
        tried_bands=data_uri(plots.plot_tried_bands(result)),
        outcomes=outcomes,
        missed=[_shown(event, features) for event in outcomes.missed[:MISTAKES_SHOWN]],
        false_alarms=[_shown(event, features) for event in outcomes.false_alarms[:MISTAKES_SHOWN]],
    )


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


def _shown(event: Event, features: FeatureSettings) -> _ShownMistake:
    sound = read_sound(event)
    return _ShownMistake(
        event=event,
        picture_uri=data_uri(plots.plot_sound(sound, event, features)),
        sound_uri=sound.data_uri(),
        slowed_by=sound.slowed_by,
    )
