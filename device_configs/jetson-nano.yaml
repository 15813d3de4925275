# Jetson Nano. JetPack 4 has Python 3.6, so install Python 3.10 or later first.
board: Jetson Nano
# No back end is named, so that TFLite can stand in where ONNX Runtime cannot start, as with cores offline.
threads: 1
cores: 4
meter: ina3221 # Its sysfs files may need root.
ram_budget_mb: 512
