"""A real Mosquitto and a real HTTP server, both on loopback."""

import json
import socket
import ssl
import subprocess
import threading
from contextlib import closing, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
from paho.mqtt.client import CallbackAPIVersion, Client

from tests.recorder.rig import calling, minute, program, quiet, wait_for

SECRET = "hunter2-hunter2"


def bout_ids(messages):
    """In the order of first arrival."""
    return list(dict.fromkeys(message["id"] for message in list(messages) if message["kind"] == "bout"))


def many_calls():
    return np.concatenate([calling(4), quiet(3)])


@pytest.fixture(scope="module")
def certificate(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tls")
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem -out cert.pem"
    names = "-subj /CN=broker -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([program("openssl"), *request.split(), *names.split()], cwd=folder, check=True)
    return folder / "cert.pem", folder / "key.pem"


class Broker:
    """With TLS and a password. Its subscriber's session outlasts restarts."""

    def __init__(self, folder, certificate):
        self.folder, self.messages, self._certificate = folder, [], certificate[0]
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        for user, create in (("ridge", ["-c"]), ("mute", [])):
            subprocess.run(
                [program("mosquitto_passwd"), *create, "-b", folder / "users", user, SECRET], check=True
            )
        (folder / "rules").write_text("user ridge\ntopic readwrite #\n")
        (folder / "mosquitto.conf").write_text(
            f"listener {self.port} 127.0.0.1\ncertfile {certificate[0]}\nkeyfile {certificate[1]}\n"
            f"user root\npassword_file {folder}/users\nacl_file {folder}/rules\npersistence true\n"
            f"persistence_location {folder}/\nlog_dest none\n"
        )
        self.settings = {"host": "127.0.0.1", "port": self.port, "ca_file": str(certificate[0])}
        self.settings |= {"username": "ridge", "password": SECRET}

    def start(self):
        self._process = subprocess.Popen([program("mosquitto"), "-c", self.folder / "mosquitto.conf"])
        client = self._client = Client(CallbackAPIVersion.VERSION2, "home", clean_session=False)
        client.username_pw_set("ridge", SECRET)
        client.tls_set(self._certificate)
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
def broker(tmp_path, certificate):
    with closing(Broker(tmp_path, certificate)) as broker:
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
    wait_for(lambda: rig.wait_until("source finished")["sending"]["mqtt"]["waiting"] > 5)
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


def test_a_webhook_gets_bouts_and_heartbeats_over_tls(rig, hook, certificate):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(*certificate)
    hook.get_request = lambda: (context.wrap_socket(hook.socket.accept()[0], server_side=True), None)
    settings = hook.settings | {
        "url": hook.settings["url"].replace("http", "https"),
        "ca_file": str(certificate[0]),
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
