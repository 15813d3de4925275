"""Read one of a run's two models, and check that its settings, genes and weights fit together."""

from dataclasses import dataclass, replace
from pathlib import Path

from eso_edge.bundle.manifest import Agreement, Kind, TrainingRecord
from eso_edge.bundle.summary import describe_shape
from eso_edge.core.mel import filterbank
from eso_edge.core.settings import FeatureSettings, Gene
from eso_edge.errors import EsoEdgeError
from eso_edge_export.checkpoint import read_network
from eso_edge_export.network import Network
from eso_edge_export.pickles import read_chromosome
from eso_edge_export.run_settings import Preprocessing, read_run_settings

_WEIGHT_FILES = {"baseline": "baseline_cnn_state.pth", "eso": "eso_chromosome_cnn_state.pth"}
_FREQUENCY_KEYS = {"baseline": "f_min and f_max", "eso": "f_min_chromosome and f_max_chromosome"}
_OTHER_KIND = {"baseline": "eso", "eso": "baseline"}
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
    network = read_weights(run, kind)
    try:
        features = _read_features(run, kind, settings.preprocessing)
    except ValueError as error:
        raise EsoEdgeError(
            f"{settings_file}: does not fit the {kind} model ({error}); {_PASS_SETTINGS}"
        ) from error

    if not filterbank(features, list(range(features.n_mels))).any():
        raise EsoEdgeError(
            f"{settings_file}: every mel filter of the {kind} model is empty, as {_FREQUENCY_KEYS[kind]} "
            f"give {features.f_min_hz:g}-{features.f_max_hz:g} Hz and its audio ends at "
            f"{features.rate_hz / 2:g} Hz; train again with a lower range, or {_PASS_SETTINGS}, "
            f"or export the other model with --only {_OTHER_KIND[kind]}"
        )
    if features.input_shape != network.input_shape:
        raise EsoEdgeError(
            f"{settings_file}: gives the {kind} model an input of {describe_shape(features.input_shape)}, "
            f"but {_WEIGHT_FILES[kind]} was trained on {describe_shape(network.input_shape)}; "
            f"{_PASS_SETTINGS}"
        )
    return TrainedModel(kind=kind, label=settings.positive_class, features=features, network=network)


def read_weights(run: Path, kind: Kind) -> Network:
    """The network of the run's `baseline` or `eso` model."""
    return read_network(_file_of_model(run / _WEIGHT_FILES[kind], kind))


def _file_of_model(path: Path, kind: Kind) -> Path:
    remedy = f"copy it from the finished run, or export the other model alone with --only {_OTHER_KIND[kind]}"
    return _existing(path, remedy)


def _existing(path: Path, remedy: str) -> Path:
    if not path.is_file():
        raise EsoEdgeError(f"{path}: is missing; {remedy}")
    return path


def _read_features(run: Path, kind: Kind, preprocessing: Preprocessing) -> FeatureSettings:
    if kind == "baseline":
        return _baseline_features(preprocessing)
    bands, stack = read_chromosome(_file_of_model(run / "eso_chromosome.pkl", kind))
    return _eso_features(preprocessing, bands, stack)


def _whole_spectrogram(
    preprocessing: Preprocessing, rate_hz: int, f_min_hz: float, f_max_hz: float | None
) -> FeatureSettings:
    if f_max_hz is None:
        f_max_hz = rate_hz / 2
    return FeatureSettings(
        rate_hz=rate_hz,
        window_s=preprocessing.segment_duration,
        n_fft=preprocessing.n_fft,
        hop=preprocessing.hop_length,
        n_mels=preprocessing.n_mels,
        f_min_hz=float(f_min_hz),
        f_max_hz=float(f_max_hz),
        genes=(Gene(position=0, height=preprocessing.n_mels),),
    )


def _baseline_features(preprocessing: Preprocessing) -> FeatureSettings:
    lowpass_ratio = preprocessing.lowpass_cutoff / preprocessing.nyquist_rate
    if not 0.002 <= lowpass_ratio <= 0.999:
        raise ValueError("lowpass_cutoff must be 0.002 to 0.999 times nyquist_rate")
    whole = _whole_spectrogram(
        preprocessing, preprocessing.downsample_rate, preprocessing.f_min, preprocessing.f_max
    )
    return replace(whole, lowpass_ratio=lowpass_ratio)


def _eso_features(preprocessing: Preprocessing, bands: list[tuple[int, int]], stack: bool) -> FeatureSettings:
    """`bands` has each gene's position and height."""
    genes = []
    for position, height in bands:
        # ESO slices the spectrogram, so a gene that runs past its top is cut short.
        rows = range(preprocessing.n_mels)[position : position + height]
        if not rows:
            raise ValueError(f"a gene lies outside the {preprocessing.n_mels} mel bands")
        genes.append(Gene(position=rows.start, height=len(rows)))
    have_one_height = len({height for _, height in bands}) == 1
    whole = _whole_spectrogram(
        preprocessing,
        preprocessing.sample_rate,
        preprocessing.f_min_chromosome,
        preprocessing.f_max_chromosome,
    )
    return replace(whole, genes=tuple(genes), stacked=stack and have_one_height)
