"""A Sonic Visualiser box layer, which is also ESO's annotation format."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from html import escape
from shutil import copyfileobj
from tempfile import SpooledTemporaryFile
from typing import TextIO

from eso_edge.formats.rows import Detection, Source, SourceWriter, one_line

_RATE_WITHOUT_AUDIO_HZ = 48_000
_MAX_POINTS_IN_MEMORY_BYTES = 1 << 20
_HEAD = """<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE sonic-visualiser>
<sv>
  <data>
    <model id="1" name="" sampleRate="{rate_hz}" start="0" end="{end}" type="sparse" dimensions="2" \
resolution="1" notifyOnAdd="true" dataset="0" subtype="box" minimum="0" maximum="{top_hz:g}" units="Hz" />
    <dataset id="0" dimensions="2">
"""
_TAIL = """    </dataset>
  </data>
  <display>
    <layer id="2" type="boxes" name="{name}" model="1" verticalScale="0" colourName="White" \
colour="#ffffff" darkBackground="true" />
  </display>
</sv>
"""


@contextmanager
def writer(file: TextIO, columns: Sequence[str]) -> Iterator[SourceWriter]:
    rate_hz = 0
    end_s = 0.0
    # The head states the total length, so the boxes wait until that is known.
    with SpooledTemporaryFile(_MAX_POINTS_IN_MEMORY_BYTES, "w+", encoding="utf-8") as points:

        def write(offset_s: float, source: Source, detections: Iterable[Detection]) -> None:
            nonlocal rate_hz, end_s
            rate_hz = rate_hz or source.rate_hz  # A layer has one rate: that of the first source.
            end_s = offset_s + source.duration_s
            for detection in detections:
                points.write(_point(source, detection, offset_s, rate_hz))

        yield write
        rate_hz = rate_hz or _RATE_WITHOUT_AUDIO_HZ
        file.write(_HEAD.format(rate_hz=rate_hz, end=round(end_s * rate_hz), top_hz=rate_hz / 2))
        points.seek(0)
        copyfileobj(points, file)
        file.write(_TAIL.format(name="Bouts" if "windows" in columns else "Calls"))


def _point(source: Source, detection: Detection, offset_s: float, rate_hz: int) -> str:
    bout = detection.bout
    start_frame = round((offset_s + bout.start_s) * rate_hz)
    frames = round((bout.end_s - bout.start_s) * rate_hz)
    low_hz, high_hz = detection.band_within(source)
    label = escape(one_line(detection.label))
    return (
        f'      <point frame="{start_frame}" value="{low_hz:g}" duration="{frames}" '
        f'extent="{high_hz - low_hz:g}" label="{label}" />\n'
    )
