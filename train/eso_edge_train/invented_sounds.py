"""Invent sounds that are not the species: other animals, voices, weather, engines and handling noise.

A detector that has heard only its own few minutes of audio fires at anything new in its bands. These sounds
stand in for the rest of the world. Each is drawn straight onto a mel spectrogram, which is far quicker than
making its samples. Animals are placed by the spectrogram's rows and frames, so that bats meet invented bats,
and elephants invented elephants.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from eso_edge.core.mel import corners_hz, filterbank
from eso_edge.core.settings import Doubles, FeatureSettings, Floats
from eso_edge_train.resolution import CROP_FRAMES
from eso_edge_train.spectrograms import Indices
from eso_edge_train.tape import Tape

Values = NDArray[Any]
"""Floats of either precision."""

# A pitch is followed at this many moments in each frame, so that a fast sweep smears as a real one does.
_MOMENTS_PER_FRAME = 6
_PITCHES_PER_ROW = 4
_LOWEST_PEAK_DB = 10
_HIGHEST_PEAK_DB = 45
_QUICKEST_FRAMES_PER_S = 80
_HISSES = 16

SOUND_FRAMES = CROP_FRAMES * 3 // 2
"""Enough for a crop at a quicker pace."""


class InventedSounds:
    """A tape of invented sounds, and of steady noise to lay them over."""

    def __init__(
        self, count: int, features: FeatureSettings, call_rows: range, random: np.random.Generator
    ) -> None:
        inventor = SoundInventor(features, SOUND_FRAMES, call_rows, random)
        self.tape = Tape((count + _HISSES) * SOUND_FRAMES, features)
        self._sounds = np.array([self.tape.append(inventor.sound()) for _ in range(count)])
        self._hisses = np.array([self.tape.append(inventor.hiss()) for _ in range(_HISSES)])

    def draw_sounds(self, count: int, random: np.random.Generator) -> Indices:
        return self._draw_steps(self._sounds, count, random)

    def draw_hiss(self, count: int, random: np.random.Generator) -> Indices:
        return self._draw_steps(self._hisses, count, random)

    def _draw_steps(self, firsts: Indices, count: int, random: np.random.Generator) -> Indices:
        within = random.integers(SOUND_FRAMES // self.tape.frames_per_step, size=count)
        return firsts[random.integers(len(firsts), size=count)] + within


class SoundInventor:
    """Makes sounds as mel power, (frames, rows), in units of the background's level in each row."""

    def __init__(
        self, features: FeatureSettings, frames: int, call_rows: range, random: np.random.Generator
    ) -> None:
        self._random = random
        self._frames = frames
        self._rows = np.arange(features.n_mels)
        self._call_rows = call_rows
        self._row_hz = corners_hz(features)[1:-1]
        self._frames_per_s = features.frames_per_s
        # More frames a second than usual mean quicker calls, and so quicker neighbours.
        self._moments_per_s = _MOMENTS_PER_FRAME * min(self._frames_per_s, _QUICKEST_FRAMES_PER_S)
        self._moments = _MOMENTS_PER_FRAME * frames
        pitch_rows = np.arange(_PITCHES_PER_ROW * features.n_mels) / _PITCHES_PER_ROW
        self._pitches_hz = np.interp(pitch_rows, self._rows, self._row_hz)
        self._response = _response_to_tones(features, self._pitches_hz)
        self._noise = _steady_noise(features, 8 * frames, random)
        self._echoes = [
            decay_matrix(frames, decay_s * self._frames_per_s) for decay_s in np.geomspace(0.015, 0.2, 8)
        ]

    def sound(self) -> Floats:
        """Any of the sounds, from faint to very loud, with no background."""
        shares = {
            self._singer: 0.42,
            self._caller: 0.22,
            self._chorus: 0.06,
            self._voice: 0.06,
            self._engine: 0.06,
            self._insect: 0.05,
            self._knocks: 0.07,
            self._rain: 0.03,
            self._wind: 0.03,
        }
        make = list(shares)[self._random.choice(len(shares), p=list(shares.values()))]
        power = self._with_echo(make().astype(np.float32))
        peak = 10 ** (self._random.uniform(_LOWEST_PEAK_DB, _HIGHEST_PEAK_DB) / 10)
        return power * np.float32(peak / max(power.max(), 1e-9))

    def hiss(self) -> Floats:
        """Steady noise, with a mean of 1 in each row."""
        first = self._random.integers(len(self._noise) - self._frames)
        return self._noise[first : first + self._frames]

    # The sounds.

    def _singer(self) -> Values:
        """A songbird: phrases of whistles, sweeps, trills and buzzes."""
        random = self._random
        pitch_hz, level = self._song(self._animal_pitch_hz(), shortest_s=0.02, longest_s=0.6)
        harmonics = self._overtones(random.choice([1, 1, 2, 3]), fall_db=random.uniform(8, 30))
        power = self._tones(pitch_hz, level, harmonics)
        if random.random() < 0.25:
            power = self._roughened(power)
        return power

    def _caller(self) -> Values:
        """A crow, a frog, a dog or a gull: notes that are rich in harmonics, or hoarse."""
        random = self._random
        loudest_hz = self._animal_pitch_hz()
        loudest_harmonic = random.choice([1, 1, 2, 2, 3, 4, 6])
        pitch_hz, level = self._song(loudest_hz / loudest_harmonic, shortest_s=0.04, longest_s=1.5)
        harmonics = self._overtones(
            2 * loudest_harmonic + random.integers(2, 8), fall_db=random.uniform(0, 3)
        )
        power = self._tones(pitch_hz, level, harmonics)
        if random.random() < 0.5:
            power = self._roughened(power)
        return power * self._hump(np.interp(loudest_hz, self._row_hz, self._rows), random.uniform(3, 16))

    def _chorus(self) -> Values:
        """Several birds at once, some of them far off."""
        singers = [self._singer() for _ in range(self._random.integers(2, 5))]
        return np.asarray(
            np.sum([each * self._between(0.03, 1) / max(each.max(), 1e-9) for each in singers], axis=0)
        )

    def _voice(self) -> Values:
        """Speech, laughter or crying: a wandering pitch under moving formants, with hissed consonants."""
        random = self._random
        pitch_hz = self._between(90, 550) * np.exp(0.15 * self._wander(self._moments, 0.2))
        syllables = self._wander(self._moments, self._between(0.06, 0.5))
        power = self._tones(pitch_hz, np.maximum(syllables + 0.3, 0) ** 2, self._overtones(24, fall_db=0.7))
        formants = np.zeros_like(power)
        for formant_hz in (600, 1500, 2700):
            moving_hz = formant_hz * np.exp(0.25 * self._wander(self._frames, 0.15))
            formants += self._hump(np.interp(moving_hz, self._row_hz, self._rows)[:, None], 2.5)
        consonants = np.maximum(-syllables[::_MOMENTS_PER_FRAME] - 0.8, 0)[:, None] ** 2
        hissed = self._hump(np.interp(random.uniform(3000, 7000), self._row_hz, self._rows), 6)
        return np.asarray(
            power * formants + self._between(0.01, 1) * power.max() * consonants * hissed * self.hiss()
        )

    def _engine(self) -> Values:
        """A motor, a siren, a bee or a bell: harmonics that hold or glide, and swell."""
        random = self._random
        glide = self._between(0.003, 0.3) * self._wander(self._moments, self._between(0.2, 2))
        swell = np.exp(random.uniform(0.3, 2) * self._wander(self._moments, self._between(0.1, 1.5)))
        harmonics = self._overtones(int(random.integers(2, 24)), fall_db=random.uniform(0, 3))
        power = self._tones(self._between(60, 2000) * np.exp(glide), swell, harmonics)
        rumble = self._wind()
        return np.asarray(power + rumble * self._between(0.003, 0.5) * power.max() / rumble.max())

    def _insect(self) -> Values:
        """A cricket, a cicada or a rattle: a band of noise in quick pulses, which come in chirps."""
        level = self._pulses(self._between(0.012, 0.15)) * self._pulses(self._between(0.15, 4))
        band = self._hump(self._animal_row(), self._between(0.6, 8))
        return np.asarray(self._by_frame(level[:, None]) * band * self.hiss())

    def _knocks(self) -> Values:
        """Handling noise, steps, twigs or a woodpecker: broad clicks that die away, at random or in time."""
        random = self._random
        gaps = self._between(0.04, 1.2) * self._frames_per_s * np.ones(self._frames)
        gaps *= np.exp(random.choice([0.03, 1.0]) * random.standard_normal(self._frames))
        onsets = (np.cumsum(gaps) - gaps[0] * random.random()).astype(np.intp)
        onsets = onsets[onsets < self._frames]
        level = np.zeros(self._frames)
        level[onsets] = np.exp(random.uniform(0.2, 2) * random.standard_normal(len(onsets)))
        decay_frames = self._between(0.003, 0.08) * self._frames_per_s
        level = np.convolve(level, np.exp(-np.arange(1 + 12 * decay_frames) / decay_frames))[: self._frames]
        ringing = np.exp(random.uniform(0, 1.5) * random.standard_normal(len(self._rows)))
        colour = self._hump(random.uniform(0, len(self._rows)), self._between(4, 40)) * ringing
        return np.asarray(level[:, None] * colour * self.hiss())

    def _rain(self) -> Values:
        """Drops, or a fire's crackle: many brief ticks, each with a colour of its own."""
        random = self._random
        has_drop = random.random((self._frames, 1)) < self._between(0.03, 0.7)
        level = has_drop * np.exp(1.5 * random.standard_normal((self._frames, 1)))
        colours = self._hump(random.uniform(0, len(self._rows), (self._frames, 1)), self._between(2, 25))
        return level * colours * self.hiss()

    def _wind(self) -> Values:
        """Gusts, waves, rustling or a passing car: broad noise that swells and shifts."""
        random = self._random
        swell = np.exp(random.uniform(0.5, 2.5) * self._wander(self._frames, self._between(0.04, 1.5)))
        middle = random.uniform(0, len(self._rows)) + 4 * self._wander(self._frames, 0.7)
        return np.asarray(swell[:, None] * self._hump(middle[:, None], self._between(5, 40)) * self.hiss())

    # How animals make notes.

    def _song(self, typical_hz: float, *, shortest_s: float, longest_s: float) -> tuple[Values, Values]:
        """The pitch and the level at each moment. A phrase repeats a motif of one to three notes."""
        random = self._random
        pitch_hz = np.full(self._moments, typical_hz)
        level = np.zeros(self._moments)
        variety = random.uniform(0.03, 0.3)
        typical_s = self._between(shortest_s, longest_s)
        now = int(random.uniform(0, 0.3) * self._moments)
        while now < self._moments:
            notes = [self._note(typical_s, variety) for _ in range(random.choice([1, 1, 1, 2, 2, 3]))]
            motif = np.concatenate(notes, axis=1)
            repeats = int(self._between(1, max(2, 2 * self._moments_per_s / motif.shape[1])))
            log_pitch, loudness = np.tile(motif, repeats)[:, : self._moments - now]
            progress = np.linspace(-1, 1, len(loudness))
            phrase = slice(now, now + len(loudness))
            pitch_hz[phrase] *= np.exp(log_pitch + random.normal(0, 0.05) * progress)
            level[phrase] = loudness * np.exp(random.normal(0, 0.8) * progress)
            now = phrase.stop + int(self._between(0.02, 2) * self._moments_per_s)
        return pitch_hz, level * np.exp(0.5 * self._wander(self._moments, 0.05))

    def _note(self, typical_s: float, variety: float) -> Values:
        """Two rows, the logarithm of the pitch and the level, for a note and the pause after it."""
        random = self._random
        length = max(3, int(typical_s * self._between(0.5, 2) * self._moments_per_s))
        pause = int(self._between(0.1, 2.5) * min(length, 0.25 * self._moments_per_s))
        progress = np.linspace(-1, 1, length)
        height, slope, arch, twist = random.standard_normal(4)
        depth = self._between(0.02, 0.35)
        shape = slope * progress + arch * (progress**2 - 0.3) + 0.5 * twist * np.sin(4 * progress)
        note = np.zeros((2, length + pause))
        note[0, :length] = variety * height + depth * shape
        note[1, :length] = (1 - progress**2) ** self._between(0.3, 3) * np.exp(random.normal(0, 1) * progress)
        if random.random() < 0.35:
            beat = np.sin(2 * np.pi * self._between(8, 130) * np.arange(length) / self._moments_per_s)
            note[0, :length] += self._between(0.01, 0.2) * beat
            note[1, :length] *= (1 + random.random() * beat) ** 2
        return note * [[1], [self._between(0.2, 1)]]

    def _animal_row(self) -> float:
        """Mostly among the calls' rows, where an animal is most easily taken for the species."""
        rows = self._call_rows if self._random.random() < 0.85 else range(len(self._rows))
        return self._random.uniform(rows.start, rows.stop)

    def _animal_pitch_hz(self) -> float:
        return float(np.interp(self._animal_row(), self._rows, self._row_hz))

    def _overtones(self, count: int, *, fall_db: float) -> Values:
        """The power of each harmonic, from the fundamental up."""
        return 10 ** ((self._random.normal(0, 4, count) - fall_db * np.arange(count)) / 10)

    # How sounds reach a spectrogram.

    def _tones(self, pitch_hz: Values, level: Values, harmonics: Values) -> Values:
        moments = np.flatnonzero(level)
        tones_hz = pitch_hz[moments, None] * np.arange(1, len(harmonics) + 1)
        pitches = np.searchsorted(self._pitches_hz, tones_hz)
        # The first and the last pitch gather what lies outside the spectrogram, and have no response.
        places = len(self._pitches_hz)
        cells = moments[:, None] // _MOMENTS_PER_FRAME * places + np.minimum(pitches, places - 1)
        power = np.bincount(cells.ravel(), (level[moments, None] * harmonics).ravel(), self._frames * places)
        return _overlapped(power.reshape(self._frames, places).astype(np.float32) @ self._response)

    def _by_frame(self, by_moment: Values) -> Values:
        return _overlapped(by_moment.reshape(self._frames, _MOMENTS_PER_FRAME, -1).mean(axis=1))

    def _roughened(self, power: Values) -> Values:
        """With some of its power spread to the rows around it, as noise."""
        spread = self._hump(self._rows[:, None], self._between(1, 6))
        return np.asarray(power + self._between(0.03, 2) * (power @ spread) * self.hiss())

    def _with_echo(self, power: Values) -> Values:
        """Trees and walls give each sound a tail, which flickers as noise does."""
        tail = (self._echoes[self._random.integers(len(self._echoes))] @ power) * self.hiss()
        return power + np.float32(self._between(0.01, 2)) * tail

    def _hump(self, middle_row: float | Values, width_rows: float) -> Values:
        """A weight for each row, which falls steeply at first and then levels off."""
        distances = ((self._rows - middle_row) / width_rows).astype(np.float32)
        return 1 / (1 + distances**2 / 3) ** 3

    def _pulses(self, period_s: float) -> Values:
        phases = np.arange(self._moments) / (period_s * self._moments_per_s) + self._random.random()
        return (phases % 1 < self._random.uniform(0.15, 0.9)).astype(np.float64)

    def _wander(self, length: int, change_s: float) -> Values:
        """A random curve over the whole sound, about 1 high, which takes a new value every `change_s`."""
        turns = 2 + int(self._moments / self._moments_per_s / change_s)
        heights = self._random.standard_normal(turns)
        return np.interp(np.linspace(0, turns - 1, length), np.arange(turns), heights)

    def _between(self, low: float, high: float) -> float:
        """A random number, as likely to be doubled as halved."""
        return float(low * (high / low) ** self._random.random())


def decay_matrix(frames: int, decay_frames: float) -> Floats:
    """Times mel power, it gives each frame's echo. It stops at -87 dB, since tiny numbers are slow."""
    lags = np.subtract.outer(np.arange(frames), np.arange(frames)) / decay_frames
    decay = np.exp(-np.clip(lags, 0, 20)) * ((lags >= 0) & (lags < 20))
    return np.asarray(decay / decay.sum(axis=1, keepdims=True), np.float32)


def _response_to_tones(features: FeatureSettings, tones_hz: Doubles) -> Floats:
    """The mel power of each tone, as (tones, rows), against a background of 1."""
    bins = np.arange(features.n_fft // 2 + 1)
    distances = bins - tones_hz[:, None] * features.n_fft / features.rate_hz + 1e-6
    through_hann_taper = (np.sinc(distances) / (1 - distances**2)) ** 2
    response = through_hann_taper @ filterbank(features, features.rows).T
    response[[0, -1]] = 0
    response /= response.max(axis=0).clip(1e-12)
    return np.where(response > 1e-8, response, 0).astype(np.float32)


def _steady_noise(features: FeatureSettings, frames: int, random: np.random.Generator) -> Floats:
    """White noise flickers less in a row that spans more bins of the FFT."""
    filters = filterbank(features, features.rows)
    independent_bins = np.maximum(filters.sum(axis=1) ** 2 / (filters**2).sum(axis=1) / 1.9, 1)
    return random.gamma(independent_bins, 1 / independent_bins, (frames, len(filters))).astype(np.float32)


def _overlapped(power: Values) -> Values:
    """A frame is two hops long, so it also hears a little of its neighbours' time."""
    heard = power.copy()
    heard[1:] += 0.06 * power[:-1]
    heard[:-1] += 0.06 * power[1:]
    return heard
