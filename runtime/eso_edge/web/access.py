"""Who may see a page. The places and sounds of rare species are sensitive."""

import hmac
import re
import time
from collections import deque
from http import HTTPStatus
from ipaddress import ip_address

from flask import Request, Response

MAX_WRONG_PASSWORDS = 20
WRONG_PASSWORDS_WITHIN_S = 60
_MAX_REMEMBERED_CALLERS = 1000


def is_loopback(host: str) -> bool:
    try:
        return host.casefold() == "localhost" or ip_address(host).is_loopback
    except ValueError:
        return False


class AccessCheck:
    """Admits a request that has the password or, where none is set, one that is addressed to loopback."""

    def __init__(self, password: str | None) -> None:
        self._password = password
        self._wrong_times_s: dict[str | None, deque[float]] = {}

    def refusal(self, request: Request) -> Response | None:
        """The answer for a request that may not go on, or None."""
        if not self._password:
            return _refuse_other_hosts(request)
        if self._must_wait(request.remote_addr):
            headers = {"Retry-After": str(WRONG_PASSWORDS_WITHIN_S)}
            return _plain(HTTPStatus.TOO_MANY_REQUESTS, "Too many wrong passwords; wait a minute.", headers)
        offered = _offered_passwords(request)
        if any(hmac.compare_digest(each, self._password.encode()) for each in offered):
            return None
        if offered:
            self._note_wrong_password(request.remote_addr)
        headers = {"WWW-Authenticate": 'Basic realm="eso-edge", charset="UTF-8"'}
        return _plain(
            HTTPStatus.UNAUTHORIZED, "This page needs its password. Any user name will do.", headers
        )

    def _must_wait(self, caller: str | None) -> bool:
        times_s = self._wrong_times_s.get(caller)
        if times_s is None or len(times_s) < MAX_WRONG_PASSWORDS:
            return False
        return time.monotonic() - times_s[0] < WRONG_PASSWORDS_WITHIN_S

    def _note_wrong_password(self, caller: str | None) -> None:
        if len(self._wrong_times_s) >= _MAX_REMEMBERED_CALLERS:
            self._wrong_times_s.clear()
        times_s = self._wrong_times_s.setdefault(caller, deque(maxlen=MAX_WRONG_PASSWORDS))
        times_s.append(time.monotonic())


def _refuse_other_hosts(request: Request) -> Response | None:
    # Another site can point its own name at 127.0.0.1, and would then read us through the browser.
    host = re.sub(r":\d+$", "", request.host).strip("[]")
    if is_loopback(host):
        return None
    return _plain(HTTPStatus.FORBIDDEN, "Without a password, this page answers only as localhost.", {})


def _offered_passwords(request: Request) -> list[bytes]:
    """What the request may mean as its password, in UTF-8."""
    # Werkzeug would take a token with `=` in it for a list of parameters.
    scheme, _, token = request.headers.get("Authorization", "").partition(" ")
    if scheme.casefold() == "bearer":
        # A header arrives as Latin-1. curl puts UTF-8 in it, and Python's clients put Latin-1.
        return [token.strip().encode("latin-1", errors="replace"), token.strip().encode()]
    if request.authorization:
        return [(request.authorization.password or "").encode()]
    return []


def refuse_other_sites(request: Request) -> Response | None:
    """The answer for a request that would write, and that a page of another website may have sent.

    A browser sends the password along with any site's request. But it lets no other site send JSON without
    asking us first, and we never agree. Its word on where the request comes from is a second guard.
    """
    if request.method in ("GET", "HEAD", "OPTIONS"):
        return None
    if fetch_site := request.headers.get("Sec-Fetch-Site"):
        is_ours = fetch_site == "same-origin"
    else:
        is_ours = request.origin is None or request.origin.partition("://")[2] == request.host
    if is_ours and request.mimetype == "application/json":
        return None
    return _plain(HTTPStatus.FORBIDDEN, "Only this page itself may write, and only in JSON.", {})


def _plain(status: HTTPStatus, message: str, headers: dict[str, str]) -> Response:
    return Response(f"{message}\n", status, headers, mimetype="text/plain")
