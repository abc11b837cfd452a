"""How many workers may run, start or rest at once."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import TYPE_CHECKING

from fleet.daemon.turnstile import Turnstile

if TYPE_CHECKING:
    from fleet.daemon.worker import Worker

_Group = tuple[int, str | None, int] | None


class Capacity:
    """A node, or a project with `maxRunning`, has slots of its own. Others share the machine's."""

    def __init__(
        self,
        workers: Mapping[int, "Worker"],
        slots: int,
        starts: int,
        slots_on_node: Callable[["Worker"], int | None],
    ) -> None:
        self._slots_on_node = slots_on_node
        self._workers = workers
        self._machine_slots = slots
        self._slots: dict[_Group, Turnstile[Worker]] = {}
        self.starts: Turnstile[Worker] = Turnstile(
            lambda: sum(worker.is_starting for worker in workers.values()) < starts
        )

    def limit_for(self, worker: "Worker") -> int:
        group = self._group(worker)
        return group[2] if group else self._machine_slots

    def admits(self, worker: "Worker") -> bool:
        group = self._group(worker)
        if worker.record.settings.node and not group:
            return True
        if group not in self._slots:
            self._slots[group] = Turnstile(partial(self._has_room, group, self.limit_for(worker)))
        self.leave(worker, but=self._slots[group])
        return self._slots[group].admits(worker)

    def leave(self, worker: "Worker", but: "Turnstile[Worker] | None" = None) -> None:
        for turnstile in (self.starts, *self._slots.values()):
            if turnstile is not but:
                turnstile.leave(worker)

    def has_in_line(self, worker: "Worker") -> bool:
        """Whether it waits for a slot."""
        return any(worker in line for line in self._slots.values())

    def next_up(self) -> Iterator["Worker"]:
        """The workers whose wait is over."""
        return filter(None, (line.next_up() for line in (self.starts, *self._slots.values())))

    def may_rest(self, worker: "Worker") -> bool:
        """Whether there is room for its idle process. There are at most as many as slots."""
        resting = sum(other.is_resting for other in self._workers.values())
        return resting <= self.limit_for(worker)

    def _has_room(self, group: _Group, limit: int) -> bool:
        if len(self._workers) <= limit:
            return True
        node = group and group[1]
        busy = [
            w for w in self._workers.values() if w.record.settings.node == node and w.holds_slot
        ]
        return len(busy) < limit or sum(self._group(worker) == group for worker in busy) < limit

    def _group(self, worker: "Worker") -> _Group:
        node = worker.record.settings.node
        limit = self._slots_on_node(worker) if node else worker.project.settings.max_running
        return (worker.project.id, node, limit) if limit else None
