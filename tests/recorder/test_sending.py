"""A real Mosquitto and a real HTTP server, both on loopback."""

import json
import socket
import ssl
import subprocess
import threading
import time
from contextlib import closing, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
import yaml
from paho.mqtt.client import CallbackAPIVersion, Client

from eso_edge.recorder.config.file import load_config
from eso_edge.recorder.sending.dispatch import Dispatch
from eso_edge.recorder.sending.probe import probe_receivers
from eso_edge.recorder.sending.transport import tls_context
from eso_edge.store.card.rows import OutboxCounts
from eso_edge.store.card.writer import Store
from eso_edge.store.study import Study
from tests.recorder.rig import calling, minute, program, quiet, wait_for
from tests.store.folders import bout, commit, daemon_state

SECRET = "hunter2-hunter2"


def bout_ids(messages):
    """In the order of first arrival."""
    return list(dict.fromkeys(message["id"] for message in list(messages) if message["kind"] == "bout"))


def many_calls():
    return np.concatenate([calling(4), quiet(3)])


@pytest.fixture(scope="module")
def certificates(tmp_path_factory):
    """An authority and a server's certificate as Mosquitto's manual makes them, without key usage."""
    folder = tmp_path_factory.mktemp("tls")
    new_key = "-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes"
    (folder / "names").write_text("subjectAltName=IP:127.0.0.1")
    commands = [
        f"req -new -x509 {new_key} -extensions v3_ca -keyout ca.key -out ca.crt -subj /CN=authority",
        f"req -new {new_key} -keyout server.key -out server.csr -subj /CN=broker",
        "x509 -req -in server.csr -CA ca.crt -CAkey ca.key -CAcreateserial -extfile names -out server.crt",
    ]
    for command in commands:
        subprocess.run([program("openssl"), *command.split()], cwd=folder, check=True, capture_output=True)
    return folder


class Broker:
    """With TLS and a password. Its subscriber's session outlasts restarts."""

    def __init__(self, folder, certificates, options=""):
        self.folder = folder
        self.messages = []
        self._ca_file = certificates / "ca.crt"
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        (folder / "users").touch(0o600)
        for user in ("ridge", "mute"):
            subprocess.run([program("mosquitto_passwd"), "-b", folder / "users", user, SECRET], check=True)
        (folder / "rules").write_text("user ridge\ntopic readwrite #\n")
        lines = [
            f"listener {self.port} 127.0.0.1",
            f"certfile {certificates}/server.crt",
            f"keyfile {certificates}/server.key",
            "user root",
            f"password_file {folder}/users",
            f"acl_file {folder}/rules",
            "persistence true",
            f"persistence_location {folder}/",
            f"log_dest file {folder}/log",
            options,
        ]
        (folder / "mosquitto.conf").write_text("\n".join(lines) + "\n")
        self.settings = {
            "host": "127.0.0.1",
            "port": self.port,
            "ca_file": str(self._ca_file),
            "username": "ridge",
            "password": SECRET,
        }

    def start(self):
        self._process = subprocess.Popen([program("mosquitto"), "-c", self.folder / "mosquitto.conf"])
        client = self._client = Client(CallbackAPIVersion.VERSION2, "home", clean_session=False)
        client.username_pw_set("ridge", SECRET)
        client.tls_set_context(tls_context(self._ca_file))
        client.on_message = lambda _c, _d, sent: self.messages.append(
            json.loads(sent.payload) | {"topic": sent.topic}
        )
        subscribed = threading.Event()
        client.on_subscribe = lambda *_: subscribed.set()

        def connect():
            with suppress(ConnectionError):
                return client.connect("127.0.0.1", self.port) == 0

        wait_for(connect)
        client.subscribe("eso-edge/#", qos=1)
        client.loop_start()
        wait_for(subscribed.is_set)

    def close(self):
        self._client.disconnect()
        self._client.loop_stop()
        self._process.terminate()
        self._process.wait()


@pytest.fixture
def broker(tmp_path, certificates):
    with closing(Broker(tmp_path, certificates)) as broker:
        broker.start()
        yield broker


class Hook(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append((self.path, self.headers, message))
        status = self.server.answer(message)
        if status == 200:
            self.server.messages.append(message)
        self.send_response(status)
        for name, value in {"Content-Length": 0, "Retry-After": 0, "Location": "/elsewhere"}.items():
            self.send_header(name, value)
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def hook():
    with ThreadingHTTPServer(("127.0.0.1", 0), Hook) as server:
        server.requests, server.messages, server.answer = [], [], lambda _: 200
        server.handle_error = lambda *_: None
        server.settings = {"url": f"http://127.0.0.1:{server.server_port}/in?key={SECRET}", "token": SECRET}
        threading.Thread(target=server.serve_forever, args=[0.05]).start()
        yield server
        server.shutdown()


def test_every_bout_arrives_in_order_across_a_broker_outage_and_a_kill(rig, broker):
    rig.play(many_calls(), speed=20, recorder="ridge/1", send={"mqtt": broker.settings})
    rig.start()
    wait_for(lambda: len(bout_ids(broker.messages)) >= 2)
    broker.close()
    reported = len(rig.reported())
    wait_for(lambda: len(rig.reported()) > reported + 2 and "mqtt is not delivering" in rig.log)
    rig.kill()
    rig.play(minute(), recorder="ridge/1", send={"mqtt": broker.settings}).start()
    wait_for(lambda: rig.wait_until("source failed")["sending"]["mqtt"]["waiting"] > 5)
    broker.start()
    wait_for(lambda: rig.health()["sending"]["mqtt"]["waiting"] == 0)
    wait_for(lambda: set(bout_ids(broker.messages)) == {bout.id for bout in rig.bouts()})
    assert [each for each in bout_ids(broker.messages) if each in rig.reported()] == rig.reported()
    assert {each["topic"] for each in broker.messages} == {
        "eso-edge/ridge_1/bout",
        "eso-edge/ridge_1/heartbeat",
    }
    assert SECRET not in rig.log


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"password": "wrong"}, "refuses the connection"),
        ({"username": "mute"}, "refuses to publish"),
        ({"ca_file": None, "tls": True}, "certificate verify failed"),
    ],
)
def test_a_broker_that_refuses_or_is_not_trusted_loses_nothing(rig, broker, change, cause):
    rig.play(minute(), send={"mqtt": broker.settings | change}).start()
    wait_for(lambda: cause in str(rig.health()["notices"]) and len(rig.reported()) == 3)
    wait_for(lambda: rig.health()["sending"]["mqtt"]["waiting"] > 3)
    assert not broker.messages


def test_a_webhook_gets_bouts_and_heartbeats_over_tls(rig, hook, certificates):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificates / "server.crt", certificates / "server.key")
    hook.get_request = lambda: (context.wrap_socket(hook.socket.accept()[0], server_side=True), None)
    settings = hook.settings | {
        "url": hook.settings["url"].replace("http", "https"),
        "ca_file": str(certificates / "ca.crt"),
    }
    rig.play(minute(), send={"webhook": settings, "heartbeat_s": 1}).start()
    wait_for(lambda: len(bout_ids(hook.messages)) == 3 and hook.messages[-1].get("healthy") is False)
    assert [each for each in hook.messages if each["kind"] == "bout"] == [
        {"kind": "bout"} | bout.facts() for bout in rig.bouts()
    ]
    path, headers, message = hook.requests[0]
    assert (path, headers["Authorization"]) == (f"/in?key={SECRET}", f"Bearer {SECRET}")
    assert headers["Idempotency-Key"] == message["id"]


@pytest.mark.parametrize("fault", ["hang", 500, 429, 401, 307])
def test_a_failing_webhook_makes_no_gap_and_loses_nothing(rig, hook, cli, fault):
    mended = threading.Event()
    hook.answer = lambda _: 200 if mended.wait(60 if fault == "hang" else 0) else fault
    rig.play(many_calls(), speed=30, send={"webhook": hook.settings | {"timeout_s": 0.3}})
    rig.start()
    wait_for(lambda: len(rig.reported()) > 4 and len(hook.requests) > 2)
    status = cli("status", rig.config, "--json")
    assert status.status == 0
    assert "webhook is not delivering" in status.out
    mended.set()
    reported = rig.reported()
    wait_for(lambda: bout_ids(hook.messages)[: len(reported)] == reported)
    assert rig.causes() == ["listening"]
    assert {path for path, _, _ in hook.requests} == {f"/in?key={SECRET}"}
    assert SECRET not in rig.log + status.out


def test_a_webhook_that_hangs_does_not_hold_up_the_stop(rig, hook):
    mended = threading.Event()
    hook.answer = lambda _: mended.wait(120) and 200
    rig.play(minute(), send={"webhook": hook.settings | {"timeout_s": 600}}).start()
    wait_for(lambda: hook.requests)
    assert rig.stop() == 0
    mended.set()


def test_a_rejected_message_does_not_block_the_rest_and_can_be_sent_again(rig, hook):
    hook.answer = lambda _: 503
    rig.play(minute(), send={"webhook": hook.settings}).start()
    wait_for(lambda: len(rig.reported()) == 3)
    first, *others = rig.reported()
    hook.answer = lambda message: 400 if message["id"] == first else 200
    wait_for(lambda: rig.health()["sending"]["webhook"] == {"waiting": 0, "rejected": 1})
    assert bout_ids(hook.messages) == others
    rig.stop()
    hook.answer = lambda _: 200
    rig.play(quiet(1), speed=1, send={"webhook": hook.settings}).start("--resend")
    wait_for(lambda: bout_ids(hook.messages) == [*others, first])


def config_with(folder, **send):
    content = {"model": "model", "data_dir": "data", "source": {"device": "USB"}, "send": send}
    (folder / "recorder.yaml").write_text(yaml.safe_dump(content))
    return load_config(folder / "recorder.yaml")


class SendingLoop:
    """The daemon's calls of `Dispatch` and no audio. The pauses before retries are noted and cut short."""

    def __init__(self, folder, **send):
        self.config = config_with(folder, **send)
        self.store = Store(self.config.data_dir, destinations=self.config.send.destinations)
        self.state = daemon_state()
        self.now_s = 0
        self.pauses_s = []
        self._woken = threading.Event()
        self.dispatch = Dispatch(
            self.config, self.store, lambda: self.state, self._woken.set, sleep=self.pauses_s.append
        )
        self.step()

    def add_bouts(self, ids):
        commit(self.store, *map(bout, ids))

    def step(self):
        self.dispatch.collect(self.now_s)
        commit(self.store)
        self.dispatch.hand_out()

    def run_until(self, condition):
        deadline_s = time.monotonic() + 60
        while not condition():
            assert time.monotonic() < deadline_s, self.dispatch.errors()
            self._woken.wait(0.05)
            self._woken.clear()
            self.step()

    def outbox(self):
        with Study([self.config.data_dir]) as study:
            return study.outbox(self.config.send.destinations[0])

    def close(self):
        self.store.close()


@pytest.mark.parametrize("crashing", [["b"], ["a", "b", "c"]])
def test_messages_that_crash_the_receiver_are_set_aside_and_nothing_is_repeated(tmp_path, hook, crashing):
    hook.answer = lambda message: 500 if message["id"] in crashing else 200
    with closing(SendingLoop(tmp_path, webhook=hook.settings)) as loop:
        loop.add_bouts("abcdefg")
        loop.run_until(lambda: loop.outbox() == OutboxCounts(waiting=0, rejected=len(crashing)))

    arrived = [message["id"] for message in hook.messages[1:]]
    assert sorted(arrived) == [each for each in "abcdefg" if each not in crashing]
    assert loop.pauses_s[:6] == [0.5, 1, 2, 4, 8, 16]
    assert loop.dispatch.errors() == {}


def test_a_receiver_that_answers_500_to_everything_loses_nothing(tmp_path, hook):
    hook.answer = lambda _: 500
    with closing(SendingLoop(tmp_path, webhook=hook.settings)) as loop:
        loop.add_bouts("abc")
        loop.run_until(lambda: len(loop.pauses_s) > 40)
        assert loop.outbox() == OutboxCounts(waiting=4, rejected=0)
        assert max(loop.pauses_s) == 60

        hook.answer = lambda _: 200
        loop.run_until(lambda: loop.outbox().waiting == 0)
        assert loop.outbox().rejected == 0

    assert len(hook.messages) == 4
    assert sorted(bout_ids(hook.messages)) == ["a", "b", "c"]


def test_a_change_of_health_brings_one_heartbeat_early(tmp_path, hook):
    with closing(SendingLoop(tmp_path, webhook=hook.settings)) as loop:
        for now_s, never_opens in [(10, True), (20, False), (30, True), (40, False), (400, False)]:
            loop.now_s = now_s
            loop.state = daemon_state(state="off schedule", schedule_never_opens=never_opens)
            loop.step()
        loop.run_until(lambda: loop.outbox().waiting == 0)

    assert [message["healthy"] for message in hook.messages] == [True, False, True]
    assert "never opens" in hook.messages[1]["problems"][0]


def test_bouts_reach_a_broker_that_retains_nothing_under_the_chosen_client_id(tmp_path, certificates):
    with closing(Broker(tmp_path, certificates, "retain_available false")) as broker:
        broker.start()
        with closing(SendingLoop(tmp_path, mqtt=broker.settings | {"client_id": "ridge-thing"})) as loop:
            loop.add_bouts("ab")
            loop.run_until(lambda: len(broker.messages) == 3)

    assert [message["kind"] for message in broker.messages] == ["heartbeat", "bout", "bout"]
    assert loop.pauses_s == []
    assert " as ridge-thing " in (tmp_path / "log").read_text()


def test_the_probe_really_tries_each_receiver(tmp_path, broker, hook):
    def probe(mqtt_changes):
        config = config_with(tmp_path, mqtt=broker.settings | mqtt_changes, webhook=hook.settings)
        results = probe_receivers(config)
        assert SECRET not in str(results)
        return {result.name: result.is_reachable for result in results}

    assert probe({}) == {"mqtt": True, "webhook": True}
    assert [message["kind"] for message in hook.messages] == ["test"]
    hook.answer = lambda _: 401
    for changes in ({"password": "wrong"}, {"username": "mute"}, {"ca_file": None, "tls": True}):
        assert probe(changes) == {"mqtt": False, "webhook": False}
