"""Events and the inbox on the three transports."""

from fleet.bridge.feed import PAGE_BYTES
from tests.bridge.wire import PING, BridgeTestCase


def seqs(events):
    return [event["seq"] for event in events]


class EventTests(BridgeTestCase):
    def follow(self, **fields):
        """A function for each transport, which returns the events since it was last called."""
        since = fields["since"]
        query = "".join(f"&{name}={value}" for name, value in fields.items() if name != "since")
        stream, websocket = self.stream(f"/api/events?since={since}{query}"), self.websocket()
        websocket.request("events.follow", **fields)
        poll = self.send("GET", f"/api/events?since={since}{query}")

        def polled():
            nonlocal poll
            if not poll.transport.value():
                return []
            events = poll.answer().body
            poll = self.send("GET", f"/api/events?since={events[-1]['seq']}{query}")
            return events

        def received():
            return [event for message in websocket.messages() for event in message["result"]]

        return polled, stream.streamed, received

    def drain(self, read):
        events = []
        while self.tick() or (batch := read()):
            events += batch
        return events

    def test_history_meets_live(self):
        """Events that come while a reader is catching up leave no gap and no repeat."""
        self.emit(2500)
        readers = self.follow(since=7, limit=300)
        seen = [[] for _ in readers]
        for _ in range(5):
            for events, read in zip(seen, readers, strict=True):
                self.emit(3)
                events += read()
                self.tick()
        for events, read in zip(seen, readers, strict=True):
            self.assertEqual(seqs(events + self.drain(read)), [*range(8, self.newest() + 1)])

    def test_one_worker(self):
        """A reader can ask for one worker's events."""
        self.rig.start({"name": "w"}, {"name": "v"})
        readers = self.follow(since=0, worker="v")
        self.emit(3)
        self.rig.add("v", "Work")
        self.rig.settle()
        for read in readers:
            self.assertEqual(self.drain(read), self.rig.call("events.list", worker="v"))

    def test_namesake(self):
        """A stream keeps to its worker when another project gets one of the same name."""
        since = self.newest()
        _, *streams = self.follow(since=since, worker="w")
        first, self.rig.project = self.rig.project, self.rig.project.with_name("other")
        self.rig.project.mkdir()
        self.rig.start({"name": "w"})
        self.emit(3)
        own = self.rig.call("events.list", worker=f"{first.name}:w", since=since)
        self.assertEqual(len(own), 3)
        for read in streams:
            self.assertEqual(self.drain(read), own)

    def test_last_event_id(self):
        """A stream names each event's seq, and resumes from the last that was seen."""
        self.emit(5)
        newest = self.newest()
        stream = self.stream("/api/events?since=0", Last_Event_ID=newest - 1)
        self.assertIn(b"id: %d\ndata: " % newest, stream.transport.value())
        self.assertEqual(seqs(stream.streamed()), [newest])

    def test_long_poll_times_out(self):
        """With nothing new, a long poll is answered after 30 s with no events."""
        poll = self.send("GET", f"/api/events?since={self.newest()}", Connection="close")
        self.rig.pass_time(29)
        self.assertEqual(poll.read(), b"")
        self.rig.pass_time(2)
        status, events, headers = poll.answer()
        self.assertEqual((status, events), (200, []))
        self.assertEqual((headers["Connection"], headers["Cache-Control"]), ("close", "no-store"))

    def test_fan_out(self):
        """However many read, a new event is fetched once."""
        readers = [read for _ in range(20) for read in self.follow(since=self.newest())]
        self.tick()
        self.emit()
        queries = []
        self.rig.disk.connection.set_trace_callback(queries.append)
        self.tick()
        self.assertEqual(sum("FROM events" in query for query in queries), 1)
        self.assertEqual([len(read()) for read in readers], [1] * 60)

    def test_slow_reader(self):
        """One that does not read has a page waiting at most, and later gets everything."""
        first = self.newest() + 1
        readers = self.follow(since=first - 1)
        for _ in range(10):
            self.emit(100, "x" * 4000)
            self.tick()
        for read in readers:
            waiting = read()
            self.assertLess(len(waiting) * 4000, PAGE_BYTES)
            self.assertEqual(seqs(waiting + self.drain(read)), [*range(first, first + 1000)])

    def test_unread_replies(self):
        """Commands wait while their replies are not read."""
        self.emit(20, "x" * 4000)
        websocket = self.websocket()
        for _ in range(10):
            websocket.request("events.list")
        self.assertEqual([len(websocket.messages()) for _ in range(11)], [1] * 10 + [0])

    def test_heartbeats(self):
        """A quiet stream beats, and a WebSocket that does not answer is dropped."""
        stream, alive, dead = self.stream("/api/events"), self.websocket(), self.websocket()
        self.rig.pass_time(16)
        self.assertIn(b": heartbeat", stream.read())
        self.assertEqual([kind for kind, _ in dead.frames()], [PING])
        for _ in range(4):
            alive.answer_pings()
            self.rig.pass_time(10)
        self.assertEqual((alive.is_closed, dead.is_closed), (False, True))

    def test_leaving(self):
        """A reader that has left leaves no timer and no lease."""
        self.tick()
        timers = len(self.rig.clock.getDelayedCalls())
        path = f"/api/events?since={self.newest()}"
        wires = self.send("GET", path), self.stream(path), self.websocket()
        wires[2].request("events.follow")
        for wire in wires:
            wire.drop()
        self.tick()
        self.assertEqual(
            (len(self.rig.clock.getDelayedCalls()), self.trust.leases), (timers, set())
        )


class InboxTests(BridgeTestCase):
    def setUp(self):
        super().setUp()
        self.rig.add("w", "Work")
        self.claude = self.rig.claude()

    def test_away_and_back(self):
        """A client that was away gets each event once, and the first of two answers counts."""
        stream = self.stream("/api/events?since=0")
        seen = stream.streamed()
        stream.drop()
        for number in range(5):
            self.claude.reply(f"Step {number}")
        self.claude.ask()
        self.tick()
        seen += self.stream(f"/api/events?since={seen[-1]['seq']}").streamed()
        self.assertEqual(seen, self.rig.call("events.list"))
        self.assertIn("request.opened", [event["kind"] for event in seen])
        (entry,) = self.request("GET", "/api/inbox").body
        path = f"/api/inbox/{entry['id']}"
        self.assertEqual(self.request("POST", path, {"action": "allow"}).status, 200)
        self.assert_refused(self.request("POST", path, {"action": "deny"}), 409, "failed")
        self.tick()
        self.assertEqual([a["response"]["behavior"] for a in self.claude.answers], ["allow"])

    def test_requests_are_put_again(self):
        """A follower of the inbox gets what waits when it connects, and then each change."""
        early = self.stream("/api/inbox")
        self.claude.ask()
        self.tick()
        waiting = self.rig.inbox()
        late = self.websocket()
        self.assertEqual(late.ask("inbox.follow")["result"], waiting)
        self.emit()
        self.tick()
        self.rig.call("inbox.answer", request=waiting[0]["id"], action="allow")
        self.tick()
        self.assertEqual(early.streamed(), [[], waiting, []])
        self.assertEqual([message["result"] for message in late.messages()], [[]])
