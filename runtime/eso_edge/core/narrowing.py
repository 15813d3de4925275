"""Where the mel filters end far below the Nyquist frequency, a lower rate and a shorter FFT will do."""

from dataclasses import dataclass
from fractions import Fraction

from eso_edge.core.polyphase import PolyphaseFilter, sinc_filter
from eso_edge.core.settings import FeatureSettings

_RATIOS = (Fraction(1, 8), Fraction(1, 4), Fraction(3, 8), Fraction(1, 2), Fraction(5, 8))
# Narrowing drops what lies far above the mel filters, and with it that sound's leakage through the
# Hann taper. At this distance and stopband, the change is under 1e-6 of that sound's amplitude.
_MIN_TRANSITION_BINS = 160
_STOPBAND_DB = 140


@dataclass(frozen=True)
class Narrowing:
    """A share of the model's rate at which an FFT of the same duration gives the same low bins."""

    ratio: Fraction
    fir: PolyphaseFilter


def plan_narrowing(settings: FeatureSettings, bin_count: int) -> Narrowing | None:
    """The lowest rate that keeps the first `bin_count` bins, or None where none would save time."""
    lengths = (settings.rate_hz, settings.hop, settings.n_fft)
    for ratio in _RATIOS:
        # Filtering a sample takes about as long as transforming it once.
        if (1 - ratio) * settings.n_fft < settings.hop:
            break
        stays_on_whole_samples = all((length * ratio).denominator == 1 for length in lengths)
        # From the top bin up to its mirror image about the new Nyquist frequency.
        transition_bins = settings.n_fft * ratio - 2 * bin_count
        if stays_on_whole_samples and transition_bins >= _MIN_TRANSITION_BINS:
            fir = sinc_filter(
                up=ratio.numerator,
                down=ratio.denominator,
                transition=float(transition_bins / settings.n_fft),
                stopband_db=_STOPBAND_DB,
            )
            return Narrowing(ratio, fir)
    return None
