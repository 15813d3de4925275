"""Mix the crops that a network learns from: calls, and everything that might be taken for one.

Calls and other sounds go through the same last steps. Otherwise the network would learn to tell them apart
by the traces of the mixing.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from eso_edge.core.settings import Doubles, FeatureSettings, Flags, Floats
from eso_edge_train.examples import Examples, Source, WeightedSteps
from eso_edge_train.invented_sounds import InventedSounds, decay_matrix
from eso_edge_train.marks import ABSENT, PRESENT, SOMEWHERE, UNKNOWN, Marks
from eso_edge_train.resolution import CROP_FRAMES, frames_per_step
from eso_edge_train.spectrograms import Indices, network_input

# How far a sound may move and still be the same species. Paces are natural logarithms.
_OWN_SHIFT_ROWS = 1.8
_OWN_PACE = 0.2
_BORROWED_PACE = 0.6
_INVENTED_SHIFT_ROWS = 5.5
_INVENTED_PACE = 0.4
_FURTHEST_OFF_CENTRE = 0.4

_SHARE_SPLICED = 0.4
_SHARE_TAKEN_APART = 0.4
_SHARE_OF_THOSE_WITHOUT_THE_CALL = 0.2
_SHARE_TURNED = 0.3

_SHARE_WITH_A_NEIGHBOUR = 0.4
_NEIGHBOUR_DB = (-15, 8)
_SHARE_WITH_ECHO = 0.3
_ECHO_DB = (-13, 2)
_ECHO_DECAYS_S = (0.02, 0.035, 0.06, 0.11, 0.2)
_SHARE_OVER_BACKGROUND = 0.7
_SHARE_OF_HISS = 0.3
# A background is at most this far above a crop's own, and stays this far below the crop's peak.
_LOUDEST_BACKGROUND_DB = 12
_ROOM_BELOW_PEAK_DB = 17
_SHARE_CUT_SHORT = 0.1
_CONTRAST = 0.25
_MAXIMUM_NOISE_SD = 0.15
_NOISE_VALUES = 1 << 20


@dataclass(frozen=True)
class Crops:
    """Short pieces of sound, and what is known of them."""

    power: Floats
    """As (crops, frames, rows), from the lowest gene up to the highest. It is 0 in a dead frame."""
    marks: Marks
    """As (crops, steps, kinds)."""

    def __len__(self) -> int:
        return len(self.power)

    def __getitem__(self, chosen: Indices | slice) -> "Crops":
        return Crops(self.power[chosen], self.marks[chosen])

    @staticmethod
    def join(parts: "Sequence[Crops]") -> "Crops":
        return Crops(
            np.concatenate([part.power for part in parts]), np.concatenate([part.marks for part in parts])
        )

    @property
    def live(self) -> Flags:
        return self.power[:, :, 0] > 0

    @property
    def peaks(self) -> Floats:
        return np.asarray(self.power.max(axis=(1, 2), keepdims=True, initial=1e-9))

    def where(self, steps: Flags, other: "Crops") -> "Crops":
        """These crops at the flagged steps of each, and the `other` ones at the rest."""
        frames = np.repeat(steps, self.power.shape[1] // steps.shape[1], axis=1)
        return Crops(
            np.where(frames[:, :, None], self.power, other.power),
            np.where(steps[:, :, None], self.marks, other.marks),
        )


@dataclass(frozen=True)
class Batch:
    """Crops as a network gets them."""

    frames: Floats
    """As (crops, rows, frames)."""
    marks: Marks


class Mixer:
    """Draws crops of each kind from the examples, and moves them to other places."""

    def __init__(
        self,
        examples: Examples,
        invented: InventedSounds,
        features: FeatureSettings,
        random: np.random.Generator,
    ) -> None:
        self.examples = examples
        self.features = features
        self.kinds = examples.annotated.kinds
        self._invented = invented
        self._random = random
        self._frames_per_step = frames_per_step(features)
        self._steps = CROP_FRAMES // self._frames_per_step
        self._rows = range(features.rows[0], features.rows[-1] + 1)
        self._gene_rows = [row - self._rows.start for row in features.rows]
        self._echoes = [decay_matrix(CROP_FRAMES, each * features.frames_per_s) for each in _ECHO_DECAYS_S]
        self._noise = random.standard_normal(_NOISE_VALUES, np.float32)

    def as_heard(self, crops: Crops) -> Batch:
        """As the runtime would compute them."""
        live = crops.live
        live_steps = live[:, self._frames_per_step // 2 :: self._frames_per_step, None]
        frames = network_input(crops.power, live, self._gene_rows, self.features)
        return Batch(frames, np.where(live_steps, crops.marks, np.int8(UNKNOWN)))

    # The kinds of crop.

    def draw_labels(self, count: int) -> Indices:
        """Each label that has calls is as likely as any other."""
        of_labels = self.examples.annotated.by_kind[: len(self.kinds.labels)]
        return self._random.choice(np.flatnonzero(list(map(len, of_labels))), count)

    def of_kinds(self, kinds: Indices) -> Crops:
        """One of each of these kinds."""
        source = self.examples.annotated
        steps = [source.by_kind[kind].draw(1, self._random)[0] for kind in kinds]
        return self.varied(source, np.array(steps, np.intp))

    def rearranged(self, kinds: Indices) -> Crops:
        """As `of_kinds`, with some spliced from two recordings, and some taken apart.

        A splice is a song that nobody has recorded. A crop that is taken apart keeps only its calls, or all
        but its calls. From both, a network learns that the call matters, and not what sang beside it.
        """
        random = self._random
        count = len(kinds)
        first = self.of_kinds(kinds)
        each = np.arange(count)
        # Nobody knows which part of a sorted clip would keep its call.
        is_boxed = (first.marks[each, :, kinds] == PRESENT).any(axis=1, keepdims=True)
        is_spliced = is_boxed & (random.random((count, 1)) < _SHARE_SPLICED)
        before_the_splice = np.arange(self._steps) < random.integers(self._steps, size=(count, 1))
        crops = first.where(before_the_splice | ~is_spliced, self.of_kinds(kinds))

        is_kept = crops.marks[each, :, kinds] > ABSENT
        is_kept ^= random.random((count, 1)) < _SHARE_OF_THOSE_WITHOUT_THE_CALL
        is_taken_apart = is_boxed & (random.random((count, 1)) < _SHARE_TAKEN_APART)
        return crops.where(is_kept | ~is_taken_apart, self.backgrounds(count))

    def other_sounds(self, count: int) -> Crops:
        """Those that the annotations name, or else background in which something is heard."""
        label_count = len(self.kinds.labels)
        weights = np.sqrt([each.total_weight for each in self.examples.annotated.by_kind[label_count:]])
        if not weights.sum():
            return self.recorded(count)
        return self.rearranged(
            label_count + self._random.choice(len(weights), count, p=weights / weights.sum())
        )

    def recorded(self, count: int) -> Crops:
        source = self._any_background()
        return self.drawn(source, source.busy, count)

    def drawn(self, source: Source, steps: WeightedSteps, count: int) -> Crops:
        return self.varied(source, steps.draw(count, self._random))

    def varied(self, source: Source, steps: Indices) -> Crops:
        """Around these steps, as another individual might have sung them."""
        count = len(steps)
        return self._cut(source, steps, self._shifts(_OWN_SHIFT_ROWS, count), self._paces(_OWN_PACE, count))

    def borrowed(self, count: int) -> Crops:
        """Sounds from other rows and at other paces, which brings new animals into the bands."""
        random = self._random
        source = self._any_background()
        steps = source.busy.draw(count, random)
        new_rows = self._rows.start + random.choice(self._gene_rows[2:-2], count)
        shifts = source.tape.loudest_rows[steps] - new_rows
        crops = self._cut(source, steps, shifts, self._paces(_BORROWED_PACE, count))
        upside_down = self._some(count, _SHARE_TURNED)
        crops.power[upside_down] = crops.power[upside_down, :, ::-1]
        backwards = self._some(count, _SHARE_TURNED)
        crops.power[backwards] = crops.power[backwards, ::-1]
        crops.marks[backwards] = crops.marks[backwards, ::-1]
        return Crops(crops.power, np.minimum(crops.marks, UNKNOWN))

    def invented(self, count: int) -> Crops:
        tape = self._invented.tape
        steps = self._invented.draw_sounds(count, self._random)
        frames = tape.frames_of(steps, paces=self._paces(_INVENTED_PACE, count))
        sounds = tape.cut(frames, self._rows, self._shifts(_INVENTED_SHIFT_ROWS, count))
        backgrounds = self.backgrounds(count)
        return Crops(np.where(backgrounds.live[:, :, None], backgrounds.power, 1) + sounds, backgrounds.marks)

    def backgrounds(self, count: int) -> Crops:
        """Any call that one holds may be too faint to count, once it lies under another sound."""
        source = self._any_background()
        crops = self.drawn(source, source.quiet, count)
        hissing = self._some(count, _SHARE_OF_HISS)
        crops.power[hissing] = self._hiss(len(hissing))
        crops.marks[hissing] = ABSENT
        return Crops(crops.power, np.minimum(crops.marks, UNKNOWN))

    # What happens to all of them.

    def in_other_places(self, crops: Crops) -> Batch:
        """These crops beside each other, with an echo, and over other backgrounds."""
        random = self._random
        count = len(crops)
        mixed = crops[np.arange(count)]

        chosen = self._some(count, _SHARE_WITH_A_NEIGHBOUR)
        neighbours = crops[random.integers(count, size=len(chosen))]
        to_equal_peaks = mixed[chosen].peaks / neighbours.peaks
        # A neighbour may be neither so faint nor so loud that one of the two is lost.
        faintest, loudest = (to_equal_peaks * 10 ** (each / 10) for each in _NEIGHBOUR_DB)
        _lay_over(mixed, chosen, neighbours, np.clip(self._gains(-6, 6, len(chosen)), faintest, loudest))

        chosen = self._some(count, _SHARE_WITH_ECHO)
        tails = self._echoes[random.integers(len(self._echoes))] @ mixed.power[chosen]
        tails *= mixed.live[chosen, :, None] * self._gains(*_ECHO_DB, len(chosen))
        mixed.power[chosen] += tails * self._hiss(len(chosen))

        chosen = self._some(count, _SHARE_OVER_BACKGROUND)
        room_db = np.clip(
            10 * np.log10(mixed.peaks[chosen]) - _ROOM_BELOW_PEAK_DB, -3, _LOUDEST_BACKGROUND_DB
        )
        gains = self._gains(-_LOUDEST_BACKGROUND_DB, room_db, len(chosen))
        _lay_over(mixed, chosen, self.backgrounds(len(chosen)), gains)

        # Otherwise the end of a recording would be a clue, wherever the clips with calls are the short ones.
        for index in self._some(count, _SHARE_CUT_SHORT):
            if not (mixed.marks[index] == SOMEWHERE).any():
                mixed.power[index, :: random.choice([-1, 1])][: random.integers(CROP_FRAMES * 2 // 3)] = 0

        # Codecs and microphones change the contrast and the grain of a spectrogram.
        batch = self.as_heard(mixed)
        frames = batch.frames
        frames *= self._paces(_CONTRAST, count).astype(np.float32).reshape(-1, 1, 1)
        noise = np.resize(self._noise[random.integers(_NOISE_VALUES // 2) :][: frames.size], frames.shape)
        frames += noise * random.uniform(0, _MAXIMUM_NOISE_SD, (count, 1, 1)).astype(np.float32)
        return batch

    def _hiss(self, count: int) -> Floats:
        tape = self._invented.tape
        return tape.cut(tape.frames_of(self._invented.draw_hiss(count, self._random)), self._rows)

    def _any_background(self) -> Source:
        backgrounds = self.examples.backgrounds
        return backgrounds[self._random.integers(len(backgrounds))]

    def _cut(self, source: Source, steps: Indices, shifts: ArrayLike, paces: ArrayLike) -> Crops:
        off_centre = self._random.uniform(-_FURTHEST_OFF_CENTRE, _FURTHEST_OFF_CENTRE, len(steps))
        frames = source.tape.frames_of(steps, off_centre, paces)
        middles = frames[:, self._frames_per_step // 2 :: self._frames_per_step]
        marks = source.marks[middles // self._frames_per_step]
        return Crops(source.tape.cut(frames, self._rows, shifts), marks)

    def _some(self, count: int, share: float) -> Indices:
        return np.flatnonzero(self._random.random(count) < share)

    def _shifts(self, widest_rows: float, count: int) -> Indices:
        """Small ones are the likeliest."""
        return np.rint(self._random.triangular(-1, 0, 1, count) * widest_rows).astype(np.intp)

    def _paces(self, widest: float, count: int) -> Doubles:
        return np.exp(self._random.uniform(-widest, widest, count))

    def _gains(self, lowest_db: float, highest_db: float | Floats, count: int) -> Floats:
        return (10 ** (self._random.uniform(lowest_db, highest_db, (count, 1, 1)) / 10)).astype(np.float32)


def _lay_over(crops: Crops, chosen: Indices, others: Crops, gains: Floats) -> None:
    crops.power[chosen] += others.power * gains
    crops.marks[chosen] = np.maximum(crops.marks[chosen], others.marks)
