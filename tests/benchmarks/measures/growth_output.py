"""Every door on a task whose tool prints a great deal."""

from contextlib import contextmanager

from tests.benchmarks.doors import every_door, in_an_editor
from tests.benchmarks.growth import Feature, compare, flat, linear
from tests.benchmarks.harness import finish, on_standin

MEGABYTES = 20


def measure(repeats):
    yield from compare(f"{MEGABYTES} MB of tool output", scene, MEGABYTES * 10**6, repeats)


@contextmanager
def scene(size):
    # A failed call's output is logged, and that of any other is not.
    text = f"[bigline {size}] [sh yes failed | head -c {size}; false]"
    with on_standin() as fleet:
        fleet.start({"name": "a", "tasks": [text]})
        finish(fleet)
        with (
            every_door(fleet) as (screen, tool, device, websocket),
            in_an_editor(fleet) as (load, _),
        ):

            def open_task():
                screen.answer_to("t", "bigline")
                seconds = screen.answer_to("\r", "1 attempt")
                screen.answer_to("t", "bigline")
                screen.answer_to("t", "Worker Logs")
                return seconds

            yield [
                linear("`fleet task add --wait`", fleet.run, "task", "add", "a", text, "--wait"),
                flat("`fleet task show ID`", fleet.run, "task", "show", 1),
                flat("`fleet logs`", fleet.run, "logs"),
                Feature("console, the task", open_task, 1),
                flat("MCP `task_get`", tool, "task_get", id=1),
                flat("HTTP, the task", device.get, "/api/tasks/1"),
                flat("WebSocket, the task", websocket, "task.show", task=1),
                flat("ACP, loading its thread", load, "a"),
            ]
