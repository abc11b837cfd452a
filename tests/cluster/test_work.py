"""A node's worker behaves at the hub as a local one does."""

from fleet.core.errors import FleetError
from tests.cluster.rigs import RigsTestCase


class WorkTests(RigsTestCase):
    def test_result(self):
        """The hub has the result, the log and the cost, under the worker's full name."""
        self.pair()
        id = self.add("count")
        self.assertEqual(self.hub.worker("a/p-1")["status"], "running")
        self.claude().finish("three", cost=0.25)
        task = self.task(id)
        self.assertEqual(
            (task["state"], task["worker"], task["result"], task["costUsd"], task["attempts"]),
            ("done", "a/p-1", "three", 0.25, 1),
        )
        self.assertIn("three", [e["summary"] for e in task["transcript"] if e["kind"] == "text"])
        self.assertEqual(self.hub.call("cost")["billedUsd"], 0.25)

    def test_priorities_and_dependencies(self):
        """The hub's scheduler decides, and a task is told of its prerequisites."""
        self.pair()
        first = self.add("first")
        self.add("plain")
        self.add("dependent", after=[first], priority=5)
        self.claude().finish("the first answer")
        self.assertRegex(self.claude().prompt, r"(?s)^dependent.*the first answer")

    def test_long_text(self):
        """A task may be larger than a NATS message."""
        self.pair()
        text = "日本語\n" * 300_000
        self.add(text)
        self.assertEqual(self.claude().prompt, text)

    def test_permission(self):
        """A request waits in the hub's inbox, and the answer reaches claude."""
        self.pair()
        self.add("build")
        self.claude().ask()
        (entry,) = self.inbox()
        self.assertEqual((entry["kind"], entry["worker"]), ("permission", "a/p-1"))
        self.command("inbox.answer", request=entry["id"], action="deny", text="Not now")
        (answer,) = self.claude().answers
        self.assertEqual(answer["response"]["message"], "Not now")
        self.assertEqual((self.inbox(), self.node.inbox()), ([], []))

    def test_parking(self):
        """An unanswered request frees the worker, and its answer resumes the conversation."""
        self.pair(on_node={"parkSeconds": 5})
        id = self.add("build")
        session = self.claude().session
        self.claude().ask()
        self.rigs.pass_time(8)
        (entry,) = self.inbox()
        self.assertEqual((entry["parked"], self.task(id)["waitsFor"]), (True, "your answer"))
        self.command("inbox.answer", request=entry["id"], action="allow")
        self.assertEqual(self.claude().session, session)
        self.claude().ask()
        self.assertEqual(self.claude().answers[0]["response"]["behavior"], "allow")

    def test_message(self):
        """A message joins the turn; one that misses it makes another."""
        self.pair()
        id = self.add("build")
        self.command("send", worker="a/p-1", text="in time")
        self.assertEqual([text for _, text in self.claude().turn], ["build", "in time"])
        self.claude().finish()
        self.hub.call("send", worker="a/p-1", text="too late")
        self.node.settle()
        self.assertIn("too late", self.claude().prompt)
        self.assertNotIn("in time", self.claude().prompt)
        self.claude().finish()
        self.assertEqual(self.task(id)["state"], "done")

    def test_cancel(self):
        """Claude is stopped on the node, and the task can be retried."""
        self.pair()
        id = self.add("build")
        self.command("task.cancel", task=id)
        self.assertEqual((self.task(id)["state"], self.node.busy()), ("cancelled", {}))
        self.command("task.retry", task=id)
        self.assertIn("build", self.claude().prompt)

    def test_failure(self):
        """A failure is in the hub's inbox alone, and the worker goes on."""
        self.pair()
        id = self.add("build")
        self.add("next")
        self.claude().reply()
        self.claude().fail(400)
        self.assertEqual([(e["kind"], e["task"]) for e in self.inbox()], [("failure", id)])
        self.assertEqual((self.node.inbox(), self.claude().prompt), ([], "next"))
        self.assertRaises(FleetError, self.node.call, "task.retry", task=1)

    def test_failure_in_own_queue(self):
        """It holds the worker's queue at the hub, until the user decides."""
        self.pair()
        id = self.add("build", "a/p-1")
        self.add("next", "a/p-1")
        self.claude().reply()
        self.claude().fail(400)
        self.assertEqual(self.task(id)["state"], "failed")
        self.assertEqual(self.hub.worker("a/p-1")["status"], "error")
        self.command("task.skip", task=id)
        self.assertEqual(self.claude().prompt, "next")

    def test_crash(self):
        """The node resumes a crashed claude by itself, even while it is cut off."""
        self.pair()
        id = self.add("build")
        self.rigs.cut_off.add("a")
        self.claude().exit(1)
        self.rigs.pass_time(5)
        self.claude().finish()
        self.rigs.cut_off.clear()
        self.assertEqual((self.task(id)["state"], self.task(id)["attempts"]), ("done", 2))

    def test_rejected_key(self):
        """The worker stops at the hub, and its task stays in the pool."""
        self.pair()
        id = self.add("build")
        self.claude().fail(401)
        self.assertEqual(self.task(id)["state"], "queued")
        (entry,) = self.inbox()
        self.assertIn("Rejected", entry["summary"])
        self.command("inbox.answer", request=entry["id"], action="retry")
        self.assertIn("build", self.claude().prompt)

    def test_rate_limit(self):
        """A task does not wait out one node's long limit while another could run it."""
        self.pair()
        self.add("build")
        other = self.rigs.join("b", {"name": "p", "count": 1})
        self.claude().hit_plan_limit(3600)
        self.assertIn("build", self.claude(other).prompt)
        self.add("next")
        self.rigs.pass_time(30)
        self.assertEqual(self.node.busy(), {})
        self.assertIsNotNone(self.hub.worker("a/p-1")["resumesAt"])

    def test_daily_budget(self):
        """What nodes spend counts against the hub's budget, which is renewed at the hub."""
        self.pair(dailyBudgetUsd=1)
        self.add("dear")
        self.add("next")
        self.claude().finish(cost=1.5)
        (entry,) = self.inbox()
        self.assertEqual((entry["kind"], self.node.busy()), ("budget", {}))
        self.command("inbox.answer", request=entry["id"], action="continue")
        self.assertEqual(self.claude().prompt, "next")

    def test_task_budget_while_cut_off(self):
        """A node keeps to the hub's budget without the hub."""
        self.pair(at_hub={"taskBudgetUsd": 1})
        id = self.add("dear")
        self.rigs.cut_off.add("a")
        self.claude().check_in(cost=1.5)
        self.assertEqual(self.node.busy(), {})
        self.rigs.cut_off.clear()
        self.rigs.pass_time(3)
        self.assertEqual([(e["kind"], e["task"]) for e in self.inbox()], [("budget", id)])

    def test_slots(self):
        """A node is given no more tasks than it runs at once."""
        self.hub = self.rigs.start_hub({"name": "p", "count": 1})
        self.rigs.join("a", {"name": "p", "count": 3}, maxRunning=2)
        ids = [self.add(f"task {number}") for number in range(3)]
        self.assertEqual([self.task(id)["state"] for id in ids], ["running", "running", "queued"])

    def test_drain(self):
        """A drained node finishes its task and takes no other, until it is resumed."""
        self.pair()
        first, second = self.add("first"), self.add("second")
        self.command("node.drain", node="a")
        self.claude().finish()
        self.assertEqual(
            (self.task(first)["state"], self.task(second)["state"]), ("done", "queued")
        )
        self.command("node.drain", node="a", draining=False)
        self.assertEqual(self.claude().prompt, "second")

    def test_stop_at_the_hub(self):
        """It stops the nodes' claudes too, and a start resumes them."""
        self.pair()
        id = self.add("build")
        session = self.claude().session
        self.assertIsNone(self.command("project.stop"))
        self.assertEqual((self.task(id)["state"], self.node.busy()), ("queued", {}))
        started = self.command("project.start", shell=self.hub.shell)
        self.assertEqual([worker["name"] for worker in started["workers"]], ["p-1"])
        self.assertEqual(self.claude().session, session)

    def test_stop_on_a_node(self):
        """Its task goes back at once, and on in a new conversation elsewhere."""
        self.pair()
        self.add("build")
        session = self.claude().session
        self.claude().reply()
        other = self.rigs.join("b", {"name": "p", "count": 1})
        self.node.call("project.stop")
        self.assertRegex(self.claude(other).prompt, r"(?s)was interrupted.*build")
        self.assertNotEqual(self.claude(other).session, session)
        self.assertNotIn("a/p-1", self.hub.call("status")["workers"])

    def test_configured_tasks(self):
        """A node does not queue the tasks of a config, which may be the hub's own."""
        self.pair(on_node={"tasks": ["once"]})
        self.node.call("project.start", shell=self.node.shell)
        self.assertEqual(self.node.states(), [])

    def test_unknown_pool(self):
        """A worker whose pool the hub lacks has a queue of its own."""
        self.hub = self.rigs.start_hub({"name": "w"})
        node = self.rigs.join("a", {"name": "w"})
        self.add("there", "a/w")
        self.assertEqual(node.busy(), {"w": "there"})
        self.assertIsNone(self.hub.worker("a/w")["pool"])

    def test_hub_started_again(self):
        """Tasks that are away still hear from it."""
        self.pair()
        id = self.add("build")
        self.rigs.enter(self.hub, "hub")
        self.command("task.cancel", task=id)
        self.assertEqual(self.task(id)["state"], "cancelled")

    def test_budget_of_the_node(self):
        """The daily budget in a node's own config is renewed from the hub's inbox."""
        self.hub = self.rigs.start_hub({"name": "p", "count": 1})
        self.node = self.rigs.join("a", {"name": "p", "count": 1}, dailyBudgetUsd=1)
        self.add("dear")
        self.add("next")
        self.claude().finish(cost=1.5)
        (entry,) = self.inbox()
        self.assertIn("On a: ", entry["summary"])
        self.command("inbox.answer", request=entry["id"], action="continue")
        self.assertEqual((self.claude().prompt, self.inbox(), self.node.inbox()), ("next", [], []))

    def test_joining_a_paused_pool(self):
        """A node's workers begin as the user has left the pool."""
        self.hub = self.rigs.start_hub({"name": "p", "count": 1})
        self.hub.call("pause")
        self.node = self.rigs.join("a", {"name": "p", "count": 1})
        self.assertEqual(self.task(self.add("build"))["state"], "queued")
        self.command("resume")
        self.assertEqual(self.claude().prompt, "build")

    def test_interrupted_task_of_a_node_that_stops(self):
        """It goes back to its pool, since nobody could resume that worker."""
        self.pair()
        self.add("build")
        other = self.rigs.join("b", {"name": "p", "count": 1})
        self.command("interrupt", worker="a/p-1")
        self.assertEqual(other.busy(), {})
        self.node.call("project.stop")
        self.assertIn("build", self.claude(other).prompt)

    def test_leaving(self):
        """Neither side leaves while a task is away."""
        self.pair()
        self.add("build")
        for machine in (self.hub, self.node):
            self.assertRaises(FleetError, machine.call, "cluster.leave")
        self.claude().finish()
        self.rigs.settle()
        self.hub.call("cluster.leave")
        self.add("at home")
        self.assertEqual(self.hub.busy(), {"p-1": "at home"})
