"""The daemon at true pace: CPU, memory, bytes written and delays, beside a bare scoring loop.

Usage: python benchmarks/speed/listen.py MODEL [--audio FILE...] [--seconds N]

Each contender has a real arecord, on ALSA's file plugin, which is fed 48 kHz in real time.
Linux only; needs alsa-utils and mosquitto.
"""

import argparse
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
import soundfile
import yaml
from scipy.signal import resample_poly

sys.path.insert(0, str(Path(__file__).parents[2]))
from benchmarks.speed.soak import receiver
from eso_edge.store.reader import Selection, reading
from examples import soundscapes

RATE_HZ, PERIOD_S, WARM_UP_S = 48_000, 0.25, 15
ALSA = """pcm.null {{ type null }}
pcm.fed {{ type file; slave.pcm null; file "/dev/null"; infile "{fifo}"; format raw }}
pcm.microphone {{ type plug; slave {{ pcm fed; rate 48000; channels 1; format S16_LE }} }}
"""
BARE_LOOP = """
import subprocess, sys, numpy
from eso_edge import Detector
stream = Detector(sys.argv[1]).stream(48000)
words = "arecord -q -D microphone -t raw -f S16_LE -r 48000 -F 250000 -B 2000000"
source = subprocess.Popen(words.split(), stdout=subprocess.PIPE).stdout
while data := source.read(96000):
    stream.push(numpy.frombuffer(data, "<i2"))
"""


class Contender:
    def __init__(self, folder: Path, model: Path, keys: dict | None) -> None:
        folder.mkdir()
        os.mkfifo(folder / "fifo")
        (folder / "alsa.conf").write_text(ALSA.format(fifo=folder / "fifo"))
        least = {"model": str(model), "data_dir": "data", "source": {"device": "microphone"}}
        (folder / "recorder.yaml").write_text(yaml.safe_dump(least | (keys or {})))
        words = ["-c", BARE_LOOP, model] if keys is None else ["-m", "eso_edge", "listen", "recorder.yaml"]
        env = os.environ | {"ALSA_CONFIG_PATH": str(folder / "alsa.conf"), "OPENBLAS_NUM_THREADS": "1"}
        self.folder, self.fifo, self.log = folder, os.open(folder / "fifo", os.O_RDWR), {}
        self.process = psutil.Popen(
            [sys.executable, *words], cwd=folder, env=env, stderr=subprocess.PIPE, text=True
        )
        threading.Thread(target=self._read_log, daemon=True).start()
        while not self._is_recording():
            assert self.process.poll() is None, self.log
            time.sleep(0.02)

    def _is_recording(self) -> bool:
        with suppress(psutil.Error):
            return any("S16_LE" in child.cmdline() for child in self.process.children())
        return False

    def _read_log(self) -> None:
        for line in self.process.stderr:
            self.log.setdefault(line, time.monotonic())

    def feed(self, audio: np.ndarray, duration_s: int) -> None:
        """Measure from the warm-up to the end, then fall silent as a pulled microphone does."""
        self.started_s = time.monotonic()
        periods = np.resize(audio, duration_s * RATE_HZ).reshape(-1, int(PERIOD_S * RATE_HZ))
        for number, period in enumerate(periods, 1):
            time.sleep(max(0, self.started_s + number * PERIOD_S - time.monotonic()))
            if number * PERIOD_S == WARM_UP_S:
                before = self._counters()
            if number == len(periods):
                self.cpu_s, self.written_bytes = self._counters() - before
                self.resident_mb, self.peak_mb = (self._memory_mb(name) for name in ("VmRSS", "VmHWM"))
            os.write(self.fifo, period.tobytes())
        self.ended_s = time.monotonic()

    def _pids(self) -> list[int]:
        return [self.process.pid, *(child.pid for child in self.process.children())]

    def _counters(self) -> np.ndarray:
        # Linux's ID of a process's CPU clock. It counts nanoseconds, where /proc counts hundredths.
        cpu_s = sum(time.clock_gettime(~pid << 3 | 2) for pid in self._pids())
        return np.array([cpu_s, self.process.io_counters().write_bytes])

    def _memory_mb(self, name: str) -> float:
        texts = (Path(f"/proc/{pid}/status").read_text() for pid in self._pids())
        return sum(int(re.search(rf"{name}:\s+(\d+)", text)[1]) for text in texts) * 1024 / 1e6

    def delays(self) -> str:
        """Stops it."""
        stalled_s = min(at_s for line, at_s in self.log.items() if "stalled" in line) - self.ended_s
        asked_s = time.monotonic()
        self.process.terminate()
        self.process.wait()
        stop_s = time.monotonic() - asked_s
        with reading(self.folder / "data" / "recorder.sqlite3") as reader:
            closes_s = {
                row.id: self.started_s + row.stream_s + row.duration_s + 1
                for row in reader.bouts(Selection())
            }
        rows_s = [
            at_s - closes_s[line.split()[1]]
            for line, at_s in self.log.items()
            if line.startswith("bout ") and closes_s[line.split()[1]] < self.ended_s
        ]
        clips_kb = sum(path.stat().st_size for path in self.folder.glob("data/clips/*/*")) / 1e3
        return (
            f"{len(closes_s)} bouts, clips {clips_kb:,.0f} kB; slowest row {max(rows_s, default=0):.2f} s, "
            f"stall noticed {stalled_s:.1f} s, stop {stop_s:.2f} s"
        )


def load_audio(files: list[Path]) -> np.ndarray:
    parts = [soundfile.read(file, dtype="int16") for file in files]
    parts = parts or [(soundscapes.soundscape(0)[0], soundscapes.RATE_HZ)]
    joined = np.concatenate([resample_poly(samples, RATE_HZ, rate_hz) for samples, rate_hz in parts])
    return joined.clip(-32768, 32767).astype("<i2")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("--audio", type=Path, nargs="+", default=[], help="mono; default: a soundscape")
    parser.add_argument("--seconds", type=int, default=240)
    arguments = parser.parse_args()
    model, audio = arguments.model.absolute(), load_audio(arguments.audio)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    mosquitto = [shutil.which("mosquitto") or "/usr/sbin/mosquitto", "-p", str(port)]
    broker = subprocess.Popen(mosquitto, stderr=subprocess.DEVNULL)
    send = {"mqtt": {"host": "127.0.0.1", "port": port}, "webhook": {"url": receiver(lambda: 200)}}
    configs = {
        "bare loop, onnx": None,
        "onnx": {"backend": "onnx"},
        "tflite": {"backend": "tflite"},
        "onnx, sending": {"send": send},
        "onnx, no clips": {"clips": {"budget_mb": 0}},
        "onnx, no bouts": {"model": {"path": str(model), "threshold": 1}},
    }
    contenders, feeders = {}, []
    with tempfile.TemporaryDirectory() as scratch:
        try:
            for name, keys in configs.items():
                each = contenders[name] = Contender(Path(scratch) / str(len(contenders)), model, keys)
                feeders.append(
                    threading.Thread(target=each.feed, args=[audio, WARM_UP_S + arguments.seconds])
                )
                feeders[-1].start()
            for feeder in feeders:
                feeder.join()
            time.sleep(6)
            for name, each in contenders.items():
                print(
                    f"{name:<16} {100 * each.cpu_s / arguments.seconds:.3f} % of a core "
                    f"({each.cpu_s / contenders['bare loop, onnx'].cpu_s:.2f}x), {each.resident_mb:.1f} MB, "
                    f"peak {each.peak_mb:.1f} MB, wrote {each.written_bytes / 1e3:,.0f} kB"
                )
                if configs[name] is not None:
                    print(" " * 16, each.delays())
        finally:
            broker.terminate()
            for each in contenders.values():
                with suppress(psutil.Error):
                    for pid in each._pids():
                        os.kill(pid, signal.SIGKILL)


if __name__ == "__main__":
    main()
