"""A hub and twenty nodes on loopback: the cost of a dispatch, and throughput by worker count."""

import tempfile
import time
from contextlib import closing

import psutil

from tests.benchmarks.harness import Row, cpu_seconds, duration, finish, interleaved, not_measured
from tests.support.cluster import Cluster
from tests.support.fleet import read_journal
from tests.support.network import SkipTest, program

NODES, WORKERS_EACH = 20, 50
TASK_SECONDS = 10


def measure(repeats):
    try:
        program("nats-server")
    except SkipTest as missing:
        yield not_measured("Several machines", str(missing))
        return
    with (
        tempfile.TemporaryDirectory(prefix="fleet-bench-", ignore_cleanup_errors=True) as root,
        closing(Cluster(root, lease=120)) as cluster,
    ):
        cluster.start_hub({"name": "pool", "count": 1}, {"name": "local"})
        cluster.hub.call("pause", worker="pool-1")
        add_nodes(cluster, 1)
        yield dispatch(cluster, 10 * repeats)
        for count in (2, NODES):
            add_nodes(cluster, count)
            yield throughput(cluster)


def add_nodes(cluster, count):
    pool = {"name": "pool", "count": WORKERS_EACH, "idleSeconds": 3600}
    while len(cluster.nodes) < count:
        name = f"n{len(cluster.nodes)}"
        cluster.join(name, pool, maxRunning=WORKERS_EACH)
        for number in range(1, WORKERS_EACH + 1):
            cluster.hub.call("resume", worker=f"{name}/pool-{number}")
            cluster.hub.add(f"{name}/pool-{number}", "Start claude")
    finish(cluster.hub)


def dispatch(cluster, repeats):
    def trial(machine, worker):
        added = time.time()
        cluster.hub.add(worker, "Begin")
        finish(cluster.hub)
        return read_journal(machine)[-2]["time"] - added

    trials = {
        "local": lambda: trial(cluster.hub, "local"),
        "remote": lambda: trial(cluster.nodes["n0"], "n0/pool-1"),
    }
    local, remote = interleaved(trials, repeats).values()
    beside = f"{duration(remote - local)} more than on the hub ({duration(local)})"
    title = "From task add to claude, on a node"
    return Row(title, duration(remote), beside, "at most 10 ms more", remote - local <= 0.01)


def throughput(cluster):
    """A first round of uneven tasks puts the workers out of step, as they are in real use.

    Once it is over, the tasks that start within one task's length are counted.
    """
    hub, workers = cluster.hub, len(cluster.nodes) * WORKERS_EACH
    daemon, began = psutil.Process(hub.daemon_pid()), time.time()
    used = cpu_seconds(daemon)
    psutil.cpu_percent()
    tasks = [{"text": f"Uneven [sleep {TASK_SECONDS * n / workers}]"} for n in range(workers)]
    tasks += [{"text": f"Full [sleep {TASK_SECONDS}]"}] * (3 * workers)
    hub.call("task.add", worker="pool", tasks=tasks)
    finish(hub)
    busy, hub_seconds = psutil.cpu_percent(), (cpu_seconds(daemon) - used) / len(tasks)
    entries = [
        e for node in cluster.nodes.values() for e in read_journal(node) if e["time"] > began
    ]
    opens = max(entry["time"] for entry in entries if "Uneven" in entry["text"])
    starts = [entry["time"] - opens for entry in entries if entry["event"] == "begin"]
    if max(starts) < TASK_SECONDS:
        raise AssertionError("The queue ran dry while tasks were being counted")
    share = sum(0 < start <= TASK_SECONDS for start in starts) / workers
    return Row(
        f"{TASK_SECONDS} s tasks on {workers:,} workers of nodes (one run)",
        f"{share * workers / TASK_SECONDS:.1f} tasks/s",
        f"{share:.2f}x linear; CPU {busy:.0f}%, the hub {duration(hub_seconds)} a task",
        "at least 0.9x",
        share >= 0.9,
    )
