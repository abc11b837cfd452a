"""Queries of tasks. Each has an index, so that none grows with a queue or with history."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from fleet.core.records import Task
from fleet.core.requests import ListTasks
from fleet.store.mapper import Mapper

_QUEUED = "project_id = ? AND queue = ? AND state = 'queued'"
_READY = f"{_QUEUED} AND blockers = 0 AND not_before IS NULL AND held IS NULL AND line IS NULL"
_IN_ORDER = "ORDER BY priority DESC, coalesce(position, id)"
_SCHEDULED = "state = 'queued' AND not_before IS NOT NULL"


class TaskQueries:
    def __init__(self, mapper: Mapper) -> None:
        self._mapper = mapper
        self._select = lambda *query: mapper.select(Task, *query)
        self._first = lambda *query: mapper.first(Task, *query)

    def best_ready(self, project_id: int, queue: str) -> Task | None:
        # SQLite would as soon walk the index of all queued tasks, past every blocked one.
        id = self._mapper.value(
            f"SELECT id FROM tasks INDEXED BY tasks_ready WHERE {_READY} {_IN_ORDER} LIMIT 1",
            *(project_id, queue),
        )
        return self._mapper.get(Task, id)

    def queued(self, project_id: int, queue: str, limit: int) -> list[Task]:
        return self._select(f"{_QUEUED} {_IN_ORDER} LIMIT ?", project_id, queue, limit)

    def texts_queued(self, project_id: int, queue: str, limit: int, length: int) -> list[str]:
        rows = self._mapper.execute(
            f"SELECT substr(text, 1, ?) FROM tasks WHERE {_QUEUED} {_IN_ORDER} LIMIT ?",
            *(length, project_id, queue, limit),
        )
        return [text for (text,) in rows]

    def texts_done(self, project_id: int, worker: str, limit: int, length: int) -> list[str]:
        rows = self._mapper.execute(
            "SELECT substr(text, 1, ?) FROM tasks WHERE project_id = ? AND worker = ? "
            "AND state = 'done' ORDER BY finished_at DESC, id DESC LIMIT ?",
            *(length, project_id, worker, limit),
        )
        return [text for (text,) in reversed(rows)]

    def page(self, request: ListTasks, project_ids: list[int], owner: str | None) -> list[Task]:
        """`owner` is a queue, or a worker that has taken the tasks."""
        filters = {
            "? IN (queue, worker)": owner,
            "state = ?": request.state,
            "name = ?": request.name,
            "id < ?": request.before,
            "id > ?": request.since,
        }
        chosen = {test: value for test, value in filters.items() if value is not None}
        # Every index starts with the project, so even a list of them all has to name them.
        tests = [f"project_id IN ({', '.join('?' * len(project_ids))})", *chosen]
        source = "tasks"
        if request.state == "failed":
            # SQLite would as soon walk all tasks, for the sake of their order.
            source, tests = "tasks INDEXED BY tasks_failed", [*tests, "state = 'failed'"]
        order = "ORDER BY id" if request.before is None else "ORDER BY id DESC"
        return self._select(
            f"id IN (SELECT id FROM {source} WHERE {' AND '.join(tests)} {order} LIMIT ?) {order}",
            *(*project_ids, *chosen.values(), request.limit),
        )

    def newest(self, project_id: int, queues: Sequence[str] | None, limit: int) -> list[Task]:
        """The newest of the project or, given `queues`, of each of those."""
        if queues is None:
            return self._select("project_id = ? ORDER BY id DESC LIMIT ?", project_id, limit)
        query = "project_id = ? AND queue = ? ORDER BY id DESC LIMIT ?"
        return [task for queue in queues for task in self._select(query, project_id, queue, limit)]

    def failed(self, project_id: int, limit: int) -> list[Task]:
        return self._select("project_id = ? AND state = 'failed' LIMIT ?", project_id, limit)

    def first_failed(self, project_id: int, queue: str) -> Task | None:
        id = self._mapper.value(
            "SELECT id FROM tasks INDEXED BY tasks_failed "
            "WHERE project_id = ? AND queue = ? AND state = 'failed' LIMIT 1",
            *(project_id, queue),
        )
        return self._mapper.get(Task, id)

    def held(self, project_id: int) -> list[Task]:
        return self._select("project_id = ? AND state = 'queued' AND held IS NOT NULL", project_id)

    def first_held(self, project_id: int, queue: str) -> Task | None:
        id = self._mapper.value(
            f"SELECT id FROM tasks INDEXED BY tasks_held WHERE {_QUEUED} AND held IS NOT NULL",
            *(project_id, queue),
        )
        return self._mapper.get(Task, id)

    def close_ahead_of(self, task: Task) -> list[Task]:
        """The queued tasks of its priority that are less than one place ahead of `task`."""
        return self._select(
            f"{_QUEUED} AND priority = ? AND coalesce(position, id) > ? "
            f"AND coalesce(position, id) < ? {_IN_ORDER}",
            *(task.project_id, task.queue, task.priority),
            *(task.place_in_queue - 1, task.place_in_queue),
        )

    def last_queued(self, project_id: int, queue: str) -> Task | None:
        order = "ORDER BY priority, coalesce(position, id) DESC"
        return self._first(f"{_QUEUED} {order}", project_id, queue)

    def due(self, now: int) -> list[Task]:
        return self._select(f"{_SCHEDULED} AND not_before <= ?", now)

    def next_due(self) -> int | None:
        time: int | None = self._mapper.value(
            f"SELECT min(not_before) FROM tasks WHERE {_SCHEDULED}"
        )
        return time

    def for_later(self) -> set[int]:
        """The ids of the scheduled tasks, and of all that come after them."""
        rows = self._mapper.execute(
            f"WITH RECURSIVE later(id) AS (SELECT id FROM tasks WHERE {_SCHEDULED} UNION "
            "SELECT task_id FROM dependencies JOIN later ON prerequisite_id = later.id) "
            "SELECT id FROM later"
        )
        return {id for (id,) in rows}

    def queued_ids(self, project_id: int, queue: str) -> list[int]:
        rows = self._mapper.execute(
            f"SELECT id FROM tasks WHERE {_QUEUED} {_IN_ORDER}", project_id, queue
        )
        return [id for (id,) in rows]

    def dearest(self, project_id: int, limit: int) -> list[Task]:
        return self._select(
            "project_id = ? AND cost_usd > 0 ORDER BY cost_usd DESC LIMIT ?", project_id, limit
        )

    def configured(self, project_id: int) -> list[Task]:
        return self._select("project_id = ? AND identity IS NOT NULL", project_id)

    def named(self, project_id: int, name: str) -> dict[str, int]:
        """For each queue that has a task of this name, the id of the newest."""
        return dict(
            self._mapper.execute(
                "SELECT queue, max(id) FROM tasks INDEXED BY tasks_named "
                "WHERE project_id = ? AND name = ? GROUP BY queue",
                *(project_id, name),
            )
        )

    def with_worktree(self, project_id: int) -> list[Task]:
        return self._select("project_id = ? AND has_worktree = 1", project_id)

    def unmerged(self, project_id: int) -> list[Task]:
        return self._select(
            "project_id = ? AND workspace IS NOT NULL "
            "AND (has_worktree OR coalesce(landing, 'review') = 'review')",
            project_id,
        )

    def in_lines(self, limit: int = -1) -> list[Task]:
        return self._select("line IS NOT NULL ORDER BY line, place LIMIT ?", limit)

    def first_in_lines(self, project_id: int, landing_from: str | None = None) -> Task | None:
        """Any task of the project that is in a line or, given a queue, that is landing from it."""
        id = self._mapper.value(
            "SELECT id FROM tasks INDEXED BY tasks_in_line WHERE line IS NOT NULL "
            "AND project_id = ?1 AND (?2 IS NULL OR queue = ?2 AND cleanup IS NULL) LIMIT 1",
            *(project_id, landing_from),
        )
        return self._mapper.get(Task, id)

    def head_of(self, line: str) -> Task | None:
        return self._first(
            "line = ? AND (owes_report OR (SELECT running FROM projects WHERE id = project_id)) "
            "ORDER BY place",
            line,
        )

    def last_place(self, line: str) -> int:
        return self._mapper.value("SELECT max(place) FROM tasks WHERE line = ?", line) or 0

    def rank(self, task: Task) -> int:
        query = "SELECT count(*) FROM tasks WHERE line = ? AND place <= ?"
        return int(self._mapper.value(query, task.line, task.place))

    def counts(self, project_id: int) -> defaultdict[str, Counter[str]]:
        """How many tasks are in each state: by queue while they wait, and then by worker."""
        counts: defaultdict[str, Counter[str]] = defaultdict(Counter)
        for owner, state, count in self._mapper.execute(
            "SELECT owner, state, count FROM task_counts WHERE project_id = ?", project_id
        ):
            counts[owner][state] = count
        return counts
