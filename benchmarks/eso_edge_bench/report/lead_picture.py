"""The report's first picture: a model's bands over an annotated call, with the call's box."""

import gc
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

from eso_edge.core.mel import bands_hz
from eso_edge.detector import Detector
from eso_edge.errors import needs_extra
from eso_edge.replay.workers import WORKERS_ARE_FORKED, worker_processes
from eso_edge.report.chromosome import plot_chromosome
from eso_edge_bench.results import CaseResult
from eso_edge_bench.scoring.evaluation import FileResult, ModelResult
from eso_edge_datasets.annotations import Box

with needs_extra("evaluate"):
    from matplotlib.figure import Figure

    from eso_edge.report.figures import ResponsivePicture, data_uri


@dataclass(frozen=True, kw_only=True)
class LeadPicture:
    """A picture, with its description for those who cannot see it and its caption."""

    picture: ResponsivePicture
    description: str
    caption: str


WaitForPictures = Callable[[], list[LeadPicture]]


@dataclass(frozen=True, kw_only=True)
class _WindowOnCall:
    """The window that shows a call best."""

    file: FileResult
    call: Box
    start_s: int
    probability: float


@dataclass(frozen=True, kw_only=True)
class _Subject:
    """All that a picture needs, in a form that another process can be sent."""

    load_detector: Callable[[], Detector]
    draw: Callable[..., Figure]
    """Takes the detector, and `narrow`."""
    description: str
    caption: str


@contextmanager
def drawing_lead_pictures(cases: Sequence[CaseResult], jobs: int) -> Iterator[WaitForPictures]:
    """They take as long as all other outputs together, so a second process draws them during the block."""
    subjects = [_subject(case) for case in cases]
    # A worker that is not forked would take as long to start as to draw.
    if jobs == 1 or not WORKERS_ARE_FORKED:
        yield partial(_draw_all, subjects)
        return
    with worker_processes(1) as pool:
        yield pool.submit(_draw_all, subjects).result


def _draw_all(subjects: Sequence[_Subject]) -> list[LeadPicture]:
    pictures = []
    for subject in subjects:
        detector = subject.load_detector()
        picture = LeadPicture(
            picture=ResponsivePicture(
                wide=_embed_and_free(subject.draw(detector, narrow=False)),
                narrow=_embed_and_free(subject.draw(detector, narrow=True)),
            ),
            description=subject.description,
            caption=subject.caption,
        )
        pictures.append(picture)
    return pictures


def _subject(case: CaseResult) -> _Subject:
    window = _surest_call(case.model)
    if window is None:
        # Without a call, any sound under the bands would be taken for the species.
        draw = partial(plot_chromosome, audio=None)
        caption = f"The bands of {case.name}. This test has no annotated call to show under them."
    else:
        file = window.file
        draw = partial(
            plot_chromosome,
            audio=file.recording.audio,
            start_s=window.start_s,
            channel=file.source.channel,
            boxes=[_box_to_draw(call) for call in file.calls if not call.whole_clip],
        )
        if window.call.whole_clip:
            sound = "the clip of the species that it is surest of"
        else:
            sound = "the annotated call that it is surest of, which has a box around it"
        caption = f"The bands of {case.name}, in colour, over {sound}. The CNN gets only the smaller picture."
    bands = ", ".join(f"{low:.0f} to {high:.0f} Hz" for low, high in bands_hz(case.manifest.features))
    return _Subject(
        load_detector=partial(Detector, case.bundle, backend=case.backend, label=case.manifest.label),
        draw=draw,
        description=f"The bands of {case.name}: {bands}",
        caption=caption,
    )


def _embed_and_free(figure: Figure) -> str:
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
