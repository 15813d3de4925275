"""Tell systemd that the daemon is ready, alive or stopping."""

import os
import socket
from contextlib import suppress


class Notifier:
    def __init__(self) -> None:
        # Taken out of the environment, so that no child speaks for us.
        address = os.environ.pop("NOTIFY_SOCKET", "")
        self._address = "\0" + address[1:] if address.startswith("@") else address
        watchdog_us = os.environ.get("WATCHDOG_USEC", "")
        self._every_s = min(15.0, int(watchdog_us) / 4e6) if watchdog_us.isdecimal() else 15.0
        self.due_s = 0.0

    def send(self, message: str) -> None:
        if self._address:
            with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
                systemd.sendto(message.encode(), socket.MSG_DONTWAIT, self._address)

    def beat(self, now_s: float, status: str) -> None:
        self.send(f"WATCHDOG=1\nSTATUS={status}")
        self.due_s = now_s + self._every_s
