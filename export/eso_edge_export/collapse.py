"""Notice a network whose training collapsed, so that it gives nearly one answer to everything."""

import numpy as np

from eso_edge.core.settings import Floats
from eso_edge_export.network import Network, Shape

_PROBES_OF_EACH_KIND = 8
# On these probes, the log odds of fourteen working models spanned over 10; a collapsed run's, under 1.
_MIN_LOGIT_SPAN = 2.0


def collapse_notice(network: Network) -> str | None:
    """What to tell the user if the network hardly responds to its input."""
    probes = _probes(network.input_shape)
    logits = np.array([network.logit(probe) for probe in probes])
    if np.ptp(logits) >= _MIN_LOGIT_SPAN:
        return None
    lowest = network.probability(probes[logits.argmin()])
    highest = network.probability(probes[logits.argmax()])
    return (
        f"its training seems to have collapsed: silence, noise and tones all score {lowest:.2f} "
        f"to {highest:.2f}, so it cannot tell a call from no call; train it again"
    )


def _probes(shape: Shape) -> list[Floats]:
    """Images of even sound, of noise and of broken tones, from silent to loud."""
    random = np.random.default_rng(0)
    _, rows, frames = shape
    probes = []
    for level in np.linspace(0, 1, _PROBES_OF_EACH_KIND):
        tones = np.outer(random.random(rows) < 0.3, random.random(frames) < 0.5)
        probes.append(np.full(shape, level))
        probes.append(level * random.random(shape))
        probes.append(level * np.broadcast_to(tones, shape))
    return [probe.astype(np.float32) for probe in probes]
