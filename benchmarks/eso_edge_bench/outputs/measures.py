"""The figures by which models are compared: their titles and units, and which way is better."""

import re
from dataclasses import KW_ONLY, dataclass
from typing import Literal


@dataclass(frozen=True)
class Measure:
    """One figure of the comparison."""

    key: str
    """Its key in `metrics.json`."""
    title: str
    _: KW_ONLY
    unit: str = ""
    scale: float = 1
    """From the unit of the key to the unit shown."""
    better: Literal["more", "less"] | None = "less"
    """None where a change is not to be judged alone."""
    change: Literal["percent", "difference"] = "percent"
    """A figure that is itself a share changes by points: from 8 to 19 % is +11 points, not +138 %."""
    decimals: int | None = None
    """None means three significant digits."""

    @property
    def name(self) -> str:
        """The key without its unit, for where the unit is given apart."""
        return re.sub(r"_(s|ms|mb|wh|w|bytes)$", "", self.key).replace("_shape", "_values")


def _percentage(key: str, title: str, better: Literal["more"] | None = None) -> Measure:
    return Measure(key, title, unit="%", scale=100, better=better, change="difference", decimals=1)


HEADLINE = (
    _percentage("f1", "F1", better="more"),
    Measure("average_precision", "Window average precision", better="more", change="difference", decimals=3),
    Measure("auc", "Window AUC", better="more", change="difference", decimals=3),
    Measure("false_alarms_per_hour", "False alarms an hour", better=None, change="difference", decimals=1),
)

DETECTION = (
    *HEADLINE,
    _percentage("precision", "Precision"),
    _percentage("recall", "Recall"),
    _percentage("share_of_calls_found", "Calls found"),
    _percentage("share_in_bouts", "Windows in bouts"),
)

NETWORK = (
    Measure("input_shape", "Input"),
    Measure("parameters", "Trainable parameters"),
    Measure("flops", "FLOPs a window"),
    Measure("size_bytes", "Size on disk", unit="kB", scale=1e-3),
)

FOOTPRINT_SECTIONS = {
    "Time": (
        Measure("listening_cpu_share", "CPU time at true pace", unit="% of a core", scale=100),
        Measure("inference_s", "Inference over the test set", unit="s"),
        Measure("cpu_s", "CPU time over the test set", unit="s"),
        Measure("real_time_factor", "Real-time factor"),
        Measure("latency_median_ms", "Window latency, median", unit="ms"),
        Measure("latency_p99_ms", "Window latency, 99th percentile", unit="ms"),
    ),
    "Where the time goes": (
        Measure("decoding_ms", "Decoding", unit="ms per s of audio"),
        Measure("resampling_ms", "Resampling", unit="ms per s of audio"),
        Measure("features_ms", "Features", unit="ms per s of audio"),
        Measure("cnn_ms", "CNN", unit="ms per s of audio"),
    ),
    "Memory": (
        Measure("peak_ram_mb", "Peak RAM", unit="MB"),
        Measure("mean_ram_mb", "Mean RAM", unit="MB"),
    ),
    "Energy over the test set": (
        Measure("cpu_energy_wh", "CPU energy", unit="mWh", scale=1e3),
        Measure("gpu_energy_wh", "GPU energy", unit="mWh", scale=1e3),
        Measure("ram_energy_wh", "RAM energy", unit="mWh", scale=1e3),
        Measure("energy_wh", "Total energy", unit="mWh", scale=1e3),
        Measure("meter_energy_wh", "At the board's meter", unit="mWh", scale=1e3),
    ),
    "Power": (
        Measure("idle_w", "Idle", unit="W", better=None),
        Measure("listening_w", "Listening at true pace", unit="W"),
        Measure("wh_a_day", "A day of listening", unit="Wh"),
        Measure("battery_days", "On the battery", unit="days", better="more"),
    ),
}
