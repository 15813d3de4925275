"""Start `listen CONFIG` 100 times and kill it at random moments. Prints all that it reported.

It forks after the imports, which would otherwise take most of the time.
"""

import gc
import os
import random
import signal
import sys
import time
from pathlib import Path

os.environ["OPENBLAS_NUM_THREADS"] = "1"

from eso_edge.backends.onnx import import_onnxruntime
from eso_edge.cli.main import main
from eso_edge.recorder.daemon import loop as daemon
from eso_edge.store.reader import Selection, reading

import_onnxruntime()
gc.freeze()
daemon._BETWEEN_COMMITS_S = 0  # So that more kills land inside a commit.
config, chance, reported = Path(sys.argv[1]), random.Random(0), set()
for round_number in range(100):
    log_fd, log_end = os.pipe()
    if not (pid := os.fork()):
        os.dup2(log_end, 2)
        os._exit(main(["listen", str(config)]))
    os.close(log_end)
    with os.fdopen(log_fd) as log:
        # One kill in four comes during the start, which recovers from the kill before.
        first = log.readline() if round_number % 4 else ""
        time.sleep(chance.uniform(0, 0.08))
        os.kill(pid, signal.SIGKILL)
        assert os.waitpid(pid, 0)[1] == signal.SIGKILL
        lines = [first, *log]
    print(*lines, sep="", end="", flush=True)
    reported |= {line.split()[1] for line in lines if line.startswith("bout ")}
    with reading(config.parent / "data" / "recorder.sqlite3") as reader:
        assert reported <= {bout.id for bout in reader.bouts(Selection())}
