"""A stand-in microphone: plays 16-bit mono PCM from a file at a set pace, in a loop.

Usage: player.py FILE RATE SPEED. It blocks while FILE.pulled exists, as a pulled microphone does,
and misses the audio of that time.
"""

import os
import sys
import time

path, rate_hz, speed = sys.argv[1], int(sys.argv[2]), float(sys.argv[3])
with open(path, "rb") as file:  # noqa: PTH123
    audio = file.read()
chunk_bytes, started_s, parent = 2 * (rate_hz // 8), time.monotonic(), os.getppid()
for number in range(sys.maxsize):
    time.sleep(max(0, started_s + (number + 1) / 8 / speed - time.monotonic()))
    if os.getppid() != parent:
        break
    if not os.access(f"{path}.pulled", os.F_OK):
        start = number * chunk_bytes % len(audio)
        os.write(1, audio[start : start + chunk_bytes])
