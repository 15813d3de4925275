"""A recorder's main figures in words, for `status` and the page."""

from dataclasses import dataclass
from datetime import tzinfo

from eso_edge.recorder.status.health import Health
from eso_edge.recorder.status.state import DaemonState
from eso_edge.recorder.status.wording import local_time_text, size_text
from eso_edge.times import parse_time


@dataclass(frozen=True)
class StatusLine:
    """One figure, and what else there is to say of it."""

    name: str
    figure: str
    remark: str = ""


def readings(health: Health) -> list[StatusLine]:
    daemon = health.daemon
    lines = [_input(daemon), _disk(health), _power(daemon), _load(daemon)]
    for destination, counts in health.sending.items():
        lines.append(StatusLine(destination, f"{counts.waiting:,} waiting"))
    return lines


def next_listening_text(health: Health, zone: tzinfo | None) -> str | None:
    """When the schedule opens again, if it is closed."""
    if health.daemon and health.daemon.next_listen_time:
        return local_time_text(parse_time(health.daemon.next_listen_time), zone, "%a %d %b, %H:%M")
    return None


def _input(daemon: DaemonState | None) -> StatusLine:
    if daemon is None or daemon.level_dbfs is None:
        return StatusLine("input", "closed")
    return StatusLine("input", f"{daemon.level_dbfs:.0f} dBFS", f"peak {daemon.peak_dbfs:.0f} dBFS")


def _disk(health: Health) -> StatusLine:
    if health.free_mb is None:
        return StatusLine("disk", "unknown")
    clips = f"clips take {size_text(health.daemon.clips_mb)}" if health.daemon else ""
    return StatusLine("disk", f"{size_text(health.free_mb)} free", clips)


def _power(daemon: DaemonState | None) -> StatusLine:
    if daemon is None or daemon.footprint is None:
        return _no_reading("power", daemon)
    footprint = daemon.footprint
    if footprint.power_w is None:
        return StatusLine("power", footprint.meter)
    return StatusLine("power", f"{footprint.power_w:.2f} W", f"by {footprint.meter}")


def _load(daemon: DaemonState | None) -> StatusLine:
    if daemon is None or daemon.footprint is None:
        return _no_reading("load", daemon)
    footprint = daemon.footprint
    remark = f"{footprint.resident_mb:.0f} MB"
    if footprint.temperature_c is not None:
        remark += f", {footprint.temperature_c:.0f} °C"
    return StatusLine("load", f"{footprint.cpu_percent:.1f} % of a core", remark)


def _no_reading(name: str, daemon: DaemonState | None) -> StatusLine:
    return StatusLine(name, "no reading yet" if daemon else "unknown")
