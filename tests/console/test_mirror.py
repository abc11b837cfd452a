import re

from twisted.trial.unittest import SynchronousTestCase

from fleet.console.mirror import LOG_EVENTS
from tests.console.fakes import Rig


class MirrorTests(SynchronousTestCase):
    def setUp(self):
        self.rig = Rig()
        self.daemon = self.rig.daemon
        self.daemon.received.clear()

    def log(self):
        self.rig.settle()
        return [event["summary"] for event in self.rig.mirror.events]

    def test_no_polling(self):
        """Neither time nor a worker's chatter causes a request."""
        for kind in "text", "tool", "tool.error":
            self.daemon.emit("chatter", kind=kind)
        self.rig.clock.advance(3600)
        self.rig.settle()
        self.assertEqual(self.daemon.received, [])

    def test_burst(self):
        """A burst of changes costs two fetches, the last of which sees the final state."""
        for number in range(500):
            self.daemon.workers["api"]["totalTasks"] = number
            self.daemon.emit("Queued", kind="task.queued")
            self.daemon.serve()
        self.rig.settle()
        self.assertEqual([request["brief"] for request in self.daemon.received], [True, True])
        self.assertEqual(self.rig.mirror.workers["api"]["totalTasks"], 499)

    def test_bounded_log(self):
        """Old events leave memory, and the filter fetches a quiet worker's again."""
        self.daemon.emit("early")
        for _ in range(LOG_EVENTS):
            self.daemon.emit("noise", "web")
        self.assertEqual(self.log(), ["noise"] * LOG_EVENTS)
        self.rig.console.press("f")
        self.daemon.emit("late")
        self.assertEqual(re.findall(r"\[api] (\w+)", self.rig.screen()), ["early", "late"])

    def test_reconnect(self):
        """The console says that the daemon is gone, then shows what it missed, once."""
        self.daemon.emit("before")
        self.daemon.stop()
        self.daemon.emit("during")
        self.assertRegex(self.rig.screen(), "(?s)api +UNKNOWN.*The daemon is gone")
        self.daemon.running = True
        self.assertNotIn("The daemon is gone", self.rig.screen())
        self.daemon.emit("after")
        self.assertEqual(self.log(), ["before", "during", "after"])

    def test_lost_during_fetch(self):
        """A fetch that the daemon never answers does not block later ones."""
        self.daemon.emit("Queued", kind="task.queued")
        self.daemon.stop()
        self.daemon.running = True
        self.rig.settle()
        self.daemon.workers["api"]["note"] = "changed"
        self.daemon.emit("Changed", kind="worker.state")
        self.assertIn("changed", self.rig.screen())

    def test_new_store(self):
        """A daemon whose events start again from 1 is followed from its start."""
        self.daemon.emit("old")
        self.daemon.emit("old")
        self.daemon.stop()
        self.daemon.events.clear()
        self.daemon.emit("new")
        self.daemon.running = True
        self.assertEqual(self.log(), ["new"])
