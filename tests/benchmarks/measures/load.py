"""Many busy stand-ins, which are kept off one core where the system allows."""

import os
import time
from collections import defaultdict
from pathlib import Path
from statistics import median, quantiles
from typing import NamedTuple

import psutil

from tests.benchmarks.harness import (
    Row,
    cpu_seconds,
    finish,
    interleaved,
    megabytes,
    on_standin,
    show,
    start_workers,
    timed,
    under,
)

WORKERS = 500
TARGET_RATE = 20_000
WINDOW_SECONDS = 4
# With time to spare, the workers would write 25,000 lines a second between them.
# They write ten at once, or they and their keepers would need more than their one core.
_BURST, _BURST_SECONDS = "[burst 5][sleep 0.2]", 0.2
# A call and its result are a line each, and only the call is stored as an event.
_LINES_PER_EVENT = 2


class Window(NamedTuple):
    lines_per_second: float
    cores: float
    written_per_second: float
    writers_cores: float


def measure(repeats):
    with on_standin() as fleet:
        start_workers(fleet, 1, tasks=["Warm up"])
        finish(fleet)
        daemon = psutil.Process(fleet.daemon_pid())
        with_one = megabytes(daemon)
        names = start_workers(fleet, WORKERS, tasks=["Warm up"])
        finish(fleet)
        writers = [process for process in fleet.processes() if process != daemon]
        spare_a_core(writers)
        # Enough to last until the last window has closed.
        bursts = int((60 + repeats * WINDOW_SECONDS) / _BURST_SECONDS)
        start_workers(fleet, WORKERS, tasks=[_BURST * bursts])
        latencies = defaultdict(list)
        trials = {"window": lambda: watch(fleet, daemon, writers, names[0], latencies)}
        rate, cores, written, writers_cores = interleaved(trials, repeats)["window"]
        per_worker = (megabytes(daemon) - with_one) / (WORKERS - 1)
        whole = [timed(fleet.call, "status") for _ in range(4 * repeats)]
        workers = fleet.call("status", brief=True)["workers"].values()
        if any(worker["status"] != "running" for worker in workers):
            raise AssertionError("Not every worker was busy throughout")
    title = f"{WORKERS} busy workers"
    yield Row(
        f"{title}: stream events taken in",
        show(rate, "/s"),
        f"on {cores:.2f} of a core, of {show(written, '/s')} written on {writers_cores:.2f}",
        f"{TARGET_RATE:,} /s",
        rate >= TARGET_RATE,
    )
    for command, samples in latencies.items():
        cuts = [1000 * cut for cut in quantiles(samples, n=100, method="inclusive")]
        beside = f"median {show(cuts[49], 'ms')} of {len(samples)}"
        yield under(f"{title}: `{command}`, 99th percentile", cuts[98], 50, "ms", beside)
    beside = f"slowest of {len(whole)}: {show(1000 * max(whole), 'ms')}"
    yield under(f"{title}: `status` with its task lists", 1000 * median(whole), 50, "ms", beside)
    yield under("Daemon memory for each further busy worker", per_worker, 0.2, "MB")


def spare_a_core(writers):
    """Otherwise the daemon is one among a thousand, and the figures are the scheduler's."""
    if hasattr(os, "sched_setaffinity") and (others := sorted(os.sched_getaffinity(0))[1:]):
        for process in writers:
            for thread in process.threads():
                os.sched_setaffinity(thread.id, others)


def watch(fleet, daemon, writers, worker, latencies):
    requests = {
        "task.add": lambda: fleet.add(worker, "One more"),
        "inbox.list": lambda: fleet.call("inbox.list"),
        "status": lambda: fleet.call("status", brief=True),
    }
    writers_began, writers_used = time.perf_counter(), sum(map(cpu_seconds, writers))
    written = lines_written(fleet)
    first, added = newest_event(fleet), 0
    began, used = time.perf_counter(), cpu_seconds(daemon)
    while time.perf_counter() < began + WINDOW_SECONDS:
        for command, request in requests.items():
            latencies[command].append(timed(request))
            time.sleep(0.02)
        added += 1
    lines = _LINES_PER_EVENT * (newest_event(fleet) - first - added)
    seconds = time.perf_counter() - began
    cores = (cpu_seconds(daemon) - used) / seconds
    writers_used = sum(map(cpu_seconds, writers)) - writers_used
    written, span = lines_written(fleet) - written, time.perf_counter() - writers_began
    return Window(lines / seconds, cores, written / span, writers_used / span)


def lines_written(fleet):
    """From the spools' sizes, as reading them all would disturb the measure."""
    spools = list(Path(fleet.home.workers).glob("*.spool"))
    call, result = spools[0].read_bytes().split(b"\n")[-3:-1]
    return 2 * sum(spool.stat().st_size for spool in spools) / (len(call) + len(result) + 2)


def newest_event(fleet):
    return fleet.call("events.list", limit=1)[0]["seq"]
