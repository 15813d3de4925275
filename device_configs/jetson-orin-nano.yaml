# Jetson Orin Nano with JetPack 6.
board: Orin Nano
# No back end is named, so that TFLite can stand in where ONNX Runtime cannot start, as with cores offline.
# For the GPU, install NVIDIA's onnxruntime-gpu and name CUDAExecutionProvider under `providers` in a copy of this file.
threads: 1
cores: 6
meter: ina3221
ram_budget_mb: 1024
