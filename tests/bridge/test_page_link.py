"""How the page keeps its connection, and what it does without one."""

import json
from itertools import pairwise

from playwright.sync_api import expect

from tests.support.browser import pair, press, region, start_bridge, start_page, visit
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
        self.sockets, self.asked, self.doomed = [], [], []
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
            id = json.loads(text)["id"]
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

    def test_renewal_and_lost_replies(self):
        """Tokens are renewed on one socket, and a task whose replies are lost is added once."""
        page, wire = self.page, Wire(self.page)
        start_bridge(self.fleet, "--token-seconds", 2)
        pair(page, self.fleet)
        wire.until(lambda: len(wire.sent("token.renew")) >= 2)
        self.assertEqual(len({each["token"] for each in wire.sent("token.renew")[:2]}), 2)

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

    def test_giving_up(self):
        """Silence is noticed, the waits grow to a cap, and the page says when it has given up."""
        page, wire = self.page, Wire(self.page)
        page.clock.install()
        start_bridge(self.fleet)
        pair(page, self.fleet)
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

        self.fleet.wait(self.fleet.add("w", "Meanwhile"))
        page.unroute("**/api/token")
        wire.is_mute = False
        press(page, "Try now")
        expect(region(page, "Activity")).to_contain_text("Task 2 done")
        self.assertGreaterEqual(wire.sent("events.follow")[-1]["since"], seen)
        self.assertEqual(
            page.locator("[data-seq]").evaluate_all("all => all.map(e => +e.dataset.seq)"),
            [event["seq"] for event in self.fleet.events() if event["kind"] != "worker.state"],
        )


class ScaleTests(StandinTestCase):
    def test_a_large_fleet(self):
        """Of 500 workers and 100,000 tasks a page is drawn and fetched, and any can be reached."""
        fleet, page, frames = self.fleet, start_page(self), []
        fleet.start({"name": "p", "count": 500})
        fleet.call("pause")
        texts = ["the needle", *(f"Chore {number}" for number in range(2, 100_001))]
        fleet.call("task.add", worker="p", tasks=[{"text": text} for text in texts])
        start_bridge(fleet)
        page.on("websocket", lambda socket: socket.on("framereceived", lambda f: frames.append(f)))
        pair(page, fleet)

        rows = region(page, "Workers").get_by_role("link")
        expect(rows).to_have_count(30)
        expect(page.get_by_role("link", name="Queued 100,000")).to_be_visible()
        page.get_by_label("Find a worker").fill("p-499")
        expect(rows).to_have_count(1)

        visit(page, "tasks")
        rows = region(page, "Tasks").get_by_role("link")
        expect(rows.first).to_contain_text("Chore 100000")
        expect(rows).to_have_count(50)
        press(page, "Next page")
        expect(rows.first).to_contain_text("Chore 99950")
        page.get_by_label("Find a task").fill("NEEDLE")
        expect(rows).to_have_count(1)
        self.assertLess(sum(frame.count("Chore") for frame in frames), 1000)

        rows.click()
        press(page, "Cancel")
        press(page, "Cancel the task")
        expect(page.get_by_role("status")).to_contain_text("Task 1 is cancelled.")
        press(page, "Retry")
        expect(page.get_by_role("status")).to_contain_text("Task 1 is queued.")
