"""A thread that delivers messages to one destination, in order. It never touches the database."""

import ssl
import time
from collections import deque
from collections.abc import Callable
from pathlib import Path
from queue import SimpleQueue
from threading import Thread
from typing import Protocol

from eso_edge.errors import EsoEdgeError
from eso_edge.recorder.log import log
from eso_edge.store.rows import Message

FIRST_RETRY_S, LONGEST_RETRY_S = 0.5, 60.0
_LONGEST_ASKED_WAIT_S = 3600.0
_CRASHES_BEFORE_DOUBT = 6


class UndeliveredError(Exception):
    """Try again later. The text holds no secret."""

    def __init__(self, cause: str, wait_s: float = 0, crashed_it: bool = False) -> None:
        super().__init__(cause)
        self.wait_s, self.crashed_it = min(wait_s, _LONGEST_ASKED_WAIT_S), crashed_it


class Transport(Protocol):
    def deliver(self, message: Message) -> str | None:
        """None once it has arrived, or why the receiver will never take it. Raises `UndeliveredError`."""

    def rest(self) -> None:
        """Close the connection: an idle one would keep a modem awake."""


def tls_context(
    ca_file: Path | None, cert_file: Path | None = None, key_file: Path | None = None
) -> ssl.SSLContext:
    path = ca_file
    try:
        context = ssl.create_default_context(cafile=ca_file)
        if path := cert_file:
            context.load_cert_chain(path, key_file, password=lambda: "")
    except OSError as error:
        raise EsoEdgeError(f"{path}: cannot be used as a PEM certificate ({error.strerror})") from error
    return context


def cause_of(error: Exception) -> str:
    """Only the system's words: a library's message may quote an address or a header."""
    if isinstance(error, TimeoutError):
        return "no answer in time"
    return error.strerror if isinstance(error, OSError) and error.strerror else type(error).__name__


class Sender:
    """Takes a batch when `is_idle`, and leaves each message in `settled` with its rejection, if any."""

    def __init__(self, name: str, transport: Transport, wake: Callable[[], None]) -> None:
        self.name, self._transport, self._wake = name, transport, wake
        self._batches: SimpleQueue[list[Message]] = SimpleQueue()
        self._last_delivered: Message | None = None
        self.settled: deque[tuple[Message, str | None]] = deque()
        self.is_idle = True
        self.error: str | None = None
        Thread(target=self._run, name=name, daemon=True).start()

    def take(self, batch: list[Message]) -> None:
        self.is_idle = False
        self._batches.put(batch)

    def _run(self) -> None:
        while True:
            batch = self._batches.get()
            for index, message in enumerate(batch):
                self.settled.append((message, self._insist(message, batch[index + 1 : index + 2])))
            self._transport.rest()
            self.is_idle = True
            self._wake()

    def _insist(self, message: Message, following: list[Message]) -> str | None:
        retry_s, crashes, others_arrive = FIRST_RETRY_S, 0, False
        while True:
            try:
                rejection = self._try(message)
                break
            except UndeliveredError as error:
                if error.crashed_it and others_arrive:
                    rejection = f"{error}, for this message alone"
                    break
                if str(error) != self.error:
                    log(f"{self.name} is not delivering: {error}")
                self.error, crashes = str(error), crashes + 1 if error.crashed_it else 0
                time.sleep(max(retry_s, error.wait_s))
                retry_s = min(2 * retry_s, LONGEST_RETRY_S)
                others_arrive = crashes >= _CRASHES_BEFORE_DOUBT and self._takes_another(following)
        if rejection:
            log(f"{self.name} rejected {message.kind} {message.id}: {rejection}")
        else:
            self._last_delivered = message
        if self.error:
            log(f"{self.name} is delivering again")
        self.error = None
        return rejection

    def _takes_another(self, following: list[Message]) -> bool:
        """Is the receiver down, or does one message crash it? Asking with a repeat keeps the order."""
        other = self._last_delivered or next(iter(following), None)
        try:
            return other is not None and self._try(other) is None
        except UndeliveredError:
            return False

    def _try(self, message: Message) -> str | None:
        try:
            return self._transport.deliver(message)
        except UndeliveredError:
            self._transport.rest()
            raise
        except Exception as error:  # Whatever a library raises, this thread must go on.
            self._transport.rest()
            raise UndeliveredError(cause_of(error)) from None
