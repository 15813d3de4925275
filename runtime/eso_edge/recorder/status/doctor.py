"""Check a recorder before leaving it: each check really does what the daemon will do."""

import os
import select
import time
from collections.abc import Iterator, Sequence
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryFile

import numpy as np

from eso_edge.board.meters import find_meter
from eso_edge.detector import Detector, unheard_bands_notice
from eso_edge.errors import EsoEdgeError
from eso_edge.recorder.capture import alsa
from eso_edge.recorder.capture.clock import is_synchronised
from eso_edge.recorder.capture.opener import Opener
from eso_edge.recorder.capture.pcm import PcmFormat, Samples, SourceError, levels_dbfs
from eso_edge.recorder.clips.folder import free_bytes
from eso_edge.recorder.config.file import Config
from eso_edge.recorder.config.models import device_of, highest_rate_hz, load_detectors
from eso_edge.recorder.status.health import CLIPPING_DBFS, health_of

OK, WARN, FAIL = "ok", "warn", "FAIL"
Finding = tuple[str, str, str]
"""The verdict, what was checked, and what was found."""

_QUIET_DBFS = -80


def list_microphones() -> Iterator[Finding]:
    try:
        cards, others = alsa.microphones()
    except SourceError as error:
        yield WARN, "microphones", str(error)
        return
    yield from ((OK, "microphones", str(microphone)) for microphone in cards + others)
    if not cards + others:
        yield WARN, "microphones", "ALSA finds none; is this user in the audio group?"


def examine(config: Config, folder: Path, seconds: float) -> Iterator[Finding]:
    yield from list_microphones() if config.source.device else ()
    detectors = []
    try:
        device = device_of(config, folder)
        if not device.is_this_machine():
            yield WARN, "board", f"the device config is for {device.board[0]}, which this is not"
        meter = find_meter(device.meter)
        yield (
            OK,
            "meter",
            f"{meter.name}: {meter.covers}" if meter else "none, so energy is logged as unmeasured",
        )
        detectors = load_detectors(config, device)
        for each in detectors:
            yield OK, "model", f"{each.manifest.label} ({each.manifest.model_id}) on {each.backend}"
    except EsoEdgeError as error:
        yield FAIL, "model", str(error)
    health = health_of(config, 3, try_a_write=True).to_json()
    if health["running"]:
        said = "; ".join(health["problems"]) or f"{health['state']}, level {health['level_dbfs']} dBFS"
        yield WARN if health["healthy"] else FAIL, "recording", f"left to the daemon, which runs: {said}"
    else:
        yield from ((FAIL, "database", problem) for problem in health["problems"][1:])
        yield from _check_source(config, folder, detectors, seconds)
    yield _check_disk(config)
    yield from _check_time(config)
    if config.send.destinations:
        from eso_edge.recorder.sending.probe import probe_receivers

        for result in probe_receivers(config):
            yield OK if result.is_reachable else FAIL, "sending", f"{result.name}: {result.detail}"


def _record(opener: Opener, stall_s: float, seconds: float) -> tuple[Samples, PcmFormat, float]:
    """Also gives the audio's pace as a multiple of real time."""
    capture, frames = opener.open(), 0
    blocks: list[Samples] = []
    first_s = first_frames = 0.0
    try:
        while frames < seconds * capture.pcm.rate_hz and not capture.has_ended:
            if not select.select([capture.fd], [], [], stall_s if blocks else opener.start_s)[0]:
                raise SourceError(f"{opener.name} opens at {capture.pcm}, but delivers no audio")
            blocks += capture.blocks()
            frames = sum(map(len, blocks))
            if frames and not first_frames:
                opener.confirm(capture)
                first_s, first_frames = time.monotonic(), frames
        pace = (frames - first_frames) / capture.pcm.rate_hz / (time.monotonic() - first_s)
    finally:
        ending = capture.close()
    if frames < capture.pcm.rate_hz or (capture.has_ended and capture.has_failed):
        raise SourceError(f"{ending}, after {frames / capture.pcm.rate_hz:.1f} s of audio at {capture.pcm}")
    return np.concatenate(blocks), capture.pcm, pace


def _check_source(
    config: Config, folder: Path, detectors: Sequence[Detector], seconds: float
) -> Iterator[Finding]:
    opener = Opener(config.source, folder, highest_rate_hz(detectors) if detectors else 0, bool)
    while True:
        try:
            samples, pcm, pace = _record(opener, config.source.stall_s, seconds)
            break
        except SourceError as error:
            yield WARN if opener.has_untried else FAIL, "recording", str(error)
            if not opener.has_untried:
                return
    duration_s = len(samples) / pcm.rate_hz
    yield OK, "recording", f"{duration_s:.1f} s from {opener.name}, {pcm}"
    if not 0.75 < pace < 1.33:
        speed = "slower" if 0 < pace < 1 else "faster"
        yield (
            WARN,
            "recording",
            f"audio came {speed} than real time; unless it is a file, check rate and channels",
        )
    if channel := config.source.channel:
        samples = samples[:, channel - 1 : channel]
    rms, peak = levels_dbfs(samples)
    level = f"{'#' * round(max(0, rms + 90) / 4.5):.<20} {rms:.0f} dBFS, peak {peak:.0f} dBFS"
    advice = (
        "; it clips, so lower" if peak >= CLIPPING_DBFS else "; it is faint, so raise" * (rms < _QUIET_DBFS)
    )
    yield (WARN, "level", f"{level}{advice} the gain with alsamixer") if advice else (OK, "level", level)
    for detector in detectors:
        stream, started_s = detector.stream(pcm.rate_hz, bits=pcm.bits), time.process_time()
        scores = [*stream.push(samples).probabilities, *stream.end().probabilities]
        share = (time.process_time() - started_s) / duration_s
        if stream.dead_s >= duration_s // 2 > 0 or stream.dead_s >= duration_s:
            yield FAIL, "signal", "the input is silent, constant or only its last bit; check cable and gain"
            return
        if notice := unheard_bands_notice(detector.manifest, pcm.rate_hz):
            yield WARN, "scoring", notice
        found = f"{len(scores)} window(s), highest probability {max(scores, default=0):.2f}"
        yield (
            OK if share < 1 else FAIL,
            "scoring",
            f"{detector.manifest.label}: {found}, {share:.1%} of a core",
        )


def _check_disk(config: Config) -> Finding:
    try:
        config.data_dir.mkdir(parents=True, exist_ok=True)
        with TemporaryFile(dir=config.data_dir, buffering=0) as file:
            file.write(bytes(4096))
            os.fsync(file.fileno())
    except OSError as error:
        return FAIL, "disk", f"cannot write in {config.data_dir}: {error.strerror}"
    free_mb = (free_bytes(config.data_dir) or 0) / 1e6
    if config.clips.budget_mb and free_mb < config.clips.keep_free_mb:
        return (
            WARN,
            "disk",
            f"only {free_mb:,.0f} MB free, which is below keep_free_mb: no clips will be kept",
        )
    return OK, "disk", f"{config.data_dir} can be written, and has {free_mb:,.0f} MB free"


def _check_time(config: Config) -> Iterator[Finding]:
    now = datetime.now().astimezone(config.zone)
    if is_synchronised():
        yield OK, "clock", f"{now:%Y-%m-%d %H:%M %Z}, synchronised"
    else:
        yield WARN, "clock", f"{now:%Y-%m-%d %H:%M %Z}, not synchronised; rows will say so"
    if config.schedule.windows:
        spans = (
            "-".join(f"{datetime.fromtimestamp(utc, config.zone):%H:%M}" for utc in span)
            for span in config.timetable().spans(now.date())
        )
        today = ", ".join(spans)
        yield (OK, "schedule", f"today {today}") if today else (WARN, "schedule", "no window opens today")
