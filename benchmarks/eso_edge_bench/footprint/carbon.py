"""CodeCarbon's estimates of CPU, GPU and RAM energy, made without any network connection."""

import logging
import tempfile
from dataclasses import dataclass
from typing import Any

from eso_edge.errors import needs_extra

with needs_extra("bench"):
    from codecarbon import OfflineEmissionsTracker

# Even the offline tracker sends results or asks for grid data if a .codecarbon.config or the
# environment says so. Arguments outrank both.
_OFFLINE: dict[str, Any] = {
    "output_methods": [],
    "output_handlers": [],
    "emissions_endpoint": None,
    "live_output_file": None,
    "electricitymaps_api_token": "",
    "use_national_grid_eso_api": False,
    "force_carbon_intensity_g_co2e_kwh": 0,
    "cloud_provider": None,
    "country_iso_code": None,
}


@dataclass(frozen=True, kw_only=True)
class EnergyEstimate:
    """The energy of one stretch of work, by the part that used it."""

    cpu_wh: float
    ram_wh: float
    gpu_wh: float | None
    """None where CodeCarbon sees no GPU."""

    @property
    def total_wh(self) -> float:
        return self.cpu_wh + self.ram_wh + (self.gpu_wh or 0)


class CarbonTracker:
    """Tracks this process and its children, one stretch at a time."""

    def __init__(self) -> None:
        logging.getLogger("codecarbon").disabled = True
        self._tracker = OfflineEmissionsTracker(
            tracking_mode="process",
            pue=1,
            allow_multiple_runs=True,
            output_dir=tempfile.gettempdir(),
            **_OFFLINE,
        )
        self._has_gpu = bool(self._tracker.get_detected_hardware()["gpu_count"])

    def start(self) -> None:
        self._tracker.start_task()

    def stop(self) -> EnergyEstimate:
        used_kwh = self._tracker.stop_task()
        return EnergyEstimate(
            cpu_wh=used_kwh.cpu_energy * 1000,
            ram_wh=used_kwh.ram_energy * 1000,
            gpu_wh=used_kwh.gpu_energy * 1000 if self._has_gpu else None,
        )
