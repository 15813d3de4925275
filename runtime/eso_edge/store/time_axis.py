"""Lay clips and recordings end to end, for the formats in which an annotation tool shows bouts."""

import math
from collections.abc import Callable, Iterator, Mapping
from datetime import timedelta

from eso_edge.core.bouts import Bout
from eso_edge.core.mel import heard_range_hz
from eso_edge.formats.rows import Detection, Source
from eso_edge.store.bout_table import extra_cells
from eso_edge.store.card.clips import clip_length
from eso_edge.store.records import Selection, StudyBout
from eso_edge.store.study import Study

_RATE_WITHOUT_CLIP_HZ = 48_000
_UNKNOWN_BAND_HZ = (0.0, 0.0)

_BoutsInSource = tuple[Source, list[Detection]]


class TimeAxis:
    """The recordings that have bouts, then the clips, and last the bouts that have no clip."""

    def __init__(self, study: Study, verdicts: Mapping[str, str]) -> None:
        self._study = study
        self._verdicts = verdicts
        self._bands_hz = {
            model.id: heard_range_hz(model.features) for model in study.models().values() if model.features
        }

    def sources(
        self, selection: Selection, is_wanted: Callable[[StudyBout], bool]
    ) -> Iterator[_BoutsInSource]:
        for file, bouts in self._study.bouts_by_recording(selection):
            if wanted := list(filter(is_wanted, bouts)):
                detections = [self._detection(bout, bout.start_s + bout.duration_s) for bout in wanted]
                yield _source(wanted[0], file.duration_s, file.rate_hz), detections

        ids_with_clip = set()
        for bout in filter(is_wanted, self._study.bouts_by_time(selection, with_archives=False)):
            if length := clip_length(bout.place.audio_folder, bout.file):
                ids_with_clip.add(bout.id)
                yield self._in_clip(bout, *length)
        # By ID and not by looking again, since a running daemon adds and deletes clips between the passes.
        for bout in filter(is_wanted, self._study.bouts_by_time(selection, with_archives=False)):
            if bout.id not in ids_with_clip:
                yield self._without_clip(bout._replace(file=None, start_s=0))

    def _in_clip(self, bout: StudyBout, clip_s: float, rate_hz: int) -> _BoutsInSource:
        # A box must not reach into the next clip.
        end_s = max(bout.start_s, min(bout.start_s + bout.duration_s, clip_s))
        return _source(bout, clip_s, rate_hz), [self._detection(bout, end_s)]

    def _without_clip(self, bout: StudyBout) -> _BoutsInSource:
        detection = self._detection(bout, bout.duration_s)
        rate_hz = max(_RATE_WITHOUT_CLIP_HZ, math.ceil(2 * detection.band_hz[1]))
        return _source(bout, bout.duration_s, rate_hz), [detection]

    def _detection(self, bout: StudyBout, end_s: float) -> Detection:
        return Detection(
            bout=Bout(
                start_s=bout.start_s,
                end_s=end_s,
                windows=bout.windows,
                max_probability=bout.score,
                mean_probability=bout.mean_probability,
            ),
            label=bout.label,
            model=bout.model,
            band_hz=self._bands_hz.get(bout.model, _UNKNOWN_BAND_HZ),
            extra=extra_cells(bout, self._verdicts),
        )


def _source(bout: StudyBout, duration_s: float, rate_hz: int) -> Source:
    """The clip or recording in which this bout starts."""
    path = bout.path
    start_time = bout.start_time
    return Source(
        file=str(path) if path else "",
        duration_s=duration_s,
        rate_hz=rate_hz,
        start_time=start_time - timedelta(seconds=bout.start_s) if start_time else None,
        recorder=bout.place.recorder,
        channel=bout.channel,
        path=path,
    )
