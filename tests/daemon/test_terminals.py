"""Interactive workers and takeovers, at moments that a real terminal is hard to catch in."""

import json
import os
from datetime import UTC, datetime
from pathlib import Path

import psutil
from msgspec.structs import replace
from twisted.internet.defer import succeed

from fleet.claude.registry import Registry
from fleet.config.loader import load_project
from fleet.core.errors import FleetError
from fleet.core.records import Task
from fleet.core.terminals import Pane, Registration
from fleet.daemon import hooks
from fleet.daemon.callers import USER
from fleet.daemon.terminal import WAKE_UP
from fleet.process.identity import identity_of
from tests.daemon.fakes import RigTestCase

LET_STOP = {"action": "stop"}
BOX = "\x1b[38;5;244m────\n\x1b[39m{}\n\x1b[0m────\n  manual mode on\n"
ARROW = "\u276f\xa0"


class TerminalTests(RigTestCase):
    def setUp(self):
        super().setUp()
        self.rig.engine.home.create()
        self.registry = Registry(self.rig.engine.home.terminals)
        self.typed = []
        self.screen = BOX.format(ARROW + "\x1b[7m")
        self.transcript = self.rig.root / "projects/p/users.jsonl"
        self.transcript.parent.mkdir(parents=True)

    def tmux(self, program):
        if "capture-pane" not in program.command:
            self.typed.append(program.command)
        return succeed(self.screen.encode())

    def join(self, pane=None, **keys):
        """This process stands for the claude."""
        rig = self.rig
        rig.start({"name": "w", **keys})
        rig.engine.run_briefly = self.tmux
        loaded = load_project(str(rig.project), None, rig.shell, rig.engine.home)
        self.registration = Registration(
            token="t",
            process=identity_of(os.getpid()),
            project=loaded.settings,
            worker=loaded.workers[0],
            umask=0o22,
            pane=pane,
        )
        self.registry.add(self.registration)
        self.leave("state", "SessionStart")
        self.leave("transcript", str(self.transcript))
        self.hook("SessionStart")

    def join_in_pane(self):
        self.join(Pane("tmux", "/home/tmux.sock", "%1"))

    def leave(self, kind, text):
        path = Path(self.rig.engine.home.terminals, f"t.{kind}")
        path.write_text(text)
        os.utime(path, (self.rig.clock.seconds(),) * 2)

    def prompt(self):
        self.leave("state", "UserPromptSubmit")
        self.hook("UserPromptSubmit")

    def escape(self):
        """The daemon has no look in between this and what the test does next."""
        self.rig.clock.rightNow += 0.01
        entry = {
            "type": "user",
            "message": {"content": [{"type": "text", "text": "[Request interrupted by user]"}]},
            "timestamp": datetime.fromtimestamp(self.rig.clock.seconds(), UTC).isoformat(),
        }
        self.transcript.write_text(f"{'x' * 500_000}\n{json.dumps(entry)}\n")
        self.rig.clock.rightNow += 0.01

    def line(self, event, **fields):
        return {"event": event, "worker": "w", "launch": "t", **fields}

    def hook(self, event, **fields):
        reply = hooks.receive(self.rig.engine, self.line(event, **fields), USER)
        self.rig.settle()
        return reply

    def stop(self, nonce, said="done"):
        return self.hook("Stop", nonce=nonce, last_assistant_message=said, session_id="users")

    def miss(self, event, **fields):
        self.leave("missed", json.dumps(self.line(event, **fields)))

    def begin(self, text="job"):
        id = self.rig.add("w", text)
        self.assertEqual(self.stop("first").poll(), {"action": "continue", "reason": text})
        return id

    def test_lost_reply(self):
        """A task whose handover died with the daemon is not done, and is given again as new."""
        self.join()
        id = self.begin()
        self.miss("Stop", nonce="first", last_assistant_message="the turn before")
        self.rig.restart()
        self.assertEqual(self.rig.task(id)["state"], "queued")
        self.assertEqual(self.stop("second").poll()["reason"], "job")

    def test_hook_hangs_up(self):
        """So is one whose hook has gone before its reply was sent."""
        self.join()
        self.rig.add("w", "job")
        self.stop("first").abandon()
        self.assertEqual(self.rig.states(), ["queued"])

    def test_missed_late(self):
        """A failure that is left just after a daemon's start is still found."""
        self.join()
        id = self.begin()
        self.rig.restart()
        self.miss("StopFailure", last_assistant_message="API Error: 500")
        self.rig.pass_time(1)
        self.assertEqual(self.rig.task(id)["error"], "API Error: 500")

    def test_closed_unseen(self):
        """A result outlasts its terminal, even if both ended while no daemon ran."""
        self.join()
        id = self.begin()
        self.miss("Stop", nonce="second", last_assistant_message="did it")
        gone = replace(self.registration.process, started=-100)
        self.registry.add(replace(self.registration, process=gone))
        self.registry.sweep(keep_results=True)
        self.rig.restart()
        self.assertEqual((self.rig.states(), self.rig.task(id)["result"]), (["done"], "did it"))
        self.assertEqual((self.rig.prompts, self.registry.all()), ([], []))

    def test_stop_waits_for_check(self):
        """Stop is answered only after the check."""
        self.join(check="make test")
        self.begin()
        call = self.stop("second")
        self.assertIsNone(call.poll())
        self.rig.let_jobs_succeed()
        self.assertEqual((call.poll(), self.rig.states()), (LET_STOP, ["done"]))

    def test_conversation_stays(self):
        """A task that moves to a headless worker does not take the user's conversation along."""
        self.join(check="make test", checkRounds=0)
        self.rig.call("worker.add", instance={"name": "other"}, shell=self.rig.shell)
        id = self.begin()
        self.stop("second")
        self.rig.jobs()[0].report("fix", cause="check", summary="It failed.")
        self.rig.call("task.move", task=id, worker="other")
        self.assertNotIn("--resume", self.rig.claude("other").program.command)

    def test_pool_with_worktrees(self):
        """A terminal leaves such a pool's tasks alone, and says so."""
        self.rig.make_repository()
        self.join(pool="fixers")
        self.rig.add("fixers", "job")
        self.assertEqual((self.stop("first").poll(), self.rig.states()), (LET_STOP, ["queued"]))
        self.assertIn("need worktrees", self.rig.worker()["note"])

    def test_broken_off(self):
        """A task whose turn ends with no Stop waits for the user's word."""
        self.join()
        self.begin()
        self.hook("Notification", notification_type="idle_prompt")
        self.assertEqual((self.stop("second").poll(), self.rig.states()), (LET_STOP, ["queued"]))
        self.rig.call("resume", worker="w")
        self.assertIn("was interrupted", self.stop("third").poll()["reason"])

    def test_escape(self):
        """After an Escape, with no hook, the task waits for the user and the notification goes."""
        self.join()
        id = self.begin()
        self.hook("Notification", message="May I?", notification_type="permission_prompt")
        self.escape()
        self.rig.pass_time(1)
        self.assertIn("fleet resume", self.rig.task(id)["waitsFor"])
        self.assertEqual((self.rig.inbox(), self.registry.state("t")), ([], "Idle"))
        self.rig.call("resume", worker="w")
        self.stop("second")
        self.stop("third")
        self.assertEqual(self.rig.states(), ["done"])

    def test_turn_after_escape(self):
        """The user's next turn is neither the task's result nor broken off by Fleet."""
        self.join_in_pane()
        self.begin()
        self.typed.clear()
        self.escape()
        self.prompt()
        self.assertEqual(self.stop("second", "It is noon").poll(), LET_STOP)
        self.assertEqual((self.rig.states(), self.typed), (["queued"], []))

    def test_escape_with_no_daemon(self):
        """A missed Stop is the task's end only if no Escape came before it."""
        self.join()
        self.begin()
        self.miss("Stop", nonce="second", last_assistant_message="did it")
        self.escape()
        self.rig.restart()
        self.begin()
        self.escape()
        self.miss("Stop", nonce="third", last_assistant_message="It is noon")
        self.rig.restart()
        self.assertEqual(self.rig.states(), ["done", "queued"])

    def test_escape_before_any_reply(self):
        """That leaves nothing in the transcript, yet the queue goes on."""
        self.join_in_pane()
        self.prompt()
        self.rig.add("w", "job")
        status = {"status": "idle", "statusUpdatedAt": 1000 * self.rig.clock.seconds() + 100}
        (self.rig.root / "sessions").mkdir()
        (self.rig.root / f"sessions/{os.getpid()}.json").write_text(json.dumps(status))
        self.rig.pass_time(5)
        self.assertEqual(len(self.typed), 1)

    def test_pane_in_use(self):
        """Only an empty prompt is typed at, however long that takes. A suggestion is no text."""
        self.join_in_pane()
        self.screen = f"Select model\n  {ARROW}2. Opus\n"
        self.rig.add("w", "job")
        for line in "! touch half", "! ", ARROW + "half", ARROW + "\x1b[7mx", ARROW + "\n  more":
            self.rig.pass_time(20)
            self.screen = BOX.format(line)
        self.rig.pass_time(20)
        self.assertEqual(self.typed, [])
        self.assertIn("say anything", self.rig.worker()["note"])
        self.screen = BOX.format(ARROW + "\x1b[7mT\x1b[0;2m\x1b[39mry this")
        self.rig.pass_time(2)
        self.assertEqual(len(self.typed), 1)

    def test_wake_up_is_lost(self):
        """A pane that does not respond is tried three times. Then the note asks the user."""
        self.join_in_pane()
        self.rig.add("w", "job")
        self.rig.pass_time(120)
        self.assertEqual([WAKE_UP in command for command in self.typed], [True] * 3)
        self.assertIn("say anything", self.rig.worker()["note"])

    def test_no_typing_in_a_turn(self):
        """Nothing is typed during a turn, where an Enter might grant a permission."""
        self.join_in_pane()
        self.leave("state", "UserPromptSubmit")
        self.rig.add("w", "job")
        self.rig.pass_time(120)
        self.assertEqual(self.typed, [])

    def test_notification(self):
        """A prompt in the terminal shows in the inbox until claude goes on."""
        self.join()
        self.hook("Notification", message="May I?", notification_type="permission_prompt")
        self.assertIn("May I?", self.rig.inbox()[0]["summary"])
        self.hook("PostToolUse", tool_name="Bash", tool_input={"command": "make"})
        self.assertEqual(self.rig.inbox(), [])


class TakeoverTests(RigTestCase):
    def test_no_conversation(self):
        """A worker that has had no task is refused, and stays at work."""
        self.rig.start({"name": "w"})
        self.assertRaises(FleetError, self.rig.call, "takeover", worker="w", pid=os.getpid())
        self.rig.add("w", "job")
        self.assertEqual(self.rig.busy(), {"w": "job"})

    def test_outlasts_restart(self):
        """While the user has the conversation, no daemon runs it or lends it again."""
        rig = self.rig
        rig.start({"name": "w", "tasks": ["job"]})
        session = rig.claude().session
        program = rig.call("takeover", worker="w", pid=os.getpid())
        self.assertEqual(program["command"][-2:], ["--resume", session])
        rig.restart()
        rig.pass_time(60)
        self.assertEqual(rig.claudes(), [])
        another = psutil.Process().ppid()
        self.assertRaises(FleetError, rig.call, "takeover", worker="w", pid=another)
        rig.engine.is_alive = lambda process: False
        rig.pass_time(1)
        self.assertEqual(rig.claude().session, session)

    def hand_back(self):
        self.rig.engine.is_alive = lambda process: False
        self.rig.pass_time(1)

    def test_other_parked_requests_stay(self):
        """Handing back settles the request of the task that was taken over, and no other."""
        rig = self.rig
        rig.start({"name": "w", "pool": "p", "worktree": False, "parkSeconds": 1})
        for text in "abc":
            rig.add("p", text)
            rig.claude().ask()
            rig.pass_time(2)
        rig.call("takeover", worker="w", pid=os.getpid())
        self.hand_back()
        self.assertEqual([entry["task"] for entry in rig.inbox()], [1, 2])
        self.assertEqual(rig.states(), ["queued", "queued", "running"])

    def test_resume_releases_all(self):
        """No interrupted task of a worker is left behind."""
        rig = self.rig
        rig.start({"name": "w"})
        rig.call("pause", worker="w")
        ids = [rig.add("w", text) for text in "ab"]
        with rig.engine.change():
            for task in (rig.engine.store.get(Task, id) for id in ids):
                task.held, task.worker = "resume", "w"
        rig.call("resume", worker="w")
        rig.claude().finish()
        self.assertEqual(rig.states(), ["done", "running"])

    def test_another_holder(self):
        """An idle claude of another worker that has the conversation is ended first."""
        rig = self.rig
        rig.start({"name": "p", "count": 2, "worktree": False, "parkSeconds": 1})
        rig.add("p", "job")
        (first,) = rig.busy()
        rig.claude(first).ask()
        rig.pass_time(2)
        rig.call("pause", worker=first)
        rig.call("inbox.answer", request=rig.inbox()[0]["id"], action="allow")
        (second,) = rig.busy()
        rig.claude(second).finish()
        rig.settle()
        reply = rig.request("takeover", worker=first, pid=os.getpid())
        self.assertIsNone(reply.poll())
        self.assertEqual(rig.claudes(), [])
        self.assertIn("--resume", reply.poll()["command"])

    def test_worktree_stays(self):
        """Nothing may remove the worktree that the user is in."""
        rig = self.rig
        rig.make_repository()
        rig.start({"name": "w", "worktree": True, "tasks": ["job"]})
        rig.let_jobs_succeed()
        rig.claude().finish()
        rig.let_jobs_succeed()
        rig.call("takeover", worker="w", pid=os.getpid())
        slug = rig.engine.store.get(Task, 1).workspace.slug
        for command, fields in [
            ("task.merge", {"tasks": [1]}),
            ("task.discard", {"task": 1, "force": True}),
            ("worktree.remove", {"slug": slug}),
        ]:
            error = self.assertRaises(FleetError, rig.call, command, **fields)
            self.assertIn("takeover of w", str(error))
        self.hand_back()
        rig.call("task.merge", tasks=[1])
        self.assertEqual(len(rig.jobs("Land")), 1)

    def test_cancelled_meanwhile(self):
        """A cancelled task's worktree goes only once the user has left it."""
        rig = self.rig
        rig.make_repository()
        rig.start({"name": "w", "worktree": True, "tasks": ["job"]})
        rig.let_jobs_succeed()
        rig.call("takeover", worker="w", pid=os.getpid())
        rig.call("task.cancel", task=1)
        self.assertEqual(rig.jobs(), [])
        self.hand_back()
        self.assertEqual(len(rig.jobs("Remove")), 1)
