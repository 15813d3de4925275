"""A recorder's health in Prometheus's format. What is unknown or unmeasured is left out."""

from collections.abc import Iterator

from prometheus_client import CollectorRegistry, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from eso_edge.recorder.status.health import Health
from eso_edge.recorder.status.state import DaemonState
from eso_edge.store.card.rows import Footprint
from eso_edge.store.records import Cause

METRICS_CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"
_BYTES_PER_MB = 1e6


def metrics_text(health: Health) -> bytes:
    registry = CollectorRegistry()
    registry.register(_HealthCollector(health))
    return generate_latest(registry)


class _HealthCollector(Collector):
    """Gives the metrics of one moment."""

    def __init__(self, health: Health) -> None:
        self._health = health

    def collect(self) -> Iterator[Metric]:
        daemon = self._health.daemon
        yield from _recorder_metrics(self._health)
        if daemon:
            yield from _daemon_metrics(daemon)
        if daemon and daemon.footprint:
            yield from _footprint_metrics(daemon.footprint)


def _gauge(name: str, meaning: str, value: float) -> Metric:
    return GaugeMetricFamily(f"eso_edge_{name}", meaning, float(value))


def _recorder_metrics(health: Health) -> Iterator[Metric]:
    yield _gauge("up", "Whether the daemon runs", health.running)
    yield _gauge("healthy", "0 when it is dead, deaf or cannot write", health.healthy)
    yield _gauge("listening", "Whether it hears a live signal now", health.state == Cause.LISTENING)
    if health.last_bout and health.last_bout.timestamp is not None:
        yield _gauge(
            "last_bout_timestamp_seconds", "When the latest bout started", health.last_bout.timestamp
        )
    if health.free_mb is not None:
        yield _gauge("disk_free_bytes", "On the data folder's disk", health.free_mb * _BYTES_PER_MB)

    state = GaugeMetricFamily("eso_edge_state", "What the recorder is doing", labels=["recorder", "state"])
    state.add_metric([health.recorder, health.state], 1)
    yield state

    bouts = CounterMetricFamily("eso_edge_bouts", "Bouts in the database", labels=["label"])
    for label, count in health.bouts.items():
        bouts.add_metric([label], count)
    yield bouts

    outbox = GaugeMetricFamily("eso_edge_outbox_messages", "Not delivered", labels=["destination", "state"])
    for destination, counts in health.sending.items():
        outbox.add_metric([destination, "waiting"], counts.waiting)
        outbox.add_metric([destination, "rejected"], counts.rejected)
    yield outbox


def _daemon_metrics(daemon: DaemonState) -> Iterator[Metric]:
    yield _gauge("clock_synchronised", "Whether the clock is kept right", daemon.clock_synced)
    yield _gauge("uptime_seconds", "Since the daemon started", daemon.uptime_s)
    yield _gauge("clips_bytes", "Taken by clips", daemon.clips_mb * _BYTES_PER_MB)
    if daemon.level_dbfs is not None:
        yield _gauge("input_level_dbfs", "RMS of the latest audio", daemon.level_dbfs)


def _footprint_metrics(footprint: Footprint) -> Iterator[Metric]:
    yield _gauge("cpu_ratio", "Share of a core, in the last interval", footprint.cpu_percent / 100)
    yield _gauge("resident_bytes", "Of the daemon and its source", footprint.resident_mb * _BYTES_PER_MB)
    if footprint.temperature_c is not None:
        yield _gauge("temperature_celsius", "The hottest thermal zone", footprint.temperature_c)
    if footprint.throttling is not None:
        yield _gauge("throttled", "Whether the board is slowed down", bool(footprint.throttling))
    if footprint.power_w is not None:
        yield _gauge("power_watts", "Measured mean of the last interval", footprint.power_w)
