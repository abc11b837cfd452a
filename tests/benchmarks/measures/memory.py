"""The daemon's memory as more than a million events are stored, and the oldest dropped."""

import psutil

from tests.benchmarks.harness import finish, megabytes, on_standin, show, start_workers, under

EVENTS, TASKS, WORKERS, STEPS = 1_200_000, 2400, 4, 10
FLAT_MEGABYTES = 2


def measure(repeats):
    with on_standin() as fleet:
        names = start_workers(fleet, WORKERS)
        daemon, sizes = psutil.Process(fleet.daemon_pid()), []
        # The first step fills the caches, and is not counted.
        for _ in range(1 + STEPS):
            for name in names:
                tasks = [{"text": f"[burst {EVENTS // TASKS}]"}] * (TASKS // WORKERS // STEPS)
                fleet.call("task.add", worker=name, tasks=tasks)
            finish(fleet)
            sizes.append(megabytes(daemon))
        if (stored := fleet.call("status", brief=True)["seq"]) < EVENTS:
            raise AssertionError(f"Only {stored} events were stored")
    title = f"Daemon memory gained over {EVENTS:,} events of {TASKS:,} tasks (one run)"
    beside = f"from {show(sizes[0], 'MB')}"
    yield under(title, max(sizes) - sizes[0], FLAT_MEGABYTES, "MB", beside)
