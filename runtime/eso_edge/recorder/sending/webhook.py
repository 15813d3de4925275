"""POST each message as JSON."""

import socket
import time
from base64 import b64encode
from contextlib import suppress
from email.utils import parsedate_to_datetime
from http.client import HTTPConnection, HTTPSConnection
from threading import Timer
from urllib.parse import unquote, urlsplit

from eso_edge.errors import EsoEdgeError
from eso_edge.recorder.config.network import Webhook, read_secret
from eso_edge.recorder.sending.sender import UndeliveredError, tls_context
from eso_edge.store.rows import Message

# These blame the message. 401, 404 and the like blame the setup, and would reject every message.
_REJECTIONS = (400, 409, 413, 415, 422)
_MOST_REPLY_BYTES = 1 << 16


def _asked_wait_s(retry_after: str) -> float:
    with suppress(ValueError, OverflowError):
        if retry_after.strip().isdecimal():
            return float(retry_after)
        return parsedate_to_datetime(retry_after).timestamp() - time.time()
    return 0


class WebhookTransport:
    """It follows no redirect and uses no proxy, so it reaches only the host that the config names."""

    def __init__(self, settings: Webhook) -> None:
        url, self._timeout_s = urlsplit(settings.url), settings.timeout_s
        assert url.hostname
        self._target = (url.path or "/") + f"?{url.query}" * bool(url.query)
        self._headers = {"Content-Type": "application/json", "User-Agent": "eso-edge"}
        if token := read_secret(settings.token, settings.token_file):
            if not (token.isascii() and token.isprintable()):
                raise EsoEdgeError("send.webhook: the token must be ASCII text on one line")
            self._headers["Authorization"] = f"Bearer {token}"
        elif url.username:
            user = f"{unquote(url.username)}:{unquote(url.password or '')}"
            self._headers["Authorization"] = f"Basic {b64encode(user.encode()).decode()}"
        self._connection = (
            HTTPSConnection(
                url.hostname, url.port or 443, timeout=self._timeout_s, context=tls_context(settings.ca_file)
            )
            if url.scheme == "https"
            else HTTPConnection(url.hostname, url.port or 80, timeout=self._timeout_s)
        )

    def deliver(self, message: Message) -> str | None:
        headers = self._headers | {"Idempotency-Key": message.id}
        self._connection.request("POST", self._target, message.body.encode(), headers)
        # The socket's timeout starts again with each byte, so a receiver could trickle for ever.
        deadline = Timer(2 * self._timeout_s, _cut_off, [self._connection.sock])
        deadline.daemon = True
        deadline.start()
        try:
            with self._connection.getresponse() as reply:
                reply.read(_MOST_REPLY_BYTES)
                if not reply.isclosed():
                    self.rest()
        finally:
            deadline.cancel()
        if 200 <= reply.status < 300:
            return None
        if reply.status in _REJECTIONS:
            return f"HTTP {reply.status}"
        wait_s = _asked_wait_s(reply.getheader("Retry-After", ""))
        raise UndeliveredError(f"HTTP {reply.status}", wait_s, crashed_it=reply.status == 500)

    def rest(self) -> None:
        self._connection.close()


def _cut_off(connection: socket.socket) -> None:
    with suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)
