"""The input of a streaming network: log power, less each row's running level. Training uses this too.

Frame `k` of a recording is centred on `k + 0.5` hops, so a second has its own whole frames, and the frames
at its ends reach a little into its neighbours:

    second     |               0               |               1
    frame 0  [-----)
    frame 1      [-----)  . . .
    frame 7                              [-----)        with eight frames a second, each two hops long
"""

import math

import numpy as np

from eso_edge.core.settings import FeatureSettings, Flags, Floats


def frame_lead(settings: FeatureSettings) -> int:
    """Frame `k` starts this many samples before sample `k * hop`."""
    return (settings.n_fft - settings.hop) // 2


def overhanging_frames(settings: FeatureSettings) -> int:
    """How many frames at either end of a second reach into its neighbour."""
    return math.ceil((settings.n_fft - settings.hop) / 2 / settings.hop)


def level_steps(settings: FeatureSettings) -> int:
    """How many steps on either side of a step count toward its level."""
    assert settings.steps is not None
    return round(settings.steps.level_s * settings.steps_per_s)


def live_frames(live_seconds: Flags, settings: FeatureSettings) -> Flags:
    """Which frames lie wholly in live audio, from (..., seconds) to (..., frames).

    A frame that hangs over the end of a recording, or into a dead second, would hear that edge as a click.
    """
    in_live_second = np.repeat(live_seconds, settings.frames_per_s, axis=-1)
    live = in_live_second.copy()
    for distance in range(1, overhanging_frames(settings) + 1):
        live[..., distance:] &= in_live_second[..., :-distance]
        live[..., :-distance] &= in_live_second[..., distance:]
        live[..., :distance] = False
        live[..., -distance:] = False
    return live


def less_running_level(log_power: Floats, live: Flags, settings: FeatureSettings) -> Floats:
    """The network's input, from whole steps of `log_power` (..., rows, frames) and `live` (..., frames).

    A row's level at a step is the mean of its live frames in the steps within `level_s`. Frames that are
    not live become 0. A stream gives this only `level_s` of context, so no formula may look further.
    """
    assert settings.steps is not None
    frames_per_step = settings.steps.frames_per_step
    weights = live[..., None, :].astype(np.float32)
    reach = level_steps(settings)
    sums = _sums_within(log_power * weights, frames_per_step, reach)
    counts = _sums_within(weights, frames_per_step, reach)
    level = sums / np.maximum(counts, 1)
    features: Floats = log_power - np.repeat(level, frames_per_step, axis=-1)
    features *= weights
    return features


def _sums_within(values: Floats, frames_per_step: int, reach: int) -> Floats:
    """For each step, the sum of the frames of all steps up to `reach` away."""
    by_step = values.reshape(-1, frames_per_step) @ np.ones(frames_per_step, np.float32)
    step_count = values.shape[-1] // frames_per_step
    padded = np.zeros((*values.shape[:-1], step_count + 2 * reach + 1))
    padded[..., reach + 1 : reach + 1 + step_count] = by_step.reshape(*values.shape[:-1], step_count)
    # In float64, so that the place at which the totals start cannot change a sum.
    totals = padded.cumsum(axis=-1)
    return np.asarray(totals[..., 2 * reach + 1 :] - totals[..., :step_count], np.float32)
