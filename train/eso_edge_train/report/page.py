"""Fill the training report's template. Pictures and sounds go inside the page, and users' text stays text."""

from collections.abc import Callable, Sequence
from pathlib import Path

from matplotlib.figure import Figure

from eso_edge.bundle.folder import read_manifest
from eso_edge.core.mel import bands_hz
from eso_edge.core.settings import FeatureSettings
from eso_edge.errors import EsoEdgeError
from eso_edge.report.chromosome import BoxToDraw, plot_chromosome
from eso_edge.report.figures import ResponsivePicture, data_uri
from eso_edge.report.page import load_template
from eso_edge.report.sounds import playable
from eso_edge_train.report import plots
from eso_edge_train.report.mistakes import Event, find_outcomes
from eso_edge_train.retraining.comparison import Comparison
from eso_edge_train.stretches import count_calls, total_s
from eso_edge_train.training import TrainingResult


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
    outcomes = find_outcomes(result.eso.validation)
    manifest = read_manifest(models / "eso")
    clearest_call = (outcomes.found or outcomes.missed[::-1])[0]
    return template.render(
        label=manifest.label,
        record=manifest.training,
        result=result,
        models={"eso": result.eso, "baseline": result.baseline},
        unlabelled_s=total_s(result.unlabelled),
        cautions=cautions,
        failures=failures,
        notices=notices,
        comparison=comparison,
        bands=ResponsivePicture(
            wide=data_uri(_bands_over(clearest_call, models / "eso", features, narrow=False)),
            narrow=data_uri(_bands_over(clearest_call, models / "eso", features, narrow=True)),
        ),
        precision_against_recall=data_uri(plots.plot_precision_against_recall(result.eso.validation)),
        generations=data_uri(plots.plot_generations(result.trials)),
        tried_bands=data_uri(plots.plot_tried_bands(result)),
        outcomes=outcomes,
        missed=playable([event.as_example() for event in outcomes.missed], bands_hz(features)),
        false_alarms=playable([event.as_example() for event in outcomes.false_alarms], bands_hz(features)),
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
