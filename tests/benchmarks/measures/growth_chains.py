"""Every door on tasks of which each comes after the one before."""

import json
from contextlib import contextmanager
from itertools import count

from tests.benchmarks.doors import every_door, open_task_list
from tests.benchmarks.growth import Feature, compare, flat, linear
from tests.benchmarks.harness import on_standin

TASKS = 5000
# So few of them are run, as each takes two turns of a process.
_SHARE_RUN = 0.1


def measure(repeats):
    yield from compare(f"A chain of {TASKS:,}", scene, TASKS, repeats)


@contextmanager
def scene(size):
    with on_standin() as fleet:
        fleet.start({"name": "held"}, {"name": "pool", "count": 2, "worktree": False})
        fleet.run("task", "add", "held", "[error 400]", "--name", "root", "--wait", status=1)
        numbers = count()

        def add(queue, length, first_after, *options):
            chain = next(numbers)
            names = [f"{chain}-{number}" for number in range(length)]
            lines = (
                json.dumps({"text": "Step", "name": name, "after": after})
                for name, after in zip(names, [first_after, *zip(names)], strict=False)
            )
            arguments = ("task", "add", queue, "--each", "-", "--jsonl", *options)
            return fleet.run(*arguments, input="\n".join(lines)).stdout

        *_, last = ids = [int(id) for id in add("pool", size, ["root"]).split()]
        run = int(size * _SHARE_RUN)
        with every_door(fleet) as (screen, tool, device, websocket):
            yield [
                linear("`fleet task add --each`", add, "pool", size, ["root"]),
                linear(
                    "`fleet wait` on its end, behind a failure", fleet.run, "wait", last, status=1
                ),
                linear(
                    "`fleet task edit --after`", fleet.run, "task", "edit", last, "--after", ids[-2]
                ),
                linear("running one a tenth as long", add, "pool", run, [], "--wait"),
                flat("`fleet task show` on its end", fleet.run, "task", "show", last),
                Feature("console, the task list", lambda: open_task_list(screen), 1),
                flat("HTTP, its end", device.get, f"/api/tasks/{last}"),
                flat("WebSocket, the newest tasks", websocket, "task.recent"),
                flat(
                    "MCP `task_add` at its end",
                    tool,
                    "task_add",
                    to="pool",
                    text="On",
                    after=[last],
                ),
            ]
