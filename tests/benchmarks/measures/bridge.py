"""The time from an event's making to its arrival at each of many subscribers to the bridge.

All subscribers live in this process. They only note what arrives and when, and it is parsed
afterwards: 200 full clients would take more time than the server that they measure.
"""

import json
import re
import selectors
import socket
import time
from bisect import bisect_left
from contextlib import ExitStack
from functools import partial
from itertools import accumulate
from statistics import quantiles
from typing import NamedTuple
from urllib.parse import urlsplit

import psutil
from websockets.frames import Frame, Opcode

from tests.benchmarks.harness import (
    cpu_seconds,
    interleaved,
    on_standin,
    show,
    start_workers,
    under,
)
from tests.support.bridge import UPGRADE, pair_device, start_bridge

SUBSCRIBERS = 200
WORKERS = 10
WINDOW_SECONDS = 4
_MARGIN_SECONDS = 1.5
_STEP, _STEP_SECONDS = "[tools 1][sleep 0.1]", 0.1
_EVENT = re.compile(rb'\{"seq": (\d+), "time": (\d+),[^}]*\}')


class Window(NamedTuple):
    median: float
    slowest_percent: float
    events_per_second: float
    cores: float


class Subscriber:
    def __init__(self, device, since):
        self._address, self._token, self._since = urlsplit(device.url), device.token, since
        self.socket = socket.create_connection((self._address.hostname, self._address.port))
        self._pieces, self._times = [], []
        self.begin()

    def get(self, path, headers):
        headers = {"Host": self._address.netloc, "Authorization": f"Bearer {self._token}"} | headers
        lines = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
        self.socket.sendall(f"GET {path} HTTP/1.1\r\n{lines}\r\n".encode())

    def receive(self):
        if not (piece := self.socket.recv(65536)):
            raise AssertionError(f"The bridge hung up after {self._pieces[-1:]}")
        self._pieces.append(piece)
        self._times.append(1000 * time.time())
        self.go_on(piece)

    def go_on(self, piece):
        pass

    def events(self):
        """Each one's seq, when it was made, and when its last byte arrived."""
        ends = list(accumulate(map(len, self._pieces)))
        return [
            (int(found[1]), int(found[2]), self._times[bisect_left(ends, found.end())])
            for found in _EVENT.finditer(b"".join(self._pieces))
        ]


class ByWebSocket(Subscriber):
    def begin(self):
        self.get("/api/ws", UPGRADE)

    def go_on(self, piece):
        if len(self._pieces) == 1:
            follow = json.dumps({"id": 1, "command": "events.follow", "since": self._since})
            self.socket.sendall(Frame(Opcode.TEXT, follow.encode()).serialize(mask=True))


class ByStream(Subscriber):
    def begin(self):
        self.get(f"/api/events?since={self._since}", {"Accept": "text/event-stream"})


class ByLongPoll(Subscriber):
    def begin(self):
        self._response = b""
        self.get(f"/api/events?since={self._since}", {})

    def go_on(self, piece):
        response = self._response = self._response + piece
        if response.endswith(b"}]"):
            self._since = int(_EVENT.match(response, response.rindex(b'{"seq"'))[1])
            self.begin()


def measure(repeats):
    kinds = {"WebSocket": ByWebSocket, "SSE": ByStream, "long poll": ByLongPoll}
    with on_standin() as fleet:
        # Enough to last until the last window has closed.
        steps = int((60 + 4 * len(kinds) * repeats * WINDOW_SECONDS) / _STEP_SECONDS)
        start_workers(fleet, WORKERS, tasks=[_STEP * steps])
        start_bridge(fleet, tokenSeconds=3600)
        device = pair_device(fleet)
        trials = {name: partial(watch, fleet, device, kind) for name, kind in kinds.items()}
        windows = interleaved(trials, repeats)
    for name, window in windows.items():
        yield under(
            f"{SUBSCRIBERS} subscribers by {name}: event delivered, 99th percentile",
            window.slowest_percent,
            100,
            "ms",
            f"median {show(window.median, 'ms')}; {show(window.events_per_second, 'events/s')} "
            f"to each, on {window.cores:.2f} of a core",
        )


def watch(fleet, device, kind):
    daemon, since = psutil.Process(fleet.daemon_pid()), fleet.call("status", brief=True)["seq"]
    with ExitStack() as closing, selectors.DefaultSelector() as selector:
        subscribers = [kind(device, since) for _ in range(SUBSCRIBERS)]
        for subscriber in subscribers:
            closing.enter_context(subscriber.socket)
            selector.register(subscriber.socket, selectors.EVENT_READ, subscriber)
        listen(selector, _MARGIN_SECONDS)
        began, used = 1000 * time.time(), cpu_seconds(daemon)
        listen(selector, WINDOW_SECONDS)
        ended, used = 1000 * time.time(), cpu_seconds(daemon) - used
        listen(selector, _MARGIN_SECONDS)
    delays = []
    for events in map(Subscriber.events, subscribers):
        in_order = [seq for seq, _, _ in events] == [*range(since + 1, since + 1 + len(events))]
        if not (events and in_order and events[-1][1] > ended):
            raise AssertionError("A subscriber missed an event, or got one twice")
        delays += [arrived - made for _, made, arrived in events if began <= made <= ended]
    cuts, seconds = quantiles(delays, n=100, method="inclusive"), (ended - began) / 1000
    return Window(cuts[49], cuts[98], len(delays) / SUBSCRIBERS / seconds, used / seconds)


def listen(selector, seconds):
    deadline = time.monotonic() + seconds
    while (left := deadline - time.monotonic()) > 0:
        for key, _ in selector.select(left):
            key.data.receive()
