"""Tell systemd that the daemon is ready, alive or stopping."""

import os
import socket
from contextlib import suppress

_MAX_BETWEEN_SIGNS_OF_LIFE_S = 15.0
_SIGNS_PER_WATCHDOG_PERIOD = 4


class SystemdNotifier:
    """Sends `sd_notify` messages. Outside systemd it does nothing."""

    def __init__(self) -> None:
        # Taken out of the environment, so that no child speaks for us.
        self._address = os.environ.pop("NOTIFY_SOCKET", "")
        if self._address.startswith("@"):  # An abstract socket.
            self._address = "\0" + self._address[1:]
        self._every_s = _MAX_BETWEEN_SIGNS_OF_LIFE_S
        watchdog_us = os.environ.get("WATCHDOG_USEC", "")
        if watchdog_us.isdecimal():
            self._every_s = min(self._every_s, int(watchdog_us) / 1e6 / _SIGNS_PER_WATCHDOG_PERIOD)
        self.due_s = 0.0

    def send(self, message: str) -> None:
        if not self._address:
            return
        with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
            systemd.sendto(message.encode(), socket.MSG_DONTWAIT, self._address)

    def feed_watchdog(self, now_s: float, status: str) -> None:
        self.send(f"WATCHDOG=1\nSTATUS={status}")
        self.due_s = now_s + self._every_s
