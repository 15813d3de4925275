"""What a source tells its consumer. All times are on the steady clock.

A stretch is audio without a hole: one `Started`, any number of `Block`s, and then a `Gap`.
"""

from dataclasses import dataclass

from eso_edge.recorder.capture.pcm import PcmFormat, Samples
from eso_edge.store.records import Cause


@dataclass(frozen=True, slots=True)
class Started:
    """A stretch begins. Its first sample was recorded at `at_s`."""

    at_s: float
    pcm: PcmFormat
    source_name: str


@dataclass(frozen=True, slots=True)
class Block:
    """The next samples of the stretch."""

    samples: Samples
    origin_s: float
    """When the stretch's first sample was recorded. It moves a little as a sound card drifts."""


@dataclass(frozen=True, slots=True)
class Gap:
    """There is no audio from `at_s` on. Another `Gap` follows with each failed retry."""

    at_s: float
    cause: Cause
    detail: str = ""


SourceEvent = Started | Block | Gap
