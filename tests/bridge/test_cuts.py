"""Connections that are cut while workers are busy."""

import json
import random
from concurrent.futures import ThreadPoolExecutor
from itertools import islice

from tests.support.bridge import cut, next_message, pair_device, start_bridge
from tests.support.fleet import StandinTestCase

CUTS = 100


def by_long_poll(device, since, wanted):
    """Each reader returns at most `wanted` events, and cuts a connection that has more coming."""
    path = f"/api/events?since={since}"
    lost = device.send("GET", path)
    if wanted % 2:
        lost.sock.recv(200)
    cut(lost.sock)
    lost.close()
    return device.get(path)[:wanted]


def by_stream(device, since, wanted):
    with device.event_stream(headers={"Last-Event-ID": str(since)}) as (raw_socket, events):
        taken = list(islice(events, wanted))
        cut(raw_socket)
    return taken


def by_websocket(device, since, wanted):
    taken = []
    with device.websocket(max_queue=None) as websocket:
        websocket.send(json.dumps({"id": 1, "command": "events.follow", "since": since}))
        while len(taken) < wanted:
            taken += next_message(websocket)["result"]
        cut(websocket.socket)
    return taken[:wanted]


class CutTests(StandinTestCase):
    def test_each_event_once(self):
        """Through 100 cuts on each transport, each event arrives exactly once and in order."""
        fleet = self.fleet
        work = "[tools 2][sleep 0.02]" * 5000
        fleet.start(*({"name": f"w{n}", "tasks": [work]} for n in range(3)), maxRunning=3)
        start_bridge(fleet)
        device = pair_device(fleet)

        def read(transport):
            chance, seen = random.Random(transport.__name__), []
            for _ in range(CUTS):
                seen += transport(device, seen[-1]["seq"] if seen else 0, chance.randint(1, 20))
            return seen

        with ThreadPoolExecutor() as pool:
            readings = list(pool.map(read, (by_long_poll, by_stream, by_websocket)))
        self.assertEqual({task["state"] for task in fleet.tasks()}, {"running"})
        for seen in readings:
            self.assertGreaterEqual(len(seen), CUTS)
            self.assertEqual(seen, fleet.call("events.list", since=0, limit=len(seen)))
