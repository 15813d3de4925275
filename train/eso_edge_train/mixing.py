"""Mix the windows that a network learns from: calls, and everything that might be taken for one.

Calls and other sounds go through the same last steps. Otherwise the network would learn to tell them apart
by the traces of the mixing.
"""

import numpy as np
from numpy.typing import ArrayLike

from eso_edge.core.settings import Doubles, FeatureSettings, Floats
from eso_edge_train.examples import Background, Examples, WindowGroups
from eso_edge_train.invented_sounds import InventedSounds, decay_matrix
from eso_edge_train.spectrograms import Frames, frames_per_s, to_images
from eso_edge_train.tape import Tape

# How far a sound may move and still be the same species. Paces are natural logarithms.
_OWN_SHIFT_ROWS = 2
_OWN_PACE = 0.25
_BORROWED_PACE = 0.6
_INVENTED_SHIFT_ROWS = 5
_INVENTED_PACE = 0.4

_SHARE_UPSIDE_DOWN = 0.3
_BROUGHT_CLOSER_DB = (-3, 15)
# Power below about this level is background, which stays as it is when a sound is brought closer.
_FOREGROUND_LEVEL = 8

_SHARE_WITH_ECHO = 0.3
_ECHO_DB = (-13, 2)
_ECHO_DECAYS_S = (0.02, 0.035, 0.06, 0.11, 0.2)
_SHARE_OVER_BACKGROUND = 0.75
_SHARE_OF_HISS = 0.25
# A background is at most this far above a window's own, and stays this far below the window's peak.
_LOUDEST_BACKGROUND_DB = 12
_ROOM_BELOW_PEAK_DB = 17
_SHARE_WITH_A_NEIGHBOUR = 0.3
_NEIGHBOUR_DB = (-15, 3)
_CONTRAST = 0.25
_MAXIMUM_NOISE_SD = 0.5
_NOISE_VALUES = 1 << 20


class Mixer:
    """Draws windows of mel power, as (windows, frames, rows), from the lowest gene up to the highest."""

    def __init__(
        self,
        examples: Examples,
        invented: InventedSounds,
        features: FeatureSettings,
        random: np.random.Generator,
    ) -> None:
        self.examples = examples
        self._invented = invented
        self._random = random
        self._frames = features.frames
        self._rows = range(features.rows[0], features.rows[-1] + 1)
        self._gene_rows = np.array(features.rows) - self._rows.start
        self._echoes = [
            decay_matrix(features.frames, each * frames_per_s(features)) for each in _ECHO_DECAYS_S
        ]
        self._noise = random.standard_normal(_NOISE_VALUES, np.float32)

    def images(self, power: Floats) -> Floats:
        """As the runtime would compute them."""
        return to_images(power, self._gene_rows)

    def as_recorded(self, starts: Frames) -> Floats:
        return self._cut(self.examples.tape, starts)

    def varied(self, starts: Frames, tape: Tape | None = None) -> Floats:
        """As another individual might have sung them."""
        shifts = self._shifts(_OWN_SHIFT_ROWS, len(starts))
        return self._cut(tape or self.examples.tape, starts, shifts, self._paces(_OWN_PACE, len(starts)))

    def taken_apart(self, starts: Frames) -> tuple[Floats, Floats]:
        """Varied windows with only their calls, and the same with all but their calls.

        Other background fills the gaps. From both, a network learns that the call matters, and not the
        neighbour that happened to sing beside it.
        """
        tape = self.examples.tape
        frames = tape.frames_of(starts, self._frames, self._paces(_OWN_PACE, len(starts)))
        power = tape.cut(frames, self._rows, self._shifts(_OWN_SHIFT_ROWS, len(starts)))
        in_a_call = tape.in_a_call[frames][:, :, None]
        filling = self._backgrounds(len(starts))
        return np.where(in_a_call, power, filling), np.where(in_a_call, filling, power)

    def not_calls(self, *, recorded: int, borrowed: int, invented: int) -> Floats:
        """This many of each kind."""
        parts = [self._recorded(recorded), self._borrowed(borrowed), self._invented_over_background(invented)]
        return np.concatenate(parts)

    def _recorded(self, count: int) -> Floats:
        """The user's own audio, mostly where another species or anything else is heard."""
        random = self._random
        background = self._any_background()
        marked = count // 2 if self.examples.other_sounds else 0
        plain = count // 4
        starts = np.append(
            background.draw(plain, random), background.draw_busy(count - marked - plain, random)[0]
        )
        parts = [self.varied(starts, background.tape)]
        if marked:
            parts.append(self.drawn(self.examples.other_sounds, marked))
        return np.concatenate(parts)

    def drawn(self, groups: WindowGroups, count: int, tape: Tape | None = None) -> Floats:
        return self.varied(groups.draw(count, self._random), tape)

    def _borrowed(self, count: int) -> Floats:
        """Sounds from other rows and at other paces, which brings new animals into the bands."""
        random = self._random
        background = self._any_background()
        starts, loudest_rows = background.draw_busy(count, random)
        shifts = loudest_rows - self._rows.start - random.choice(self._gene_rows[2:-2], count)
        power = self._cut(background.tape, starts, shifts, self._paces(_BORROWED_PACE, count))
        upside_down = random.random(count) < _SHARE_UPSIDE_DOWN
        power[upside_down] = power[upside_down][:, :, ::-1]
        foreground = np.square(np.square(power / (power + _FOREGROUND_LEVEL)))
        power *= 1 + self._gains(*_BROUGHT_CLOSER_DB, count) * foreground
        return power

    def _invented_over_background(self, count: int) -> Floats:
        return self._invented_alone(count) + self._backgrounds(count)

    def _invented_alone(self, count: int) -> Floats:
        starts = self._invented.draw_sounds(count, self._random)
        shifts = self._shifts(_INVENTED_SHIFT_ROWS, count)
        return self._cut(self._invented.tape, starts, shifts, self._paces(_INVENTED_PACE, count))

    def in_other_places(self, power: Floats) -> Floats:
        """The images of these windows with an echo, over other backgrounds, and beside other sounds."""
        random = self._random
        count = len(power)
        power = power.copy()
        peaks = _peaks(power)

        chosen = self._some(count, _SHARE_WITH_ECHO)
        tails = self._echoes[random.integers(len(self._echoes))] @ power[chosen]
        power[chosen] += tails * self._hiss(len(chosen)) * self._gains(*_ECHO_DB, len(chosen))

        chosen = self._some(count, _SHARE_OVER_BACKGROUND)
        room_db = np.clip(10 * np.log10(peaks[chosen]) - _ROOM_BELOW_PEAK_DB, -3, _LOUDEST_BACKGROUND_DB)
        power[chosen] += self._backgrounds(len(chosen)) * self._gains(
            -_LOUDEST_BACKGROUND_DB, room_db, len(chosen)
        )

        chosen = self._some(count, _SHARE_WITH_A_NEIGHBOUR)
        neighbours = self._invented_alone(len(chosen))
        loudest_allowed = peaks[chosen] * self._gains(*_NEIGHBOUR_DB, len(chosen))
        power[chosen] += neighbours * np.minimum(1, loudest_allowed / _peaks(neighbours))

        # Codecs and microphones change the contrast and the grain of a spectrogram.
        images = self.images(power)
        images *= self._paces(_CONTRAST, count).astype(np.float32).reshape(-1, 1, 1, 1)
        noise = np.resize(self._noise[random.integers(_NOISE_VALUES // 2) :][: images.size], images.shape)
        images += noise * random.uniform(0, _MAXIMUM_NOISE_SD, (count, 1, 1, 1)).astype(np.float32)
        return images

    def _backgrounds(self, count: int) -> Floats:
        hissing = self._random.binomial(count, _SHARE_OF_HISS)
        background = self._any_background()
        recorded = self._cut(background.tape, background.draw(count - hissing, self._random))
        return np.concatenate([recorded, self._hiss(hissing)])[self._random.permutation(count)]

    def _hiss(self, count: int) -> Floats:
        return self._cut(self._invented.tape, self._invented.draw_hiss(count, self._random))

    def _any_background(self) -> Background:
        return self.examples.backgrounds[self._random.integers(len(self.examples.backgrounds))]

    def _some(self, count: int, share: float) -> Frames:
        return np.flatnonzero(self._random.random(count) < share)

    def _cut(self, tape: Tape, starts: Frames, shifts: ArrayLike = 0, paces: ArrayLike = 1) -> Floats:
        return tape.cut(tape.frames_of(starts, self._frames, paces), self._rows, shifts)

    def _shifts(self, widest_rows: int, count: int) -> Frames:
        """Small ones are the likeliest."""
        return np.rint(self._random.triangular(-1, 0, 1, count) * (widest_rows + 0.5)).astype(np.intp)

    def _paces(self, widest: float, count: int) -> Doubles:
        return np.exp(self._random.uniform(-widest, widest, count))

    def _gains(self, lowest_db: float, highest_db: float | Floats, count: int) -> Floats:
        return (10 ** (self._random.uniform(lowest_db, highest_db, (count, 1, 1)) / 10)).astype(np.float32)


def _peaks(power: Floats) -> Floats:
    return np.asarray(power.max(axis=(1, 2), keepdims=True, initial=1e-9))
