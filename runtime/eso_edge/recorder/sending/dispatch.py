"""The daemon's side of sending: queue heartbeats, hand out what waits, and strike off what arrived."""

import os
from collections.abc import Callable

from eso_edge.recorder.config.file import Config
from eso_edge.recorder.daemon.effort import Effort
from eso_edge.recorder.sending.sender import Sender, Transport
from eso_edge.recorder.status.health import judge
from eso_edge.recorder.status.status_socket import State
from eso_edge.store.rows import PLANNED, Cause
from eso_edge.store.writer import Store

_BATCH_MESSAGES = 100
# A flapping microphone must not fill the link with heartbeats.
_BETWEEN_ALERTS_S = 300.0


def transports(config: Config) -> dict[str, Transport]:
    found: dict[str, Transport] = {}
    if config.send.mqtt:
        from eso_edge.recorder.sending.mqtt import MqttTransport

        found["mqtt"] = MqttTransport(config.send.mqtt, config.recorder)
    if config.send.webhook:
        from eso_edge.recorder.sending.webhook import WebhookTransport

        found["webhook"] = WebhookTransport(config.send.webhook)
    return found


class Dispatch:
    def __init__(self, config: Config, wake: Callable[[], None]) -> None:
        self._config = config
        self._couriers = [Sender(name, transport, wake) for name, transport in transports(config).items()]
        self._asked_at_commit = dict.fromkeys(config.send.destinations, -1)
        self._due_s = self._next_alert_s = 0.0
        self._was_healthy = True

    def errors(self) -> dict[str, str]:
        return {courier.name: error for courier in self._couriers if (error := courier.error)}

    def collect(self, store: Store, effort: Effort, state: Callable[[], State], now_s: float) -> float:
        """Call before a commit. Gives the time of the next heartbeat; a change of health brings one early."""
        for courier in self._couriers:
            while courier.settled:
                store.settle(*courier.settled.popleft())
        if effort.span.cause == Cause.STARTING:
            return now_s + 1
        is_healthy = effort.span.cause in PLANNED and not (store.error or effort.recurring_fault(now_s))
        is_alert = is_healthy != self._was_healthy and now_s >= self._next_alert_s
        if now_s >= self._due_s or is_alert:
            if not store.is_full:
                store.post("heartbeat", {"id": os.urandom(8).hex()} | judge(state(), self._config))
            self._due_s, self._was_healthy = now_s + self._config.send.heartbeat_s, is_healthy
            self._next_alert_s = now_s + _BETWEEN_ALERTS_S * is_alert
        return self._due_s

    def hand_out(self, store: Store) -> None:
        """Call after a commit, so that nothing is handed out twice."""
        for courier in self._couriers:
            may_have_news = self._asked_at_commit[courier.name] != store.commits
            if may_have_news and courier.is_idle and not courier.settled and not store.is_urgent:
                self._asked_at_commit[courier.name] = store.commits
                if batch := store.waiting(courier.name, _BATCH_MESSAGES):
                    courier.take(batch)
