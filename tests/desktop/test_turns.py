"""The daemon's rules for who has a desktop, on fake processes."""

import json
import os
from pathlib import Path

from twisted.trial.unittest import SynchronousTestCase

from fleet.store.database import StorageError
from tests.daemon.fakes import FakeChild, Rig


class FakeHost(FakeChild):
    def __init__(self, rig, program):
        super().__init__(rig, program)
        _, self.kind, _, *rest = program.command[program.command.index("-c") + 1 :]
        self.name = rest[0].partition(":")[2] if rest else None

    def report(self, **facts):
        self._write(json.dumps(facts).encode())
        self.rig.settle()


class DesktopRig(Rig):
    def make_child(self, program):
        is_host = any("fleet.desktop.host" in word for word in program.command)
        return FakeHost(self, program) if is_host else super().make_child(program)

    def restart(self, shell=None):
        """A daemon knows its hosts by their spools."""
        (folder := self.root / "state/workers").mkdir(parents=True, exist_ok=True)
        for token in self.children:
            Path(folder, f"{token}.spool").touch()
        super().restart(shell)

    def hosts(self):
        self.settle()
        return [c for c in self.children.values() if c.alive and isinstance(c, FakeHost)]

    def line(self):
        return [host.name for host in self.hosts()]

    def grant(self):
        """Give the lock to the host that has waited longest, as the system does."""
        first, *others = self.hosts()
        first.report(display=":7")
        for host in others:
            host.report(holder=first.name)


class TurnTests(SynchronousTestCase):
    def setUp(self):
        self.rig = DesktopRig()
        self.addCleanup(self.rig.close)

    def start(self, *instances, desktop="shared", **top_level):
        self.rig.start(*instances, defaults={"desktop": desktop}, **top_level)

    def test_one_task_at_a_time(self):
        """After each task a worker goes to the back of the line, under a new daemon too."""
        rig = self.rig
        self.start({"name": "a", "tasks": ["a1", "a2"]}, {"name": "b", "tasks": ["b1"]})
        self.assertEqual(rig.busy(), {})
        rig.grant()
        self.assertEqual(rig.worker("b")["note"], "Waits for the shared desktop: a has it")
        for name, text in (("a", "a1"), ("b", "b1"), ("a", "a2")):
            self.assertEqual(rig.busy(), {name: text})
            claude = rig.claude(name)
            rig.kill()
            claude.finish()
            rig.restart()
            if rig.hosts():
                rig.grant()
        self.assertEqual((rig.states(), rig.hosts()), (["done"] * 3, []))

    def test_held_through_the_check(self):
        """The check is part of the task."""
        rig = self.rig
        self.start({"name": "a", "tasks": ["a1"], "check": "make"})
        rig.grant()
        rig.claude("a").finish()
        self.assertEqual(rig.line(), ["a"])
        rig.let_jobs_succeed()
        self.assertEqual(rig.line(), [])

    def test_leaving_the_line(self):
        """A worker that is paused, or whose task is cancelled, neither waits nor holds."""
        rig = self.rig
        self.start(*({"name": name, "tasks": [name]} for name in "abc"))
        rig.grant()
        rig.call("pause", worker="b")
        rig.call("task.cancel", task=3)
        self.assertEqual(rig.line(), ["a"])
        rig.call("task.cancel", task=1)
        self.assertEqual(rig.line(), [])

    def test_slots(self):
        """Waiting for the screen takes no slot, and waiting for a slot does not lose the screen."""
        rig = self.rig
        shared, plain = {"name": "s", "desktop": "shared"}, {"name": "p"}
        rig.start({**shared, "tasks": ["s1"]}, {**plain, "tasks": ["p1", "p2"]}, maxRunning=1)
        rig.grant()
        self.assertEqual(rig.busy(), {"p": "p1"})
        rig.claude("p").finish()
        self.assertEqual(rig.busy(), {"s": "s1"})

    def test_lead_gives_way(self):
        """A lead that waits for its team leaves the screen to it."""
        rig = self.rig
        self.start({"name": "lead", "role": "lead", "tasks": ["goal"]})
        rig.grant()
        team = {"members": [{"name": "m"}], "lead": "lead"}
        rig.call("tool.call", name="team_create", arguments=team)
        rig.add("lead.m", "part")
        rig.claude("lead").finish()
        self.assertEqual(rig.line(), ["lead.m"])
        rig.grant()
        rig.claude("lead.m").finish()
        self.assertEqual((rig.busy(), rig.line()), ({}, ["lead"]))
        rig.grant()
        self.assertEqual(list(rig.busy()), ["lead"])

    def test_coordinator(self):
        """A coordinator has no desktop."""
        self.start({"name": "c", "role": "coordinator", "tasks": ["goal"]})
        self.assertEqual((list(self.rig.busy()), self.rig.hosts()), (["c"], []))

    def test_private_in_a_pool(self):
        """Only the worker that has a task starts a display, and it keeps that for the next."""
        rig = self.rig
        self.start({"name": "p", "count": 5, "tasks": ["one"]}, desktop="private")
        (host,) = rig.hosts()
        host.report(display=":7")
        (claude,) = rig.claudes()
        self.assertEqual(claude.program.environment["DISPLAY"], ":7")
        claude.finish()
        rig.pass_time(3600)
        self.assertEqual(rig.hosts(), [host])
        rig.start({"name": "p", "count": 5})
        self.assertEqual(rig.hosts(), [])

    def test_stray_output(self):
        """What a host prints beside its reports is passed over."""
        self.start({"name": "w", "tasks": ["one"]})
        self.rig.hosts()[0]._write(b"Warning from a library")
        self.rig.grant()
        self.assertEqual(self.rig.busy(), {"w": "one"})

    def test_reboot_in_a_check(self):
        """A check that runs again waits for a new display."""
        rig = self.rig
        self.start({"name": "w", "tasks": ["one"], "check": "make"}, desktop="private")
        rig.hosts()[0].report(display=":7")
        rig.claude().finish()
        rig.settle()
        rig.reboot()
        rig.pass_time(10)
        self.assertEqual(rig.jobs(), [])
        rig.hosts()[0].report(display=":8")
        self.assertEqual([job.program.environment["DISPLAY"] for job in rig.jobs()], [":8"])

    def test_display_keeps_dying(self):
        """In one turn, a display is started again only a few times."""
        rig = self.rig
        self.start({"name": "w", "tasks": ["one"]}, desktop="private")
        starts = 0
        while (hosts := rig.hosts()) and starts < 10:
            hosts[0].report(display=":7")
            hosts[0].exit(1)
            starts += 1
        self.assertEqual((starts, rig.busy()), (4, {"w": "one"}))

    def test_full_disk(self):
        """A step that is rolled back starts no host, and its repeat starts one."""
        rig = self.rig
        self.start({"name": "w"}, desktop="private")
        rig.add("w", "one", at=int(1000 * (rig.clock.seconds() + 5)))
        rig.disk.is_full = True
        rig.pass_time(10)
        self.assertEqual(rig.hosts(), [])
        self.assertTrue(self.flushLoggedErrors(StorageError))
        rig.disk.is_full = False
        rig.pass_time(10)
        self.assertEqual(len(rig.hosts()), 1)

    def test_pictures_are_not_kept(self):
        """Pictures of the user's screen go when the worker stops."""
        rig = self.rig
        self.start({"name": "w", "tasks": ["one"]})
        rig.grant()
        folder = rig.engine.desktops.folder_of(1)
        folder.create()
        folder.keep_picture(b"picture")
        rig.claude().finish()
        rig.restart()
        self.assertTrue(os.path.exists(folder.picture))
        rig.call("project.stop")
        self.assertFalse(os.path.exists(folder.path))
