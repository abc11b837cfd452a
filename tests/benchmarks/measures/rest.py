"""The fleet once its workers have finished, on the real claude."""

import time

import psutil

from tests.benchmarks.harness import (
    Row,
    cpu_seconds,
    finish,
    megabytes,
    on_real_claude,
    start_workers,
    under,
)

WORKERS, IDLE_SECONDS = 4, 1
_EXIT_SECONDS = 2
_SECONDS_PER_REPEAT = 2


def measure(repeats):
    with on_real_claude() as (fleet, model):
        start_workers(fleet, WORKERS, tasks=["Say hello"], idleSeconds=IDLE_SECONDS)
        finish(fleet)
        daemon, asked = psutil.Process(fleet.daemon_pid()), len(model.requests())
        time.sleep(IDLE_SECONDS + _EXIT_SECONDS)
        others = [process for process in fleet.processes() if process != daemon]
        # One long look, as a median of short ones would hide a rare wake-up.
        seconds, used = _SECONDS_PER_REPEAT * repeats, cpu_seconds(daemon)
        time.sleep(seconds)
        share = (cpu_seconds(daemon) - used) / seconds
        yield under("At rest: daemon memory", megabytes(daemon), 70, "MB")
        yield under("At rest: daemon CPU", 100 * share, 0.5, "%", f"of one core, over {seconds} s")
        yield none("At rest: model calls", model.requests(asked), f"after {asked} for the tasks")
        yield none("At rest: other processes", others, f"{_EXIT_SECONDS} s after `idleSeconds`")


def none(title, found, beside):
    return Row(title, str(len(found)), beside, "none", not found)
