"""The ONNX Runtime back end."""

import os
from collections.abc import Sequence
from types import ModuleType

import numpy as np

from eso_edge.backends.offline_cores import onnxruntime_would_abort
from eso_edge.core.settings import Floats
from eso_edge.errors import EsoEdgeError

# More are no faster, and the memory for their activations is never given back.
_IMAGES_PER_RUN = 4


def import_onnxruntime() -> ModuleType:
    """Import ONNX Runtime with its telemetry off, which must be asked for before the import."""
    if onnxruntime_would_abort():
        raise EsoEdgeError(
            "this release of ONNX Runtime aborts while some cores are offline, as in a Jetson's low-power "
            "modes; use the tflite back end (pip install ai-edge-litert), or a power mode with all cores"
        )
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    module: ModuleType = onnxruntime
    return module


class _OnnxModel:
    """A model in an ONNX Runtime session. Raises `ValueError` if it cannot be loaded."""

    def __init__(self, model: bytes, threads: int = 1, providers: Sequence[str] = ()) -> None:
        try:
            runtime = import_onnxruntime()
        except ModuleNotFoundError as error:
            raise EsoEdgeError("the onnx back end needs ONNX Runtime: pip install onnxruntime") from error
        providers = list(providers or ["CPUExecutionProvider"])
        _require(providers, runtime.get_available_providers())
        options = runtime.SessionOptions()
        options.intra_op_num_threads = threads
        options.inter_op_num_threads = 1
        options.log_severity_level = 4
        # Idle threads would spin between windows and drain the battery.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        # A pattern is kept for each batch size; without them, all sizes share the arena's blocks.
        options.enable_mem_pattern = False
        try:
            self._session = runtime.InferenceSession(model, options, providers, enable_fallback=0)
        except Exception as error:  # Its exceptions share no narrower base.
            raise ValueError(" ".join(str(error).split())) from error
        _require(providers, self._session.get_providers())
        inputs = self._session.get_inputs()
        self._input_name = inputs[0].name
        self.input_shapes = [tuple(each.shape[1:]) for each in inputs]
        """Without the first axis. A length that is free has a name in place of a number."""


class OnnxBackend(_OnnxModel):
    """Runs an ONNX model: call it with images, and get each one's probability of presence."""

    def __call__(self, images: Floats) -> Floats:
        probabilities = np.empty(len(images), np.float32)
        for first in range(0, len(images), _IMAGES_PER_RUN):
            part = slice(first, first + _IMAGES_PER_RUN)
            probabilities[part] = self._session.run(None, {self._input_name: images[part]})[0][:, 1]
        return probabilities


class OnnxStepBackend(_OnnxModel):
    """Runs a streaming ONNX model, as `core.steps.StepBackend` describes."""

    def __call__(self, frames: Floats, memory: Floats) -> tuple[Floats, Floats]:
        scores, memory = self._session.run(None, {"frames": frames[None, None], "memory": memory})
        return scores[0, :, 0], memory


def _require(providers: Sequence[str], working: Sequence[str]) -> None:
    if missing := [provider for provider in providers if provider not in working]:
        raise EsoEdgeError(
            f"ONNX Runtime cannot use {', '.join(missing)} on this machine; it has {', '.join(working)}"
        )
