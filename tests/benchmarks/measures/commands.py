"""Whole commands beside the cost of importing click, on a small store and on a large one."""

import subprocess
import sys
from functools import partial

from tests.benchmarks.harness import at_most_times, interleaved, on_standin, timed
from tests.benchmarks.history import between_daemons, fill_log, queue_tasks
from tests.support.fleet import FLEET

TASKS, EVENTS = 100_000, 1_000_000
COMMANDS = {"status": ["status"], "task add": ["task", "add", "a", "One more"]}
# These runs are short, and so more exposed to noise.
_MORE_REPEATS = 6


def measure(repeats):
    with on_standin() as small, on_standin() as large:
        for fleet in (small, large):
            fleet.start({"name": "a", "tasks": ["[hang]"]})
            fleet.until_worker("a", status="running")
        queue_tasks(large, "a", TASKS)
        with between_daemons(large) as store:
            fill_log(store, "a", EVENTS)
        trials = {"click": partial(time_command, small, sys.executable, "-c", "import click")}
        for name, arguments in COMMANDS.items():
            trials[name, "small"] = partial(time_command, small, FLEET, *arguments)
            trials[name, "large"] = partial(time_command, large, FLEET, *arguments)
        seconds = interleaved(trials, _MORE_REPEATS * repeats)
    for name in COMMANDS:
        usual = seconds[name, "small"]
        yield at_most_times(f"`fleet {name}`", usual, seconds["click"], "`import click`", 1.5)
        title = f"`fleet {name}`, {TASKS:,} queued, {EVENTS:,} events"
        yield at_most_times(title, seconds[name, "large"], usual, "a small store", 1.5)


def time_command(fleet, *command):
    options = {"cwd": fleet.project, "env": fleet.environment, "stdout": subprocess.DEVNULL}
    return timed(subprocess.run, command, check=True, **options)
