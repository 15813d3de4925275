"""POST each message as JSON."""

import socket
import time
from base64 import b64encode
from contextlib import suppress
from email.utils import parsedate_to_datetime
from http import HTTPStatus
from http.client import HTTP_PORT, HTTPS_PORT, HTTPConnection, HTTPResponse, HTTPSConnection
from threading import Timer
from urllib.parse import unquote, urlsplit

from eso_edge.errors import EsoEdgeError
from eso_edge.recorder.config.network import Webhook, read_secret
from eso_edge.recorder.sending.transport import (
    ReceiverCrashedError,
    RejectedError,
    UndeliveredError,
    tls_context,
)
from eso_edge.store.card.rows import Message

# These blame the message. 401, 404 and the like blame the setup, and would reject every message.
_REJECTING_STATUSES = (400, 409, 413, 415, 422)
_MAX_REPLY_BYTES = 1 << 16


class WebhookTransport:
    """Sends to a webhook. It follows no redirect and uses no proxy, so it reaches only the config's host."""

    def __init__(self, settings: Webhook) -> None:
        url = urlsplit(settings.url)
        assert url.hostname, "the config has checked it"
        self._timeout_s = settings.timeout_s
        self._target = url.path or "/"
        if url.query:
            self._target += f"?{url.query}"
        self._headers = {"Content-Type": "application/json", "User-Agent": "eso-edge"}
        if authorization := _authorization(settings):
            self._headers["Authorization"] = authorization
        self._connection: HTTPConnection
        if url.scheme == "https":
            context = tls_context(settings.ca_file)
            self._connection = HTTPSConnection(
                url.hostname, url.port or HTTPS_PORT, timeout=self._timeout_s, context=context
            )
        else:
            self._connection = HTTPConnection(url.hostname, url.port or HTTP_PORT, timeout=self._timeout_s)

    def deliver(self, message: Message) -> None:
        headers = {**self._headers, "Idempotency-Key": message.id}
        self._connection.request("POST", self._target, message.body.encode(), headers)
        reply = self._read_reply()
        if HTTPStatus.OK <= reply.status < HTTPStatus.MULTIPLE_CHOICES:
            return
        cause = f"HTTP {reply.status}"
        if reply.status in _REJECTING_STATUSES:
            raise RejectedError(cause)
        asked_wait_s = _parse_retry_after(reply.getheader("Retry-After", ""))
        if reply.status == HTTPStatus.INTERNAL_SERVER_ERROR:
            raise ReceiverCrashedError(cause, asked_wait_s)
        raise UndeliveredError(cause, asked_wait_s)

    def _read_reply(self) -> HTTPResponse:
        # The socket's timeout starts again with each byte, so a receiver could trickle for ever.
        deadline = Timer(2 * self._timeout_s, _shut_down, [self._connection.sock])
        deadline.daemon = True
        deadline.start()
        try:
            with self._connection.getresponse() as reply:
                reply.read(_MAX_REPLY_BYTES)
                is_read_whole = reply.isclosed()
                if not is_read_whole:
                    self.disconnect()
        finally:
            deadline.cancel()
        return reply

    def disconnect(self) -> None:
        self._connection.close()


def _authorization(settings: Webhook) -> str | None:
    if token := read_secret(settings.token, settings.token_file):
        if not (token.isascii() and token.isprintable()):
            raise EsoEdgeError("send.webhook: the token must be ASCII text on one line")
        return f"Bearer {token}"
    url = urlsplit(settings.url)
    if url.username:
        user_and_password = f"{unquote(url.username)}:{unquote(url.password or '')}"
        return f"Basic {b64encode(user_and_password.encode()).decode()}"
    return None


def _parse_retry_after(header: str) -> float:
    """The seconds to wait. HTTP gives either a number or a date."""
    try:
        if header.strip().isdecimal():
            return float(header)
        return parsedate_to_datetime(header).timestamp() - time.time()
    except (ValueError, OverflowError):
        return 0


def _shut_down(connection: socket.socket) -> None:
    with suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)
