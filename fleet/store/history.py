"""The newest tasks and attempts. Each query reads a bounded stretch of ids."""

from typing import NamedTuple

from fleet.core.records import Task
from fleet.store.mapper import Mapper

STRETCH = 20_000
_SEARCHED_CHARACTERS = 2000


class Span(NamedTuple):
    task_id: int
    worker_id: int
    text: str
    outcome: str | None
    cost_usd: float
    started_at: int
    finished_at: int | None


def tasks_before(
    mapper: Mapper,
    before: int | None,
    limit: int,
    *,
    project_id: int | None,
    owner: str | None,
    state: str | None,
    search: str,
) -> tuple[list[Task], int | None]:
    """Matching tasks, newest first, and the `before` that goes on from them, if any are left."""
    newest = mapper.value("SELECT max(id) FROM tasks") or 0
    top = newest if before is None else min(newest, before - 1)
    floor = max(top - STRETCH, 0)
    # The plus keeps SQLite on the ids, whatever other index would serve a filter.
    filters = {
        "+project_id = ?": project_id,
        "? IN (queue, worker)": owner,
        "+state = ?": state,
        f"instr(lower(substr(text, 1, {_SEARCHED_CHARACTERS})), lower(?))": search or None,
    }
    chosen = {test: value for test, value in filters.items() if value is not None}
    condition = " AND ".join([*chosen, "id > ? AND id <= ? ORDER BY id DESC LIMIT ?"])
    tasks = mapper.select(Task, condition, *chosen.values(), floor, top, limit + 1)
    if len(tasks) > limit:
        return tasks[:limit], tasks[limit].id + 1
    return tasks, floor + 1 if floor else None


def spans_since(mapper: Mapper, since: int, limit: int) -> tuple[list[Span], bool]:
    """The open attempts and those of the last `limit` that ended after `since`, oldest first.

    The flag says that an earlier one began after `since`, and so is missing.
    """
    floor = (mapper.value("SELECT max(id) FROM attempts") or 0) - limit
    rows = mapper.execute(
        """
        SELECT task_id, worker_id, substr(text, 1, 400), outcome, attempts.cost_usd,
               attempts.started_at, attempts.finished_at
        FROM attempts JOIN tasks ON tasks.id = task_id WHERE attempts.id IN (
            SELECT id FROM attempts WHERE id > ? AND finished_at >= ?
            UNION ALL SELECT id FROM attempts INDEXED BY attempts_open WHERE finished_at IS NULL)
        ORDER BY attempts.id
        """,
        *(floor, since),
    )
    left_out = "SELECT started_at >= ? FROM attempts WHERE id <= ? ORDER BY id DESC LIMIT 1"
    return list(map(Span._make, rows)), bool(mapper.value(left_out, since, floor))
