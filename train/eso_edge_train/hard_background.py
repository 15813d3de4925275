"""Scan the audio that does not fit into memory for the sounds that most resemble the calls."""

from eso_edge.console import progress
from eso_edge.core.settings import FeatureSettings
from eso_edge_train.deadline import Deadline
from eso_edge_train.excerpts import PIECE_S, Excerpts
from eso_edge_train.network import TorchNetwork
from eso_edge_train.spectrograms import SpectrogramReader
from eso_edge_train.stretches import Stretch, total_s
from eso_edge_train.validation import score


def find_hard_background(
    excerpts: Excerpts,
    model: TorchNetwork,
    features: FeatureSettings,
    reader: SpectrogramReader,
    deadline: Deadline,
) -> list[Stretch]:
    """The pieces of `excerpts.to_scan` that the model most takes for calls."""
    peaks: list[tuple[float, Stretch]] = []
    with progress(total_s(excerpts.to_scan), " s", "scanning") as advance:
        for spectrogram in reader.read(excerpts.to_scan, features):
            if deadline.has_passed():
                break
            stretch = spectrogram.stretch
            probabilities = score(model, spectrogram).probabilities
            for piece in stretch.pieces(PIECE_S, features.window_s):
                first = piece.start_s - stretch.start_s
                peaks.append((float(probabilities[first : first + PIECE_S + 1].max()), piece))
            advance(stretch.duration_s)
    peaks.sort(key=lambda peak: -peak[0])
    count = int(excerpts.hard_background_s / (PIECE_S + features.window_s))
    return [piece for _, piece in peaks[:count]]
