"""Publish each message with QoS 1, and wait for the broker to confirm it."""

import os
import re
import time
from contextlib import suppress
from typing import Any

from eso_edge.errors import needs_extra
from eso_edge.recorder.config.network import Mqtt, read_secret
from eso_edge.recorder.sending.transport import RejectedError, UndeliveredError, tls_context
from eso_edge.store.card.rows import Message

with needs_extra("mqtt"):
    from paho.mqtt.client import Client, MQTTv5, MQTTv311
    from paho.mqtt.enums import CallbackAPIVersion, MQTTErrorCode
    from paho.mqtt.properties import Properties
    from paho.mqtt.reasoncodes import ReasonCode

_ANSWER_TIMEOUT_S = 20.0
_PLAIN_PORT = 1883
_TLS_PORT = 8883
_UNSUPPORTED_PROTOCOL_VERSION = 132
_PAYLOAD_FORMAT_INVALID = 153


class MqttTransport:
    """Sends to a broker, by MQTT 5 where it can: with 3.1.1, a broker confirms even what its rules drop."""

    def __init__(self, settings: Mqtt, recorder: str) -> None:
        self._settings = settings
        self._password = read_secret(settings.password, settings.password_file)
        self._tls = None
        if settings.uses_tls:
            self._tls = tls_context(settings.ca_file, settings.cert_file, settings.key_file)
        topic_level = re.sub("[/+#]", "_", recorder)
        self._topic = f"{settings.topic.rstrip('/')}/{topic_level}"
        self._protocol = MQTTv5
        self._client: Client | None = None
        self._answer: ReasonCode | None = None
        self._broker_features: Properties | None = None
        self._id_not_to_retain: str | None = None

    def deliver(self, message: Message) -> None:
        client = self._client or self._connect()
        client.publish(f"{self._topic}/{message.kind}", message.body, qos=1, retain=self._retains(message))
        answer = self._wait_for_answer(client)
        if answer is None:
            # Under MQTT 3.1.1 a broker cannot say that it keeps no retained messages. It just hangs up.
            self._id_not_to_retain = message.id
            raise UndeliveredError(
                "the broker closed the connection at a message; check its rules for topics"
            )
        if answer.value == _PAYLOAD_FORMAT_INVALID:
            raise RejectedError(str(answer))
        if answer.is_failure:
            raise UndeliveredError(f"the broker refuses to publish: {answer}")

    def _retains(self, message: Message) -> bool:
        """A retained heartbeat tells a new subscriber how the recorder last was."""
        broker_retains = getattr(self._broker_features, "RetainAvailable", True)
        return message.kind == "heartbeat" and bool(broker_retains) and message.id != self._id_not_to_retain

    def _connect(self) -> Client:
        answer = self._try_to_connect()
        if answer.value == _UNSUPPORTED_PROTOCOL_VERSION and self._protocol == MQTTv5:
            self.disconnect()
            self._protocol = MQTTv311
            answer = self._try_to_connect()
        if answer.is_failure:
            raise UndeliveredError(f"the broker refuses the connection: {answer}")
        if getattr(self._broker_features, "MaximumQoS", 1) == 0:
            raise UndeliveredError("the broker confirms no messages; allow QoS 1 on it")
        assert self._client
        return self._client

    def _try_to_connect(self) -> ReasonCode:
        settings = self._settings
        # Cloned cards share a name, and a broker throws out the older of two clients with one ID.
        client_id = settings.client_id or f"esoedge{os.urandom(8).hex()}"
        client = Client(
            CallbackAPIVersion.VERSION2, client_id, protocol=self._protocol, reconnect_on_failure=False
        )
        self._client = client
        client.on_connect = self._on_connect
        client.on_publish = self._on_publish
        client.connect_timeout = _ANSWER_TIMEOUT_S
        if settings.username:
            client.username_pw_set(settings.username, self._password)
        if self._tls:
            client.tls_set_context(self._tls)
        default_port = _TLS_PORT if self._tls else _PLAIN_PORT
        client.connect(settings.host, settings.port or default_port)
        answer = self._wait_for_answer(client)
        if answer is None:
            raise UndeliveredError("the broker closed the connection at once; check port, tls and client_id")
        return answer

    def _on_connect(
        self, _client: Client, _data: Any, _flags: Any, answer: ReasonCode, features: Properties | None
    ) -> None:
        self._answer = answer
        self._broker_features = features

    def _on_publish(self, _client: Client, _data: Any, _id: int, answer: ReasonCode, _more: Any) -> None:
        self._answer = answer

    def _wait_for_answer(self, client: Client) -> ReasonCode | None:
        """None if the broker closes the connection instead."""
        self._answer = None
        deadline_s = time.monotonic() + _ANSWER_TIMEOUT_S
        while time.monotonic() < deadline_s:
            is_connected = client.loop(timeout=1) == MQTTErrorCode.MQTT_ERR_SUCCESS
            if self._answer is not None or not is_connected:
                return self._answer
        raise TimeoutError

    def disconnect(self) -> None:
        client = self._client
        self._client = None
        if client:
            with suppress(OSError):
                client.disconnect()
                if connection := client.socket():
                    connection.close()
