"""One chaos run, from an empty folder to a verdict.

The seed fixes the tasks and the plan of kills. Where each kill lands is up to the scheduler.
"""

import os
import time
from collections import Counter
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from random import Random

import psutil

from fleet.core.errors import FleetError
from tests.chaos.evidence import Evidence
from tests.chaos.judge import judge
from tests.chaos.killer import Killer
from tests.chaos.user import User
from tests.support.fleet import until
from tests.support.model import PATIENCE_SECONDS

_BACKLOG_PER_WORKER = 3
# Longer than the longest wait before a retry.
_STUCK_SECONDS = 1.5 * PATIENCE_SECONDS


@dataclass
class Report:
    counts: dict[str, int]
    findings: dict[str, list[str]]

    @property
    def breaches(self):
        return {check: found for check, found in self.findings.items() if found}


def run_chaos(root, witness_type, scenario, *, tasks, kills, seed, progress=lambda kills: None):
    workers, random = min(witness_type.workers, scenario.MAX_WORKERS), Random(seed)
    jobs = [scenario.job(number, workers, random) for number in range(1, tasks + 1)]
    with witness_type.open(Path(root).resolve()) as witness, closing(witness.fleet) as fleet:
        user = User(witness, scenario, jobs, Random(random.random()))
        killer = Killer(fleet, Random(random.random()), kills, scenario.JOB_KILLS_PER_LIFE)
        scenario.configure(fleet, workers)
        fleet.start()
        fleet.kill_daemon()
        backlog = min(_BACKLOG_PER_WORKER * workers, max(1, tasks // 4))
        with user.at_work():
            try:
                # Tasks are let in at the pace of the kills, so that neither runs out first.
                for life in range(kills):
                    due = (tasks - backlog) * life // kills
                    user.allowance = (tasks - backlog) * (life + 1) // kills + backlog
                    killer.take_a_life(lambda due=due: _until_done(fleet, due))
                    progress(life + 1)
                user.allowance = tasks
                fleet.start()
                _until_done(fleet, tasks)
                fleet.wait()
            except (AssertionError, FleetError) as error:
                user.mishaps.append(str(error))
        evidence = gather(witness, jobs, user, killer.kills)
        counts = _count(evidence) | scenario.counts(evidence) | user.counts
        return Report(counts, judge(evidence, scenario.checks(fleet)))


def _until_done(fleet, count):
    """Wait for as long as tasks keep ending."""
    most, since = -1, time.monotonic()
    while True:
        workers = fleet.call("status", brief=True)["workers"]
        done = sum(w["taskIndex"] - (w["currentTaskId"] is not None) for w in workers.values())
        if done >= count:
            return
        if done > most:
            most, since = done, time.monotonic()
        if time.monotonic() - since > _STUCK_SECONDS:
            stuck = {
                name: (w["status"], w["currentTaskId"], w["note"]) for name, w in workers.items()
            }
            raise AssertionError(f"Stuck at {done} of {count} tasks: {stuck}")
        time.sleep(0.04)


def gather(witness, jobs, user, kills):
    fleet = witness.fleet
    fleet.start()
    tasks = list(_pages(fleet, "task.list", "id"))
    events = list(_pages(fleet, "events.list", "seq"))
    cost, inbox = fleet.call("cost"), fleet.call("inbox.list")
    fleet.run("stop")
    return Evidence(
        jobs=jobs,
        acknowledged={number: ids for number, ids in user.acknowledged.items() if ids},
        kills=kills,
        mishaps=user.mishaps,
        leftovers=_leftovers(fleet),
        turns=witness.turns(),
        tasks=tasks,
        events=events,
        inbox=inbox,
        total_usd=cost["billedUsd"] + cost["planUsd"],
        log="".join(path.read_text() for path in Path(fleet.home.path).glob("fleet.log*")),
    )


def _pages(fleet, command, position):
    since = 0
    while page := fleet.call(command, since=since, limit=5000):
        yield from page
        since = page[-1][position]


def _leftovers(fleet):
    with suppress(AssertionError):
        until(lambda: not fleet.processes(), seconds=10)
    found = [f"the file workers/{name}" for name in os.listdir(fleet.home.workers)]
    for process in fleet.processes():
        with suppress(psutil.Error):
            found.append(f"the process {process.pid}: {' '.join(process.cmdline())[:200]}")
    return found


def _count(evidence):
    of_daemon = [kill for kill in evidence.kills if kill.target == "daemon"]
    phases = Counter(kill.phase for kill in of_daemon)
    targets = Counter(kill.target for kill in evidence.kills)
    finished = [turn for turn in evidence.turns if turn.finished]
    last_kill = max((kill.time for kill in evidence.kills), default=0)
    return {
        "tasks acknowledged": len(evidence.acknowledged),
        "tasks done": sum(task["state"] == "done" for task in evidence.tasks),
        "tasks begun before the last kill": len(
            {turn.job for turn in evidence.turns if turn.began < last_kill}
        ),
        "tasks run again": sum(len(turns) > 1 for turns in evidence.turns_by_job.values()),
        "daemon kills": len(of_daemon),
        "daemon kills in start-up": phases["start-up"],
        "daemon kills in recovery": phases["recovery"],
        "daemon kills with a turn in flight": sum(
            any(turn.began <= kill.time <= turn.finished for turn in finished) for kill in of_daemon
        ),
        "claudes killed": targets["claude"],
        "keepers killed": targets["keeper"],
        "kills of everything at once": targets["everything"],
    }
