"""A task's way from its worktree to the base, in a large repository."""

import subprocess
from contextlib import contextmanager
from itertools import count

from tests.benchmarks.doors import every_door
from tests.benchmarks.growth import compare, flat, linear
from tests.benchmarks.harness import finish, on_standin
from tests.support.repository import Repository

FILES = 50_000


def measure(repeats):
    yield from compare(f"{FILES:,} files", scene, FILES, repeats)


@contextmanager
def scene(size):
    with on_standin() as fleet:
        fill(fleet, size)
        fleet.start({"name": "a", "worktree": True, "merge": "review", "check": "test -d source"})
        numbers, unmerged = count(), []

        def work():
            text = f"[sh echo new > made-{next(numbers)}]"
            unmerged.append(fleet.json("task", "add", "a", text, "--wait")["id"])

        def merge():
            fleet.run("merge", unmerged.pop())
            finish(fleet)

        # This one stays in review.
        work()
        kept = unmerged.pop()
        with every_door(fleet) as doors:
            yield [
                linear("a task, to its review", work),
                linear("`fleet worktree list`", fleet.run, "worktree", "list"),
                linear("`fleet merge`", merge),
                flat("`fleet diff`", fleet.run, "diff", kept),
                flat("HTTP, the diff", doors.device.get, f"/api/tasks/{kept}/diff"),
                flat("WebSocket, the inbox", doors.websocket, "inbox.list"),
                flat("MCP `task_get`", doors.tool, "task_get", id=kept),
            ]


def fill(fleet, size):
    """With `git fast-import`, which packs the files in a fraction of the time of a commit."""
    repository = Repository(fleet.project, fleet.environment)
    repository.create({"README": "A large repository\n"})
    script = ["commit refs/heads/large", "committer Test <test@example.com> 0 +0000", "data 0"]
    script.append("from refs/heads/main")
    for number in range(size):
        script += [
            f"M 644 inline source/{number // 100}/{number}",
            "data <<END",
            str(number),
            "END",
        ]
    options = {"cwd": fleet.project, "env": fleet.environment, "text": True, "check": True}
    subprocess.run(["git", "fast-import", "--quiet"], input="\n".join([*script, ""]), **options)
    repository.git("merge", "--quiet", "--ff-only", "large")
