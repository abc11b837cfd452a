"""How the page keeps its connection, and what it does without one."""

import json
from itertools import pairwise

from playwright.sync_api import expect

from fleet.core.bridge import TOKEN_SECONDS
from tests.support.bridge import start_bridge
from tests.support.browser import pair, press, region, start_page, visit
from tests.support.fleet import StandinTestCase, until

_NOTE_THE_WAITS = """async () => {
  const { link } = await import("./mirror.js");
  window.waits = [];
  link.state.listen(({ retryAt }) => retryAt && waits.push(retryAt - Date.now()));
}"""
_STATE = "async () => (await import('./mirror.js')).link.state.value.name"


class Wire:
    """Stands between the page and the bridge, notes what the page asks, and can lose replies."""

    def __init__(self, page):
        self.page = page
        self.sockets, self.asked, self.granted, self.doomed = [], [], [], []
        self.is_mute = False
        page.route_web_socket("**/api/ws", self._connect)

    def sent(self, command):
        return [message for message in self.asked if message["command"] == command]

    def until(self, condition):
        # Playwright runs the handlers only while it is being called.
        until(lambda: self.page.evaluate("0") or condition())

    def _connect(self, socket):
        self.sockets.append(socket)
        server = socket.connect_to_server()

        def ask(text):
            self.asked.append(json.loads(text))
            server.send(text)

        def reply(text):
            id = (message := json.loads(text))["id"]
            if "result" in message:
                self.granted.append(id)
            if self.doomed and any(each["id"] == id for each in self.sent(self.doomed[0])):
                self.doomed.pop(0)
                socket.close()
            elif not self.is_mute:
                socket.send(text)

        socket.on_message(ask)
        server.on_message(reply)


class LinkTests(StandinTestCase):
    def setUp(self):
        super().setUp()
        self.page = start_page(self)
        self.fleet.start({"name": "w"})
        start_bridge(self.fleet)

    def test_lost_replies(self):
        """A task is added once, though the page and then the user send it again."""
        page, wire = self.page, Wire(self.page)
        pair(page, self.fleet)
        wire.doomed = ["task.add"] * 3
        press(page, "Add task")
        page.get_by_role("textbox", name="Task", exact=True).fill("Only once")
        press(page, "Add")
        expect(page.get_by_role("dialog").get_by_role("alert")).to_contain_text("was cut")
        expect(page.get_by_text("Live", exact=True)).to_be_visible()
        press(page, "Add")
        expect(page.get_by_role("status")).to_contain_text("Queued task 1 for w.")
        self.assertEqual(len(wire.sent("task.add")), 4)
        self.assertEqual([task["text"] for task in self.fleet.tasks()], ["Only once"])

    def test_as_time_passes(self):
        """The token is renewed in time; after silence the waits grow to a cap, and then end."""
        page, wire = self.page, Wire(self.page)
        page.clock.install()
        pair(page, self.fleet)
        expect(region(page, "Workers")).to_contain_text("Idle")
        page.clock.fast_forward(TOKEN_SECONDS * 700)
        wire.until(lambda: any(each["id"] in wire.granted for each in wire.sent("token.renew")))
        self.assertEqual(len(wire.sockets), 1)

        self.fleet.add("w", "Before")
        expect(region(page, "Activity")).to_contain_text("Task 1 done")
        seen = int(page.locator("[data-seq]").last.get_attribute("data-seq"))

        page.evaluate(_NOTE_THE_WAITS)
        page.route("**/api/token", lambda route: route.fulfill(status=401, body="A proxy's page"))
        wire.is_mute = True

        def has_given_up():
            if (state := page.evaluate(_STATE)) != "connecting":
                page.clock.fast_forward(15_000)
            return state == "gave-up"

        until(has_given_up)
        expect(page.get_by_role("alert")).to_contain_text("Gave up reconnecting")
        waits = page.evaluate("waits")
        self.assertEqual(len(waits), 30)
        self.assertLessEqual(waits[0], 400)
        self.assertLessEqual(max(waits), 15_000)
        self.assertGreater(min(waits[7:]), 7000)
        self.assertTrue(any(abs(one - other) > 1000 for one, other in pairwise(waits[7:])))

        denial = {"error": {"code": "denied", "message": "Start it with --public-url."}}
        page.route("**/api/token", lambda route: route.fulfill(status=403, json=denial))
        press(page, "Try now")
        expect(page.get_by_role("alert")).to_contain_text("Start it with --public-url.")
        visit(page, "tasks")
        expect(page.get_by_role("button", name="Done")).to_have_text("Done")
        visit(page, "workers")

        self.fleet.wait(self.fleet.add("w", "Meanwhile"))
        wire.is_mute = False
        page.unroute("**/api/token")
        expect(region(page, "Activity")).to_contain_text("Task 2 done")
        self.assertGreaterEqual(wire.sent("events.follow")[-1]["since"], seen)
        self.assertEqual(
            page.locator("[data-seq]").evaluate_all("all => all.map(e => +e.dataset.seq)"),
            [event["seq"] for event in self.fleet.events() if event["kind"] != "worker.state"],
        )
