"""The libraries that run a bundle's CNN. Only the chosen one is imported."""

from importlib.util import find_spec

from eso_edge.backends.offline_cores import onnxruntime_would_abort

MODEL_FILES = {"onnx": "model.onnx", "tflite": "model.tflite"}


def default_backend() -> str:
    """ONNX Runtime, or TFLite where that is not installed or would abort."""
    if not find_spec("onnxruntime"):
        return "tflite"
    has_tflite = find_spec("ai_edge_litert") or find_spec("tflite_runtime")
    if has_tflite and onnxruntime_would_abort():
        return "tflite"
    return "onnx"
