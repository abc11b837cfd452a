"""Adding many tasks at once, and reading them a page at a time."""

from tests.daemon.fakes import RigTestCase


class ListTests(RigTestCase):
    def setUp(self):
        super().setUp()
        self.rig.start({"name": "w"})

    def ids(self, **fields):
        return [task["id"] for task in self.rig.call("task.list", **fields)]

    def test_long_list(self):
        """Each text of a long list is stored whole, under the id in its place in the reply."""
        texts = [f"'{number}\0 é" for number in range(1200)]
        tasks = [{"text": text, "priority": 3} for text in texts]
        ids = self.rig.call("task.add", worker="w", tasks=tasks)["ids"]
        self.assertEqual(
            [(t["id"], t["text"], t["priority"]) for t in self.rig.call("task.list", limit=2000)],
            [(id, text, 3) for id, text in zip(ids, texts, strict=True)],
        )

    def test_filters(self):
        """`before` goes back from an id; `name` and `state` choose among all tasks."""
        for name in "abcde":
            self.rig.add("w", "Work", name=name)
        self.rig.claude().fail(400)
        self.assertEqual(self.ids(before=5, limit=2), [4, 3])
        self.assertEqual(self.ids(before=5, since=1), [4, 3, 2])
        self.assertEqual(self.ids(name="c"), [3])
        self.assertEqual(self.ids(state="failed"), [1])
        self.assertEqual(self.ids(state="failed", since=1), [])
