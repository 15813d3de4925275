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


def _at_most_one(name: str, value: str | None, file: Path | None) -> None:
    if value and file:
        raise ValueError(f"has both {name} and {name}_file; keep one")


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
    host: str
    port: Port | None = None
    topic: str = "eso-edge"
    tls: bool | None = None
    ca_file: Path | None = None
    cert_file: Path | None = None
    key_file: Path | None = None
    username: str | None = None
    password: str | None = field(default=None, repr=False)
    password_file: Path | None = None

    def __post_init__(self) -> None:
        _at_most_one("password", self.password, self.password_file)
        if not self.host or set(self.host) & set("/@ ") or self.host.count(":") == 1:
            raise ValueError("host must be a bare name or address; port and tls have keys of their own")
        if not self.topic or set(self.topic) & set("+#") or not self.topic.isprintable():
            raise ValueError("topic must be plain text without + or #")
        if (self.password or self.password_file) and not self.username:
            raise ValueError("a password needs a username")
        if self.key_file and not self.cert_file:
            raise ValueError("key_file needs cert_file")

    @property
    def uses_tls(self) -> bool:
        """Unless the config says otherwise, nothing leaves the machine in the clear."""
        is_local = self.host in ("localhost", "127.0.0.1", "::1")
        by_default = bool(self.ca_file or self.cert_file) or self.port == 8883 or not is_local
        return by_default if self.tls is None else self.tls


@dataclass(frozen=True)
class Webhook:
    url: str = field(repr=False)
    token: str | None = field(default=None, repr=False)
    token_file: Path | None = None
    ca_file: Path | None = None
    timeout_s: Annotated[float, Range(0.1, 600)] = 20

    def __post_init__(self) -> None:
        _at_most_one("token", self.token, self.token_file)
        try:
            parts = urlsplit(self.url)
            is_valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            is_valid = False
        # The message leaves the address out, as many hold a key.
        if not (is_valid and self.url.isprintable() and self.url.isascii()) or " " in self.url:
            raise ValueError("url must be an http:// or https:// address, in ASCII and without spaces")
        if parts.username and (self.token or self.token_file):
            raise ValueError("has both a token and a user in its url; keep one")


@dataclass(frozen=True)
class Send:
    mqtt: Mqtt | None = None
    webhook: Webhook | None = None
    heartbeat_s: Annotated[float, Range(1)] = 3600

    @property
    def destinations(self) -> tuple[str, ...]:
        return tuple(name for name in ("mqtt", "webhook") if getattr(self, name))


@dataclass(frozen=True)
class Serve:
    host: str = "127.0.0.1"
    port: Port = 8080
    password: str | None = field(default=None, repr=False)
    password_file: Path | None = None

    def __post_init__(self) -> None:
        _at_most_one("password", self.password, self.password_file)
