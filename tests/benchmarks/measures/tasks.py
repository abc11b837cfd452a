"""A queue of tasks on the real claude, beside bare claude and beside pueue.

Every side starts with no claude running; the daemons are up. The baselines take the command line
and environment of Fleet's own claude, less its hook. One stream is set beside a worker that keeps
its conversation, and a process for each task beside one that starts afresh.
"""

import json
import shlex
import subprocess
import time
from contextlib import ExitStack
from functools import partial
from itertools import pairwise
from statistics import median
from typing import NamedTuple
from uuid import uuid4

import psutil

from fleet.claude import control
from fleet.demo.script import Say
from tests.benchmarks.harness import (
    Row,
    at_most_times,
    duration,
    finish,
    interleaved,
    not_measured,
    on_real_claude,
    times_faster,
)
from tests.benchmarks.pueue import Pueue, missing_programs
from tests.support.model import bash

TASKS = 15
TEXTS = [f"Task {number}" for number in range(TASKS)]


class Timing(NamedTuple):
    total: float
    """Up to the last request, so that no side is charged for how its end is noticed."""
    gap: float
    """From one task's last request to the next one's first."""


def measure(repeats):
    with on_real_claude() as (fleet, model), ExitStack() as stack:
        bench = Bench(fleet, model)
        trials = {
            "keep": partial(bench.through_fleet, "keep", 5),
            "stream": partial(bench.observe, bench.feed_one_stream, 5),
            "fresh": partial(bench.through_fleet, "fresh", 1),
            "cleared": partial(bench.observe, partial(bench.feed_one_stream, clearing=True), 1),
            "each": partial(bench.observe, bench.run_one_process_each, 1),
        }
        if not (missing := missing_programs()):
            pueue = stack.enter_context(Pueue(fleet.root / "pueue", bench.options).running())
            trials["pueue"] = partial(bench.through_pueue, pueue, 1)
        timings = interleaved(trials, repeats)
    keep, stream, fresh = timings["keep"], timings["stream"], timings["fresh"]
    floor, rivals = "one bare stream", {"each": "`claude -p` each", "pueue": "pueue"}
    yield at_most_times(f"{TASKS} tasks x 5 tool calls", keep.total, stream.total, floor, 1.15)
    cleared = timings["cleared"].total
    beside = f"{fresh.total / cleared:.2f}x {floor} that is cleared ({duration(cleared)})"
    yield Row(f"{TASKS} tasks x 1 tool call", duration(fresh.total), beside)
    for title, field, factor in (
        (f"{TASKS} tasks x 1 tool call", "total", 3),
        ("Gap between tasks, fresh context", "gap", 4),
    ):
        for rival, name in rivals.items():
            if rival in timings:
                ours, theirs = getattr(fresh, field), getattr(timings[rival], field)
                yield times_faster(title, ours, theirs, name, factor)
            else:
                yield not_measured(f"{title}, beside {name}", f"{missing[0]} is not on PATH")
    yield Row(
        "Gap between tasks, kept context", duration(keep.gap), f"{floor}: {duration(stream.gap)}"
    )


class Bench:
    def __init__(self, fleet, model):
        self._fleet = fleet
        self._model = model
        self._start("keep")
        fleet.add("a", "Warm up")
        finish(fleet)
        claude = psutil.Process(fleet.worker("a")["pid"])
        self._command = claude.cmdline()
        self.options = {"env": claude.environ(), "cwd": claude.cwd(), "text": True}
        position = self._command.index("--settings") + 1
        settings = json.loads(self._command[position])
        del settings["hooks"]
        self._command[position] = json.dumps(settings)
        fleet.run("stop", "--forget")
        self._seen = len(model.requests())

    def observe(self, run, calls):
        self._model.script("Task", *[bash(f"echo {n}") for n in range(calls)], Say("Finished"))
        began = time.time()
        run()
        requests = self._model.requests(self._seen)
        self._seen += len(requests)
        results = [result for request in requests for result in request.tool_results]
        if len(requests) != TASKS * (calls + 1) or any(result.is_error for result in results):
            raise AssertionError(f"{run} made {len(requests)} requests, with {results}")
        gaps = [b.time - a.time for a, b in pairwise(requests) if a.prompt != b.prompt]
        return Timing(requests[-1].time - began, median(gaps))

    def through_fleet(self, context, calls):
        self._start(context)
        timing = self.observe(self._queue, calls)
        self._fleet.run("stop", "--forget")
        return timing

    def feed_one_stream(self, clearing=False):
        claude = subprocess.Popen(
            self._command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, **self.options
        )
        lines = [control.message(str(uuid4()), text) for text in TEXTS]
        for position in range(TASKS - 1, 0, -1) if clearing else ():
            lines.insert(position, control.clear(str(uuid4())))
        for line in lines:
            print(json.dumps(line), file=claude.stdin, flush=True)
            next(line for line in claude.stdout if json.loads(line)["type"] == "result")
        claude.kill()
        claude.communicate()

    def run_one_process_each(self):
        command = self._command_for_one_task()
        for text in TEXTS:
            subprocess.run(command, input=text, capture_output=True, check=True, **self.options)

    def through_pueue(self, pueue, calls):
        command = shlex.join(self._command_for_one_task())
        return self.observe(pueue.hold([f"echo {text} | {command}" for text in TEXTS]), calls)

    def _command_for_one_task(self):
        command = list(self._command)
        for option in ("--input-format", "--permission-prompt-tool"):
            del command[command.index(option) : command.index(option) + 2]
        return command

    def _start(self, context):
        self._fleet.start({"name": "a", "permissions": "edits", "context": context})

    def _queue(self):
        self._fleet.call("task.add", worker="a", tasks=[{"text": text} for text in TEXTS])
        finish(self._fleet)
