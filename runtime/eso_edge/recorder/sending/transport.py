"""What MQTT and webhooks have in common: how a delivery can end, and TLS."""

import ssl
from pathlib import Path
from typing import Protocol

from eso_edge.errors import EsoEdgeError
from eso_edge.store.card.rows import Message


class UndeliveredError(Exception):
    """The message did not arrive, and may at another time. The text holds no secret.

    `asked_wait_s` is the pause that the receiver asked for.
    """

    def __init__(self, cause: str, asked_wait_s: float = 0) -> None:
        super().__init__(cause)
        self.asked_wait_s = asked_wait_s


class ReceiverCrashedError(UndeliveredError):
    """The receiver took the message and failed. It may be down, or fail on this message alone."""


class RejectedError(Exception):
    """The receiver says that it will never take this message."""


class Transport(Protocol):
    """A way to one receiver."""

    def deliver(self, message: Message) -> None:
        """Return once the receiver has confirmed it. Raises `RejectedError`, or anything for a failure."""

    def disconnect(self) -> None:
        """Close the connection, since an idle one would keep a modem awake."""


def deliver(transport: Transport, message: Message) -> None:
    """Deliver a message. Raises only `RejectedError` and `UndeliveredError`."""
    try:
        transport.deliver(message)
    except RejectedError:
        raise
    except UndeliveredError:
        transport.disconnect()
        raise
    except Exception as error:  # Whatever a library raises, sending must go on.
        transport.disconnect()
        raise UndeliveredError(_describe_without_secrets(error)) from None


def _describe_without_secrets(error: Exception) -> str:
    """Only the system's words, since a library's message may quote an address or a header."""
    if isinstance(error, TimeoutError):
        return "no answer in time"
    if isinstance(error, OSError) and error.strerror:
        return error.strerror
    return type(error).__name__


def tls_context(
    ca_file: Path | None, cert_file: Path | None = None, key_file: Path | None = None
) -> ssl.SSLContext:
    """A context that checks the receiver's certificate and name."""
    try:
        context = ssl.create_default_context(cafile=ca_file)
    except OSError as error:
        raise _unusable_certificate(ca_file, error) from error
    if ca_file:
        # From 3.13 on, Python wants extensions that a home-made authority lacks, as in Mosquitto's recipe.
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    if cert_file:
        try:
            # Without a password function, OpenSSL would ask at the terminal.
            context.load_cert_chain(cert_file, key_file, password=lambda: "")
        except OSError as error:
            raise _unusable_certificate(cert_file, error) from error
    return context


def _unusable_certificate(path: Path | None, error: OSError) -> EsoEdgeError:
    return EsoEdgeError(f"{path}: cannot be used as a PEM certificate ({error.strerror})")
