"""Tasks that take no time, through a worktree, a check and the merge queue."""

from itertools import count

from tests.benchmarks.harness import Row, fewer, finish, interleaved, on_standin, show, timed
from tests.support.repository import Repository

WORKERS, TASKS, FILES = 4, 12, 50


def measure(repeats):
    repeats = fewer(repeats)
    with on_standin() as fleet:
        repository, numbers = Repository(fleet.project, fleet.environment), count()
        repository.create({f"source/{number}": f"{number}\n" for number in range(FILES)})
        pool = {"name": "pool", "count": WORKERS, "merge": "auto", "check": "test -d source"}
        fleet.start(pool, maxRunning=WORKERS)

        def land():
            tasks = [{"text": f"[sh echo new > made-{next(numbers)}]"} for _ in range(TASKS)]
            fleet.call("task.add", worker="pool", tasks=tasks)
            finish(fleet)

        seconds = interleaved({"land": lambda: timed(land)}, repeats)["land"]
        if (landed := len(repository.git("ls-files", "made-*").split())) != TASKS * repeats:
            raise AssertionError(f"{landed} of {TASKS * repeats} tasks landed")
    beside = f"{WORKERS} workers, {FILES} files"
    yield Row(
        "Tasks landed: worktree, check, merge queue", show(TASKS / seconds, "a second"), beside
    )
