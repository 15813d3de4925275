"""A thread that delivers messages to one destination, in order. It never touches the database."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from queue import SimpleQueue
from threading import Thread

from eso_edge.recorder.log import log
from eso_edge.recorder.sending.transport import (
    ReceiverCrashedError,
    RejectedError,
    Transport,
    UndeliveredError,
    deliver,
)
from eso_edge.store.card.rows import Message

CRASHES_BEFORE_PASSING_OVER = 6
_FIRST_RETRY_S = 0.5
_MAX_RETRY_S = 60.0
_MAX_ASKED_WAIT_S = 3600.0


@dataclass(frozen=True)
class MessageBatch:
    """The oldest messages of the queue."""

    messages: list[Message]
    later_message: Message | None
    """One from further on, to try if the first keeps crashing the receiver."""


@dataclass(frozen=True)
class SettledMessage:
    """A message that leaves the queue."""

    message: Message
    rejection: str | None
    """None if it has arrived."""


class Sender:
    """Takes a batch when `is_idle`, and leaves what became of its messages in `settled`.

    At a failure it pauses and gives the rest of the batch up, so every retry reads the queue anew.

    A long run of crashes (HTTP 500) on one message may be the message's fault or the receiver's. So a
    later message goes first. If that arrives and the first still crashes the receiver, the first is set
    aside. While nothing arrives, nothing is set aside.
    """

    def __init__(
        self, name: str, transport: Transport, wake: Callable[[], None], sleep: Callable[[float], object]
    ) -> None:
        self.name = name
        self.is_idle = True
        self.error: str | None = None
        self.settled: deque[SettledMessage] = deque()
        self.last_number_tried_early = 0
        """Later messages take turns, since several in a row may crash the receiver."""
        self._transport = transport
        self._wake = wake
        self._sleep = sleep
        self._batches: SimpleQueue[MessageBatch] = SimpleQueue()
        self._retry_s = _FIRST_RETRY_S
        self._crashes_in_a_row = 0
        Thread(target=self._run, name=name, daemon=True).start()

    def take(self, batch: MessageBatch) -> None:
        self.is_idle = False
        self._batches.put(batch)

    def _run(self) -> None:
        while True:
            batch = self._batches.get()
            try:
                self._send_batch(batch)
            except UndeliveredError as error:
                self._pause_after(error)
            self._transport.disconnect()
            self.is_idle = True
            self._wake()

    def _send_batch(self, batch: MessageBatch) -> None:
        first, *others = batch.messages
        later = batch.later_message
        if later and self._crashes_in_a_row >= CRASHES_BEFORE_PASSING_OVER:
            self._send_after_crashes(first, later)
        else:
            self._send(first)
            self._note_recovery()
            for message in others:
                self._send(message)

    def _send_after_crashes(self, first: Message, later: Message) -> None:
        try:
            self._send(first)
        except ReceiverCrashedError:
            self.last_number_tried_early = later.number
            if not self._send(later):
                raise
            # The receiver works. It may have come back just now, so the first gets one more chance.
            try:
                self._send(first)
            except ReceiverCrashedError as error:
                self._reject(first, f"{error}, for this message alone")
        self._note_recovery()

    def _send(self, message: Message) -> bool:
        """Settle a message, and say whether it has arrived. Raises `UndeliveredError`."""
        try:
            deliver(self._transport, message)
        except RejectedError as error:
            self._reject(message, str(error))
            return False
        self.settled.append(SettledMessage(message, rejection=None))
        return True

    def _reject(self, message: Message, rejection: str) -> None:
        log(f"{self.name} rejected {message.kind} {message.id}: {rejection}")
        self.settled.append(SettledMessage(message, rejection))

    def _note_recovery(self) -> None:
        if self.error:
            log(f"{self.name} is delivering again")
        self.error = None
        self.last_number_tried_early = 0
        self._retry_s = _FIRST_RETRY_S
        self._crashes_in_a_row = 0

    def _pause_after(self, error: UndeliveredError) -> None:
        if str(error) != self.error:
            log(f"{self.name} is not delivering: {error}")
        self.error = str(error)
        if isinstance(error, ReceiverCrashedError):
            self._crashes_in_a_row += 1
        else:
            self._crashes_in_a_row = 0
        self._sleep(max(self._retry_s, min(error.asked_wait_s, _MAX_ASKED_WAIT_S)))
        self._retry_s = min(2 * self._retry_s, _MAX_RETRY_S)
