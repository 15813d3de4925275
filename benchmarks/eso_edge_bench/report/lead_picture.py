"""The report's first picture: a model's bands over an annotated call, with the call's box."""

import gc
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

from eso_edge.core.mel import bands_hz
from eso_edge.plots.chromosome import plot_chromosome
from eso_edge_bench.annotations import Box
from eso_edge_bench.report.embedding import data_uri
from eso_edge_bench.results import CaseResult
from eso_edge_bench.scoring.evaluation import FileResult, ModelResult

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, kw_only=True)
class LeadPicture:
    """The same picture in two layouts, and its description."""

    wide: str
    narrow: str
    description: str
    caption: str


@dataclass(frozen=True, kw_only=True)
class _WindowOnCall:
    """The window that shows a call best."""

    file: FileResult
    call: Box
    start_s: int
    probability: float


def lead_picture(case: CaseResult) -> LeadPicture:
    detector = case.model.detector
    window = _surest_call(case.model)
    if window is None:
        # Without a call, any sound under the bands would be taken for the species.
        draw = partial(plot_chromosome, detector)
        caption = f"The bands of {case.name}. This test has no annotated call to show under them."
    else:
        file = window.file
        boxes = [_box_to_draw(call) for call in file.calls if not call.whole_clip]
        draw = partial(
            plot_chromosome,
            detector,
            file.recording.audio,
            start_s=window.start_s,
            channel=file.source.channel,
            boxes=boxes,
        )
        if window.call.whole_clip:
            sound = "the clip of the species that it is surest of"
        else:
            sound = "the annotated call that it is surest of, which has a box around it"
        caption = f"The bands of {case.name}, in colour, over {sound}. The CNN gets only the smaller picture."
    bands = ", ".join(f"{low:.0f} to {high:.0f} Hz" for low, high in bands_hz(case.manifest.features))
    return LeadPicture(
        wide=_embed_and_free(draw(narrow=False)),
        narrow=_embed_and_free(draw(narrow=True)),
        description=f"The bands of {case.name}: {bands}",
        caption=caption,
    )


def _embed_and_free(figure: "Figure") -> str:
    """These pictures set the peak memory of an evaluation."""
    for axes in figure.axes:
        for image in axes.images:
            # Resizing the levels, and not their four colours, takes a fraction of the memory.
            image.set_interpolation_stage("data")
    picture = data_uri(figure)
    figure.clear()
    gc.collect()  # A figure's parts refer to each other.
    return picture


def _surest_call(model: ModelResult) -> _WindowOnCall | None:
    """Of the windows that are centred on a call, the one with the highest probability."""
    windows = []
    for file in model.files:
        last_start_s = len(file.probabilities) - 1
        if last_start_s < 0:
            continue
        for call in file.calls:
            centred_s = round((call.start_s + call.end_s - model.rules.window_s) / 2)
            start_s = min(last_start_s, max(0, centred_s))
            if call.whole_clip:
                start_s = int(file.probabilities.argmax())
            probability = float(file.probabilities[start_s])
            windows.append(_WindowOnCall(file=file, call=call, start_s=start_s, probability=probability))
    return max(windows, key=lambda window: window.probability, default=None)


def _box_to_draw(call: Box) -> tuple[float, float, float | None, float | None]:
    low_hz, high_hz = call.band_hz or (None, None)
    return call.start_s, call.end_s, low_hz, high_hz
