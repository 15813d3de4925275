"""The windows to learn from, which may start at any frame, and the ways in which they are varied."""

from collections.abc import Iterable

import numpy as np

from eso_edge.core.row_mean_features import take_logarithm
from eso_edge.core.settings import Doubles, FeatureSettings, Floats
from eso_edge_datasets.windows import NEGATIVE, POSITIVE, label_windows
from eso_edge_train.spectrograms import Frames, Spectrogram, frames_per_s, to_images

_MAXIMUM_TEMPO_CHANGE = 0.1
_MAXIMUM_SHIFT_ROWS = 1
_SHARE_MIXED = 0.8
_MIXED_LEVEL_DB = (-10, 6)
_MIXED_TILT_DB = 6
_MAXIMUM_NOISE_SD = 0.8
"""In the natural logarithm of power, so 3.5 dB."""
_WINDOWS_FOR_CONTRAST = 300


class Examples:
    """Spectrograms laid end to end, with the frames at which windows with and without a call start."""

    def __init__(self, spectrograms: Iterable[Spectrogram], features: FeatureSettings) -> None:
        self.features = features
        parts = []
        positives = []
        negatives = []
        self.long_clips: list[Frames] = []
        """For each sorted clip with a call and several seconds of windows, where those windows start."""
        self.rejected_bouts: list[Frames] = []
        """For each bout that a reviewer rejected, where its windows start. They are negatives too."""
        first_frames = [0]
        for spectrogram in spectrograms:
            starts = spectrogram.starts(step=1)
            labels = label_windows(
                starts / frames_per_s(features),
                features.window_s,
                spectrogram.stretch.touching_calls,
                spectrogram.is_dead(starts),
            )
            with_call = first_frames[-1] + starts[labels == POSITIVE]
            if spectrogram.stretch.audio.is_sorted_clip and len(with_call) > frames_per_s(features) + 1:
                self.long_clips.append(with_call)
            positives.append(with_call)
            negatives.append(first_frames[-1] + starts[labels == NEGATIVE])
            if spectrogram.stretch.audio.is_rejected and len(negatives[-1]):
                self.rejected_bouts.append(negatives[-1])
            parts.append(spectrogram.power)
            first_frames.append(first_frames[-1] + len(spectrogram.power))
        self.positives: Frames = np.concatenate(positives)
        self.negatives: Frames = np.concatenate(negatives)
        self._power: Floats = np.concatenate(parts)
        self._first_frames = np.array(first_frames)

    def images(self, starts: Frames) -> Floats:
        """These windows, as the runtime would compute them."""
        return to_images(self._windows(starts))

    def varied_images(self, starts: Frames, random: np.random.Generator) -> Floats:
        """These windows at another tempo and pitch, and most of them over the background of another."""
        power = self._shifted(self._at_another_tempo(starts, random), random)
        mixed = np.flatnonzero(random.random(len(starts)) < _SHARE_MIXED)
        power[mixed] += self._background_for(power[mixed], random)
        images = to_images(power)
        # Fresh noise on every draw keeps the network from knowing a window by its background.
        noise_sd = random.uniform(0, _MAXIMUM_NOISE_SD, (len(images), 1, 1, 1)).astype(np.float32)
        images += noise_sd * random.standard_normal(images.shape, np.float32)
        return images

    def contrast(self, random: np.random.Generator) -> Doubles:
        """For each row, how much further its peaks stand out in windows with a call than in those without."""
        peaks = [
            np.percentile(self.images(random.choice(starts, _WINDOWS_FOR_CONTRAST))[:, 0], 97, axis=2)
            for starts in (self.positives, self.negatives)
        ]
        return np.asarray(np.median(peaks[0], axis=0) - np.median(peaks[1], axis=0), np.float64)

    def _windows(self, starts: Frames) -> Floats:
        return np.asarray(self._power[starts[:, None] + np.arange(self.features.frames)])

    def _at_another_tempo(self, starts: Frames, random: np.random.Generator) -> Floats:
        """Skip or repeat a frame now and then, without leaving the window's own stretch."""
        middle = (self.features.frames - 1) / 2
        tempos = 1 + random.uniform(-_MAXIMUM_TEMPO_CHANGE, _MAXIMUM_TEMPO_CHANGE, (len(starts), 1))
        offsets = np.rint(middle + tempos * (np.arange(self.features.frames) - middle)).astype(np.intp)
        stretches = np.searchsorted(self._first_frames, starts[:, None], "right")
        frames = np.clip(
            starts[:, None] + offsets, self._first_frames[stretches - 1], self._first_frames[stretches] - 1
        )
        return np.asarray(self._power[frames])

    def _shifted(self, power: Floats, random: np.random.Generator) -> Floats:
        """Move each window up or down within each gene, whose edge row is repeated."""
        shifts = random.integers(-_MAXIMUM_SHIFT_ROWS, _MAXIMUM_SHIFT_ROWS + 1, len(power))
        for shift in np.unique(shifts[shifts != 0]):
            rows: list[int] = []
            for gene in self.features.genes:
                rows.extend(len(rows) + np.clip(np.arange(gene.height) + shift, 0, gene.height - 1))
            power[shifts == shift] = power[shifts == shift][:, :, rows]
        return power

    def _background_for(self, power: Floats, random: np.random.Generator) -> Floats:
        """Other windows without a call, brought to about these windows' own level in every row."""
        background = self._windows(random.choice(self.negatives, len(power)))
        level_db = random.uniform(*_MIXED_LEVEL_DB, (len(power), 1, 1))
        heights = np.array(self.features.rows) / self.features.n_mels
        tilt_db = random.uniform(-_MIXED_TILT_DB, _MIXED_TILT_DB, level_db.shape) * (heights - heights.mean())
        gain = np.exp(_log_level(power) - _log_level(background)) * 10 ** ((level_db + tilt_db) / 10)
        return np.asarray(background * gain.astype(np.float32))


def _log_level(power: Floats) -> Floats:
    """Each row's mean log power, which a brief loud sound hardly moves. Every fourth frame is enough."""
    log_power = power[:, ::4].copy()
    take_logarithm(log_power)
    return np.asarray(log_power.mean(axis=1, keepdims=True))
