"""Every door on a fleet with a long past."""

from contextlib import contextmanager

from tests.benchmarks.doors import every_door, in_an_editor, open_task_list
from tests.benchmarks.growth import Feature, compare, flat, linear
from tests.benchmarks.harness import on_standin
from tests.benchmarks.history import between_daemons, fill_log, finish_queued_tasks, queue_tasks

TASKS, EVENTS_A_TASK = 100_000, 10


def measure(repeats):
    yield from compare(f"{TASKS:,} tasks done", scene, TASKS, repeats)


@contextmanager
def scene(size):
    with on_standin() as fleet:
        fleet.start({"name": "a"}, {"name": "b"})
        fleet.call("pause")
        queue_tasks(fleet, "a", size)
        with between_daemons(fleet) as store:
            finish_queued_tasks(store)
            fill_log(store, "a", EVENTS_A_TASK * size)
        (one_line := fleet.root / "one.jsonl").write_text('{"text": "More", "after": ["first"]}')
        fleet.add("b", "First", name="first")
        late = size // 2 - 1
        with (
            every_door(fleet) as (screen, tool, device, websocket),
            in_an_editor(fleet) as (load, list_threads),
        ):
            commands = [
                ("status", "--json"),
                ("logs",),
                ("logs", "b"),
                ("cost",),
                ("task", "show", late),
                ("task", "list", "--state", "failed"),
                ("wait", late),
            ]
            yield [
                linear("`fleet task list`", fleet.run, "task", "list"),
                *(flat(shown(words), fleet.run, *words) for words in commands),
                flat("`--each` after a name", fleet.run, "task", "add", "b", "--each", one_line),
                Feature("console, the task list", lambda: open_task_list(screen), 1),
                flat("MCP `task_list`", tool, "task_list"),
                flat("MCP `task_get`", tool, "task_get", id=late),
                flat("MCP `task_add`", tool, "task_add", to="b", text="More", after=[late]),
                flat("HTTP, a page of tasks", device.get, f"/api/tasks?since={late}&limit=100"),
                flat("HTTP, the status", device.get, "/api/status"),
                flat("WebSocket, the newest tasks", websocket, "task.recent"),
                flat("WebSocket, a page of events", websocket, "events.list", since=late),
                flat("WebSocket, the timeline", websocket, "timeline"),
                flat("ACP, the list of threads", list_threads),
                flat("ACP, loading a worker's thread", load, "a"),
            ]


def shown(words):
    return f"`fleet {' '.join(word if isinstance(word, str) else 'ID' for word in words)}`"
