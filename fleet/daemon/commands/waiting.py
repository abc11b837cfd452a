"""`wait`: replies once tasks can go no further."""

from collections import Counter
from collections.abc import Collection, Iterable
from itertools import islice

from fleet.core import requests
from fleet.core.records import Task
from fleet.core.text import one_line
from fleet.daemon import views
from fleet.daemon.commands.registry import Eventually, handler
from fleet.daemon.engine import Engine
from fleet.daemon.scope import Scope
from fleet.daemon.views import Json
from fleet.daemon.worker import Worker

_LISTED_PROBLEMS = 20


@handler
def wait(scope: Scope, request: requests.Wait) -> Eventually:
    if tasks := [scope.task(id) for id in request.tasks]:
        return Eventually(_Watch(scope, tasks).poll)
    return Eventually(lambda: _when_all_settled(Scope(scope.engine, request.cwd)))


class _Outlook:
    """Whether tasks are going to move. An answer from the user counts as on its way."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._known: dict[int, bool] = {}
        self._served: dict[tuple[int, str], bool] = {}

    def will_move(self, task: Task) -> bool:
        # Depth first without recursion, as chains can be long.
        path = [task]
        while path:
            last = path[-1]
            if last.id in self._known:
                path.pop()
                continue
            waits_for = self._unmet(last) if self._could_move(last) else None
            if unknown := [other for other in waits_for or () if other.id not in self._known]:
                path += unknown
            else:
                moving = (self._known[other.id] for other in waits_for or ())
                self._known[last.id] = waits_for is not None and all(moving)
        return self._known[task.id]

    def _team_will_move(self, lead: Worker) -> bool:
        queries, project_id = self._engine.store.tasks, lead.project.id
        return any(
            member.can_progress or queries.first_in_lines(project_id, member.record.name)
            for member in self._engine.teams.members(lead, former_too=True)
        )

    def _unmet(self, task: Task) -> list[Task]:
        if task.state != "queued" or not task.blockers:
            return []
        return [t for t in self._engine.store.graph.prerequisites(task) if not t.satisfies]

    def _could_move(self, task: Task) -> bool:
        if (project := self._engine.projects.by_id.get(task.project_id)) is None:
            return False
        if task.line:
            return project.running
        if task.state == "running":
            worker = self._engine.worker_named(task.project_id, task.worker)
            return not worker or not worker.awaits_team or self._team_will_move(worker)
        if task.state != "queued":
            return False
        if (queue := (task.project_id, task.queue)) not in self._served:
            self._served[queue] = any(w.takes_tasks for w in self._engine.queues.servers(*queue))
        return self._served[queue]


class _Watch:
    def __init__(self, scope: Scope, tasks: list[Task]) -> None:
        self._scope = scope
        self._tasks = tasks
        self._moving: list[Task] = []
        """Those that were going to move at the last full look, the first one last."""
        self._upsets = -1

    def poll(self) -> Json | None:
        engine = self._scope.engine
        # A task that was going to move still is, until it finishes or something goes wrong.
        first = self._moving[-1] if self._moving else None
        if first and (first.line or not first.finished_at) and self._upsets == engine.upsets:
            return None
        self._upsets, outlook = engine.upsets, _Outlook(engine)
        # One is enough to go on waiting, so a failure among many tasks costs no look at them all.
        while self._moving and not outlook.will_move(self._moving[-1]):
            self._moving.pop()
        self._moving = self._moving or list(filter(outlook.will_move, reversed(self._tasks)))
        if self._moving:
            return None
        unfinished = (task for task in self._tasks if task.state != "done")
        return _report(
            self._scope, Counter(task.state for task in self._tasks), unfinished, self._tasks
        )


def _when_all_settled(scope: Scope) -> Json | None:
    if any(worker.can_progress for worker in scope.workers) or _others_will_move(scope):
        return None
    queries = scope.engine.store.tasks
    later = queries.for_later()
    counts: Counter[str] = Counter()
    problems: list[Task] = []
    for project in scope.projects:
        problems += queries.failed(project.id, _LISTED_PROBLEMS)
        for queue, states in queries.counts(project.id).items():
            counts.update({state: states[state] for state in ("done", "failed", "running")})
            ids = queries.queued_ids(project.id, queue) if states["queued"] else []
            held = [id for id in ids if id not in later]
            counts["queued"] += len(held)
            problems += map(scope.task, held[:_LISTED_PROBLEMS])
    return _report(scope, counts, problems)


def _others_will_move(scope: Scope) -> bool:
    """Whether a task that no worker has is in a line, or waits for a person or another project."""
    store, outlook = scope.engine.store, _Outlook(scope.engine)
    ids = {project.id for project in scope.projects}
    candidates = [
        *filter(None, (store.tasks.first_in_lines(id) for id in ids)),
        *(task for id in ids for task in store.tasks.held(id)),
    ]
    if across := [task for task, _ in store.graph.across_projects() if task.project_id in ids]:
        later = store.tasks.for_later()
        candidates += [task for task in across if task.id not in later]
    return any(map(outlook.will_move, candidates))


def _report(
    scope: Scope, counts: Counter[str], problems: Iterable[Task], among: Collection[Task] = ()
) -> Json:
    ids = {task.id for task in among}
    reviews = (
        e for p in scope.projects for e in scope.engine.store.inbox(p.id) if e.kind == "review"
    )
    stuck = (e for e in reviews if e.detail["remark"] and (not ids or e.task_id in ids))
    return {
        "ok": counts.total() == counts["done"],
        "done": counts["done"],
        "failed": counts["failed"],
        "held": counts["queued"] + counts["running"],
        "unlanded": [
            {"id": entry.task_id, "reason": entry.detail["remark"]}
            for entry in islice(stuck, _LISTED_PROBLEMS)
        ],
        "problems": [
            {
                "id": task.id,
                "worker": task.owner,
                "text": one_line(task.text),
                "reason": task.error or _reason(scope, task),
            }
            for task in islice(problems, _LISTED_PROBLEMS)
        ],
    }


def _reason(scope: Scope, task: Task) -> str:
    awaited = views.waits_for(scope, task)
    return f"It waits for {awaited}" if awaited else f"It was {task.state}."
