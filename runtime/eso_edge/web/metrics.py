"""A recorder's health in Prometheus's format. What is unknown or unmeasured is left out."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any

from prometheus_client import CollectorRegistry, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from eso_edge.recorder.status.health import Health


def _times(value: Any, scale: float) -> float | None:
    return None if value is None else float(value) * scale


class _Snapshot(Collector):
    def __init__(self, health: Health) -> None:
        self._health = health

    def collect(self) -> Iterator[Metric]:
        health = self._health
        for name, (meaning, value) in self._gauges().items():
            if value is not None:
                yield GaugeMetricFamily(f"eso_edge_{name}", meaning, float(value))
        state = GaugeMetricFamily(
            "eso_edge_state", "What the recorder is doing", labels=["recorder", "state"]
        )
        state.add_metric([health["recorder"], health["state"]], 1)
        bouts = CounterMetricFamily("eso_edge_bouts", "Bouts in the database", labels=["label"])
        for label, count in health["bouts"].items():
            bouts.add_metric([label], count)
        outbox = GaugeMetricFamily(
            "eso_edge_outbox_messages", "Not delivered", labels=["destination", "state"]
        )
        for destination, counts in health["sending"].items():
            for kind, count in counts.items():
                outbox.add_metric([destination, kind], count)
        yield from (state, bouts, outbox)

    def _gauges(self) -> dict[str, tuple[str, float | None]]:
        health = self._health
        footprint, last = health["footprint"] or {}, health["last_bout"]
        last_utc = (
            datetime.fromisoformat(last["start_time"].replace("Z", "+00:00")).timestamp() if last else None
        )
        throttling = footprint.get("throttling")
        return {
            "up": ("Whether the daemon runs", health["running"]),
            "healthy": ("0 when it is dead, deaf or cannot write", health["healthy"]),
            "listening": ("Whether it hears a live signal now", health["state"] == "listening"),
            "clock_synchronised": ("Whether the clock is kept right", health["clock_synced"]),
            "uptime_seconds": ("Since the daemon started", health["uptime_s"]),
            "input_level_dbfs": ("RMS of the latest audio", health["level_dbfs"]),
            "last_bout_timestamp_seconds": ("When the latest bout started", last_utc),
            "disk_free_bytes": ("On the data folder's disk", _times(health["free_mb"], 1e6)),
            "clips_bytes": ("Taken by clips", _times(health["clips_mb"], 1e6)),
            "cpu_ratio": (
                "Share of a core, in the last interval",
                _times(footprint.get("cpu_percent"), 0.01),
            ),
            "resident_bytes": ("Of the daemon and its source", _times(footprint.get("resident_mb"), 1e6)),
            "temperature_celsius": ("The hottest thermal zone", footprint.get("temperature_c")),
            "throttled": (
                "Whether the board is slowed down",
                None if throttling is None else bool(throttling),
            ),
            "power_watts": (
                "Measured mean of the last interval",
                _times(footprint.get("energy_j"), 1 / footprint.get("duration_s", 1)),
            ),
        }


def metrics_text(health: Health) -> bytes:
    registry = CollectorRegistry()
    registry.register(_Snapshot(health))
    return generate_latest(registry)
