"""Write `references.npz`: the answers of the `eso` package and of librosa, which the core must match.

Run it in the environment that `make example` sets up, after writing the recordings with the project's own:

    .venv/bin/python -m tests.core.reference_recordings build/references/Audio
    .venv-eso/bin/python tests/data/make_references.py build/references
"""

import logging
import sys
from pathlib import Path

import librosa
import numpy as np
from eso.model.model import Model
from eso.utils.Evaluation import CPU_Unpickler, Evaluation
from eso.utils.settings import Config

HERE = Path(__file__).parent
RUN = HERE / "run"
WEIGHT_FILES = {"baseline": "baseline_cnn_state.pth", "eso": "eso_chromosome_cnn_state.pth"}
# Rate, FFT size, bands, lowest and highest frequency. The first has filters above its Nyquist frequency.
FILTERBANKS = [(9600, 1024, 128, 0, 5000), (48_000, 512, 40, 300, 12_000)]


def probabilities(dataset, name, kind):
    settings = Config(str(RUN / "settings.json"))
    settings.preprocessing.audio_extension = ".wav"
    evaluation = Evaluation(
        str(dataset), settings, apply_preprocessing=kind == "baseline", logger=logging.getLogger()
    )
    images = evaluation._calc_spectrograms_to_predict(name)[0]
    if kind == "eso":
        with (RUN / "eso_chromosome.pkl").open("rb") as file:
            images = CPU_Unpickler(file).load()._create_dataset(images)
    network = Model.load_cnn(RUN / WEIGHT_FILES[kind], "cpu")
    return np.asarray(evaluation._predictions(network, images, batch_size=128)[:, 1], np.float32)


def main(dataset):
    arrays = {}
    for recording in sorted(dataset.glob("Audio/*.wav")):
        for kind in WEIGHT_FILES:
            arrays[f"probabilities {kind} {recording.stem}"] = probabilities(dataset, recording.stem, kind)
    for rate_hz, n_fft, n_mels, low_hz, high_hz in FILTERBANKS:
        filters = librosa.filters.mel(sr=rate_hz, n_fft=n_fft, n_mels=n_mels, fmin=low_hz, fmax=high_hz)
        arrays[f"filterbank {rate_hz} {n_fft} {n_mels} {low_hz} {high_hz}"] = filters
    np.savez_compressed(HERE / "references.npz", **arrays)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
