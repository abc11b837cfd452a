"""The page in Chromium, with the real claude behind it."""

import re
from pathlib import Path

from playwright.sync_api import expect

from fleet.demo.script import Fail, Gate, Say, call
from tests.support.bridge import start_bridge
from tests.support.browser import PHONE, pair, press, region, start_page, visit
from tests.support.fleet import FleetTestCase, until
from tests.support.model import bash, write
from tests.support.repository import Repository

MARKUP = "<img src=x onerror=alert(1)> <b>bold</b>"


def question(text, *labels, several=False):
    options = [{"label": label, "description": f"About {label}"} for label in labels]
    return {"question": text, "header": "Choice", "options": options, "multiSelect": several}


class PageTests(FleetTestCase):
    def test_a_task_from_pairing_to_its_bill(self):
        """By keyboard, a task is added, watched and approved across a crash, all of it as text."""
        fleet, page = self.fleet, start_page(self)
        self.model.script(
            MARKUP,
            bash("touch made" + "\n" * 40 + "echo '\u202eabc\u200b'"),
            Gate("last word"),
            Say(f"Wrote {MARKUP} \u202e\x07"),
        )
        fleet.start({"name": "api", "permissions": "ask"})
        start_bridge(fleet)

        page.goto(fleet.json("bridge", "pair")["url"])
        page.get_by_label("Code").fill("WRONG")
        press(page, "Pair")
        expect(page.get_by_role("alert")).to_contain_text("wrong, used or expired")
        pair(page, fleet)
        self.assertNotIn("code=", page.url)

        expect(region(page, "Workers")).to_contain_text("Idle")
        page.keyboard.press("a")
        expect(page.get_by_role("textbox", name="Task", exact=True)).to_be_focused()
        page.keyboard.type(MARKUP)
        page.keyboard.press("Control+Enter")
        expect(page.get_by_role("dialog")).to_have_count(0)
        expect(region(page, "Workers")).to_contain_text(MARKUP)
        page.keyboard.press("j")
        page.keyboard.press("Enter")
        request = region(page, "Request r1")
        expect(request).to_contain_text(r"touch made39 blank linesecho '\u202eabc\u200b'")
        expect(page).to_have_title(re.compile(r"^\(1\) "))

        fleet.kill_daemon()
        expect(page.get_by_role("alert")).to_contain_text("The connection is lost.")
        fleet.start()
        expect(page.get_by_text("Live", exact=True)).to_be_visible()
        page.keyboard.press("y")
        expect(request).to_have_count(0)
        self.model.wait_until_held("last word")
        self.assertTrue((fleet.project / "made").exists())

        fleet.run("restart")
        self.model.open("last word")
        transcript = region(page, "Transcript")
        expect(transcript).to_contain_text(rf"Wrote {MARKUP} \u202e\u0007")
        expect(transcript).to_contain_text("Task 1 done")
        self.assertEqual(
            transcript.locator("[data-seq]").evaluate_all("all => all.map(e => +e.dataset.seq)"),
            [e["seq"] for e in fleet.events() if e["worker"] and e["kind"] != "worker.state"],
        )

        page.keyboard.press("/")
        page.keyboard.type("Say 1, then deny it")
        page.keyboard.press("Control+Enter")
        expect(transcript).to_contain_text("Task 2 done: Done: Say 1, then deny it")
        expect(page.get_by_label("Message")).to_have_value("")

        page.keyboard.press("Escape")
        for key, name in ("2", "Tasks"), ("4", "Timeline"), ("5", "Dearest tasks"):
            page.keyboard.press(key)
            expect(region(page, name)).to_contain_text(MARKUP)
            expect(page.locator("main img")).to_have_count(0)
        billed = f"${fleet.call('cost')['billedUsd']:.2f} billed"
        expect(region(page, "By day").get_by_role("img", name=billed)).to_have_count(1)
        visit(page, "tasks?id=1")
        expect(region(page, "Result")).to_contain_text(MARKUP)
        self.assertNotRegex(page.content(), "[\u202e\x07]|<img src=.?x")

        press(page, "Add task")
        fleet.run("bridge", "revoke", "browser")
        expect(page.get_by_role("alert")).to_contain_text("revoked")
        self.assertEqual(page.evaluate("localStorage.length"), 0)
        pair(page, fleet)
        expect(page.get_by_role("dialog")).to_have_count(0)

    def test_the_inbox_on_a_phone(self):
        """Questions, an edit, reviews and a failure are read and answered on a narrow screen."""
        fleet, page = self.fleet, start_page(self, **PHONE)
        repository = Repository(fleet.project, fleet.environment)
        repository.create({"notes.txt": "one\n-- two\nthree\n"})
        asked = [question("Which?", "Red", "Blue"), question("Where?", "A", "B", several=True)]
        self.model.script(
            "Paint",
            call("AskUserQuestion", questions=asked),
            call("Read", file_path="notes.txt"),
            call("Edit", file_path="notes.txt", old_string="one\n-- two", new_string="one\n++ 2"),
            write("wide.txt", "w" * 500),
            Say("Painted"),
        )
        self.model.script("Doomed", Fail(400, "Not this time"))
        fleet.start({"name": "w", "permissions": "ask", "worktree": True, "tasks": ["Paint"]})
        start_bridge(fleet)
        pair(page, fleet)
        page.get_by_role("link", name="Inbox").tap()

        def open_entry(kind):
            id = fleet.until_entry(kind)["id"]
            region(page, "Waiting").locator(f"[href$='={id}']").tap()
            return region(page, f"Request {id}")

        def answer(entry, action):
            self.assertEqual(page.evaluate("document.documentElement.scrollWidth"), 390)
            press(entry, action)
            if action in ("Deny", "Revise"):
                page.get_by_role("dialog").get_by_role("textbox").fill(f"{action} for a reason")
                page.get_by_role("dialog").locator("[type=submit]").tap()
            expect(entry).to_have_count(0)
            visit(page, "inbox")

        entry = open_entry("question")
        entry.get_by_label("About Blue").tap()
        entry.get_by_label("About B").last.tap()
        entry.get_by_label("In your own words").last.fill("the attic")
        visit(page, "tasks?id=abc")
        expect(page.get_by_role("main")).to_contain_text("There is no such task.")
        page.go_back()
        expect(entry.get_by_label("In your own words").last).to_have_value("the attic")
        answer(entry, "Answer")

        entry = open_entry("permission")
        expect(entry.locator(".diff-line")).to_have_text(["one", "−-- two", "+++ 2"])
        answer(entry, "Allow")
        entry = open_entry("permission")
        expect(entry.locator(".added")).to_contain_text("w" * 500)
        answer(entry, "Deny")

        entry = open_entry("review")
        expect(entry.locator(".removed bdo, .added bdo")).to_have_text(["-- two", "++ 2"])
        answer(entry, "Revise")
        self.model.wait_for_request("Revise for a reason")
        told = [event["summary"] for event in fleet.events() if event["kind"] == "request.closed"]
        self.assertEqual(
            told[:3], ["r1 answer: Blue\nB, the attic", "r2 allow", "r3 deny: Deny for a reason"]
        )
        answer(open_entry("review"), "Merge")
        until(lambda: fleet.task(1)["landing"] == "landed")
        self.assertEqual((fleet.project / "notes.txt").read_text(), "one\n++ 2\nthree\n")

        fleet.add("w", "Doomed")
        answer(open_entry("failure"), "Retry")
        answer(open_entry("failure"), "Skip")
        expect(page.get_by_text("Nothing waits for you.")).to_be_visible()
        self.assertEqual([fleet.task(2)[name] for name in ("state", "attempts")], ["skipped", 2])

        self.model.script("Sketch", Gate("sketching"), Say("Sketched"))
        id = fleet.add("w", "Sketch")
        self.model.wait_until_held("sketching")
        worktree = Path(fleet.task(id)["worktree"])
        (worktree / "sketch.txt").write_text("a sketch")
        self.model.open("sketching")
        entry, dialog = open_entry("review"), page.get_by_role("dialog")
        (worktree / "mine.txt").write_text("not committed")
        press(entry, "Discard")
        press(dialog, "Discard")
        expect(dialog.get_by_role("alert")).to_contain_text("uncommitted changes to mine.txt")
        expect(dialog.get_by_role("button", name="Back")).to_be_focused()
        self.assertTrue(worktree.exists())
        press(dialog, "Discard anyway")
        expect(page.get_by_role("status")).to_contain_text(f"Task {id} is discarded.")
        expect(entry).to_have_count(0)
        self.assertFalse(worktree.exists())
