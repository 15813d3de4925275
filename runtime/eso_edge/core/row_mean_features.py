"""From windows of samples to the CNN's input, for trained models of format 2.

The image is the log power of the genes' mel rows, less each row's mean over the window. So no other row
is computed, and neither the gain nor the microphone's response matters. No frame hangs over its window's
ends, and a second holds a whole number of hops, so all windows cut their frames from one spectrogram:

    frames      0 1 2 3 4 5 6 7 8 9 ...      with four frames a second, each two hops long
    window 0   [0 1 2 3 4 5 6]
    window 1           [4 5 6 7 8 9 10]
"""

import numpy as np

from eso_edge.core.fft import FramePower, hann_taper
from eso_edge.core.mel import MelProduct, filterbank
from eso_edge.core.ring import strided
from eso_edge.core.settings import FeatureSettings, Flags, Floats

# Far below the last bit of 16-bit audio. It only keeps the logarithm finite.
_MIN_POWER = np.float32(1e-14)
# A Hann taper spreads a DC offset over these bins and no further, so the filters leave them out.
_DC_BINS = slice(2)


class MelPower:
    """Computes the genes' mel rows for up to `max_frames` consecutive frames. Training uses it too."""

    def __init__(self, settings: FeatureSettings, max_frames: int) -> None:
        self._settings = settings
        filters = filterbank(settings, settings.rows)
        filters[:, _DC_BINS] = 0
        # The product also adds the squares of each bin's two parts, which is quicker than a pass of its own.
        self._mel_product = MelProduct(np.repeat(filters, 2, axis=1), takes_all_bins=True)
        self._taper = hann_taper(settings.n_fft, gain=settings.n_fft)
        self._fft = FramePower(
            np.arange(filters.shape[1]), max_frames * settings.n_fft, max_length=settings.n_fft
        )

    def compute(self, samples: Floats, start: int, out: Floats) -> None:
        """Fill `out` (rows, frames). Its first frame starts at `samples[start]`, at the model's rate."""
        frame_count = out.shape[1]
        n_fft = self._settings.n_fft
        frames = strided(samples, start, (1, frame_count, n_fft), (0, self._settings.hop, 1))
        tapered = self._fft.room_for(1, frame_count, n_fft)
        np.multiply(frames, self._taper, out=tapered)
        parts = self._fft.spectra_of(tapered)
        self._mel_product.apply(np.square(parts, out=parts), out)


def take_logarithm(mel_power: Floats) -> None:
    """Turn power into its natural logarithm, in place."""
    np.maximum(mel_power, _MIN_POWER, out=mel_power)
    np.log(mel_power, out=mel_power)


def subtract_row_means(log_power: Floats, out: Floats) -> None:
    """Write the images of windows whose last axis is their frames. `out` may be `log_power` itself."""
    np.subtract(log_power, log_power.mean(axis=-1, keepdims=True), out=out)


class RowMeanFeatures:
    """Turns evenly spaced windows into images, and computes each frame once."""

    margin = 0
    """It reads no samples outside its windows."""

    def __init__(self, settings: FeatureSettings, max_windows: int) -> None:
        self._settings = settings
        self._frames_per_second = settings.rate_hz // settings.hop
        max_frames = max_windows * settings.window_s * self._frames_per_second
        self._mel_power = MelPower(settings, max_frames)
        self._log_power = np.empty((len(settings.rows), max_frames), np.float32)
        self._images = np.empty((max_windows, len(settings.rows), settings.frames), np.float32)
        self._kept_frames = 0

    def restart(self) -> None:
        self._kept_frames = 0

    def new_frames(self, step_s: int) -> int:
        """The frames that are computed for each of a series of windows `step_s` apart."""
        return min(self._settings.frames, step_s * self._frames_per_second)

    def compute(self, samples: Floats, start: int, count: int, step_s: int) -> tuple[Floats, Flags]:
        """As `EsoFeatures.compute`. These images always have a range."""
        images = self._images[:count]
        if count:
            self._fill(samples, start, images, step_s)
        return images.reshape(count, *self._settings.input_shape), np.zeros(count, np.bool_)

    def _fill(self, samples: Floats, start: int, images: Floats, step_s: int) -> None:
        step_frames = step_s * self._frames_per_second
        frame_count = (len(images) - 1) * step_frames + self._settings.frames
        new = self._log_power[:, self._kept_frames : frame_count]
        self._mel_power.compute(samples, start + self._kept_frames * self._settings.hop, out=new)
        take_logarithm(new)

        steps = (step_frames, self._log_power.shape[1], 1)
        subtract_row_means(strided(self._log_power, 0, images.shape, steps), out=images)

        of_next_window = self._log_power[:, len(images) * step_frames : frame_count]
        self._kept_frames = of_next_window.shape[1]
        self._log_power[:, : self._kept_frames] = of_next_window
