"""The projects that a request covers, and the names of things within them."""

from collections import Counter
from collections.abc import Iterable
from difflib import get_close_matches
from functools import cached_property

from fleet.core.errors import UsageError
from fleet.core.records import Duty, Project, Task
from fleet.core.text import one_line
from fleet.daemon.engine import Engine
from fleet.daemon.worker import Worker


class Scope:
    def __init__(self, engine: Engine, cwd: str | None, caller: Worker | None = None) -> None:
        self.engine = engine
        self.caller = caller
        self.only = caller.project if caller else engine.projects.around(cwd) if cwd else None

    @property
    def projects(self) -> list[Project]:
        return [self.only] if self.only else list(self.engine.projects.by_id.values())

    @cached_property
    def workers(self) -> list[Worker]:
        return self.engine.workers_of(self.only) if self.only else [*self.engine.workers.values()]

    @cached_property
    def _queues(self) -> dict[tuple[Project, str], None]:
        return _queues_of(self.workers)

    @cached_property
    def _clashes(self) -> set[str]:
        names = Counter(name for _, name in self._queues)
        return {name for name, count in names.items() if count > 1}

    def label(self, project: Project, name: str) -> str:
        """A worker's name, with its project where that is needed to tell it apart."""
        is_plain = project is self.only if self.only else name not in self._clashes
        return name if is_plain else f"{project.name}:{name}"

    def worker(self, label: str, *, taking_tasks: bool = False) -> Worker:
        project, name = self.queue(label, taking_tasks=taking_tasks)
        servers = self.engine.queues.servers(project.id, name)
        if servers[0].record.name != name:
            raise UsageError(
                f"{label} is a pool. Name one worker, such as {servers[0].record.name}."
            )
        return servers[0]

    def queue(
        self, label: str, *, taking_tasks: bool = False, near: Task | None = None
    ) -> tuple[Project, str]:
        """The project and the name of a pool or of a worker. `near` settles a clash."""
        prefix, colon, name = label.rpartition(":")
        projects = self.projects
        if colon:
            projects = [p for p in self.engine.projects.by_id.values() if p.name == prefix]
        elif near:
            projects = [self.engine.projects.by_id[near.project_id]]
        found = [p for p in projects if self.engine.queues.servers(p.id, name)]
        if len(found) > 1:
            choices = " or ".join(f"{project.name}:{name}" for project in found)
            raise UsageError(f"Several projects have a queue named '{name}'. Write {choices}.")
        if not found:
            raise UsageError(self._no_such_worker(label))
        if (
            taking_tasks
            and self.engine.queues.servers(found[0].id, name)[0].record.duty is Duty.REMOVED
        ):
            raise UsageError(f"{label} was removed from the fleet. Bring it back, or name another.")
        return found[0], name

    def event_filter(self, label: str | None) -> tuple[int | None, str | None]:
        """The project's id and the worker's name, as the event log takes them."""
        if label:
            worker = self.worker(label)
            return worker.project.id, worker.record.name
        return self.only.id if self.only else None, None

    def task(self, id: int) -> Task:
        """Ids are unique across projects, so any task can be named from anywhere."""
        if task := self.engine.store.get(Task, id):
            return task
        raise UsageError(f"There is no task {id}. See `fleet task list`.")

    def _no_such_worker(self, label: str) -> str:
        present = (worker for worker in self.workers if worker.record.duty is not Duty.REMOVED)
        known = [self.label(*queue) for queue in _queues_of(present)]
        label = one_line(label, 100)
        if near := get_close_matches(label, known, n=1):
            return f"No worker is named '{label}'. Did you mean '{near[0]}'?"
        listed = (
            f"There {'are' if known[1:] else 'is'} {', '.join(known[:10])}"
            if known
            else "Run `fleet start` first"
        )
        return f"No worker is named '{label}'. {listed}{', …' if len(known) > 10 else '.'}"


def _queues_of(workers: Iterable[Worker]) -> dict[tuple[Project, str], None]:
    return {
        (worker.project, name): None
        for worker in workers
        for name in (worker.record.settings.pool, worker.record.name)
        if name
    }
