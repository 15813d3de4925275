"""The config's `send` and `serve` sections."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated
from urllib.parse import urlsplit

from eso_edge.core.ranges import Range
from eso_edge.errors import EsoEdgeError
from eso_edge.files.tables import open_text

Port = Annotated[int, Range(1, 65_535)]
_MAX_SECRET_CHARACTERS = 8192
_MAX_CLIENT_ID_CHARACTERS = 128
_MQTT_TLS_PORT = 8883
_LOOPBACK_HOSTS = ("localhost", "127.0.0.1", "::1")


def _refuse_both(name: str, value: str | None, file: Path | None) -> None:
    if value and file:
        raise ValueError(f"has both {name} and {name}_file; keep one")


def _is_http_address(url: str) -> bool:
    if " " in url or not url.isascii() or not url.isprintable():
        return False
    try:
        parts = urlsplit(url)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False


def read_secret(value: str | None, file: Path | None) -> str | None:
    """Read on use, so that commands that need no secret need no right to read it."""
    if file is None:
        return value
    with open_text(file) as text:
        secret = text.read(_MAX_SECRET_CHARACTERS + 1).strip()
    if not 0 < len(secret) <= _MAX_SECRET_CHARACTERS or not secret.isprintable():
        raise EsoEdgeError(f"{file}: must hold the secret alone, on one line")
    return secret


@dataclass(frozen=True)
class Mqtt:
    """The broker that gets the messages."""

    host: str
    port: Port | None = None
    topic: str = "eso-edge"
    client_id: str | None = None
    tls: bool | None = None
    ca_file: Path | None = None
    cert_file: Path | None = None
    key_file: Path | None = None
    username: str | None = None
    password: str | None = field(default=None, repr=False)
    password_file: Path | None = None

    def __post_init__(self) -> None:
        _refuse_both("password", self.password, self.password_file)
        is_url = any(character in self.host for character in "/@ ")
        has_port = self.host.count(":") == 1  # An IPv6 address has several.
        if not self.host or is_url or has_port:
            raise ValueError("host must be a bare name or address; port and tls have keys of their own")
        has_wildcard = "+" in self.topic or "#" in self.topic
        if not self.topic or has_wildcard or not self.topic.isprintable():
            raise ValueError("topic must be plain text without + or #")
        client_id = self.client_id or ""
        if len(client_id) > _MAX_CLIENT_ID_CHARACTERS or not client_id.isprintable():
            raise ValueError(f"client_id must be one line of at most {_MAX_CLIENT_ID_CHARACTERS} characters")
        if (self.password or self.password_file) and not self.username:
            raise ValueError("a password needs a username")
        if self.key_file and not self.cert_file:
            raise ValueError("key_file needs cert_file")

    @property
    def uses_tls(self) -> bool:
        """Unless the config says otherwise, nothing leaves the machine in the clear."""
        if self.tls is not None:
            return self.tls
        has_certificate = self.ca_file is not None or self.cert_file is not None
        return has_certificate or self.port == _MQTT_TLS_PORT or self.host not in _LOOPBACK_HOSTS


@dataclass(frozen=True)
class Webhook:
    """The address that gets the messages, each as a POST."""

    url: str = field(repr=False)
    token: str | None = field(default=None, repr=False)
    token_file: Path | None = None
    ca_file: Path | None = None
    timeout_s: Annotated[float, Range(0.1, 600)] = 20

    def __post_init__(self) -> None:
        _refuse_both("token", self.token, self.token_file)
        # The message leaves the address out, as many hold a key.
        if not _is_http_address(self.url):
            raise ValueError("url must be an http:// or https:// address, in ASCII and without spaces")
        if urlsplit(self.url).username and (self.token or self.token_file):
            raise ValueError("has both a token and a user in its url; keep one")


@dataclass(frozen=True)
class Send:
    """Where bouts and heartbeats are sent."""

    mqtt: Mqtt | None = None
    webhook: Webhook | None = None
    heartbeat_s: Annotated[float, Range(1)] = 3600

    @property
    def destinations(self) -> tuple[str, ...]:
        """The names of the receivers that are set."""
        receivers = {"mqtt": self.mqtt, "webhook": self.webhook}
        return tuple(name for name, receiver in receivers.items() if receiver)


@dataclass(frozen=True)
class Serve:
    """Where the status page listens, and its password."""

    host: str = "127.0.0.1"
    port: Port = 8080
    password: str | None = field(default=None, repr=False)
    password_file: Path | None = None

    def __post_init__(self) -> None:
        _refuse_both("password", self.password, self.password_file)
