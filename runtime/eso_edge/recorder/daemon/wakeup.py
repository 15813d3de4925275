"""What ends the daemon's sleep early: a stop signal, or another thread."""

import os
import signal
from contextlib import suppress
from types import FrameType


class Wakeup:
    """A pipe for the daemon to `select` on, and whether it has been told to stop."""

    def __init__(self) -> None:
        self.fd, self._write_fd = os.pipe()
        os.set_blocking(self._write_fd, False)
        self._is_stopping = False

    def catch_signals(self) -> None:
        signal.signal(signal.SIGTERM, self.stop)
        for number in (signal.SIGINT, signal.SIGHUP):
            if signal.getsignal(number) != signal.SIG_IGN:  # As it is under nohup.
                signal.signal(number, self.stop)
        # A signal may land on a library's thread, which would leave ours asleep.
        signal.set_wakeup_fd(self._write_fd, warn_on_full_buffer=False)

    def stop(self, _signal_number: int = 0, _frame: FrameType | None = None) -> None:
        self._is_stopping = True
        self.set()

    def is_stopping(self) -> bool:
        return self._is_stopping

    def set(self) -> None:
        with suppress(BlockingIOError):
            os.write(self._write_fd, b"!")

    def clear(self) -> None:
        os.read(self.fd, 4096)
