"""A branch's way to a node and back, with real NATS and git."""

from pathlib import Path

from twisted.trial.unittest import SynchronousTestCase

from tests.support.cluster import start_cluster
from tests.support.fleet import read_journal, until


class BranchTests(SynchronousTestCase):
    def setUp(self):
        self.cluster = start_cluster(self, lease=30)
        self.hub = self.cluster.hub
        self.cluster.make_repository({"README": "a project\n"})
        self.git = self.cluster.repository.git
        self.cluster.start_hub({"name": "project", "count": 1})
        self.hub.call("node.drain", node="hub")

    def test_review(self):
        """A bare `join` clones the project. Its work is read, revised and landed at the hub,
        where an edit made meanwhile is kept."""
        hub, node = self.hub, self.cluster.add_machine("bare")
        node.run("join", self.cluster.nats.url, "--name", "bare")
        self.assertTrue((node.project / "project/README").exists())
        id = hub.add("project", "[sh echo one > work]")
        hub.wait()
        self.assertIn("+one", hub.run("diff", id).stdout)

        gate = self.cluster.root / "gate"
        hub.run("task", "revise", id, f"[gate {gate}] [sh echo two >> work]")
        hub.until_worker("bare/project", status="running")
        Path(hub.task(id)["worktree"], "mine").write_text("my edit\n")
        gate.touch()
        hub.wait()
        self.assertEqual(len({entry["session"] for entry in read_journal(node)}), 1)
        aside = hub.until_entry("notification")["summary"].split()[-1].rstrip(".")
        self.assertEqual(self.git("show", f"{aside}:mine"), "my edit")
        hub.run("merge", id)
        self.assertEqual((hub.project / "work").read_text(), "one\ntwo\n")

    def test_unfinished_work_travels(self):
        """What a stopped node had written goes on with the task, here to the hub's own worker."""
        hub, gate = self.hub, self.cluster.root / "gate"
        node = self.cluster.join("a", {"name": "project", "count": 1})
        id = hub.add("project", f"[sh echo $FLEET_HOME >> work] [gate {gate}]")
        until(lambda: any(p.read_text() for p in node.project.rglob("work")), "its first step")
        node.run("stop")
        gate.touch()
        hub.run("nodes", "resume", "hub")
        hub.wait()
        work = self.git("show", f"{hub.task(id)['branch']}:work")
        self.assertEqual(work.split("\n"), [node.home.path, hub.home.path])

    def test_other_repository(self):
        """A node with another remote stops with the cause, and the task stays queued."""
        self.cluster.join("a", {"name": "project", "count": 1})
        self.git("clone", "--bare", ".", self.cluster.root / "elsewhere.git")
        self.git("remote", "set-url", "origin", self.cluster.root / "elsewhere.git")
        id = self.hub.add("project", "anything")
        self.assertIn("the same git remote", self.hub.until_entry("failure")["summary"])
        self.assertEqual(self.hub.task(id)["state"], "queued")

    def test_cancel_while_the_remote_is_down(self):
        """The node does not wait for it, and says where it keeps the work."""
        node = self.cluster.join("a", {"name": "project", "count": 1, "worktree": True})
        id = self.hub.add("project", "[sh echo one > work] [hang]")
        until(lambda: list(node.project.rglob("work")), "its first step")
        self.cluster.remote.path.rename(self.cluster.root / "away.git")
        self.assertEqual(self.hub.call("task.cancel", task=id)["state"], "cancelled")
        (kept,) = node.call("worktree.list")
        self.assertIn(kept["path"], self.hub.until_entry("notification")["summary"])

    def test_refused_push(self):
        """The task fails, not the worker, and a retry still has what the user asked for."""
        hub, node = self.hub, self.cluster.join("a", {"name": "project", "count": 1})
        id = hub.add("project", "[sh echo one > work]")
        hub.wait()
        hook = self.cluster.remote.path / "hooks/pre-receive"
        hook.write_text("#!/bin/sh\nif grep -q task-; then echo too large; exit 1; fi\n")
        hook.chmod(0o755)
        hub.run("task", "revise", id, "[sh echo two > more]")
        self.assertRegex(hub.until_entry("failure")["summary"], "(?s)remote refused.*too large")
        hook.unlink()
        hub.run("task", "retry", id)
        hub.wait()
        self.assertEqual(self.git("show", f"{hub.task(id)['branch']}:more"), "two")
        self.assertTrue(node.call("worktree.list"))
