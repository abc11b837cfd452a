import re

from tests.console.fakes import ConsoleCase, reviewed, task


class QueueTests(ConsoleCase):
    def setUp(self):
        super().setUp()
        self.daemon.tasks = [task(id, f"job-{id}") for id in (1, 2, 3)]
        self.rig.press("right")

    def order(self):
        return re.findall(r"job-(\d)", self.rig.screen())

    def test_reorder(self):
        """Quick presses each go on from the task's new place, and stop at the end."""
        self.rig.press("J", "J", "J", "K")
        self.assertEqual(self.sent("task.reorder", "task", "before"), [(1, 3), (1, None), (1, 3)])
        self.assertEqual(self.order(), ["2", "1", "3"])

    def test_refused_reorder(self):
        """The list goes back to the daemon's order."""
        self.daemon.refusal = "No."
        self.rig.press("J")
        self.assertEqual(self.order(), ["1", "2", "3"])

    def test_edit_move_cancel(self):
        """An edit starts from the text, Tab completes a worker, and cancelling needs a `y`."""
        for keys in ["down", "e", "!", "enter"], ["M", "w", "tab", "enter"], ["x", "q"], ["x", "y"]:
            self.rig.press(*keys)
        self.assertEqual(self.sent("task.edit", "task", "text"), [(2, "job-2!")])
        self.assertEqual(self.sent("task.move", "task", "worker"), [(2, "web")])
        self.assertEqual(self.sent("task.cancel", "task"), [(2,)])

    def test_live(self):
        """The queue follows events while its view is open, and asks for nothing afterwards."""
        del self.daemon.tasks[0]
        self.daemon.emit("Moved", "web", "task.changed", task=1)
        self.assertEqual(self.order(), ["2", "3"])
        self.rig.press("esc")
        self.daemon.received.clear()
        self.daemon.emit("Queued", kind="task.queued")
        self.rig.settle()
        self.assertEqual(self.daemon.asked("task.queue"), [])


class TaskTests(ConsoleCase):
    def test_in_full(self):
        """A task's view has its result, attempts, cost, branch, check, place and diff."""
        attempt = {"worker": "api", "model": "opus", "payer": "login", "outcome": "crashed"}
        attempt |= {"costUsd": 0.25, "costComplete": False, "startedAt": 0, "finishedAt": 61_000}
        facts = {"result": "Mended.", "check": "make test", "checkPassed": False, "mergePlace": 2}
        facts |= {"checkOutput": "1 != 2", "attemptLog": [attempt | {"error": "Killed"}]}
        self.daemon.tasks = [reviewed(1, "Mend", attempts=1, costUsd=0.25, **facts)]
        self.daemon.patch = "diff --git a/x b/x\n@@ -1 +1 @@\n-old\n+new\n"
        self.rig.press("t")
        self.rig.press("enter")
        for text in (
            "1 attempt · $0.25",
            "Merge queue number 2",
            "fleet/1 → main",
            "1 file, +2 -1",
            "make test (failed)",
            "Mended.",
            "1 != 2",
            "crashed · api · opus · 00:01:01 · ≥$0.25 on login · Killed",
        ):
            self.assertIn(text, self.rig.screen())
        self.rig.press("end")
        self.assertEqual(self.rig.style_of("+new"), "added")


class ListTests(ConsoleCase):
    def setUp(self):
        super().setUp()
        self.daemon.tasks = [task(id, f"job-{id}.") for id in range(1, 501)]
        self.rig.press("t")

    def test_newest_first(self):
        """The list opens on one page, and reads the next as the user nears its end."""
        self.assertRegex(self.rig.screen(), r"the newest 200 tasks.*\n.*job-500")
        self.assertEqual(len(self.daemon.asked("task.list")), 1)
        self.rig.press("end")
        self.assertIn("job-301.", self.rig.screen())
        self.rig.settle()
        self.assertIn("the newest 400 tasks", self.rig.screen())

    def test_search(self):
        """A search goes back to the oldest task."""
        self.daemon.tasks[6]["state"] = "failed"
        self.rig.press("/", *"failed", "enter")
        for _ in range(4):
            self.rig.settle()
            screen = self.rig.screen()
        self.assertRegex(screen, r"─ 1 task /failed.*\n.*job-7\.")
        self.rig.press("r")
        self.assertEqual(self.sent("task.retry", "task"), [(7,)])

    def test_changes(self):
        """It rereads only the tasks that change, and only those that it has."""
        self.daemon.received.clear()
        for id in (7, 499):
            self.daemon.tasks[id - 1]["state"] = "failed"
            self.daemon.emit("Failed", kind="task.failed", task=id)
        self.rig.settle()
        self.assertRegex(self.rig.screen(), "499 failed")
        self.assertEqual(self.sent("task.list", "since", "limit"), [(498, 1)])

    def test_flood(self):
        """After thousands of new tasks it shows the newest, without reading them all."""
        self.daemon.tasks += [task(id, f"job-{id}.") for id in range(501, 3001)]
        for id in range(501, 3001):
            self.daemon.emit("Queued", kind="task.queued", task=id)
        self.rig.settle()
        self.assertIn("job-3000.", self.rig.screen())
        self.assertLess(len(self.daemon.asked("task.list")), 6)
