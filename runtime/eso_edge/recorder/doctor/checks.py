"""Check a recorder before leaving it. Each check really does what the daemon will do."""

import math
import os
from collections.abc import Iterator, Sequence
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryFile

from eso_edge.board.devices import Device
from eso_edge.board.meters import find_meter
from eso_edge.board.thermal import throttling
from eso_edge.detector import Detector
from eso_edge.errors import EsoEdgeError
from eso_edge.recorder.capture import alsa
from eso_edge.recorder.capture.opener import make_opener
from eso_edge.recorder.capture.pcm import SourceError
from eso_edge.recorder.clips.folder import free_bytes
from eso_edge.recorder.clock import SystemClock
from eso_edge.recorder.config.file import Config
from eso_edge.recorder.config.models import device_of, duty_cycle_faults, highest_rate_hz, load_detectors
from eso_edge.recorder.doctor.listening import check_listening
from eso_edge.recorder.doctor.results import CheckResult, failed, passed, warning
from eso_edge.recorder.sending.probe import probe_receivers
from eso_edge.recorder.status.health import Health, health_of

_DAEMON_TIMEOUT_S = 3


def list_microphones() -> Iterator[CheckResult]:
    try:
        microphones = alsa.list_microphones()
    except SourceError as error:
        yield warning("microphones", str(error))
        return
    for microphone in microphones:
        yield passed("microphones", str(microphone))
    if not any(microphone.is_card for microphone in microphones):
        yield warning("microphones", "ALSA finds no sound card; is this user in the audio group?")


def check_recorder(config: Config, folder: Path, record_s: float) -> Iterator[CheckResult]:
    """`folder` is where the config lies."""
    if config.source.device:
        yield from list_microphones()
    detectors = []
    try:
        device = device_of(config, folder)
        yield from _check_board(device)
        detectors = load_detectors(config, device)
    except EsoEdgeError as error:
        yield failed("model", str(error))
    for detector in detectors:
        manifest = detector.manifest
        yield passed("model", f"{manifest.label} ({manifest.model_id}) on {detector.backend}")

    health = health_of(config, _DAEMON_TIMEOUT_S, try_a_write=True)
    if health.running:
        yield _report_running_daemon(health)
    else:
        if health.database_error:
            yield failed("database", health.database_error)
        opener = make_opener(config.source, folder, highest_rate_hz(detectors))
        yield from check_listening(config.source, opener, detectors, record_s)

    yield _check_disk(config)
    yield _check_clock(config)
    yield from _check_schedule(config, detectors)
    for receiver in probe_receivers(config):
        report = passed if receiver.is_reachable else failed
        yield report("sending", f"{receiver.name}: {receiver.detail}")


def _check_board(device: Device) -> Iterator[CheckResult]:
    if not device.is_this_machine():
        yield warning("board", f"the device config is for {device.board[0]}, which this is not")
    slowed = throttling()
    if slowed and (causes := slowed.causes_since(None)):
        yield warning("board", f"since it was switched on: {', '.join(causes)}; check its supply and cooling")
    if meter := find_meter(device.meter):
        yield passed("meter", f"{meter.name}: {meter.covers}")
    else:
        yield passed("meter", "none, so energy is logged as unmeasured")


def _report_running_daemon(health: Health) -> CheckResult:
    prefix = "left to the daemon, which runs"
    if not health.healthy:
        return failed("recording", f"{prefix}: {'; '.join(health.problems)}")
    if health.daemon and health.daemon.level_dbfs is not None:
        return warning("recording", f"{prefix}: {health.state}, level {health.daemon.level_dbfs} dBFS")
    return warning("recording", f"{prefix}: {health.state}")


def _check_disk(config: Config) -> CheckResult:
    try:
        config.data_dir.mkdir(parents=True, exist_ok=True)
        with TemporaryFile(dir=config.data_dir, buffering=0) as file:
            file.write(bytes(4096))
            os.fsync(file.fileno())
    except OSError as error:
        return failed("disk", f"cannot write in {config.data_dir}: {error.strerror}")
    free_mb = (free_bytes(config.data_dir) or 0) / 1e6
    if config.clips.budget_mb and free_mb < config.clips.keep_free_mb:
        return warning(
            "disk", f"only {free_mb:,.0f} MB free, which is below keep_free_mb: no clips will be kept"
        )
    return passed("disk", f"{config.data_dir} can be written, and has {free_mb:,.0f} MB free")


def _check_clock(config: Config) -> CheckResult:
    now = f"{datetime.now().astimezone(config.zone):%Y-%m-%d %H:%M %Z}"
    if SystemClock().is_synchronised():
        return passed("clock", f"{now}, synchronised")
    return warning("clock", f"{now}, not synchronised; rows will say so")


def _check_schedule(config: Config, detectors: Sequence[Detector]) -> Iterator[CheckResult]:
    for fault in duty_cycle_faults(config, detectors):
        yield failed("schedule", fault)
    if not config.schedule.windows:
        return

    def local(utc: float) -> datetime:
        return datetime.fromtimestamp(utc, config.zone)

    now = datetime.now(config.zone)
    timetable = config.timetable()
    is_open, until_utc = timetable.at(now.timestamp())
    today = [
        f"{local(window.start_utc):%H:%M}-{local(window.end_utc):%H:%M}"
        for window in timetable.windows_on(now.date())
    ]
    if not is_open and until_utc == math.inf:
        yield failed("schedule", "it never opens; check that each window ends after it starts")
    elif today:
        yield passed("schedule", f"today {', '.join(today)}")
    else:
        yield warning("schedule", "no window opens today")
