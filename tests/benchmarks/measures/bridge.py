"""The time from an event's making to its arrival at each of many subscribers to the bridge."""

import asyncio
import gc
import json
import time
from functools import partial
from statistics import quantiles
from typing import NamedTuple
from urllib.parse import urlsplit

import psutil
from websockets.asyncio.client import connect

from tests.benchmarks.harness import (
    cpu_seconds,
    interleaved,
    on_standin,
    show,
    start_workers,
    under,
)
from tests.support.bridge import bearing, pair_device, start_bridge

SUBSCRIBERS = 200
WORKERS = 10
WINDOW_SECONDS = 4
_SETTLING_SECONDS = 1
_STEP, _STEP_SECONDS = "[tools 1][sleep 0.1]", 0.1


class Window(NamedTuple):
    median: float
    slowest_percent: float
    events_per_second: float
    cores: float


def measure(repeats):
    transports = {"WebSocket": by_websocket, "SSE": by_stream, "long poll": by_long_poll}
    with on_standin() as fleet:
        # Enough to last until the last window has closed.
        steps = int((60 + 3 * len(transports) * repeats * WINDOW_SECONDS) / _STEP_SECONDS)
        start_workers(fleet, WORKERS, tasks=[_STEP * steps])
        start_bridge(fleet, tokenSeconds=3600)
        device = pair_device(fleet)
        trials = {
            name: partial(window_of, fleet, device, transport)
            for name, transport in transports.items()
        }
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


def window_of(fleet, device, transport):
    # All subscribers live in this process, so its pauses would be charged to the bridge.
    gc.disable()
    try:
        return asyncio.run(watch(fleet, device, transport))
    finally:
        gc.enable()


async def watch(fleet, device, transport):
    daemon, since = psutil.Process(fleet.daemon_pid()), fleet.call("status", brief=True)["seq"]
    arrivals = [[] for _ in range(SUBSCRIBERS)]

    async def subscribe(log):
        async for events in transport(device, since):
            now = 1000 * time.time()
            log += [(event["seq"], event["time"], now) for event in events]

    async with asyncio.TaskGroup() as group:
        tasks = [group.create_task(subscribe(log)) for log in arrivals]
        while not all(arrivals):
            await asyncio.sleep(0.05)
        await asyncio.sleep(_SETTLING_SECONDS)
        began, used = 1000 * time.time(), cpu_seconds(daemon)
        await asyncio.sleep(WINDOW_SECONDS)
        ended, used = 1000 * time.time(), cpu_seconds(daemon) - used
        # The late ones count too.
        while not all(log[-1][1] > ended for log in arrivals):
            await asyncio.sleep(0.05)
        for task in tasks:
            task.cancel()
    if any([seq for seq, *_ in log] != [*range(since + 1, log[-1][0] + 1)] for log in arrivals):
        raise AssertionError("A subscriber missed an event, or got one twice")
    delays = [now - made for log in arrivals for _, made, now in log if began <= made <= ended]
    cuts, seconds = quantiles(delays, n=100, method="inclusive"), (ended - began) / 1000
    return Window(cuts[49], cuts[98], len(delays) / SUBSCRIBERS / seconds, used / seconds)


async def by_websocket(device, since):
    url = f"ws{device.url.removeprefix('http')}/api/ws"
    async with connect(url, additional_headers=bearing(device.token), proxy=None) as websocket:
        await websocket.send(json.dumps({"id": 1, "command": "events.follow", "since": since}))
        async for message in websocket:
            yield json.loads(message)["result"]


async def by_stream(device, since):
    async with _Connection(device) as connection:
        await connection.get(since, "text/event-stream")
        while size := int(await connection.reader.readline(), 16):
            lines = (await connection.reader.readexactly(size + 2)).split(b"\n")
            yield [json.loads(line[5:]) for line in lines if line.startswith(b"data:")]


async def by_long_poll(device, since):
    async with _Connection(device) as connection:
        while True:
            headers = await connection.get(since, "application/json")
            events = json.loads(await connection.reader.readexactly(int(headers["Content-Length"])))
            since = events[-1]["seq"]
            yield events


class _Connection:
    """Bare HTTP, since a full client would take more time than the server that it measures."""

    def __init__(self, device):
        self._address, self._token = urlsplit(device.url), device.token

    async def __aenter__(self):
        host, port = self._address.hostname, self._address.port
        self.reader, self._writer = await asyncio.open_connection(host, port)
        return self

    async def __aexit__(self, *exception):
        self._writer.close()

    async def get(self, since, accept):
        self._writer.write(
            f"GET /api/events?since={since} HTTP/1.1\r\nHost: {self._address.netloc}\r\n"
            f"Authorization: Bearer {self._token}\r\nAccept: {accept}\r\n\r\n".encode()
        )
        status, *lines = (await self.reader.readuntil(b"\r\n\r\n")).decode().strip().split("\r\n")
        if " 200 " not in status:
            raise AssertionError(status)
        return dict(line.split(": ", 1) for line in lines)
