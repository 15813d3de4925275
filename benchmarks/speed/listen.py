"""The daemon at true pace: CPU, memory, bytes written and delays, beside a bare scoring loop.

Usage: python benchmarks/speed/listen.py MODEL [--audio FILE...] [--seconds N]

Each contender has a real arecord, on ALSA's file plugin, which is fed 48 kHz in real time.
Private memory is the anonymous part of resident memory: what the kernel can neither share nor drop.
Linux only; needs alsa-utils and mosquitto.
"""

import argparse
import fcntl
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
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import psutil
import soundfile
import yaml
from scipy.signal import resample_poly

sys.path.insert(0, str(Path(__file__).parents[2]))
from benchmarks.speed.soak import start_webhook
from eso_edge.store.study import Study
from examples import soundscapes

RATE_HZ = 48_000
PERIOD_S = 0.25
WARM_UP_S = 15
BARE = "bare loop, onnx"
ALSA_CONFIG = """pcm.null {{ type null }}
pcm.fed {{ type file; slave.pcm null; file "/dev/null"; infile "{fifo}"; format raw }}
pcm.microphone {{ type plug; slave {{ pcm fed; rate 48000; channels 1; format S16_LE }} }}
"""
BARE_LOOP = """
import subprocess, sys, numpy
from eso_edge import Detectors
stream = Detectors(sys.argv[1]).stream(48000)
words = "arecord -q -D microphone -t raw --format=S16_LE -r 48000 -F 250000 -B 2000000"
source = subprocess.Popen(words.split(), stdout=subprocess.PIPE).stdout
while data := source.read(96000):
    stream.push(numpy.frombuffer(data, "<i2"))
"""


@dataclass
class Usage:
    """From the end of the warm-up on, of a contender and its arecord together."""

    cpu_s: float = 0.0
    written_bytes: int = 0
    private_mb: float = 0.0
    """The highest of one reading a second."""
    resident_mb: float = 0.0
    peak_resident_mb: float = 0.0


class Contender:
    """A daemon with these config keys, or for None the bare loop, and the microphone that feeds it."""

    def __init__(self, folder: Path, model: Path, keys: dict | None) -> None:
        self.folder = folder
        self.usage = Usage()
        self._logged_at_s: dict[str, float] = {}
        folder.mkdir()
        os.mkfifo(folder / "fifo")
        self._fifo = os.open(folder / "fifo", os.O_RDWR)
        # If it filled, a period would arrive in parts, and the file plugin would pad the first one.
        fcntl.fcntl(self._fifo, fcntl.F_SETPIPE_SZ, 1 << 20)
        (folder / "alsa.conf").write_text(ALSA_CONFIG.format(fifo=folder / "fifo"))
        if keys is None:
            words = ["-c", BARE_LOOP, model]
        else:
            config = {"model": str(model), "data_dir": "data", "source": {"device": "microphone"}} | keys
            (folder / "recorder.yaml").write_text(yaml.safe_dump(config))
            words = ["-m", "eso_edge", "listen", "recorder.yaml"]
        env = os.environ | {"ALSA_CONFIG_PATH": str(folder / "alsa.conf"), "OPENBLAS_NUM_THREADS": "1"}
        self.process = psutil.Popen(
            [sys.executable, *words], cwd=folder, env=env, stderr=subprocess.PIPE, text=True
        )
        threading.Thread(target=self._read_log, daemon=True).start()
        while not self._is_recording():
            assert self.process.poll() is None, self._logged_at_s
            time.sleep(0.02)

    def feed(self, audio: np.ndarray, duration_s: int) -> None:
        """Measure from the warm-up to the end, then fall silent as a pulled microphone does."""
        usage = self.usage
        self._started_s = time.monotonic()
        periods = np.resize(audio, duration_s * RATE_HZ).reshape(-1, int(PERIOD_S * RATE_HZ))
        for number, period in enumerate(periods, start=1):
            elapsed_s = number * PERIOD_S
            time.sleep(max(0, self._started_s + elapsed_s - time.monotonic()))
            if elapsed_s == WARM_UP_S:
                warm_up_cpu_s = self._cpu_s()
                warm_up_bytes = self._written_bytes()
            if elapsed_s >= WARM_UP_S and elapsed_s.is_integer():
                usage.private_mb = max(usage.private_mb, self._memory_mb("RssAnon"))
            if number == len(periods):
                usage.cpu_s = self._cpu_s() - warm_up_cpu_s
                usage.written_bytes = self._written_bytes() - warm_up_bytes
                usage.resident_mb = self._memory_mb("VmRSS")
                usage.peak_resident_mb = self._memory_mb("VmHWM")
            os.write(self._fifo, period.tobytes())
        self._ended_s = time.monotonic()

    def stop_and_describe_delays(self) -> str:
        stalled_at_s = min(at_s for line, at_s in self._logged_at_s.items() if "stalled" in line)
        asked_s = time.monotonic()
        self.process.terminate()
        self.process.wait()
        stop_s = time.monotonic() - asked_s
        with Study([self.folder / "data"]) as study:
            bouts = list(study.bouts())
            heard = [span for span in study.spans() if span.cause == "listening"]
        slowest_row_s = 0.0
        for bout in bouts:
            # The window that closes a bout ends a second after it.
            closed_s = self._started_s + bout.stream_s + bout.duration_s + 1
            logged_s = min(at_s for line, at_s in self._logged_at_s.items() if bout.id in line)
            if closed_s < self._ended_s:
                slowest_row_s = max(slowest_row_s, logged_s - closed_s)
        clips_kb = sum(path.stat().st_size for path in self.folder.glob("data/clips/*/*")) / 1e3
        return (
            f"{sum(span.duration_s for span in heard):.2f} s heard in {len(heard)} stretch(es), "
            f"{len(bouts)} bouts, clips {clips_kb:,.0f} kB; slowest row {slowest_row_s:.2f} s, "
            f"stall noticed {stalled_at_s - self._ended_s:.1f} s, stop {stop_s:.2f} s"
        )

    def kill(self) -> None:
        with suppress(psutil.Error, ProcessLookupError):
            for pid in self._pids():
                os.kill(pid, signal.SIGKILL)

    def _is_recording(self) -> bool:
        with suppress(psutil.Error):
            return any("--format=S16_LE" in child.cmdline() for child in self.process.children())
        return False

    def _read_log(self) -> None:
        for line in self.process.stderr:
            self._logged_at_s.setdefault(line, time.monotonic())

    def _pids(self) -> list[int]:
        return [self.process.pid, *(child.pid for child in self.process.children())]

    def _cpu_s(self) -> float:
        # Linux's ID of a process's CPU clock. It counts nanoseconds, where /proc counts hundredths.
        return sum(time.clock_gettime(~pid << 3 | 2) for pid in self._pids())

    def _written_bytes(self) -> int:
        """Without what was deleted before the kernel wrote it out."""
        counters = Path(f"/proc/{self.process.pid}/io").read_text()
        return _field(counters, "write_bytes") - _field(counters, "cancelled_write_bytes")

    def _memory_mb(self, name: str) -> float:
        total_kib = sum(_field(Path(f"/proc/{pid}/status").read_text(), name) for pid in self._pids())
        return total_kib * 1024 / 1e6


def _field(text: str, name: str) -> int:
    return int(re.search(rf"^{name}:\s+(\d+)", text, re.MULTILINE)[1])


def load_audio(files: list[Path]) -> np.ndarray:
    recordings = [soundfile.read(file, dtype="int16") for file in files]
    if not recordings:
        recordings = [(soundscapes.soundscape(0)[0], soundscapes.RATE_HZ)]
    joined = np.concatenate([resample_poly(samples, RATE_HZ, rate_hz) for samples, rate_hz in recordings])
    return joined.clip(-32768, 32767).astype("<i2")


def print_results(contenders: dict[str, Contender], duration_s: int) -> None:
    for name, contender in contenders.items():
        usage = contender.usage
        print(
            f"{name:<16} {100 * usage.cpu_s / duration_s:.3f} % of a core "
            f"({usage.cpu_s / contenders[BARE].usage.cpu_s:.2f}x), private {usage.private_mb:.1f} MB, "
            f"resident {usage.resident_mb:.1f} MB, peak {usage.peak_resident_mb:.1f} MB, "
            f"wrote {usage.written_bytes / 1e3:,.0f} kB"
        )
        if name != BARE:
            print(" " * 16, contender.stop_and_describe_delays())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("--audio", type=Path, nargs="+", default=[], help="mono; default: a soundscape")
    parser.add_argument("--seconds", type=int, default=240)
    arguments = parser.parse_args()
    model = arguments.model.absolute()
    audio = load_audio(arguments.audio)
    with socket.create_server(("127.0.0.1", 0)) as unused:
        port = unused.getsockname()[1]
    mosquitto = [shutil.which("mosquitto") or "/usr/sbin/mosquitto", "-p", str(port)]
    broker = subprocess.Popen(mosquitto, stderr=subprocess.DEVNULL)
    send = {"mqtt": {"host": "127.0.0.1", "port": port}, "webhook": {"url": start_webhook(lambda: 200)}}
    configs = {
        BARE: None,
        "onnx": {"backend": "onnx"},
        "tflite": {"backend": "tflite"},
        "onnx, sending": {"send": send},
        "onnx, WAV clips": {"clips": {"format": "wav"}},
        "onnx, no clips": {"clips": {"budget_mb": 0}},
        "onnx, no bouts": {"model": {"path": str(model), "threshold": 1}},
    }
    contenders = {}
    feeders = []
    with tempfile.TemporaryDirectory() as scratch:
        try:
            for number, (name, keys) in enumerate(configs.items()):
                contenders[name] = Contender(Path(scratch) / str(number), model, keys)
                feeder = threading.Thread(
                    target=contenders[name].feed, args=[audio, WARM_UP_S + arguments.seconds]
                )
                feeder.start()
                feeders.append(feeder)
            for feeder in feeders:
                feeder.join()
            time.sleep(6)  # For the stall to be noticed.
            print_results(contenders, arguments.seconds)
        finally:
            broker.terminate()
            for contender in contenders.values():
                contender.kill()


if __name__ == "__main__":
    main()
