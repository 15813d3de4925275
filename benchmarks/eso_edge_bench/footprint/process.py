"""Run one case in a fresh process, and watch it from outside."""

import json
import os
import re
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

import psutil

from eso_edge.board.probes import read_text
from eso_edge.errors import EsoEdgeError
from eso_edge_bench.footprint.measurements import MemorySample
from eso_edge_bench.footprint.worker import WorkerSettings

WATCH_EVERY_S = 0.02
_KILLED_STATUS = -9

# Windows ignores `start_new_session`, and keeps Ctrl-C from a child with this flag instead.
_CREATION_FLAGS = 0
if sys.platform == "win32":
    _CREATION_FLAGS = subprocess.CREATE_NEW_PROCESS_GROUP


class CaseProcess:
    """A worker that has loaded its detector, for the length of a `with` block."""

    def __init__(self, name: str, settings: WorkerSettings) -> None:
        self._name = name
        self._settings = settings
        self.memory: list[MemorySample] = []

    def __enter__(self) -> "CaseProcess":
        self._began_s = time.perf_counter()
        # Windows cannot wait on a pipe with a timeout, so a thread reads the answers.
        self._reader = ThreadPoolExecutor(max_workers=1)
        self._child = subprocess.Popen(
            [sys.executable, "-m", "eso_edge_bench.footprint.worker"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
            start_new_session=True,  # Ctrl-C reaches us alone, and we end the child.
            creationflags=_CREATION_FLAGS,
        )
        try:
            self._watched = psutil.Process(self._child.pid)
            self.pid: int = self._exchange(asdict(self._settings), [self.sample_memory])
            # In a virtual environment on Windows, the child is only a launcher of the real Python.
            if self.pid != self._child.pid:
                self._watched = psutil.Process(self.pid)
                self.memory.clear()
        except BaseException:
            self.__exit__()
            raise
        self.start_up_s = time.perf_counter() - self._began_s
        return self

    def __exit__(self, *_error: object) -> None:
        self._child.kill()
        self._reader.shutdown()
        self._child.communicate()

    def ask(self, task: str, argument: float, *watchers: Callable[[], object]) -> Any:
        """Have the worker do a task, and call each watcher every few milliseconds until it answers."""
        return self._exchange([task, argument], list(watchers))

    def _exchange(self, request: object, watchers: list[Callable[[], object]]) -> Any:
        assert self._child.stdin and self._child.stdout
        # A child that has died is reported below, when it gives no answer.
        with suppress(OSError):
            self._child.stdin.write(json.dumps(request).encode() + b"\n")
            self._child.stdin.flush()
        reading = self._reader.submit(self._child.stdout.readline)
        while watchers and wait([reading], WATCH_EVERY_S).not_done:
            for watch in watchers:
                watch()
        line = reading.result()
        if not line:
            status = self._child.wait()
            message = f"{self._name}: the measured process ended with status {status}"
            if status == _KILLED_STATUS:
                message += ", as when memory runs out"
            raise EsoEdgeError(message)
        answer = json.loads(line)
        if "error" in answer:
            raise EsoEdgeError(answer["error"])
        return answer["result"]

    def sample_memory(self) -> None:
        with suppress(psutil.NoSuchProcess):
            resident_mb = self._watched.memory_info().rss / 1e6
            self.memory.append(MemorySample(time.perf_counter() - self._began_s, resident_mb))

    @property
    def peak_mb(self) -> float:
        """Linux keeps a high-water mark, which also catches what falls between samples."""
        highest_sample_mb = max(sample.resident_mb for sample in self.memory)
        mark = re.search(r"VmHWM:\s*(\d+) kB", read_text(Path(f"/proc/{self.pid}/status")) or "")
        if not mark:
            return highest_sample_mb
        return max(highest_sample_mb, int(mark[1]) * 1024 / 1e6)

    @property
    def cpu_s(self) -> float:
        """The worker's CPU time since it started."""
        times = self._watched.cpu_times()
        return times.user + times.system
