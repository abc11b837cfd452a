"""The console beside 100 busy workers, timed at the bytes that it writes to its terminal."""

import time
from statistics import median

from tests.benchmarks.doors import attached
from tests.benchmarks.harness import on_standin, start_workers, under
from tests.support.fleet import until

BUSY_WORKERS = 100
TARGET_MS = 50


def measure(repeats):
    with on_standin() as fleet:
        asker, *others = start_workers(fleet, BUSY_WORKERS + 1)
        for index, name in enumerate(others):
            fleet.add(name, f"[sleep {index / BUSY_WORKERS}]" + "[tools 1] [sleep 1] " * 600)
        until(lambda: all_run(fleet, others))
        with attached(fleet) as screen:
            screen.time_of("Worker Logs", 0)
            requests = [request_delay(fleet, screen, asker) for _ in range(4 * repeats)]
            # `?` replaces the whole view.
            views = ("Everywhere", "Worker Logs") * 4 * repeats
            keys = [screen.answer_to("?", text) for text in views]
    for what, delays in ("permission request to screen", requests), ("key to redraw", keys):
        title = f"Console, {what}, {BUSY_WORKERS} busy workers"
        beside = f"slowest of {len(delays)}: {1000 * max(delays):.0f} ms"
        yield under(title, 1000 * median(delays), TARGET_MS, "ms", beside)


def all_run(fleet, names):
    workers = fleet.call("status", brief=True)["workers"]
    return all(workers[name]["status"] == "running" for name in names)


def request_delay(fleet, screen, worker):
    """From the last thing that the stand-in does before it asks."""
    stamp, began = fleet.root / "stamp", time.time()
    fleet.add(worker, f"[sleep 0.3] [sh touch {stamp}] [ask]")
    shown = screen.time_of("1 waiting", began)
    fleet.call("inbox.answer", request=fleet.until_entry("permission")["id"], action="deny")
    screen.time_of("0 waiting", shown)
    return shown - stamp.stat().st_mtime
