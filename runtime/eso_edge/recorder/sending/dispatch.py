"""The daemon's side of sending: queue heartbeats, hand out what waits, and delete what has arrived."""

import os
import time
from collections.abc import Callable

from eso_edge.recorder.config.file import Config
from eso_edge.recorder.sending.receivers import make_transport
from eso_edge.recorder.sending.sender import MessageBatch, Sender
from eso_edge.recorder.status.diagnosis import judge
from eso_edge.recorder.status.state import DaemonState
from eso_edge.store.card.writer import Store
from eso_edge.store.records import Cause

_BATCH_MESSAGES = 100
# A flapping microphone must not fill the link with heartbeats.
_MIN_BETWEEN_ALERTS_S = 300.0
_RECHECK_WHILE_STARTING_S = 1.0


class Dispatch:
    """Passes messages between the store and a `Sender` for each destination. It runs in the daemon's thread.

    The senders call `wake` when they have news, and pause with `sleep` before a retry.
    """

    def __init__(
        self,
        config: Config,
        store: Store,
        get_state: Callable[[], DaemonState],
        wake: Callable[[], None],
        sleep: Callable[[float], object] = time.sleep,
    ) -> None:
        self._config = config
        self._store = store
        self._get_state = get_state
        self._senders = [
            Sender(destination, make_transport(config, destination), wake, sleep)
            for destination in config.send.destinations
        ]
        self._commit_with_empty_queue: dict[str, int] = {}
        self._heartbeat_due_s = 0.0
        self._next_alert_s = 0.0
        self._was_healthy = True
        self._store_when_judged: tuple[int, str | None] | None = None

    def errors(self) -> dict[str, str]:
        """Why each destination that fails is not delivering."""
        return {sender.name: error for sender in self._senders if (error := sender.error)}

    def collect(self, now_s: float) -> float:
        """Call before a commit. Gives the time at which the next heartbeat is due."""
        for sender in self._senders:
            while sender.settled:
                settled = sender.settled.popleft()
                self._store.settle(settled.message, settled.rejection)
        return self._queue_heartbeat_if_due(now_s)

    def _queue_heartbeat_if_due(self, now_s: float) -> float:
        """A change of health brings a heartbeat early."""
        is_due = now_s >= self._heartbeat_due_s
        # Asking for the state takes time. Every change of cause is committed, so commits are the moment.
        store_now = (self._store.commits, self._store.error)
        may_alert = store_now != self._store_when_judged and now_s >= self._next_alert_s
        if not (is_due or may_alert):
            return self._heartbeat_due_s

        state = self._get_state()
        if state.state == Cause.STARTING:
            return now_s + _RECHECK_WHILE_STARTING_S
        self._store_when_judged = store_now
        diagnosis = judge(state, self._config.data_dir)
        is_alert = diagnosis.healthy != self._was_healthy
        if is_due or is_alert:
            if not self._store.is_full:
                facts = {"id": os.urandom(8).hex(), **diagnosis.to_json(), **state.to_json()}
                self._store.post("heartbeat", facts)
            self._heartbeat_due_s = now_s + self._config.send.heartbeat_s
            self._was_healthy = diagnosis.healthy
        if is_alert:
            self._next_alert_s = now_s + _MIN_BETWEEN_ALERTS_S
        return self._heartbeat_due_s

    def hand_out(self) -> None:
        """Call after a commit. Gives each idle sender its next batch."""
        # Until what has arrived is deleted from the database, it would be handed out again.
        if self._store.is_urgent:
            return
        for sender in self._senders:
            is_known_empty = self._commit_with_empty_queue.get(sender.name) == self._store.commits
            if sender.is_idle and not sender.settled and not is_known_empty:
                self._hand_out_to(sender)

    def _hand_out_to(self, sender: Sender) -> None:
        messages = self._store.waiting(sender.name, _BATCH_MESSAGES)
        if not messages:
            self._commit_with_empty_queue[sender.name] = self._store.commits
            return
        after_number = max(messages[0].number, sender.last_number_tried_early)
        later = self._store.waiting(sender.name, limit=1, after_number=after_number) or messages[1:2]
        sender.take(MessageBatch(messages=messages, later_message=later[0] if later else None))
