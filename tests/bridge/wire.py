"""The bridge on the rig's engine and clock, with connections that are only buffers."""

import json
import os
import struct
from http.client import HTTPResponse
from io import BytesIO
from types import SimpleNamespace

import txaio
from twisted.internet.address import IPv4Address
from twisted.internet.error import ConnectionDone
from twisted.internet.testing import StringTransport
from twisted.protocols.policies import WrappingFactory
from twisted.python.failure import Failure

from fleet.bridge.door import Door
from fleet.bridge.guard import Guard
from fleet.bridge.routes import Routes
from fleet.bridge.site import Site
from fleet.bridge.state import StateFile
from fleet.bridge.trust import Trust
from fleet.daemon.exchange import Switchboard
from tests.daemon.fakes import RigTestCase
from tests.support.bridge import UPGRADE, Answer

HOST = "127.0.0.1:7317"
TOKEN_SECONDS = 600
TEXT, BINARY, CLOSE, PING, PONG = 1, 2, 8, 9, 10


class _Buffer(StringTransport):
    """Like a real transport, it pauses its producer when too much is unread."""

    is_full = False

    def getHandle(self):
        return SimpleNamespace(setsockopt=lambda *option: None)

    def write(self, data):
        super().write(data)
        if self.producer and self.io.tell() > 65536:
            self.is_full = True
            self.producer.pauseProducing()

    def writeSequence(self, pieces):
        self.write(b"".join(pieces))

    def unregisterProducer(self):
        self.producer = None

    # A real transport lets these pass while it closes.
    def _checkState(self):
        pass


class Wire:
    def __init__(self, factory):
        self.transport = _Buffer(IPv4Address("TCP", "127.0.0.1", 7317))
        self._protocol = factory.buildProtocol(self.transport.getPeer())
        self._protocol.makeConnection(self.transport)

    @property
    def is_closed(self):
        return self.transport.disconnecting

    def send(self, data):
        self._protocol.dataReceived(data)

    def drop(self):
        self._protocol.connectionLost(Failure(ConnectionDone()))

    def read(self):
        data = self.transport.value()
        self.transport.clear()
        if self.transport.is_full and self.transport.producer:
            self.transport.is_full = False
            self.transport.producer.resumeProducing()
        return data

    def answer(self):
        data = self.read()
        response = HTTPResponse(SimpleNamespace(makefile=lambda mode: BytesIO(data)))
        response.begin()
        body = response.read()
        is_json = body and response.headers["Content-Type"] == "application/json"
        return Answer(response.status, json.loads(body) if is_json else body, response.headers)

    def streamed(self):
        """The data of the server-sent events since the last read."""
        lines = self.read().split(b"\n")
        return [json.loads(line[5:]) for line in lines if line.startswith(b"data:")]

    def send_frame(self, payload, kind=TEXT, length=None):
        length = len(payload) if length is None else length
        if length < 126:
            head = struct.pack("!BB", 0x80 | kind, 0x80 | length)
        elif length < 65536:
            head = struct.pack("!BBH", 0x80 | kind, 0x80 | 126, length)
        else:
            head = struct.pack("!BBQ", 0x80 | kind, 0x80 | 127, length)
        self.send(head + bytes(4) + payload)

    def frames(self):
        data, frames = BytesIO(self.read()), []
        while head := data.read(2):
            length = head[1]
            if length >= 126:
                length = int.from_bytes(data.read(2 if length == 126 else 8))
            frames.append((head[0] & 15, data.read(length)))
        return frames

    def messages(self):
        return [json.loads(payload) for kind, payload in self.frames() if kind == TEXT]

    def close_code(self):
        (code,) = [int.from_bytes(data[:2]) for kind, data in self.frames() if kind == CLOSE]
        return code

    def answer_pings(self):
        for kind, payload in self.frames():
            if kind == PING:
                self.send_frame(payload, PONG)

    def request(self, command, **fields):
        self.send_frame(json.dumps({"id": 1, "command": command, **fields}).encode())

    def ask(self, command, **fields):
        self.request(command, **fields)
        (message,) = self.messages()
        return message


class BridgeTestCase(RigTestCase):
    """A worker `w`, and a paired device whose access token goes with every request."""

    public_url = None

    def setUp(self):
        super().setUp()
        # Autobahn takes its timers from here.
        self.patch(txaio.config, "loop", self.rig.clock)
        self.rig.start({"name": "w"})
        engine = self.rig.engine
        os.makedirs(engine.home.path, exist_ok=True)
        self.file = StateFile(engine.home)
        self.trust = Trust(self.file, self.rig.clock)
        self.door = Door(Switchboard(engine), self.trust, TOKEN_SECONDS)
        guard = Guard("http", [], self.public_url)
        self.site = WrappingFactory(Site(Routes(self.door).resource(), guard, self.trust))
        self.device_token, self.token = self.pair("phone")

    def pair(self, name):
        device_token, _ = self.trust.pair(self.trust.offer_code(), name)
        return device_token, self.trust.issue(device_token, TOKEN_SECONDS)

    def revoke(self, name):
        self.trust.cut_off(self.file.revoke(name))

    def request_bytes(self, method, path, body=b"", token=..., **headers):
        """An underscore in a header's name is a dash, and one that is None is left out."""
        body = json.dumps(body).encode() if isinstance(body, dict) else body
        token = self.token if token is ... else token
        headers = {
            "Host": HOST,
            "Authorization": token and f"Bearer {token}",
            "Content-Length": len(body),
            **{name.replace("_", "-"): value for name, value in headers.items()},
        }
        lines = [f"{name}: {value}" for name, value in headers.items() if value is not None]
        return "\r\n".join([f"{method} {path} HTTP/1.1", *lines, "", ""]).encode() + body

    def send(self, *request, **options):
        wire = Wire(self.site)
        wire.send(self.request_bytes(*request, **options))
        return wire

    def request(self, *request, **options):
        return self.send(*request, **options).answer()

    def stream(self, path, **options):
        return self.send("GET", path, Accept="text/event-stream", **options)

    def websocket(self, **options):
        wire = self.send("GET", "/api/ws", **UPGRADE, **options)
        self.assertEqual(wire.answer().status, 101)
        return wire

    def emit(self, count=1, summary="Something"):
        engine = self.rig.engine
        with engine.change():
            for _ in range(count):
                engine.journal.emit("notice", summary, engine.worker_named(1, "w").record)

    def tick(self):
        self.rig.pass_time(0.1)

    def newest(self):
        return self.rig.call("status")["seq"]

    def assert_refused(self, answer, status, code):
        self.assertEqual((answer.status, answer.body["error"]["code"]), (status, code), answer.body)
        self.assertEqual(list(answer.body), ["error"])
