"""Gives a fleet a long past, far sooner than it could live through one."""

from contextlib import closing, contextmanager
from datetime import date, timedelta

from fleet.core.records import Attempt, Outcome, Usage
from fleet.store.database import open_database
from fleet.store.store import Store

_BATCH = 10_000


def queue_tasks(fleet, worker, count):
    for start in range(0, count, _BATCH):
        tasks = [{"text": f"Fix issue {n}"} for n in range(start, min(start + _BATCH, count))]
        fleet.call("task.add", worker=worker, tasks=tasks)


@contextmanager
def between_daemons(fleet):
    """The fleet's store, in a transaction."""
    fleet.kill_daemon()
    with closing(Store(open_database(fleet.home.database))) as store, store.transaction():
        yield store
    fleet.start()


def finish_queued_tasks(store):
    """Each gets an attempt and a cost, and a thousand of them make a day."""
    (project,), (worker, *_) = store.projects(), store.workers()
    route, usage = worker.settings.routes[0], Usage("model", cost_usd=0.01)
    for id in store.tasks.queued_ids(project.id, worker.name):
        facts = {"route": route, "billed": True, "model": "model", "outcome": Outcome.DONE}
        times = {"started_at": worker.since + id, "finished_at": worker.since + id + 1}
        store.insert(Attempt(task_id=id, worker_id=worker.id, cost_usd=0.01, **facts, **times))
        day = date.today() - timedelta(days=id // 1000)
        store.ledger.add(project.id, day.isoformat(), worker.id, usage, True, True)
    store.execute(
        "UPDATE tasks SET state = 'done', worker = queue, result = 'Fixed.', attempts = 1, "
        "cost_usd = 0.01, started_at = created_at, finished_at = created_at + id "
        "WHERE state = 'queued'"
    )


def fill_log(store, worker, total):
    """Add tool calls, twenty to a task, until the log has `total` events."""
    (project,) = store.projects()
    for number in range(store.events.newest(), total):
        store.events.append(number, "tool", project.id, worker, number // 20, f'Bash "{number}"')
