"""Import the whole store and export a data folder, with the recorder and fcntl out of reach."""

import pkgutil
import sys
from importlib import import_module

for name in ("eso_edge.recorder", "fcntl", "resource", "termios"):
    sys.modules[name] = None

for module in pkgutil.walk_packages(import_module("eso_edge.store").__path__, "eso_edge.store."):
    import_module(module.name)

sys.exit(import_module("eso_edge.cli.main").main(["detections", sys.argv[1]]))
