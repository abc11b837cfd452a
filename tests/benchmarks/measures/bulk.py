"""`fleet task add --each` with a long file, and how long `status` has to wait meanwhile."""

import time
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from tests.benchmarks.harness import fewer, interleaved, on_standin, timed, under

LINES = 100_000


class Timing(NamedTuple):
    total: float
    slowest_status: float


def measure(repeats):
    total, slowest_status = interleaved({"add": trial}, fewer(repeats))["add"]
    yield under(f"`fleet task add --each`, {LINES:,} lines", total, 5, "s")
    yield under("The slowest `status` request meanwhile", 1000 * slowest_status, 50, "ms")


def trial():
    with on_standin() as fleet, ThreadPoolExecutor() as threads:
        fleet.start({"name": "a", "tasks": ["[hang]"]})
        fleet.until_worker("a", status="running")
        backlog = fleet.root / "backlog.txt"
        backlog.write_text("".join(f"Fix issue {number}\n" for number in range(LINES)))
        adding = threads.submit(timed, fleet.run, "task", "add", "a", "--each", backlog)
        waits = []
        while not adding.done():
            waits.append(timed(fleet.call, "status", brief=True))
            time.sleep(0.05)
        timing = Timing(adding.result(), max(waits))
        if (queued := fleet.worker("a")["totalTasks"] - 1) != LINES:
            raise AssertionError(f"{queued} of {LINES} tasks were queued")
        return timing
