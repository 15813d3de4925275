"""Try each receiver with a test message, for `doctor`."""

import os
import time
from dataclasses import dataclass

from eso_edge.errors import EsoEdgeError, describe
from eso_edge.recorder.config.file import Config
from eso_edge.recorder.sending.receivers import make_transport
from eso_edge.recorder.sending.transport import RejectedError, UndeliveredError, deliver
from eso_edge.store.card.outbox import message_body
from eso_edge.store.card.rows import Message
from eso_edge.times import utc_text


@dataclass(frozen=True)
class ProbeResult:
    """What one receiver did with the test message."""

    name: str
    is_reachable: bool
    detail: str


def probe_receivers(config: Config) -> list[ProbeResult]:
    """Send a message of the kind `test` to each receiver, the way that the daemon sends a bout."""
    return [_probe(config, destination) for destination in config.send.destinations]


def _probe(config: Config, destination: str) -> ProbeResult:
    try:
        transport = make_transport(config, destination)
    except (EsoEdgeError, OSError) as error:
        return ProbeResult(destination, is_reachable=False, detail=describe(error))
    message_id = os.urandom(8).hex()
    facts = {"id": message_id, "recorder": config.recorder, "time": utc_text(time.time())}
    try:
        deliver(transport, Message(number=0, id=message_id, kind="test", body=message_body("test", facts)))
    except UndeliveredError as error:
        return ProbeResult(destination, is_reachable=False, detail=f"a test message failed: {error}")
    except RejectedError as error:
        # It may take only bouts and heartbeats. The address and the login have worked.
        return ProbeResult(destination, is_reachable=True, detail=f"answers, but rejects a test ({error})")
    finally:
        transport.disconnect()
    return ProbeResult(destination, is_reachable=True, detail="confirmed a test message")
