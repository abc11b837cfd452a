"""A pool on tasks of very uneven length, beside an ideal pool and beside fixed queues."""

import heapq
from random import Random
from statistics import median

from tests.benchmarks.harness import (
    at_most_times,
    fewer,
    finish,
    on_standin,
    timed,
    times_faster,
)

WORKERS, TASKS, SEED = 4, 24, 1
WORK_SECONDS = 12
# A log-normal spread in which a task in twenty is over ten times the median.
_SIGMA = 1.5


def measure(repeats):
    lengths = uneven_lengths()
    names = [f"w{index}" for index in range(WORKERS)]
    # Each queue has as many tasks as the next, and the first has the longest.
    by_length, share = sorted(lengths, reverse=True), TASKS // WORKERS
    fixed = {name: by_length[i * share : (i + 1) * share] for i, name in enumerate(names)}
    with on_standin() as fleet:
        pool = {"name": "pool", "count": WORKERS}
        fleet.start(pool, *({"name": name} for name in names), maxRunning=2 * WORKERS)
        play(fleet, {"pool": [0.2] * WORKERS, **{name: [0] for name in names}})
        pooled = median(timed(play, fleet, {"pool": lengths}) for _ in range(fewer(repeats)))
        # This is all sleep, so once is enough.
        dealt = timed(play, fleet, fixed)
    title = f"{TASKS} uneven tasks on a pool of {WORKERS}"
    yield at_most_times(title, pooled, list_schedule(lengths), "list scheduling", 1.1)
    yield times_faster(title, pooled, dealt, "one run of the worst fixed queues", 2)


def uneven_lengths():
    random = Random(SEED)
    weights = [random.lognormvariate(0, _SIGMA) for _ in range(TASKS)]
    return [round(WORK_SECONDS * weight / sum(weights), 3) for weight in weights]


def list_schedule(lengths):
    """When the last task ends, if each in turn starts the instant that a worker is free."""
    free_at = [0.0] * WORKERS
    for length in lengths:
        heapq.heapreplace(free_at, free_at[0] + length)
    return max(free_at)


def play(fleet, queues):
    for queue, lengths in queues.items():
        tasks = [{"text": f"[sleep {length}]"} for length in lengths]
        fleet.call("task.add", worker=queue, tasks=tasks)
    finish(fleet)
