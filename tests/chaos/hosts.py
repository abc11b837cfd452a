"""A backlog on a hub and three nodes, while their network is cut and each part is killed."""

import os
import signal
import time
from collections import Counter
from contextlib import closing, suppress
from random import Random

import psutil

from fleet.core.errors import FleetError
from tests.chaos import judge, sample
from tests.chaos.driver import Report, gather
from tests.chaos.git_judge import GitJudge
from tests.chaos.scenarios import backlog
from tests.chaos.user import User
from tests.chaos.witnesses import Standin
from tests.support.cluster import Cluster
from tests.support.fleet import until

SIZES = {"standin": (120, 60)}
NODES = ("n1", "n2", "n3")
LEASE_SECONDS = 2
# The long ones last until the hub has given the node up.
FAULTS = (
    *("hub killed", "hub cut off", "server killed", "server's data lost", "link killed"),
    *("node's daemon killed", "node cut off", "node cut off for long", "node powered off"),
)
_PATIENCE_SECONDS = 120


def run_on_hosts(root, *, tasks, kills, seed, progress=lambda kills: None):
    random = Random(seed)
    jobs = [backlog.job(number, 0, random) for number in range(1, tasks + 1)]
    with closing(Cluster(root, hosts=True, lease=LEASE_SECONDS)) as cluster:
        witness, faults = _set_up(cluster), Counter()
        user = User(witness, backlog, jobs, Random(random.random()))
        deck = [kind for _ in range(kills) for kind in random.sample(FAULTS, len(FAULTS))]
        with user.at_work():
            try:
                for number, kind in enumerate(deck[:kills], 1):
                    user.allowance = -(-tasks * number // kills)
                    time.sleep(random.uniform(0.2, 1))
                    _strike(cluster, kind, random)
                    faults[kind] += 1
                    progress(number)
                _until_settled(cluster, tasks)
            except (AssertionError, FleetError) as error:
                user.mishaps.append(str(error))
        attempts = [cluster.hub.task(task["id"])["attemptLog"] for task in cluster.hub.tasks()]
        evidence = gather(witness, jobs, user, [])
        for node in cluster.nodes.values():
            evidence.log += node.log()
        outcomes = Counter(attempt["outcome"] for log in attempts for attempt in log)
        counts = {
            "tasks done": sum(task["state"] == "done" for task in evidence.tasks),
            "  of them on nodes": sum("/" in (task["worker"] or "") for task in evidence.tasks),
            **{k: v for k, v in backlog.counts(evidence).items() if "killed" not in k},
            "attempts taken from a lost node": outcomes["lost"],
            "late results set aside": sum("too late" in e["summary"] for e in evidence.events),
            **faults,
        }
        checks = (judge.ran_its_course, all_done, judge.none_added_twice, judge.done_once)
        checks += (judge.no_traceback, judge.nothing_left, *GitJudge(cluster.repository).checks)
        return Report(counts, judge.judge(evidence, checks))


def all_done(evidence):
    for job in evidence.jobs:
        if (states := [task["state"] for task in evidence.tasks_by_job[job.number]]) != ["done"]:
            yield f"job {job.number} is {states}"


def _set_up(cluster):
    cluster.make_repository(sample.FILES)
    sample.add_users_edits(cluster.repository)
    pool = {"name": "pool", "retries": 100}
    cluster.start_hub({**pool, "count": 1, "merge": "auto", "check": sample.CHECK})
    cluster.hub.run("nodes", "drain", "hub")
    for name in NODES:
        cluster.join(name, {**pool, "count": 2})
    return Standin(cluster.hub)


def _strike(cluster, kind, random):
    name = _a_busy_node(cluster, random)
    victim = cluster.hub if kind.startswith("hub") else cluster.nodes[name]
    if kind.startswith("server"):
        cluster.nats.restart(lose_data="lost" in kind)
    elif kind == "link killed":
        for process in random.choice(cluster.machines).processes():
            with suppress(psutil.Error):
                if "fleet.cluster.link" in process.cmdline():
                    os.kill(process.pid, signal.SIGKILL)
    elif "cut off" in kind:
        cluster.network.unplug(victim.host)
        _let_it_last(cluster, name if "long" in kind else None, random)
        cluster.network.plug_in(victim.host)
    else:
        victim.close() if "powered" in kind else victim.kill_daemon()
        _let_it_last(cluster, name if "powered" in kind else None, random)
        victim.start()


def _a_busy_node(cluster, random):
    busy = [row["name"] for row in cluster.hub.call("node.list")[1:] if row["busy"]]
    return random.choice(busy or NODES)


def _let_it_last(cluster, until_lost, random):
    if until_lost:
        cluster.until_node(until_lost, "lost")
    else:
        time.sleep(random.uniform(0, 1.5))


def _until_settled(cluster, count):
    """Wait for as long as tasks keep ending."""

    def done():
        return sum(task["state"] == "done" for task in cluster.hub.tasks())

    while (before := done()) < count:
        try:
            until(lambda: time.sleep(0.2) or done() > before, seconds=_PATIENCE_SECONDS)
        except AssertionError:
            said = [machine.run("status").stdout for machine in cluster.machines]
            said += [machine.run("nodes").stdout for machine in cluster.machines]
            raise AssertionError(f"Stuck at {before} of {count}:\n{''.join(said)}") from None
    cluster.hub.wait()
