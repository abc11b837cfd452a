"""The newest tasks, and who worked on what when."""

from collections import Counter

from fleet.core import history
from fleet.core.limits import check_text
from fleet.core.text import one_line, shorten
from fleet.daemon import views
from fleet.daemon.commands.registry import handler
from fleet.daemon.scope import Scope
from fleet.daemon.views import Json
from fleet.store.history import spans_since, tasks_before

_BRIEF_CHARACTERS = 300


@handler
def recent_tasks(scope: Scope, request: history.RecentTasks) -> Json:
    store = scope.engine.store
    if search := request.search.strip():
        check_text(search, "search")
    project, owner = scope.queue(request.worker) if request.worker else (scope.only, None)
    tasks, before = tasks_before(
        store,
        request.before,
        request.limit,
        project_id=project.id if project else None,
        owner=owner,
        state=request.state,
        search=search,
    )
    counts: Counter[str] = Counter()
    for each in scope.projects:
        for owned in store.tasks.counts(each.id).values():
            counts.update(owned)
    return {
        "tasks": [_brief(views.task_view(scope, task)) for task in tasks],
        "before": before,
        "counts": dict(+counts),
    }


@handler
def timeline(scope: Scope, request: history.Timeline) -> Json:
    names = {w.record.id: scope.label(w.project, w.record.name) for w in scope.workers}
    spans, is_cut = spans_since(scope.engine.store, request.since, request.limit)
    return {
        "now": scope.engine.journal.now(),
        "cut": is_cut,
        "attempts": [
            {
                "task": span.task_id,
                "worker": names[span.worker_id],
                "text": one_line(span.text, 80),
                "outcome": span.outcome,
                "costUsd": round(span.cost_usd, 8),
                "startedAt": span.started_at,
                "finishedAt": span.finished_at,
            }
            for span in spans
            if span.worker_id in names
        ],
    }


def _brief(task: Json) -> Json:
    long = ("text", "result", "error")
    return task | {name: shorten(task[name], _BRIEF_CHARACTERS) for name in long if task[name]}
