"""What is cut off, restarted or lost, on fake clocks."""

from random import Random

from fleet.core.errors import FleetError
from tests.cluster.rigs import LEASE, RigsTestCase


class FailureTests(RigsTestCase):
    def test_short_cut(self):
        """A node works on, keeps its task and reports later."""
        self.pair()
        id = self.add("build")
        self.rigs.cut_off.add("a")
        self.claude().finish()
        self.rigs.pass_time(LEASE - 2)
        self.assertEqual(self.hub.worker("a/p-1")["note"], "a does not answer")
        self.rigs.cut_off.clear()
        self.assertEqual((self.task(id)["state"], self.task(id)["attempts"]), ("done", 1))

    def test_long_cut(self):
        """Another node gets the task. The late result is set aside, and its cost still counts."""
        self.pair()
        id = self.add("build")
        other = self.rigs.join("b", {"name": "p", "count": 1})
        self.rigs.cut_off.add("a")
        self.claude().finish("late", cost=1)
        self.rigs.pass_time(LEASE + 2)
        self.rigs.cut_off.clear()
        self.assertEqual(self.task(id)["state"], "running")
        self.claude(other).finish("in time", cost=2)
        self.rigs.pass_time(3)
        task = self.task(id)
        self.assertEqual((task["result"], task["costUsd"]), ("in time", 3))
        self.assertEqual([one["outcome"] for one in task["attemptLog"]], ["lost", "done"])
        (entry,) = self.inbox()
        self.assertRegex(entry["summary"], "set aside. It said: late")

    def test_lost_node_is_stopped(self):
        """When it returns, it stops work that is no longer its own."""
        self.pair()
        self.add("build")
        self.rigs.join("b", {"name": "p", "count": 1})
        self.rigs.cut_off.add("a")
        self.rigs.pass_time(LEASE + 2)
        self.assertEqual(len(self.node.busy()), 1)
        self.rigs.cut_off.clear()
        self.rigs.settle()
        self.assertEqual(self.node.busy(), {})

    def test_hub_cut_off(self):
        """A hub that was away, or whose NATS was, gives up on no node."""
        self.pair()
        id = self.add("build")
        self.rigs.cut_off.update(["hub", "a"])
        self.rigs.pass_time(3 * LEASE)
        self.rigs.cut_off.remove("hub")
        self.rigs.pass_time(LEASE - 2)
        self.assertEqual([one["outcome"] for one in self.task(id)["attemptLog"]], [None])

    def test_cancel_on_a_silent_node(self):
        """The user need not wait for the lease."""
        self.pair()
        id = self.add("build")
        self.rigs.cut_off.add("a")
        self.rigs.pass_time(5)
        self.assertEqual(self.command("task.cancel", task=id)["state"], "cancelled")

    def test_other_version(self):
        """A node of another version is named, and given nothing."""
        self.pair()
        self.rigs.versions["a"] = "0.0.1"
        self.rigs.pass_time(5)
        self.assertIn("runs Fleet 0.0.1", self.hub.call("node.list")[1]["state"])
        self.assertEqual(self.task(self.add("build"))["state"], "queued")

    def test_upgrade_of_one_side(self):
        """A node that the hub can no longer understand loses its task, and the inbox says why."""
        self.pair()
        id = self.add("build")
        self.rigs.versions["a"] = "0.0.1"
        self.rigs.pass_time(LEASE + 2)
        self.assertEqual(self.task(id)["state"], "queued")
        self.assertIn("runs Fleet 0.0.1", self.inbox()[0]["summary"])

    def test_removal(self):
        """A node at work is not removed. One that was removed says so."""
        self.pair()
        self.add("build")
        self.assertRaises(FleetError, self.hub.call, "node.remove", node="a")
        self.claude().finish()
        self.rigs.pass_time(3)
        self.command("node.remove", node="a")
        self.rigs.pass_time(3)
        self.assertEqual(list(self.hub.call("status")["workers"]), ["p-1"])
        self.assertIn("has removed this node", self.node.call("node.list")[0]["state"])

    def test_removal_while_cut_off(self):
        """When it returns, it stops what it was doing."""
        self.pair()
        self.add("build")
        self.rigs.pass_time(3)
        self.rigs.cut_off.add("a")
        self.rigs.pass_time(5)
        self.command("node.remove", node="a")
        self.rigs.cut_off.clear()
        self.rigs.pass_time(3)
        self.assertEqual(self.node.busy(), {})

    def test_new_store(self):
        """A node that joins again without its records replaces its former self."""
        self.pair()
        id = self.add("build")
        self.addCleanup(self.node.close)
        again = self.rigs.join("a", {"name": "p", "count": 1})
        self.claude(again).finish()
        self.assertEqual([one["outcome"] for one in self.task(id)["attemptLog"]], ["lost", "done"])

    def test_anything_in_between(self):
        """Whatever is lost, repeated, reordered or restarted, each task runs and counts once."""
        self.pair()
        self.rigs.join("b", {"name": "p", "count": 2})
        random, machines = Random(1), list(self.rigs.machines.values())

        def disturb(packets):
            kept = [one for one in packets for _ in range(random.choice((0, 1, 1, 1, 1, 2)))]
            return random.sample(kept, len(kept))

        self.rigs.disturb = disturb
        texts = [f"task {number}" for number in range(30)]
        for text in texts:
            self.add(text)
        for _ in range(1000):
            if set(self.hub.states()) == {"done"}:
                break
            machine = random.choice(machines)
            for claude in machine.claudes():
                if claude.turn:
                    claude.finish(cost=1)
            if random.random() < 0.1:
                machine.restart()
            machine.disk.is_full = random.random() < 0.1
            self.rigs.pass_time(1)
            machine.disk.is_full = False
        self.flushLoggedErrors(FleetError)
        finished = [text for machine in machines for text in machine.finished]
        self.assertEqual(sorted(finished), sorted(texts))
        self.assertEqual(
            {(t["state"], t["costUsd"]) for t in self.hub.call("task.list")}, {("done", 1)}
        )
