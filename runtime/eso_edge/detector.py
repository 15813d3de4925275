"""A bundle, loaded into a back end."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from eso_edge.backends import MODEL_FILES, default_backend
from eso_edge.backends.onnx import OnnxBackend
from eso_edge.backends.tflite import TfliteBackend
from eso_edge.bundle.folder import damaged, read_manifest, read_model
from eso_edge.core.bouts import find_bouts
from eso_edge.core.stream import Result, Stream
from eso_edge.errors import EsoEdgeError
from eso_edge.scorer import Scorer


class Detector:
    """A bundle that is ready to find its species' calls in files, arrays and streams.

    `label`, `threshold` and `min_windows` override the bundle's own. `providers` are ONNX Runtime's
    execution providers. Use a detector from one thread at a time. Raises `EsoEdgeError` if the bundle
    is damaged or newer, or if the back end is missing.

    >>> detector = Detector("models/eso", threshold=0.9)
    >>> detector.manifest.label, detector.manifest.rules
    ('whistler', BoutRules(threshold=0.9, min_windows=3))
    """

    def __init__(
        self,
        bundle: str | PathLike[str],
        *,
        backend: str | None = None,
        label: str | None = None,
        threshold: float | None = None,
        min_windows: int | None = None,
        threads: int = 1,
        providers: Sequence[str] = (),
    ) -> None:
        folder = Path(bundle)
        self.backend = backend or default_backend()
        if self.backend not in MODEL_FILES:
            raise ValueError(f"the back end must be onnx or tflite, not {backend!r}")
        if providers and self.backend != "onnx":
            raise EsoEdgeError(f"{', '.join(providers)}: providers work only with the onnx back end")
        self.manifest = read_manifest(folder).overridden(label, threshold, min_windows)
        model = read_model(folder, self.manifest, self.backend)
        path = folder / MODEL_FILES[self.backend]
        try:
            self.network: OnnxBackend | TfliteBackend
            if self.backend == "onnx":
                self.network = OnnxBackend(model, threads, providers)
            else:
                self.network = TfliteBackend(model, threads)
        except ValueError as error:
            raise EsoEdgeError(f"{path}: the back end cannot load it ({error})") from error
        if self.network.input_shape != self.manifest.features.input_shape:
            raise damaged(path, "its input does not fit the features")

    def stream(self, rate_hz: int, *, bits: int | None = None, bouts_only: bool = False) -> Stream:
        """Start a stream of audio at this rate.

        `bits` is the source's integer depth, where the arrays' type does not show it: 24-bit audio
        in int32, or 16-bit audio as floats. It decides how faint a signal counts as dead.

        `bouts_only` finds the same bouts faster. It skips the windows that cannot
        belong to one, and their probabilities are NaN.
        """
        if rate_hz != int(rate_hz):
            raise ValueError(f"the sample rate must be a whole number of hertz, not {rate_hz}")
        return Stream(
            self.manifest.features, self.manifest.rules, self.network, int(rate_hz), bits, bouts_only
        )

    def detect(
        self, samples: NDArray[Any], rate_hz: int, *, bits: int | None = None, bouts_only: bool = False
    ) -> Result:
        """Score a whole recording that is already in memory.

        >>> result = Detector("models/eso").detect(samples, rate_hz)
        >>> len(result.probabilities), len(result.bouts)
        (59, 3)
        """
        stream = self.stream(rate_hz, bits=bits, bouts_only=bouts_only)
        return Result.join([stream.push(samples), stream.end()])

    def detect_file(
        self, path: str | PathLike[str], *, channel: int | None = None, bouts_only: bool = False
    ) -> Result:
        """Score a recording as `replay` does, without holding its audio in memory.

        `channel` counts from 1; by default the channels are averaged. Raises `EsoEdgeError` unless
        the whole file decodes.

        >>> result = Detector("models/eso").detect_file("recording.wav")
        >>> [(bout.start_s, bout.end_s) for bout in result.bouts]
        [(26.0, 33.0), (40.0, 45.0), (49.0, 55.0)]
        """
        scores = Scorer([self], bouts_only).score_file(Path(path), channel)
        (probabilities,) = scores.probabilities
        (dead,) = scores.dead
        bouts = find_bouts(probabilities.tolist(), self.manifest.rules, self.manifest.features.window_s)
        return Result(
            start_s=np.arange(len(probabilities), dtype=np.float64),
            probabilities=probabilities,
            dead=dead,
            bouts=tuple(bouts),
            dead_seconds=tuple(map(float, scores.dead_seconds)),
        )
