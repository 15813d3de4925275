"""Read the settings that a run was trained with."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from eso_edge.core.ranges import Range
from eso_edge.core.settings import MAX_RATE_HZ, MIN_RATE_HZ
from eso_edge.errors import EsoEdgeError
from eso_edge.files.schema import build
from eso_edge.files.tables import open_text

MAX_SETTINGS_CHARACTERS = 1 << 20
_FOR_TRAINING_ONLY = ("nb_negative_class", "file_type", "audio_extension")


@dataclass(frozen=True)
class Preprocessing:
    """A run's settings for its spectrograms, under ESO's names and with its defaults."""

    sample_rate: Annotated[int, Range(MIN_RATE_HZ, MAX_RATE_HZ)] = 32_000
    segment_duration: Annotated[int, Range(1, 120)] = 4
    n_fft: Annotated[int, Range(8, 65_536)] = 1024
    hop_length: Annotated[int, Range(1)] = 256
    n_mels: Annotated[int, Range(1, 1024)] = 128
    f_min_chromosome: Annotated[float, Range(0)] = 0
    f_max_chromosome: float | None = 5000
    lowpass_cutoff: float = 2000
    nyquist_rate: Annotated[float, Range(1)] = 2400
    downsample_rate: Annotated[int, Range(MIN_RATE_HZ, MAX_RATE_HZ)] = 4800
    f_min: Annotated[float, Range(0)] = 4000
    f_max: float | None = 9000


@dataclass(frozen=True)
class RunSettings:
    """The part of a run's settings that a detector needs."""

    positive_class: str
    preprocessing: Preprocessing


def read_run_settings(path: Path) -> RunSettings:
    with open_text(path) as file:
        text = file.read(MAX_SETTINGS_CHARACTERS)
    try:
        content = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise EsoEdgeError(f"{path}: is not valid JSON of at most 1 MiB ({error})") from error
    if isinstance(content, str):
        raise EsoEdgeError(
            f"{path}: holds only the path {content!r}, not the settings; pass that file with --settings"
        )
    data = None
    preprocessing = None
    if isinstance(content, dict):
        data = content.get("data", {})
        preprocessing = content.get("preprocessing", {})
    if not isinstance(data, dict) or not isinstance(preprocessing, dict):
        raise EsoEdgeError(f"{path}: holds no ESO settings; pass the run's settings file with --settings")
    used = {key: value for key, value in preprocessing.items() if key not in _FOR_TRAINING_ONLY}
    return build(
        RunSettings, {"positive_class": data.get("positive_class") or "", "preprocessing": used}, path
    )
