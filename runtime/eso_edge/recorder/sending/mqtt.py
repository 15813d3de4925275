"""Publish each message with QoS 1, and wait for the broker to confirm it."""

import os
import re
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from eso_edge.errors import needs_extra
from eso_edge.recorder.config.network import Mqtt, read_secret
from eso_edge.recorder.sending.sender import UndeliveredError, tls_context
from eso_edge.store.rows import Message

with needs_extra("mqtt"):
    from paho.mqtt.client import Client, MQTTv5, MQTTv311
    from paho.mqtt.enums import CallbackAPIVersion, MQTTErrorCode
    from paho.mqtt.reasoncodes import ReasonCode

_ANSWER_S = 20.0
_UNSUPPORTED_PROTOCOL, _INVALID_PAYLOAD = 132, 153


class MqttTransport:
    """MQTT 5 where the broker has it: with 3.1.1, a broker confirms even what its access rules drop."""

    def __init__(self, settings: Mqtt, recorder: str) -> None:
        self._settings, self._password = settings, read_secret(settings.password, settings.password_file)
        self._tls = (
            tls_context(settings.ca_file, settings.cert_file, settings.key_file)
            if settings.uses_tls
            else None
        )
        self._topic = f"{settings.topic.rstrip('/')}/{re.sub('[/+#]', '_', recorder)}"
        self._protocol = MQTTv5
        self._client: Client | None = None
        self._answer: ReasonCode | None = None

    def deliver(self, message: Message) -> str | None:
        client = self._client or self._connect()
        # A retained heartbeat tells a new subscriber how the recorder last was.
        topic, retain = f"{self._topic}/{message.kind}", message.kind == "heartbeat"
        answer = self._exchange(client, lambda: client.publish(topic, message.body, qos=1, retain=retain))
        if answer.is_failure and answer.value != _INVALID_PAYLOAD:
            raise UndeliveredError(f"the broker refuses to publish: {answer}")
        return str(answer) if answer.is_failure else None

    def _connect(self) -> Client:
        settings = self._settings
        # Cloned cards share a name, and a broker throws out the older of two clients with one ID.
        name = f"esoedge{os.urandom(8).hex()}"
        client = self._client = Client(
            CallbackAPIVersion.VERSION2, name, protocol=self._protocol, reconnect_on_failure=False
        )
        client.on_connect = client.on_publish = self._note_answer
        client.connect_timeout = _ANSWER_S
        if settings.username:
            client.username_pw_set(settings.username, self._password)
        if self._tls:
            client.tls_set_context(self._tls)
        port = settings.port or (8883 if self._tls else 1883)
        answer = self._exchange(client, lambda: client.connect(settings.host, port))
        if answer.value == _UNSUPPORTED_PROTOCOL:
            self._protocol = MQTTv311
        if answer.is_failure:
            raise UndeliveredError(f"the broker refuses the connection: {answer}")
        return client

    def _note_answer(self, _client: Client, _data: Any, _about: Any, answer: ReasonCode, _more: Any) -> None:
        self._answer = answer

    def _exchange(self, client: Client, send: Callable[[], object]) -> ReasonCode:
        self._answer = None
        send()
        deadline_s = time.monotonic() + _ANSWER_S
        while self._answer is None:
            if client.loop(1) != MQTTErrorCode.MQTT_ERR_SUCCESS and self._answer is None:
                raise UndeliveredError("the broker closed the connection; check port and tls")
            if time.monotonic() > deadline_s:
                raise TimeoutError
        return self._answer

    def rest(self) -> None:
        client, self._client = self._client, None
        if client:
            with suppress(OSError):
                client.disconnect()
                if connection := client.socket():
                    connection.close()
