"""The real interactive claude, in tmux, as a worker."""

import contextlib
import json
import re
import shlex
import subprocess
from pathlib import Path

import psutil

from fleet.claude.registry import Registry
from fleet.daemon.terminal import WAKE_UP
from fleet.demo.sandbox import DUMMY_KEY
from fleet.demo.script import Fail, Gate, Say
from tests.console.terminal import Terminal
from tests.support.fleet import FLEET, FleetTestCase, is_alive, until
from tests.support.model import bash

OWN_KEY, OTHER_KEY = "sk-ant-the-key-of-the-first-worker", "sk-ant-the-key-of-the-second-worker"


class InteractiveTestCase(FleetTestCase):
    def setUp(self):
        super().setUp()
        approved = [key[-20:] for key in (DUMMY_KEY, OWN_KEY, OTHER_KEY)]
        answered = {
            "hasCompletedOnboarding": True,
            "customApiKeyResponses": {"approved": approved},
            "projects": {str(self.fleet.project): {"hasTrustDialogAccepted": True}},
        }
        (self.fleet.user_home / ".claude.json").write_text(json.dumps(answered))
        self.registry = Registry(self.fleet.home.terminals)

    def terminal(self, *arguments):
        fleet = self.fleet
        return Terminal(self, [FLEET, *arguments], fleet.environment, fleet.project, 120, 40)

    def say(self, terminal, text):
        terminal.paste(text)
        terminal.shows(text)
        terminal.press("Enter")

    def tmux(self, *arguments):
        return subprocess.check_output(
            ["tmux", "-S", "tmux.sock", *arguments],
            cwd=self.fleet.home.path,
            env=self.fleet.environment,
            text=True,
        )

    def once_woken(self, *steps):
        """To the model, all that Stop hands over is part of the turn that the wake-up began."""
        self.model.script(WAKE_UP, Say("ready"), *steps)

    def handed_over(self):
        found = [text for request in self.model.requests() for text in request.reminders]
        pattern = r"Stop hook feedback:\n(.*?)\n</system-reminder>"
        return re.findall(pattern, "".join(found), re.DOTALL)

    def until_task(self, id, state):
        until(lambda: self.fleet.task(id)["state"] == state, f"task {id} to be {state}")
        return self.fleet.task(id)

    def until_pane_shows(self, text):
        until(lambda: text in self.tmux("capture-pane", "-p"), text)

    def until_listed(self, state):
        until(lambda: [row["state"] for row in self.fleet.json("ls")] == [state], state)


class PaneTests(InteractiveTestCase):
    folder_name = "My Work/é #x;/" + "deep/" * 20

    def test_twelve_tasks(self):
        """Tasks run once each and in order, as text; an idle pane is woken for more."""
        fleet, model = self.fleet, self.model
        texts = [f"chore {letter}." for letter in "abcdefghij"]
        texts[3:3] = ["/clear the cache", "!touch ran"]
        self.once_woken(*(Say(f"result {number}") for number in range(12)))
        fleet.configure({"name": "w.1", "permissions": "edits", "tasks": texts})
        fleet.run("up")
        fleet.start()
        self.until_task(12, "done")
        results = [fleet.task(id)["result"] for id in range(1, 13)]
        self.assertEqual(results, [f"result {number}" for number in range(12)])
        self.assertEqual(self.handed_over(), texts)
        self.assertFalse((fleet.project / "ran").exists())
        self.assertNotIn("run unattended", model.requests()[-1].system)

        fleet.until_worker("w.1", status="idle", interactive=True)
        self.once_woken(Say("heard"))
        sent = fleet.call("send", worker="w.1", text="a word")["task"]
        self.assertEqual(self.until_task(sent, "done")["result"], "heard")
        self.assertEqual(self.handed_over()[12:], ["a word"])

        self.once_woken(Gate("never", times=1), Say("went on"))
        endless, after = fleet.add("w.1", "endless"), fleet.add("w.1", "afterwards")
        model.wait_until_held("never")
        fleet.call("task.cancel", task=endless)
        self.assertEqual(self.until_task(after, "done")["result"], "went on")

        self.once_woken(Fail(400, "No such luck"))
        failed = self.until_task(fleet.add("w.1", "doomed"), "failed")
        self.assertIn("No such luck", failed["error"])

    def test_check_and_callers(self):
        """A failed check and a message come back in the turn. Its Bash commands nothing."""
        fleet, model = self.fleet, self.model
        check = "test -e fixed || { echo lacks the fix; false; }"
        fleet.start({"name": "w", "permissions": "edits", "allow": ["Bash"], "check": check})
        fleet.run("up")
        fleet.until_worker("w", interactive=True)
        meddle = bash(f"{shlex.quote(FLEET)} inbox allow 1; {shlex.quote(FLEET)} down")
        mend = bash("touch fixed"), Gate("mending"), Say("mended")
        self.once_woken(meddle, Say("first try"), *mend, Say("noted"))
        id = fleet.add("w", "the job")
        model.wait_until_held("mending")
        fleet.call("send", worker="w", text="also this")
        model.open("mending")
        self.assertEqual(self.until_task(id, "done")["result"], "first try\n\nmended\n\nnoted")
        task, feedback, message = self.handed_over()
        self.assertEqual(task, "the job")
        self.assertIn("<output>\nlacks the fix", feedback)
        self.assertEqual(message, "also this")
        self.assertEqual(model.prompts().count(WAKE_UP), 1)
        refusals = next(r.tool_results[0].text for r in model.requests() if r.tool_results)
        self.assertEqual(refusals.count("only the user may command"), 2, refusals)

    def test_daemon_killed(self):
        """A turn that ends with no daemon counts once. A closed terminal's task goes on."""
        fleet, model = self.fleet, self.model
        self.once_woken(Gate("unseen"), Say("did it alone"))
        model.script("cut short", Say("finished headless"))
        fleet.configure({"name": "w", "permissions": "edits", "tasks": ["unseen", "cut short"]})
        fleet.run("up")
        fleet.start()
        model.wait_until_held("unseen")
        fleet.kill_daemon()
        model.open("unseen")
        self.until_listed("idle")
        self.once_woken(Gate("closed"))
        fleet.start()
        self.assertEqual(self.until_task(1, "done")["result"], "did it alone")
        model.wait_until_held("closed")
        self.assertEqual(self.handed_over(), ["unseen", "cut short"])

        self.tmux("kill-server")
        self.assertEqual(self.until_task(2, "done")["result"], "finished headless")
        self.assertIn("its terminal was closed", model.requests_for("cut short")[-1].prompt)
        self.assertEqual(self.registry.all(), [])

    def test_pane_in_use(self):
        """A dialog and a half-typed command are left alone, until the prompt is empty."""
        fleet = self.fleet
        fleet.start({"name": "w"})
        fleet.run("up")
        fleet.until_worker("w", interactive=True)
        for keys, sign, way_out in [
            (["/model", "Enter"], "Select model", ["Escape"]),
            (["!", "touch half"], "touch half", ["C-u", "BSpace"]),
        ]:
            fleet.until_worker("w", status="idle")
            self.until_pane_shows("shift+tab")
            self.tmux("send-keys", keys[0], ";", "run-shell", "-d", "0.5", ";", "send", keys[1])
            self.until_pane_shows(sign)
            self.once_woken(Say("did it"))
            id = fleet.add("w", "job")
            until(lambda: "say anything" in (fleet.worker("w")["note"] or ""), "the note")
            self.until_pane_shows(sign)
            for key in way_out:
                self.tmux("send-keys", key, ";", "run-shell", "-d", "0.3")
            self.assertEqual(self.until_task(id, "done")["result"], "did it")
        self.assertFalse((fleet.project / "half").exists())

    def test_escape(self):
        """Escape ends a turn of the user's, and interrupts a task. "Always" rules hold."""
        fleet, model = self.fleet, self.model
        fleet.start({"name": "w", "permissions": "ask"})
        model.script("first", bash("touch granted"), Say("ok"))
        fleet.add("w", "first")
        fleet.run("inbox", "allow", fleet.until_entry("permission")["id"], "--always")
        self.until_task(1, "done")
        fleet.run("up")
        fleet.until_worker("w", interactive=True)
        self.until_pane_shows("manual mode")
        model.script("mine", Gate("mine"))
        self.tmux("send-keys", "mine", ";", "run-shell", "-d", "0.5", ";", "send-keys", "Enter")
        model.wait_until_held("mine")
        self.tmux("send-keys", "Escape", ";", "run-shell", "-d", "1", ";", "send-keys", "C-u")
        self.once_woken(bash("touch granted"), bash("touch other"))
        id = fleet.add("w", "job")
        self.until_pane_shows("touch other")
        fleet.until_entry("notification")
        self.tmux("send-keys", "Escape")
        self.assertIn("fleet resume", self.until_task(id, "queued")["waitsFor"])
        self.assertEqual(fleet.call("inbox.list"), [])
        self.until_listed("idle")
        self.once_woken(Say("went on"))
        fleet.run("resume", "w")
        self.assertEqual(self.until_task(id, "done")["result"], "went on")

    def test_up_and_down(self):
        """`up` keeps keys apart and can be repeated; `down` leaves nothing."""
        fleet = self.fleet
        (fleet.user_home / ".tmux.conf").write_text("set -g destroy-unattached on\n")
        keys = {"A_KEY": OWN_KEY, "B_KEY": OTHER_KEY}
        fleet.configure({"name": "a", "apiKey": "${A_KEY}"}, {"name": "b", "apiKey": "${B_KEY}"})
        self.assertIn("tmux -S tmux.sock attach", fleet.run("up", "--only", "a", env=keys).stdout)
        rows = fleet.json("up", env=keys)
        self.assertEqual([(r["name"], r["started"]) for r in rows], [("a", False), ("b", True)])
        for row, own in zip(fleet.json("ls"), keys.values(), strict=True):
            values = psutil.Process(row["pid"]).environ().values()
            self.assertEqual([value for value in values if "sk-ant" in value], [own])
        shown = self.tmux("show-environment", "-g", ";", "list-buffers")
        for process in fleet.processes():
            with contextlib.suppress(psutil.Error):
                shown += " ".join(process.cmdline())
        self.assertNotIn("sk-ant", shown)

        attach = ["sh", "-c", rows[0]["attach"]]
        Terminal(self, attach, fleet.environment, "/").shows("Claude Code", "0:a*")
        self.terminal("run", "--worker", "bad name").shows("a name has only", "exit status 2")
        self.assertEqual(fleet.json("down", cwd=fleet.user_home), {"stopped": [], "others": 2})
        self.assertEqual(fleet.json("down"), {"stopped": ["a", "b"], "others": 0})
        self.assertFalse([row for row in rows if is_alive(row["pid"])])
        left = [path.name for path in Path(fleet.home.path).rglob("*") if not path.is_dir()]
        self.assertEqual(left, ["hook-client.py"])

    def test_failed_start(self):
        """`up` shows why a claude did not start."""
        self.fleet.configure({"name": "w", "args": ["--no-such-option"]})
        self.assertIn("unknown option '--no-such-option'", self.fleet.run("up", status=1).stderr)
        self.assertEqual(self.fleet.json("ls"), [])


class OwnTerminalTests(InteractiveTestCase):
    def test_worker(self):
        """With no daemon it is plain claude. It then joins, and its tasks wait for a turn."""
        fleet, model = self.fleet, self.model
        model.script("hello there", Say("a plain answer"))
        terminal = self.terminal("run", "--worker", "me")
        self.until_listed("idle")
        self.say(terminal, "hello there")
        terminal.shows("a plain answer")
        # Until the turn ends, the spinner names the hook that is running.
        self.assertNotIn("hook", terminal.until(lambda screen: "esc to interrupt" not in screen))
        self.terminal("run", "--worker", "me").shows("open in another terminal", "exit status 1")
        fleet.start()
        id = fleet.add("me", "queued work")
        self.assertIn("wait for its next turn", fleet.until_worker("me", status="pending")["note"])
        self.say(terminal, "go on")
        self.until_task(id, "done")
        self.assertEqual(self.handed_over(), ["queued work"])

    def test_picker(self):
        """The chosen profile pays, and without --worker claude has no hooks."""
        fleet = self.fleet
        fleet.home.create()
        profiles = [{"name": "one", "apiKey": OTHER_KEY}, {"name": "two", "apiKey": OWN_KEY}]
        Path(fleet.home.models).write_text(json.dumps({"models": profiles}))
        terminal = self.terminal("run", "--", "a first prompt")
        terminal.shows("2  two", "Profile [0]")
        terminal.press("2", "Enter")
        self.assertEqual(self.model.wait_for_request("a first prompt").key, OWN_KEY)
        (claude,) = [p for p in fleet.processes() if "--settings" in p.cmdline()]
        self.assertNotIn("hook-client", " ".join(claude.cmdline()))
        marks = {"FLEET_WORKER_NAME", "CLAUDE_CODE_DISABLE_BACKGROUND_TASKS"}
        self.assertFalse(marks & claude.environ().keys())

    def test_takeover(self):
        """A busy worker's conversation moves to the terminal and back, one process at a time."""
        fleet, model = self.fleet, self.model
        model.script("long job", bash("echo begun"), Gate("busy", times=1), Say("all done"))
        model.script("my advice", Say("advice taken"))
        fleet.start({"name": "w", "permissions": "edits", "tasks": ["long job"]})
        model.wait_until_held("busy")
        headless = fleet.worker("w")["pid"]
        self.assertIn("needs a terminal", fleet.run("takeover", "w", status=2).stderr)
        refusal = fleet.run("run", "--", "--resume", fleet.worker("w")["sessionId"], status=1)
        self.assertIn("fleet takeover w", refusal.stderr)
        self.assertEqual(fleet.worker("w")["status"], "running")

        def claudes():
            parents = {}
            for process in fleet.processes():
                with contextlib.suppress(psutil.Error):
                    words = process.cmdline()
                    if words[:1] == [fleet.environment["FLEET_CLAUDE"]] and "--settings" in words:
                        parents[process.pid] = process.ppid()
            # For an instant, a child that claude starts looks like claude.
            return [pid for pid, parent in parents.items() if parent not in parents]

        terminal = self.terminal("takeover", "w")
        (interactive,) = until(lambda: (pids := claudes()) != [headless] and pids)
        terminal.shows("long job")
        self.say(terminal, "my advice")
        terminal.shows("advice taken")
        self.assertEqual((claudes(), fleet.task(1)["state"]), ([interactive], "queued"))
        self.say(terminal, "/exit")
        until(lambda: fleet.worker("w")["pid"])
        self.assertFalse(is_alive(interactive))
        self.assertEqual(self.until_task(1, "done")["result"], "all done")
        self.assertIn("my advice", model.requests_for("long job")[-1].prompts)
