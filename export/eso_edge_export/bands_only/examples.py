"""Make the examples to tune on: the lean features of some audio, and the exact model's answer."""

import math
from collections.abc import Sequence
from functools import lru_cache
from itertools import chain

import numpy as np

from eso_edge import Detector
from eso_edge.console import progress
from eso_edge.core.settings import FeatureSettings, Flags, Floats
from eso_edge.core.windows import WindowCutter
from eso_edge_export.bands_only.decisions import Decisions
from eso_edge_export.bands_only.excerpts import read_excerpts, varied_samples
from eso_edge_train.fitting import Batch

_MAXIMUM_IMAGE_VALUES = 2**27


def make_examples(
    recordings: Sequence[Decisions],
    exact: Detector,
    lean: FeatureSettings,
    maximum_windows: int,
    random: np.random.Generator,
) -> Batch:
    """Images, made by the runtime's own code, and the probability that each should get."""
    excerpts = read_excerpts(recordings, lean.window_s, random)
    with_calls = [excerpt for excerpt in excerpts if excerpt.has_call]
    without_calls = [excerpt for excerpt in excerpts if not excerpt.has_call]
    kinds = [kind for kind in (with_calls, without_calls) if kind]
    cutter_for = lru_cache(maxsize=8)(WindowCutter)

    total = min(maximum_windows, _MAXIMUM_IMAGE_VALUES // math.prod(lean.input_shape))
    images = np.empty((total, *lean.input_shape), np.float32)
    targets = np.empty(total, np.float32)
    count = 0
    with progress(total, " windows", "cutting") as advance:
        # A draw gives several windows, unless they are dead, so this many draws are more than enough.
        for draw in range(total):
            kind = kinds[draw % len(kinds)]
            excerpt = kind[random.integers(len(kind))]
            samples = varied_samples(excerpt, excerpts, lean.window_s, random)
            exact_images, dead = _cut(cutter_for(exact.manifest.features, excerpt.rate_hz), samples)
            lean_images, _ = _cut(cutter_for(lean, excerpt.rate_hz), samples)

            kept = np.flatnonzero(~dead)[: total - count]
            images[count : count + len(kept)] = lean_images[kept]
            targets[count : count + len(kept)] = exact.network(exact_images)[kept]
            count += len(kept)
            advance(len(kept))
            if count == total:
                break
    return Batch(images=images[:count], targets=targets[:count])


def _cut(cutter: WindowCutter, samples: Floats) -> tuple[Floats, Flags]:
    """The image of each window, and whether it is dead."""
    cutter.restart()
    images = []
    dead = []
    for batch in chain(cutter.push(samples), cutter.flush()):
        images.append(batch.images.copy())
        dead.append(batch.dead)
    return np.concatenate(images), np.concatenate(dead)
