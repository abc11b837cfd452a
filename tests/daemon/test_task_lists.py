"""Adding many tasks at once, reordering them, and reading them a page at a time."""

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

    def test_crowded_place(self):
        """However often tasks are put in one place, the queue is in the order that was asked."""
        self.rig.call("pause")
        order = self.rig.call("task.add", worker="w", tasks=[{"text": "Work"}] * 200)["ids"]
        target = 5
        for turn in range(150):
            moved = order.pop()
            order.insert(order.index(target), moved)
            self.rig.call("task.reorder", task=moved, before=target)
            # First ever closer to one task, and then to the one ahead of it.
            target = moved if turn > 70 else target
        self.assertEqual([task["id"] for task in self.rig.call("task.queue", worker="w")], order)
