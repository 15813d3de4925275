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


class TfliteBackend:
    """Runs a TFLite model: call it with images, and get each one's probability of presence."""

    def __init__(self, model: bytes, threads: int = 1) -> None:
        interpreter_class = _interpreter_class()
        try:
            with without_native_messages():  # It announces its delegate.
                self._interpreter = interpreter_class(model_content=model, num_threads=threads)
                self._interpreter.allocate_tensors()
        except RuntimeError as error:
            raise ValueError(" ".join(str(error).split())) from error
        (image,) = self._interpreter.get_input_details()
        (output,) = self._interpreter.get_output_details()
        self._input = self._interpreter.tensor(image["index"])
        self._output = self._interpreter.tensor(output["index"])
        self.input_shape = tuple(image["shape"][1:].tolist())

    def __call__(self, images: Floats) -> Floats:
        probabilities = np.empty(len(images), np.float32)
        for index, image in enumerate(images):
            self._input()[0] = image
            self._interpreter.invoke()
            probabilities[index] = self._output()[0, 1]
        return probabilities
