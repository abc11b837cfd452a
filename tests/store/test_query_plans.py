"""No command's work grows with a queue or with history."""

from twisted.trial.unittest import SynchronousTestCase

from tests.daemon.fakes import Rig

COMMANDS = {
    "status": {},
    "inbox.list": {},
    "task.list": {"state": "running"},
    "task.list everywhere": {"state": "running", "cwd": None},
    "task.list failed": {"state": "failed"},
    "task.list named": {"name": "none", "cwd": None},
    "task.list newest": {"before": 10**9, "limit": 10, "cwd": None},
    "task.queue": {"worker": "p", "limit": 10},
    "task.show": {"task": 1},
    "events.list": {"worker": "p-1", "limit": 10},
    "task.add": {"worker": "p", "tasks": [{"text": "more", "name": "more", "after": [1]}]},
    "wait": {},
}


class GrowthTests(SynchronousTestCase):
    def steps(self, size):
        """SQLite's count of its own steps, for each command and for one task's end."""
        rig = Rig()
        self.addCleanup(rig.close)
        rig.start({"name": "p", "count": 1, "tasks": ["first", *["done"] * size]})
        for _ in range(size):
            rig.claude("p-1").finish()
        blocked = [{"text": "blocked", "priority": 1, "at": 10**13}] * size
        rig.call("task.add", worker="p", tasks=[*blocked, *[{"text": "queued"}] * size])
        counted = []
        rig.disk.connection.set_progress_handler(lambda: counted.append(1), 10)
        steps = {}
        for command, fields in COMMANDS.items():
            rig.call(command.split()[0], **fields)
            steps[command] = len(counted)
            counted.clear()
        rig.claude("p-1").finish()
        rig.settle()
        return {**steps, "the next task": len(counted)}

    def test_growth(self):
        """With five times the tasks, the store does no more for any of them."""
        small, large = self.steps(110), self.steps(550)
        self.assertEqual({name: n for name, n in large.items() if n > 1.2 * small[name] + 10}, {})
