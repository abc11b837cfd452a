"""The queries that the page adds to the protocol."""

from fleet.store import history
from tests.daemon.fakes import RigTestCase


class RecentTasksTests(RigTestCase):
    def pages(self, **fields):
        pages, before = [], None
        while not pages or before:
            reply = self.rig.call("task.recent", before=before, **fields)
            pages.append([task["id"] for task in reply["tasks"]])
            before = reply["before"]
        return pages

    def test_pages(self):
        """Pages run from the newest task to the oldest, and a full last one says so."""
        self.rig.start({"name": "w", "tasks": list("abcd")})
        self.assertEqual(self.pages(limit=2), [[4, 3], [2, 1]])
        self.assertEqual(self.rig.call("task.recent")["counts"], {"running": 1, "queued": 3})

    def test_filters(self):
        """A search is for plain text in any case, and combines with a worker and a state."""
        self.rig.start(
            {"name": "w", "tasks": ["100% Sure", "100 sure", "is 100% sure"]},
            {"name": "other", "tasks": ["100% sure"]},
        )
        self.assertEqual(self.pages(search="% SURE"), [[4, 3, 1]])
        self.assertEqual(self.pages(search="% SURE", worker="w", state="queued"), [[3]])

    def test_stretches(self):
        """A rare match is reached a stretch at a time, and none is lost at a stretch's edge."""
        self.patch(history, "STRETCH", 3)
        self.rig.start({"name": "w", "tasks": ["x", "x", *"abcdef"]})
        self.assertEqual(self.pages(search="x"), [[], [], [2, 1]])
        self.assertEqual(self.pages(), [[8, 7, 6], [5, 4, 3], [2, 1]])


class TimelineTests(RigTestCase):
    def shown(self, **fields):
        reply = self.rig.call("timeline", **fields)
        return [(each["text"], each["outcome"]) for each in reply["attempts"]], reply["cut"]

    def test_window(self):
        """Ended attempts are kept to the time and the limit; an open one is always there."""
        self.rig.start({"name": "slow", "tasks": ["long"]}, {"name": "w", "tasks": ["a", "b", "c"]})
        self.rig.claude().finish()
        self.rig.pass_time(100)
        middle = self.rig.call("timeline")["now"]
        for _ in range(2):
            self.rig.claude().finish()
            self.rig.settle()
        done = [("b", "done"), ("c", "done")]
        self.assertEqual(self.shown(since=middle), ([("long", None), *done], False))
        self.assertEqual(self.shown(limit=1), ([("long", None), done[1]], True))
