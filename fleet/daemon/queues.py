"""Who draws from which queue, and waking them when it changes."""

from collections.abc import Iterable, Iterator
from itertools import filterfalse
from typing import TYPE_CHECKING

from fleet.core.lifecycle import State
from fleet.core.records import Duty, Task

if TYPE_CHECKING:
    from fleet.daemon.engine import Engine
    from fleet.daemon.worker import Worker


class Queues:
    def __init__(self, engine: "Engine") -> None:
        self._engine = engine
        self._touched: dict[tuple[int, str], None] = {}
        self._free: dict[Worker, None] = {}

    def members(self, project_id: int, pool: str) -> list["Worker"]:
        return list(_in_pool(self._engine.workers.values(), project_id, pool))

    def follow(self, worker: "Worker", *, is_free: bool) -> None:
        """So that a pool that is all at work costs nothing, however large it is."""
        if is_free and worker.record.duty is not Duty.REMOVED:
            self._free[worker] = None
        else:
            self._free.pop(worker, None)

    def servers(self, project_id: int, queue: str) -> list["Worker"]:
        """The workers that draw from `queue`."""
        own = self._engine.worker_named(project_id, queue)
        if own and own.record.duty is not Duty.REMOVED:
            return [own]
        return self.members(project_id, queue) or ([own] if own else [])

    def is_pooled(self, task: Task) -> bool:
        if task.errand:
            return task.errand.pooled
        own = self._engine.worker_named(task.project_id, task.queue)
        if own is None or own.record.duty is not Duty.REMOVED:
            return own is None
        return bool(self.members(task.project_id, task.queue))

    def touch(self, task: Task) -> None:
        self._touched[task.project_id, task.queue] = None

    def forget_touches(self) -> None:
        self._touched.clear()

    def wake_some(self) -> None:
        """Wake the workers that a touched queue concerns: of a pool's idle ones, one at a time."""
        if not self._touched:
            return
        project_id, queue = key = next(iter(self._touched))
        del self._touched[key]
        is_a_workers = self._engine.worker_named(project_id, queue)
        servers = self.servers(*key) if is_a_workers else _in_pool(self._free, *key)
        free = [w for w in servers if not w.assignment and w.record.state is not State.ERROR]
        if len(free) > 1 and self._engine.store.tasks.best_ready(project_id, queue):
            # Whether it takes the task or has to wait, it will no longer be idle.
            idle = [w for w in free if w.record.state is State.IDLE and not w.terminal]
            idle.sort(key=lambda worker: (worker.session is None, worker.record.id))
            if chosen := next(filterfalse(self._engine.cluster.sits_out, idle), None):
                self._engine.wake(chosen)
                self._touched[key] = None
            for worker in free if not chosen else ():
                if worker.terminal:
                    self._engine.wake(worker)
        else:
            for worker in free:
                if len(free) == 1 or worker.record.state is State.PENDING:
                    self._engine.wake(worker)
        if not self._engine.has_woken:
            self.wake_some()


def _in_pool(workers: Iterable["Worker"], project_id: int, pool: str) -> Iterator["Worker"]:
    return (
        worker
        for worker in workers
        if worker.record.settings.pool == pool
        and worker.record.project_id == project_id
        and worker.record.duty is not Duty.REMOVED
    )
