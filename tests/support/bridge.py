"""A paired device, on plain blocking clients."""

import json
import socket
from contextlib import closing, contextmanager
from http.client import HTTPConnection, HTTPSConnection
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from websockets.sync.client import connect

from tests.support.model import PATIENCE_SECONDS

UPGRADE = {
    "Upgrade": "websocket",
    "Connection": "Upgrade",
    "Sec-WebSocket-Version": "13",
    "Sec-WebSocket-Key": "AAAAAAAAAAAAAAAAAAAAAA==",
}


class Answer(NamedTuple):
    status: int
    body: Any
    headers: Any


def start_bridge(fleet, **options):
    """Switch the bridge on at a free port, and return its URL."""
    return fleet.call("bridge.start", **{"listen": "127.0.0.1:0", **options})["directUrl"]


def pair_device(fleet, name="phone", tls=None):
    offer = fleet.call("bridge.pair")
    device = Device(fleet.call("bridge.status")["directUrl"], tls)
    device.device_token = device.post("/api/pair", code=offer["code"], name=name)["deviceToken"]
    device.renew()
    return device


class Device:
    """`tls` is the `ssl.SSLContext` for an https URL."""

    def __init__(self, url, tls=None):
        self.url, self.tls = url, tls
        self.device_token = self.token = None

    def renew(self):
        answer = self.request("POST", "/api/token", headers=bearing(self.device_token))
        self.token = answer.body["accessToken"]
        return self.token

    def connection(self):
        address = urlsplit(self.url).netloc
        if self.tls:
            return HTTPSConnection(address, timeout=PATIENCE_SECONDS, context=self.tls)
        return HTTPConnection(address, timeout=PATIENCE_SECONDS)

    def send(self, method, path, body=None, headers=None):
        """Return the connection, with its response unread. A header that is None is left out."""
        headers = {**(bearing(self.token) if self.token else {}), **(headers or {})}
        connection = self.connection()
        connection.request(
            method,
            path,
            json.dumps(body) if isinstance(body, dict) else body,
            {name: value for name, value in headers.items() if value is not None},
        )
        return connection

    def request(self, method, path, body=None, headers=None):
        return answer_on(self.send(method, path, body, headers))

    def get(self, path):
        return _result(self.request("GET", path))

    def post(self, path, **body):
        return _result(self.request("POST", path, body))

    @contextmanager
    def event_stream(self, path="/api/events", headers=None):
        """Yields the socket, and an iterator of its events."""
        headers = {"Accept": "text/event-stream", **(headers or {})}
        with closing(self.send("GET", path, None, headers)) as connection:
            # The connection lets go of it once it sees that it will not be used again.
            raw_socket = connection.sock
            with connection.getresponse() as response:
                assert response.status == 200, response.read()
                lines = (line for line in response if line.startswith(b"data:"))
                yield raw_socket, (json.loads(line[5:]) for line in lines)

    def websocket(self, **options):
        options.setdefault("additional_headers", bearing(self.token))
        url = f"ws{self.url.removeprefix('http')}/api/ws"
        return connect(
            url, ssl=self.tls, proxy=None, max_size=None, open_timeout=PATIENCE_SECONDS, **options
        )


def bearing(token):
    return {"Authorization": f"Bearer {token}"}


def answer_on(connection):
    with closing(connection):
        response = connection.getresponse()
        body = response.read()
    is_json = body and response.headers["Content-Type"] == "application/json"
    return Answer(response.status, json.loads(body) if is_json else body, response.headers)


def ask(websocket, command, **fields):
    """Send one command, and return the next message."""
    websocket.send(json.dumps({"id": 1, "command": command, **fields}))
    return next_message(websocket)


def next_message(websocket):
    return json.loads(websocket.recv(PATIENCE_SECONDS))


def cut(raw_socket):
    """End a connection with no goodbye."""
    raw_socket.shutdown(socket.SHUT_RDWR)


def _result(answer):
    assert answer.status == 200, answer[:2]
    return answer.body
