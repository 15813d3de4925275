"""What ends the daemon's sleep early: a stop signal, or another thread."""

import os
import signal
from contextlib import suppress
from types import FrameType


class Wakeup:
    def __init__(self) -> None:
        self.fd, self._ringing_end = os.pipe()
        os.set_blocking(self._ringing_end, False)
        self._is_stopping = False

    def catch_signals(self) -> None:
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            if number == signal.SIGTERM or signal.getsignal(number) != signal.SIG_IGN:  # As under nohup.
                signal.signal(number, self.stop)
        # A signal may land on a library's thread, which would leave ours asleep.
        signal.set_wakeup_fd(self._ringing_end, warn_on_full_buffer=False)

    def stop(self, _number: int = 0, _frame: FrameType | None = None) -> None:
        self._is_stopping = True
        self.set()

    def stopping(self) -> bool:
        return self._is_stopping

    def set(self) -> None:
        with suppress(BlockingIOError):
            os.write(self._ringing_end, b"!")

    def clear(self) -> None:
        os.read(self.fd, 4096)
