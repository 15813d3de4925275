"""Read one of a run's two models, and check that its settings, genes and weights fit together."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from eso_edge.bundle.manifest import Agreement, Kind
from eso_edge.bundle.summary import describe_shape
from eso_edge.bundle.training_record import TrainingRecord
from eso_edge.core.mel import filterbank
from eso_edge.core.settings import FeatureSettings, Floats, Gene
from eso_edge.errors import EsoEdgeError
from eso_edge_export.network import Convolution, Dense, Network, Pair
from eso_edge_export.pickles import read_checkpoint, read_chromosome
from eso_edge_export.run_settings import Preprocessing, read_run_settings

_WEIGHT_FILES = {"baseline": "baseline_cnn_state.pth", "eso": "eso_chromosome_cnn_state.pth"}
_PASS_SETTINGS = "pass the settings that the run was trained with, using --settings"


@dataclass(frozen=True)
class TrainedModel:
    """A network with its features and label: all that a bundle needs, apart from the bout rules."""

    kind: Kind
    label: str
    features: FeatureSettings
    network: Network
    agreement: Agreement | None = None
    training: TrainingRecord | None = None


def read_trained_model(run: Path, kind: Kind, settings_file: Path | None = None) -> TrainedModel:
    """`kind` is `baseline` or `eso`."""
    if not run.is_dir():
        raise EsoEdgeError(f"{run}: is not a folder; give the results folder of an ESO run")
    settings_file = settings_file or _existing(run / "settings.json", _PASS_SETTINGS)
    settings = read_run_settings(settings_file)
    other = "eso" if kind == "baseline" else "baseline"
    remedy = f"copy it from the finished run, or export the other model alone with --only {other}"
    weights_file = _existing(run / _WEIGHT_FILES[kind], remedy)
    network = _read_network(weights_file)
    try:
        if kind == "baseline":
            features = _baseline_features(settings.preprocessing)
        else:
            chromosome = read_chromosome(_existing(run / "eso_chromosome.pkl", remedy))
            features = _eso_features(settings.preprocessing, *chromosome)
    except ValueError as error:
        raise EsoEdgeError(
            f"{settings_file}: does not fit the {kind} model ({error}); {_PASS_SETTINGS}"
        ) from error
    if not filterbank(features, list(range(features.n_mels))).any():
        keys = "f_min and f_max" if kind == "baseline" else "f_min_chromosome and f_max_chromosome"
        raise EsoEdgeError(
            f"{settings_file}: every mel filter of the {kind} model is empty, as {keys} give "
            f"{features.f_min_hz:g}-{features.f_max_hz:g} Hz and its audio ends at "
            f"{features.rate_hz / 2:g} Hz; train again with a lower range, or {_PASS_SETTINGS}, "
            f"or export the other model with --only {other}"
        )
    if features.input_shape != network.input_shape:
        raise EsoEdgeError(
            f"{settings_file}: gives the {kind} model an input of {describe_shape(features.input_shape)}, "
            f"but {weights_file.name} was trained on {describe_shape(network.input_shape)}; {_PASS_SETTINGS}"
        )
    return TrainedModel(kind, settings.positive_class, features, network)


def _existing(path: Path, remedy: str) -> Path:
    if not path.is_file():
        raise EsoEdgeError(f"{path}: is missing; {remedy}")
    return path


def _features(
    eso: Preprocessing, rate_hz: int, f_min_hz: float, f_max_hz: float | None, **rest: Any
) -> FeatureSettings:
    f_max_hz = rate_hz / 2 if f_max_hz is None else f_max_hz
    sizes = (eso.segment_duration, eso.n_fft, eso.hop_length, eso.n_mels)
    return FeatureSettings(rate_hz, *sizes, float(f_min_hz), float(f_max_hz), **rest)


def _baseline_features(eso: Preprocessing) -> FeatureSettings:
    ratio = eso.lowpass_cutoff / eso.nyquist_rate
    if not 0.002 <= ratio <= 0.999:
        raise ValueError("lowpass_cutoff must be 0.002 to 0.999 times nyquist_rate")
    return _features(
        eso, eso.downsample_rate, eso.f_min, eso.f_max, genes=(Gene(0, eso.n_mels),), lowpass_ratio=ratio
    )


def _eso_features(eso: Preprocessing, bands: list[tuple[int, int]], stack: bool) -> FeatureSettings:
    # ESO slices the spectrogram, so a gene that runs past its top is cut short.
    slices = [range(eso.n_mels)[position : position + height] for position, height in bands]
    if not all(slices):
        raise ValueError(f"a gene lies outside the {eso.n_mels} mel bands")
    genes = tuple(Gene(rows.start, len(rows)) for rows in slices)
    stacked = stack and len({height for _, height in bands}) == 1
    return _features(
        eso, eso.sample_rate, eso.f_min_chromosome, eso.f_max_chromosome, genes=genes, stacked=stacked
    )


def _pair(value: Any, least: int) -> Pair:
    rows, columns = map(int, value if isinstance(value, tuple | list) else (value, value))
    if min(rows, columns) < least:
        raise ValueError(f"a padding, pool or stride of {value}")
    return rows, columns


def _read_network(path: Path) -> Network:
    checkpoint = read_checkpoint(path)
    try:
        architecture, unused = checkpoint["architecture"], dict(checkpoint["state_dict"])

        def take(layer: str, dimensions: int) -> tuple[Floats, Floats]:
            weight, bias = (
                np.ascontiguousarray(unused.pop(f"{layer}.{part}"), np.float32) for part in ("weight", "bias")
            )
            if weight.ndim != dimensions:
                raise ValueError(f"{layer} has the shape {weight.shape}")
            return weight, bias

        pool = _pair(architecture["max_pooling_size"], 1)
        padding = _pair(architecture.get("conv_padding") or 0, 0)
        first_stride = _pair(architecture.get("stride_maxpool") or pool, 1)
        convolutions = [Convolution(*take("conv_layers.conv0", 4), padding, pool, first_stride)]
        for index in range(1, architecture["conv_layers"]):
            convolutions.append(Convolution(*take(f"conv_layers.conv{index}", 4), (0, 0), pool, pool))
        dense = [Dense(*take(f"fc_layers.fc{index}", 2)) for index in range(architecture["fc_layers"])]
        dense.append(Dense(*take("output_layer", 2)))
        if unused:
            raise ValueError(f"its architecture has no place for {next(iter(unused))}")
        channels, rows, frames = map(int, architecture["input_shape"])
        return Network((channels, rows, frames), tuple(convolutions), tuple(dense))
    except (LookupError, TypeError, ValueError, OverflowError) as error:
        cause = f"it has no {error}" if isinstance(error, KeyError) else error
        raise EsoEdgeError(f"{path}: holds no usable ESO CNN ({cause}); copy or train it again") from error
