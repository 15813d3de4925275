"""Record for a few seconds, through the same `LiveSource` as the daemon, and judge what came."""

import select
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from eso_edge.bundle.summary import unheard_bands_notice
from eso_edge.console import counted
from eso_edge.core.offset import MIN_OFFSET_OVER_SIGNAL
from eso_edge.core.stream import Result, StreamGroup
from eso_edge.detector import Detector
from eso_edge.recorder.capture.events import Block, Gap, Started
from eso_edge.recorder.capture.opener import Opener
from eso_edge.recorder.capture.pcm import PcmFormat, Samples, measure_levels, select_channel
from eso_edge.recorder.capture.source import LiveSource, SourceState
from eso_edge.recorder.capture.timing import SpeedMeter, describe_wrong_speed
from eso_edge.recorder.clock import SystemClock
from eso_edge.recorder.config.file import SourceConfig
from eso_edge.recorder.doctor.results import CheckResult, failed, passed, warning
from eso_edge.recorder.status.diagnosis import CLIPPING_DBFS
from eso_edge.store.records import Cause

_FAINT_DBFS = -80
_LEVEL_BAR_FLOOR_DBFS = -90
_LEVEL_BAR_CHARACTERS = 20
_SPEED_PERIOD_S = 1.0
# 44,100 Hz is 8 % from 48,000. A few seconds cannot show much less than half of that.
_TOLERATED_SPEED_ERROR = 0.04
_TOLERATED_MISSING_S = 0.1


@dataclass
class _Trial:
    """One stretch of audio, as far as it has come."""

    started: Started
    blocks: list[Samples] = field(default_factory=list)
    duration_s: float = 0.0
    speed_meter: SpeedMeter = field(default_factory=lambda: SpeedMeter(_SPEED_PERIOD_S))

    def add(self, samples: Samples, now_s: float) -> None:
        block_s = len(samples) / self.started.pcm.rate_hz
        self.blocks.append(samples)
        self.duration_s += block_s
        self.speed_meter.add(now_s, block_s)


def check_listening(
    settings: SourceConfig, opener: Opener, detectors: Sequence[Detector], record_s: float
) -> Iterator[CheckResult]:
    trial, gaps = _record(opener, settings.stall_s, record_s)
    for gap in gaps:
        is_fatal = trial is None and gap is gaps[-1]
        report = failed if is_fatal else warning
        yield report("recording", gap.detail)
    if trial is None:
        return
    pcm = trial.started.pcm
    yield passed("recording", f"{trial.duration_s:.1f} s from {trial.started.source_name}, {pcm}")
    yield from _check_speed(trial)
    samples = select_channel(np.concatenate(trial.blocks), settings.channel)
    yield from _check_level(samples)
    yield from _check_scoring(samples, pcm, detectors)


def _record(opener: Opener, stall_s: float, record_s: float) -> tuple[_Trial | None, list[Gap]]:
    """The recording, unless there is none to judge, and the faults on the way."""
    clock = SystemClock()
    source = LiveSource(opener, clock, stall_s, once=True)
    trial = None
    faults: list[Gap] = []
    try:
        while True:
            for event in source.step():
                match event:
                    case Started():
                        trial = _Trial(event)
                    case Block() if trial:
                        trial.add(event.samples, clock.steady_s())
                    case Gap(cause=Cause.FINISHED) if trial and trial.duration_s >= 1:
                        return trial, faults
                    case Gap(cause=cause) if cause != Cause.STARTING:
                        faults.append(_with_length(event, trial))
                        trial = None
            has_given_up = source.state is SourceState.ENDED or _keeps_losing_audio(faults)
            if has_given_up or (trial and trial.duration_s >= record_s):
                return trial, faults
            fds = [] if source.watched_fd is None else [source.watched_fd]
            select.select(fds, [], [], max(0, source.due_s - clock.steady_s()))
    finally:
        for _ in source.pause(Cause.STOPPED):
            pass


def _with_length(gap: Gap, trial: _Trial | None) -> Gap:
    if trial is None:
        return gap
    detail = f"{gap.detail}, after {trial.duration_s:.1f} s of audio at {trial.started.pcm}"
    return Gap(gap.at_s, gap.cause, detail)


def _keeps_losing_audio(faults: list[Gap]) -> bool:
    """Such a source stays open, and might never give enough in one stretch."""
    return sum(gap.cause in (Cause.LOST, Cause.BEHIND) for gap in faults) >= 2


def _check_speed(trial: _Trial) -> Iterator[CheckResult]:
    meter = trial.speed_meter
    if meter.speed is None:
        if trial.duration_s > 3 * _SPEED_PERIOD_S:
            advice = "unless it is a file, check rate and channels"
            yield warning("recording", f"audio came faster than real time; {advice}")
    elif abs(meter.speed - 1) > _TOLERATED_SPEED_ERROR and abs(meter.missing_s) > _TOLERATED_MISSING_S:
        started = trial.started
        yield warning(
            "recording", describe_wrong_speed(started.source_name, meter.speed, started.pcm.rate_hz)
        )


def _check_level(samples: Samples) -> Iterator[CheckResult]:
    levels = measure_levels(samples)
    filled = round(_LEVEL_BAR_CHARACTERS * max(0, 1 - levels.rms_dbfs / _LEVEL_BAR_FLOOR_DBFS))
    bar = ("#" * filled).ljust(_LEVEL_BAR_CHARACTERS, ".")
    text = f"{bar} {levels.rms_dbfs:.0f} dBFS, peak {levels.peak_dbfs:.0f} dBFS"
    if levels.peak_dbfs >= CLIPPING_DBFS:
        yield warning("level", f"{text}; it clips, so lower the gain with alsamixer")
    elif levels.rms_dbfs < _FAINT_DBFS:
        yield warning("level", f"{text}; it is faint, so raise the gain with alsamixer")
    else:
        yield passed("level", text)

    offset_over_signal_db = levels.dc_offset_dbfs - levels.rms_dbfs
    if 10 ** (offset_over_signal_db / 20) > MIN_OFFSET_OVER_SIGNAL:
        yield warning(
            "level",
            f"a DC offset of {10 ** (levels.dc_offset_dbfs / 20):.1%} of full scale lies "
            f"{offset_over_signal_db:.0f} dB above the signal; it is removed for scoring, and stays in clips",
        )


def _check_scoring(samples: Samples, pcm: PcmFormat, detectors: Sequence[Detector]) -> Iterator[CheckResult]:
    if not detectors:
        return
    duration_s = len(samples) / pcm.rate_hz
    # The labels of one bundle share their network, as they do in the daemon.
    stream = StreamGroup([detector.model for detector in detectors], pcm.rate_hz, pcm.bits)
    started_cpu_s = time.process_time()
    results = [Result.join(list(parts)) for parts in zip(stream.push(samples), stream.end(), strict=True)]
    cpu_share = (time.process_time() - started_cpu_s) / duration_s
    if stream.dead_s >= max(1, duration_s // 2):
        yield failed("signal", "the input is silent, constant or only its last bit; check cable and gain")
        return
    if stream.dead_s:
        yield warning("signal", f"{stream.dead_s} s held a dropout or silence, and count as dead time")
    for detector, result in zip(detectors, results, strict=True):
        if notice := unheard_bands_notice(detector.manifest, pcm.rate_hz):
            yield warning("scoring", notice)
        yield passed(
            "scoring",
            f"{detector.manifest.label}: {counted(len(result.probabilities), 'window')}, "
            f"highest probability {result.probabilities.max(initial=0):.2f}",
        )
    report = passed if cpu_share < 1 else failed
    yield report("scoring", f"it takes {cpu_share:.1%} of a core")
