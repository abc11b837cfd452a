"""Gives a fleet a long past, far sooner than it could live through one."""

from contextlib import closing, contextmanager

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
    store.execute(
        "UPDATE tasks SET state = 'done', worker = queue, result = 'Fixed.', attempts = 1, "
        "started_at = created_at, finished_at = created_at + id WHERE state = 'queued'"
    )


def fill_log(store, worker, total):
    """Add tool calls, twenty to a task, until the log has `total` events."""
    (project,) = store.projects()
    for number in range(store.events.newest(), total):
        store.events.append(number, "tool", project.id, worker, number // 20, f'Bash "{number}"')
