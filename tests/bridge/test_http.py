"""The routes, and what they refuse."""

from jsonschema import Draft202012Validator
from twisted.logger import capturedLogs, formatEvent

from fleet.bridge.door import OPEN_TO_DEVICES
from fleet.bridge.site import MAX_BODY_BYTES, MAX_CONNECTIONS, Connections
from fleet.daemon import api
from tests.bridge.wire import BINARY, HOST, BridgeTestCase, Wire
from tests.support.bridge import UPGRADE

TASK = {"worker": "w", "text": "Fix it"}


class RouteTests(BridgeTestCase):
    def test_reports(self):
        """The routes give what the commands give."""
        id = self.request("POST", "/api/tasks", TASK).body["id"]
        self.rig.claude().ask()
        self.rig.settle()
        for path, expected in {
            "/api/status?brief=true": self.rig.call("status", brief=True),
            "/api/tasks?state=running&limit=5": self.rig.call("task.list"),
            f"/api/tasks/{id}": self.rig.task(id),
            "/api/inbox": self.rig.inbox(),
            "/api/cost": self.rig.call("cost"),
        }.items():
            self.assertEqual(self.request("GET", path).body, expected)
        self.request("POST", "/api/commands/pause", {"worker": "w"})
        self.assertTrue(self.rig.worker()["paused"])

    def test_reply_that_waits(self):
        """A command that replies later holds its response until then."""
        self.rig.add("w", "Work")
        waiting = self.send("POST", "/api/commands/wait")
        self.tick()
        self.assertEqual(waiting.read(), b"")
        self.rig.claude().finish()
        self.tick()
        self.assertTrue(waiting.answer().body["ok"])

    def test_idempotency(self):
        """A repeated key adds nothing. Another device's keys are its own."""
        tokens = self.token, self.token, self.pair("other")[1]
        added = [self.request("POST", "/api/tasks", TASK, t, Idempotency_Key="k") for t in tokens]
        self.assertEqual([answer.body["id"] for answer in added], [1, 1, 2])

    def test_markup_stays_text(self):
        """Markup comes back whole, as JSON that a browser may not take for a page."""
        text = "<img src=x onerror=alert(1)>"
        self.request("POST", "/api/tasks", {"worker": "w", "text": text})
        self.rig.claude().finish(text)
        self.rig.settle()
        _, task, headers = self.request("GET", "/api/tasks/1")
        self.assertEqual((task["text"], task["result"]), (text, text))
        self.assertEqual(headers["Content-Type"], "application/json")
        self.assertEqual(headers["X-Content-Type-Options"], "nosniff")

    def test_page(self):
        """The page needs no token, comes under a strict policy, and is revalidated."""
        status, page, headers = self.request("GET", "/", token=None)
        self.assertEqual((status, headers["Content-Type"]), (200, "text/html; charset=utf-8"))
        self.assertIn(b"<script", page)
        for rule in "default-src 'none'", "script-src 'self';", f"'self' ws://{HOST};":
            self.assertIn(rule, headers["Content-Security-Policy"])
        again = self.request("GET", "/index.html", token=None, If_None_Match=headers["ETag"])
        self.assertEqual(again.status, 304)
        self.assertEqual(headers.get_all("Cache-Control"), ["no-cache"])

    def test_only_the_page(self):
        """No path leads out of the page's folder."""
        for path in "/../door.py", "/%2e%2e/door.py", "/..%2fdoor.py", "/%00", "/vendor/", "/api/x":
            self.assert_refused(self.request("GET", path, token=None), 404, "not-found")
        self.assert_refused(self.request("GET", f"/{__file__}"), 404, "not-found")

    def test_malformed(self):
        """A malformed request gets its status and a reason, and changes nothing."""
        bodies = b"{", b"[]", b"\xff", b"[" * 9000, {"worker": "w"}, {**TASK, "txet": 1}
        for body in *bodies, {**TASK, "text": "\ud83d"}, {**TASK, "worker": "nobody"}:
            self.assert_refused(self.request("POST", "/api/tasks", body), 400, "usage")
        for path in (
            "/api/events?since=x",
            "/api/events?since=-1",
            "/api/events?cwd=%00",
            "/api/tasks/x",
            "/%ff",
            "/api/ws",
        ):
            self.assert_refused(self.request("GET", path), 400, "usage")
        self.assert_refused(self.stream("/api/events?worker=nobody").answer(), 400, "usage")
        for odd in {"Sec-WebSocket-Version": 99}, {"Sec-WebSocket-Key": None}:
            self.assert_refused(self.request("GET", "/api/ws", **UPGRADE | odd), 400, "usage")
        self.assert_refused(self.request("DELETE", "/api/tasks"), 405, "wrong-method")
        self.assertEqual((self.rig.states(), self.trust.leases), ([], set()))

    def test_missing_task(self):
        """On a task's routes, 404 means that there is no such task, and nothing else."""
        id = self.rig.add("w", "Work")
        for path in "/api/tasks/{}", "/api/tasks/{}/diff":
            self.assert_refused(self.request("GET", path.format(999)), 404, "not-found")
            self.assert_refused(self.request("GET", f"{path.format(id)}?cwd=%00"), 400, "usage")

    def test_closed_commands(self):
        """Whatever is not on the list is denied, by either transport."""
        websocket = self.websocket()
        closed = api.request_types().keys() - OPEN_TO_DEVICES
        self.assertLessEqual({"daemon.handover", "takeover", "project.start", "worker.add"}, closed)
        for command in closed:
            self.assertEqual(websocket.ask(command)["error"]["code"], "denied")
            self.assert_refused(self.request("POST", f"/api/commands/{command}"), 403, "denied")
        smuggled = self.request("POST", "/api/commands/ping", {"command": "daemon.handover"})
        self.assertEqual(list(smuggled.body), ["pid"])

    def test_closing_daemon(self):
        """A daemon that has handed over takes no more work."""
        self.door.board.is_closing = True
        self.assert_refused(self.request("POST", "/api/tasks", TASK), 503, "no-daemon")
        self.assertEqual(self.rig.states(), [])

    def test_openapi(self):
        """Every path that it names is served, and its schemas judge a body as the routes do."""
        document = self.request("GET", "/openapi.json", token=None).body
        for path, operations in document["paths"].items():
            for method, operation in operations.items():
                url = path.replace("{task}", "1").replace("{request}", "r1")
                status = self.request(method.upper(), url, token=None).status
                self.assertIn(status, (200, 400) if operation.get("security") == [] else (401,))
        for path, good, bad in (
            ("/api/tasks", TASK, {"worker": "w"}),
            ("/api/inbox/{request}", {"action": "allow"}, {"action": "explode"}),
            ("/api/sessions", {"text": "x", "source": {"repo": "/r"}}, {"text": "x", "source": {}}),
        ):
            content = document["paths"][path]["post"]["requestBody"]["content"]
            schema = content["application/json"]["schema"] | {"components": document["components"]}
            self.assertEqual([*map(Draft202012Validator(schema).is_valid, (good, bad))], [1, 0])


class GuardTests(BridgeTestCase):
    public_url = "https://fleet.example.com"

    def test_foreign_origin_or_no_token(self):
        """A POST or an upgrade with a foreign Origin, or with no token, is refused."""
        origins = "https://other.example", "null", "http://127.0.0.1:8080", f"http://{HOST}.example"
        for request, extra in (("POST", "/api/tasks", TASK), {}), (("GET", "/api/ws"), UPGRADE):
            for origin in origins:
                self.assert_refused(self.request(*request, Origin=origin, **extra), 403, "denied")
            self.assert_refused(self.request(*request, token=None, **extra), 401, "unauthorized")
        self.assertEqual(self.rig.states(), [])

    def test_hosts(self):
        """It answers to loopback at any port, and to its public name over https alone."""
        for host, origin, status in (
            ("localhost:9000", "http://localhost:9000", 200),
            ("[::1]:7317", None, 200),
            ("Fleet.example.com", self.public_url, 200),
            (HOST, self.public_url, 200),
            ("fleet.example.com", "http://fleet.example.com", 403),
            ("rebound.example:7317", "http://rebound.example:7317", 403),
            ("localhost; script-src *", None, 400),
            (None, None, 400),
        ):
            answer = self.request("GET", "/healthz", Host=host, Origin=origin)
            self.assertEqual(answer.status, status, host)

    def test_declared_size(self):
        """A body that is too large is refused before it is sent. Strangers may send little."""
        for size, token, status in (
            (MAX_BODY_BYTES + 1, self.token, 413),
            (20_000, None, 413),
            (20_000, "forged", 401),
        ):
            wire = self.send("POST", "/api/tasks", token=token, Content_Length=size)
            self.assertEqual(wire.answer().status, status)
            self.rig.pass_time(3)
            self.assertTrue(wire.is_closed)
        large = self.request("POST", "/api/tasks", {"worker": "w", "text": "x" * (4 << 20)})
        self.assertEqual(large.status, 200)

    def test_chunked_size(self):
        """The limit holds for a body of no declared length, and what follows it is ignored."""
        chunks = b"100000\r\n%b\r\n" % (b" " * (1 << 20)) * 6 + b"0\r\n\r\n"
        then = self.request_bytes("POST", "/api/tasks", TASK)
        chunked = {"Content_Length": None, "Transfer_Encoding": "chunked"}
        self.assert_refused(self.request("POST", "/", chunks + then, **chunked), 413, "too-large")
        self.assertEqual(self.rig.states(), [])

    def test_not_http(self):
        """What cannot be read as HTTP gets a reason too."""
        for data in (
            b"junk\r\n\r\n",
            b"x" * 20_000,
            self.request_bytes("GET", "/", Cookie="x" * 20_000),
            self.request_bytes("POST", "/api/pair", Content_Length="9" * 5000),
        ):
            (wire := Wire(self.site)).send(data)
            self.assert_refused(wire.answer(), 400, "usage")

    def test_trickle(self):
        """A request that never ends loses its connection."""
        wire = Wire(self.site)
        for byte in b"GET /hea":
            wire.send(bytes([byte]))
            self.rig.pass_time(10)
        self.assertTrue(wire.is_closed)

    def test_unread_responses(self):
        """A peer that sends requests and reads nothing has only one buffer filled."""
        wire = Wire(self.site)
        wire.send(self.request_bytes("GET", "/openapi.json", token=None) * 200)
        self.assertLess(len(wire.read()), 200_000)
        self.assertTrue(wire.is_closed)

    def test_number_of_connections(self):
        """Connections beyond the limit are turned away until another has ended."""
        connections = Connections(self.site)
        wires = [Wire(connections) for _ in range(MAX_CONNECTIONS)]
        self.assertIsNone(connections.buildProtocol(None))
        wires[0].drop()
        self.assertIsNotNone(connections.buildProtocol(None))

    def test_browser_upgrade(self):
        """A browser's token comes as a subprotocol, and is neither echoed nor logged."""
        offered = f"fleet, bearer.{self.token}"
        with capturedLogs() as logged:
            good, bad = (
                self.request("GET", "/api/ws", token=None, Sec_WebSocket_Protocol=p, **UPGRADE)
                for p in (offered, f"{offered}, bearer.{self.token}")
            )
            self.request("GET", f"/api/status?token={self.token}", token=None)
        self.assertEqual((good.status, good.headers["Sec-WebSocket-Protocol"]), (101, "fleet"))
        self.assert_refused(bad, 400, "usage")
        self.assertNotIn(self.token, "".join(map(formatEvent, logged)))

    def test_bad_frames(self):
        """A bad message gets an error; one that is too large ends the connection unread."""
        websocket = self.websocket()
        websocket.send_frame(b"{")
        websocket.send_frame(b'{"command": "ping"}', BINARY)
        self.assertEqual([m["error"]["code"] for m in websocket.messages()], ["usage"] * 2)
        self.assertIn("result", websocket.ask("ping"))
        websocket.send_frame(b"", length=MAX_BODY_BYTES + 1)
        self.assertEqual(websocket.close_code(), 1009)
