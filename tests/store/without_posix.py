"""Import the whole store and export a data folder, with the recorder and fcntl out of reach."""

import pkgutil
import sys
from importlib import import_module

for name in ("eso_edge.recorder", "fcntl", "resource", "termios"):
    sys.modules[name] = None

for module in pkgutil.iter_modules(import_module("eso_edge.store").__path__):
    # These two lock with fcntl or msvcrt by the system's name, so only Windows can load them without fcntl.
    if module.name not in ("verdict_writer", "verdict_book"):
        import_module(f"eso_edge.store.{module.name}")

sys.exit(import_module("eso_edge.cli.main").main(["detections", sys.argv[1]]))
