"""Status, cost and events."""

import os
from collections import defaultdict

from fleet.core import requests
from fleet.core.records import Duty
from fleet.core.text import one_line
from fleet.daemon import views
from fleet.daemon.commands.registry import Stream, handler
from fleet.daemon.scope import Scope
from fleet.daemon.views import Json
from fleet.daemon.worker import Worker

_DEAREST_TASKS = 100
_LISTED_LANDINGS = 100


@handler
def ping(scope: Scope, request: requests.Ping) -> Json:
    return {"pid": os.getpid()}


@handler
def status(scope: Scope, request: requests.Status) -> Json:
    store, brief = scope.engine.store, request.brief
    counts = {project.id: store.tasks.counts(project.id) for project in scope.projects}
    in_inbox = store.workers_with_entries()
    shown, pools = {}, defaultdict(list)
    for worker in scope.workers:
        record = worker.record
        tasks = counts[record.project_id][record.name]
        if record.duty is not Duty.REMOVED and record.settings.pool:
            pools[worker.project, record.settings.pool].append(worker)
        if record.duty is not Duty.REMOVED or _has_loose_ends(scope, worker, tasks["queued"]):
            entry = store.most_pressing(record) if record.id in in_inbox else None
            view = views.worker_view(scope, worker, tasks, entry, brief)
            shown[scope.label(worker.project, record.name)] = view
    return {
        "pid": os.getpid(),
        "seq": store.events.newest(),
        "waiting": sum(store.inbox_size(project.id) for project in scope.projects),
        "costUsd": round(sum(worker.record.cost_usd for worker in scope.workers), 8),
        "workers": shown,
        "pools": {
            scope.label(project, name): views.pool_view(
                scope, members, counts[project.id][name]["queued"], brief
            )
            for (project, name), members in pools.items()
        },
        "landing": [
            {"task": task.id, "text": one_line(task.text), "branch": task.workspace.branch}
            for task in store.tasks.in_lines(_LISTED_LANDINGS)
            if task.is_landing and task.workspace and task.project_id in counts
        ],
    }


def _has_loose_ends(scope: Scope, removed: Worker, queued: int) -> bool:
    queue = removed.project.id, removed.record.name
    is_stranded = queued and not scope.engine.queues.members(*queue)
    return bool(removed.assignment or removed.failed_task or is_stranded)


@handler
def cost(scope: Scope, request: requests.Cost) -> Json:
    store, ids = scope.engine.store, [project.id for project in scope.projects]
    names = {w.record.id: scope.label(w.project, w.record.name) for w in scope.workers}
    days = store.ledger.totals(ids, "day")
    tasks = [task for id in ids for task in store.tasks.dearest(id, _DEAREST_TASKS)]
    tasks.sort(key=lambda task: -task.cost_usd)
    return {
        "billedUsd": round(sum(day.billed_usd for day in days), 8),
        "planUsd": round(sum(day.plan_usd for day in days), 8),
        "complete": all(day.complete for day in days),
        "byWorker": [
            views.total_view(total._replace(name=names[int(total.name)]))
            for total in store.ledger.totals(ids, "worker_id")
        ],
        "byTask": [
            {**views.total_view(store.ledger.total_of_task(task.id)), "text": one_line(task.text)}
            for task in tasks[:_DEAREST_TASKS]
        ],
        "byModel": [views.total_view(total) for total in store.ledger.totals(ids, "model")],
        "byDay": [views.total_view(total) for total in days],
    }


class _EventCursor:
    def __init__(self, scope: Scope, request: requests.ListEvents) -> None:
        self._engine = scope.engine
        self._cwd = request.cwd
        self._filter = scope.event_filter(request.worker)
        self._since = request.since
        self._limit = request.limit
        self._has_replied = False

    def read(self) -> list[Json] | None:
        log = self._engine.store.events
        newest = log.newest()
        if self._has_replied and newest == self._since:
            return None
        limit = 1000 if self._has_replied else self._limit
        events = log.read(*self._filter, self._since, limit)
        is_behind = self._since is not None and len(events) == limit
        self._since = events[-1].seq if is_behind else newest
        if self._has_replied and not events:
            return None
        self._has_replied = True
        scope = Scope(self._engine, self._cwd)
        return [views.event_view(scope, event) for event in events]


@handler
def list_events(scope: Scope, request: requests.ListEvents) -> list[Json] | None:
    return _EventCursor(scope, request).read()


@handler
def follow_events(scope: Scope, request: requests.FollowEvents) -> Stream:
    return Stream(_EventCursor(scope, request).read)
