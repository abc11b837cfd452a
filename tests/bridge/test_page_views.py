"""The page's views of a large fleet and of a desktop, on the stand-in for claude."""

import re
import shutil
from unittest import SkipTest

from playwright.sync_api import expect

from tests.support.bridge import start_bridge
from tests.support.browser import pair, press, region, start_page, visit
from tests.support.fleet import StandinTestCase


class ViewTests(StandinTestCase):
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

        # Neither an abandoned draft nor an open one silently replaces a newer text.
        dialog = page.get_by_role("dialog")
        press(page, "Edit")
        dialog.get_by_role("textbox").fill("abandoned")
        press(dialog, "Back")
        fleet.call("task.edit", task=1, text="newer")
        expect(region(page, "Task")).to_contain_text("newer")
        press(page, "Edit")
        expect(dialog.get_by_role("textbox")).to_have_value("newer")
        dialog.get_by_role("textbox").fill("mine")
        fleet.call("task.edit", task=1, text="newest")
        press(dialog, "Save")
        expect(dialog.get_by_role("alert")).to_contain_text("newest")
        self.assertEqual(fleet.task(1)["text"], "newest")
        press(dialog, "Save")
        expect(region(page, "Task")).to_contain_text("mine")

    def test_a_desktop_and_a_budget(self):
        """A worker's view says why it has no picture, then shows one, and takes its requests."""
        if not shutil.which("Xvfb"):
            raise SkipTest("Xvfb is not installed")
        fleet, page = self.fleet, start_page(self)
        fleet.start({"name": "gui", "desktop": "private", "taskBudgetUsd": 0.01}, {"name": "w"})
        fleet.call("pause", worker="gui")
        start_bridge(fleet)
        pair(page, fleet)
        press(page, "Resume all")
        expect(page.get_by_role("button", name=re.compile(" all$"))).to_have_text(["Pause all"])
        visit(page, "workers?id=gui")
        expect(region(page, "Desktop")).to_contain_text("There is no picture")
        fleet.add("gui", "[cost 0.02] [tools 3]")
        width = int(page.get_by_alt_text("The desktop of gui").get_attribute("width"))
        expect(page.get_by_alt_text("The desktop of gui")).to_have_js_property(
            "naturalWidth", width
        )
        press(region(page, "Request r1"), "Continue")
        expect(page.get_by_role("status")).to_contain_text("r1 is granted.")
