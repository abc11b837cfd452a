"""The daemon's memory as a million lines of claude's output pass through it."""

import psutil

from tests.benchmarks.harness import finish, megabytes, on_standin, show, start_workers, under

LINES, WORKERS, STEPS = 1_000_000, 4, 10
FLAT_MEGABYTES = 2
# A call and its result are a line each.
_CALLS_A_TASK = LINES // 2 // WORKERS // STEPS


def measure(repeats):
    with on_standin() as fleet:
        names = start_workers(fleet, WORKERS)
        daemon, sizes = psutil.Process(fleet.daemon_pid()), []
        # The first step fills the caches, and is not counted.
        for _ in range(1 + STEPS):
            for name in names:
                fleet.add(name, f"[burst {_CALLS_A_TASK}]")
            finish(fleet)
            sizes.append(megabytes(daemon))
        if (stored := fleet.call("status", brief=True)["seq"]) < LINES // 2:
            raise AssertionError(f"Only {stored} events were stored")
    title = f"Daemon memory gained over {LINES:,} stream events (one run)"
    beside = f"from {show(sizes[0], 'MB')}"
    yield under(title, max(sizes) - sizes[0], FLAT_MEGABYTES, "MB", beside)
