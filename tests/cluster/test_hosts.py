"""A hub and three nodes on hosts of their own, with real NATS, git and claude."""

from pathlib import Path

from twisted.trial.unittest import SynchronousTestCase

from fleet.demo.sandbox import DUMMY_KEY
from fleet.demo.script import Gate, Say
from tests.support.cluster import start_cluster
from tests.support.fleet import until
from tests.support.model import bash, write
from tests.support.nats import PASSWORD

COPY = "Copy the first file"
NODES = ("one", "two", "drei-é")


class HostTests(SynchronousTestCase):
    def test_backlog(self):
        """It lands at the hub, which also answers a node's request. No secret travels."""
        cluster = start_cluster(self, hosts=True, real_claude=True, lease=30)
        hub = cluster.hub
        cluster.make_repository({"README": "a project\n"})
        pool = {"name": "fixers", "count": 1, "permissions": "edits"}
        cluster.start_hub({**pool, "merge": "auto", "check": "test -s README"})
        hub.run("nodes", "drain", "hub")
        for name in NODES:
            model = cluster.join(name, pool).model
            for number in range(5):
                model.script(f"Write {number}", Gate("go"), write(f"f{number}", "x\n"), Say("Done"))
            # It needs the work of its prerequisite, which has landed only at the hub.
            model.script(
                COPY, bash("python3 -c 'import os; os.link(*\"f0 copy\".split())'"), Say("Ok")
            )
        cluster.nodes["one"].run("start", env=cluster.secret)
        ids = [hub.add("fixers", f"Write {number}") for number in range(5)]
        last = hub.add("fixers", COPY, after=ids[:1])
        for node in cluster.nodes.values():
            node.model.wait_until_held("go")
        rows = hub.json("nodes")
        self.assertEqual([(row["name"], row["busy"]) for row in rows[1:]], [(n, 1) for n in NODES])
        for node in cluster.nodes.values():
            node.model.open("go")
        entry = hub.until_entry("permission")
        self.assertEqual((entry["task"], entry["worker"].partition("/")[2]), (last, "fixers-1"))
        hub.run("inbox", "allow", entry["id"])
        hub.wait()

        self.assertEqual({task["landing"] for task in hub.tasks()}, {"landed"})
        files = cluster.repository.git("ls-tree", "--name-only", "main").split()
        self.assertEqual(files, ["README", "copy", "f0", "f1", "f2", "f3", "f4"])
        trailers = cluster.repository.git("log", "--format=%(trailers:key=Fleet-Task,valueonly)")
        self.assertEqual(sorted(map(int, trailers.split())), [*ids, last])
        self.assertEqual(hub.model.requests(), [])
        self.assertEqual(cluster.remote.branches(), ["main"])
        self.assertNotIn("task-", cluster.remote.git("for-each-ref"))
        for machine in cluster.machines:
            until(lambda machine=machine: not machine.call("worktree.list"), "no worktree")
            stored = b"".join(p.read_bytes() for p in Path(machine.home.path).glob("fleet.[dl]*"))
            self.assertNotIn(PASSWORD.encode(), stored)
            for process in machine.processes():
                self.assertNotIn(PASSWORD, str([process.environ(), process.cmdline()]))
        carried = b"".join(p.read_bytes() for p in (cluster.root / "nats").rglob("*.blk"))
        self.assertIn(b"project", carried)
        self.assertNotIn(DUMMY_KEY.encode(), carried)
