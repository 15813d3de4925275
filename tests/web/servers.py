"""The page's server as a real process, and a daemon that only answers."""

import re
import select
import subprocess
import sys
import threading
from contextlib import closing, contextmanager

import pytest

from eso_edge.recorder.status.status_socket import StatusSocket
from tests.recorder.rig import HAS_DAEMON, NO_DAEMON
from tests.store.folders import daemon_state

MARKUP_LABEL = "<script>owl</script>"


@contextmanager
def serving(path, *options):
    """Give the address of `eso-edge serve`."""
    words = [sys.executable, "-m", "eso_edge", "serve", path, "--port", "0", *options]
    with subprocess.Popen(words, stderr=subprocess.PIPE, text=True) as server:
        try:
            yield re.search(r"http://127\.0\.0\.1:\d+/", server.stderr.readline())[0]
        finally:
            server.terminate()
    # Windows has no SIGTERM, so there `terminate` kills.
    assert server.returncode == (1 if sys.platform == "win32" else 0)


@contextmanager
def fake_daemon(data_dir, **state):
    if not HAS_DAEMON:
        pytest.skip(NO_DAEMON)
    is_over = threading.Event()

    def answer(status_socket):
        while not is_over.is_set():
            if select.select([status_socket], [], [], 0.05)[0]:
                status_socket.answer(lambda _try_a_write: daemon_state(**state))

    with closing(StatusSocket(data_dir)) as status_socket:
        thread = threading.Thread(target=answer, args=[status_socket])
        thread.start()
        try:
            yield
        finally:
            is_over.set()
            thread.join()
