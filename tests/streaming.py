"""Streaming bundles that need no training: one with hand-set weights, and networks with random ones."""

from dataclasses import replace

import numpy as np

from eso_edge.bundle.manifest import DataAmount, ValidationFigures
from eso_edge.bundle.streaming import Band, Label, Training
from eso_edge.core.mel import corners_hz
from eso_edge.core.settings import BoutRules, CallRules, FeatureSettings, Gene, StepSettings
from eso_edge_export.bundles import write_streaming_bundle
from eso_edge_export.network import Convolution, Dense
from eso_edge_export.streaming_network import StepConvolution, StepMaximum, StreamingNetwork
from examples.soundscapes import RATE_HZ, phrase, wind

FEATURES = FeatureSettings(
    rate_hz=9600,
    window_s=1,
    n_fft=240,
    hop=120,
    n_mels=32,
    f_min_hz=200,
    f_max_hz=4000,
    genes=(Gene(0, 32),),
    scaled_by="running_level",
    resampler="short",
    steps=StepSettings(frames_per_step=8, level_s=1),
)
BANDS = {"whistler": Band(900, 1600), "hooter": Band(350, 520), "piper": Band(2800, 3800)}
"""The example's whistler, and the lower and the higher animal that call beside it."""
_NOTES = {
    "whistler": (1000, 1500, 0.35, 0.15),
    "hooter": (480, 400, 0.2, 0.2),
    "piper": (3600, 3000, 0.2, 0.2),
}


def write_birds(folder, labels=tuple(BANDS), rough=(), window_s=1, **taught):
    """A bundle that finds these labels' phrases, as sound above the running level in their bands."""
    peaks_hz = corners_hz(FEATURES)[1:-1]
    in_band = np.array(
        [(peaks_hz > BANDS[name].low_hz) & (peaks_hz < BANDS[name].high_hz) for name in labels]
    )
    count = len(labels)
    above_level = _frame_layer(np.full((1, 1, 1, 3), 1 / 3), [-1.8], pool=(1, 2))
    by_band = _frame_layer(np.repeat(in_band[:, None, :, None], 4, axis=3), np.zeros(count), stride=(1, 4))
    smoothing = StepConvolution(
        np.full((count, 1, 3), 1 / 3, np.float32), np.zeros(count, np.float32), groups=count
    )
    head = Dense(np.eye(count, dtype=np.float32) * 4, np.full(count, -6, np.float32))
    network = StreamingNetwork(len(FEATURES.rows), (above_level, by_band), (smoothing,), head)
    figures = ValidationFigures(
        auc=1, average_precision=1, chance_average_precision=0.2, f1=1, calls_found=30, false_alarms=0
    )
    entries = [
        Label(
            name=name,
            rules=BoutRules(0.8, 1),
            call_rules=CallRules(edge=0.5, gap_s=0.5),
            band=BANDS[name],
            rough_times=name in rough,
            calls=30,
            validation=figures,
        )
        for name in labels
    ]
    amount = DataAmount(sites=1, recordings=10, duration_s=600, calls=30 * count)
    training = Training(seed=0, folds=3, held_out_by="file", amount=amount)
    folder.parent.mkdir(parents=True, exist_ok=True)
    write_streaming_bundle(
        folder, network, replace(FEATURES, window_s=window_s), entries, training=training, **taught
    )
    return folder


def _frame_layer(weight, bias, padding=(0, 0), pool=(1, 1), **more):
    return Convolution(np.float32(weight), np.float32(bias), padding, pool, pool, **more)


def songs(starts_s, duration_s=60, notes=4, seed=0):
    """16-bit audio at `RATE_HZ` with a phrase at each start of each label, and their boxes."""
    random = np.random.default_rng(seed)
    audio = np.concatenate([wind(random) for _ in range(-(-duration_s // 60))])[: duration_s * RATE_HZ]
    boxes = []
    for label, starts in starts_s.items():
        *note, pause_s = _NOTES[label]
        sound = phrase(notes, *note, pause_s)
        for start_s in starts:
            first = round(start_s * RATE_HZ)
            audio[first : first + len(sound)] += 0.05 * sound
            boxes.append((start_s, start_s + len(sound) / RATE_HZ - pause_s, label))
    return np.round(audio * 32767).astype(np.int16), sorted(boxes)


def random_network(rows, label_count, seed=0):
    """One that has every kind of layer, with steps of 8 frames and an odd overlap."""
    random = np.random.default_rng(seed)

    def weights(*shape):
        weight = random.normal(0, 1.3 * np.prod(shape[1:]) ** -0.5, shape)
        return np.float32(weight), np.float32(random.normal(0, 0.1, shape[0]))

    frame_layers = (
        _frame_layer(*weights(8, 1, 3, 3), padding=(1, 0), pool=(2, 2)),
        _frame_layer(*weights(16, 4, 3, 3), padding=(1, 0), stride=(2, 2), groups=2),
        _frame_layer(*weights(16, 1, 3, 2), padding=(1, 0), groups=16),
        _frame_layer(*weights(24, 16, (rows // 2 + 1) // 2, 2), stride=(1, 2)),
    )
    frame_layers = (_frame_layer(*weights(1, 1, 1, 2)), *frame_layers)
    step_layers = (
        StepConvolution(*weights(24, 24, 3), residual=True),
        StepConvolution(*weights(24, 1, 5), dilation=2, groups=24),
        StepMaximum(5),
        StepConvolution(*weights(24, 24, 1), residual=True),
        StepConvolution(*weights(16, 12, 3), dilation=3, groups=2),
    )
    return StreamingNetwork(rows, frame_layers, step_layers, Dense(*weights(label_count, 16)))


def write_random(folder, features=FEATURES, label_count=2, seed=0):
    """A bundle of a `random_network`, which is given back."""
    network = random_network(len(features.rows), label_count, seed)
    labels = [
        Label(name=f"bird {seed}{index}", rules=BoutRules(0.5, 1), call_rules=CallRules(0.45, 0.2), calls=3)
        for index in range(label_count)
    ]
    write_streaming_bundle(folder, network, features, labels)
    return network
