"""The TFLite back end, through `ai-edge-litert` or its forerunner `tflite-runtime`."""

from importlib import import_module
from importlib.util import find_spec
from typing import Any

import numpy as np

from eso_edge.console import without_native_messages
from eso_edge.core.settings import Floats
from eso_edge.errors import EsoEdgeError, needs_extra


def _interpreter_class() -> Any:
    package = "ai_edge_litert"
    if not find_spec(package) and find_spec("tflite_runtime"):
        package = "tflite_runtime"
        if np.lib.NumpyVersion(np.__version__) >= "2.0.0":
            raise EsoEdgeError(
                f"tflite-runtime works only with numpy 1, but numpy {np.__version__} is installed: "
                "pip install 'numpy<2', or pip install ai-edge-litert"
            )
    with needs_extra("tflite"):
        return import_module(f"{package}.interpreter").Interpreter


class _TfliteModel:
    """A model in a TFLite interpreter. Raises `ValueError` if it cannot be loaded."""

    def __init__(self, model: bytes, threads: int = 1) -> None:
        interpreter_class = _interpreter_class()
        try:
            with without_native_messages():  # It announces its delegate.
                self._interpreter = interpreter_class(model_content=model, num_threads=threads)
                self._interpreter.allocate_tensors()
        except RuntimeError as error:
            raise ValueError(" ".join(str(error).split())) from error
        inputs = self._interpreter.get_input_details()
        outputs = self._interpreter.get_output_details()
        # Each is a function that gives a view of its tensor. No view may be held during a run.
        self._inputs = [self._interpreter.tensor(each["index"]) for each in inputs]
        self._outputs = [self._interpreter.tensor(each["index"]) for each in outputs]
        self.input_shapes = [tuple(each["shape"][1:].tolist()) for each in inputs]
        """Without the first axis."""


class TfliteBackend(_TfliteModel):
    """Runs a TFLite model: call it with images, and get each one's probability of presence."""

    def __call__(self, images: Floats) -> Floats:
        probabilities = np.empty(len(images), np.float32)
        for index, image in enumerate(images):
            self._inputs[0]()[0] = image
            self._interpreter.invoke()
            probabilities[index] = self._outputs[0]()[0, 1]
        return probabilities


class TfliteStepBackend(_TfliteModel):
    """Runs a streaming TFLite model, as `core.steps.StepBackend` describes, a second at a time."""

    def __init__(self, model: bytes, threads: int, frames_per_s: int) -> None:
        super().__init__(model, threads)
        self._frames_per_s = frames_per_s

    def __call__(self, frames: Floats, memory: Floats) -> tuple[Floats, Floats]:
        frames_in, memory_in = self._inputs
        scores_out, memory_out = self._outputs
        _, frames_per_run, _ = self.input_shapes[0]
        by_second = []
        memory_in()[:] = memory
        for first in range(0, frames.shape[1] - frames_per_run + 1, self._frames_per_s):
            frames_in()[0, :, :, 0] = frames[:, first : first + frames_per_run]
            self._interpreter.invoke()
            memory_in()[:] = memory_out()
            by_second.append(scores_out()[0, 0].T.copy())
        return np.concatenate(by_second, axis=1), memory_out().copy()


class TfliteVectorBackend(_TfliteModel):
    """Runs a TFLite model that turns one vector into another, as a teacher does."""

    @property
    def output_size(self) -> int:
        return int(self._interpreter.get_output_details()[0]["shape"].prod())

    def __call__(self, vector: Floats) -> Floats:
        self._inputs[0]()[0] = vector
        self._interpreter.invoke()
        output: Floats = self._outputs[0]().flatten()
        return output
