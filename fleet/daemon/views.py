"""Records as every door shows them."""

from collections import Counter
from typing import Any

from fleet.core.records import Attempt, Duty, Entry, Project, Task, WorkerRecord
from fleet.core.text import shorten
from fleet.daemon.inbox import entry_name
from fleet.daemon.scope import Scope
from fleet.daemon.worker import Worker
from fleet.store.events import Event
from fleet.store.ledger import Total

Json = dict[str, Any]

_LISTED_TASKS = 100
_LISTED_CHARACTERS = 2000
_BRIEF_CHARACTERS = 200
_HELD_FOR = {"budget": "more budget", "answer": "your answer", "resume": "`fleet resume`"}


def worker_view(
    scope: Scope, worker: Worker, counts: Counter[str], request: int | None, brief: bool
) -> Json:
    record, run, session = worker.record, worker.run, worker.session
    settings, total, queued = record.settings, counts.total(), counts.get("queued", 0)
    task = worker.assignment.task if worker.assignment else worker.failed_task
    terminal = worker.terminal.registration if worker.terminal else None
    route = run.attempt.route if run else (terminal.worker if terminal else settings).routes[0]
    lead = scope.engine.workers.get(record.lead_id or 0)
    length = _BRIEF_CHARACTERS if brief else _LISTED_CHARACTERS
    view: Json = {
        "status": record.state,
        "note": record.note,
        "currentTask": task and shorten(task.text, length),
        "currentTaskId": task and task.id,
        "taskIndex": total - queued - counts.get("failed", 0),
        "totalTasks": total,
        "sessionId": (task and task.session_id)
        or (session and session.launch.session_id)
        or record.session_id,
        "pid": terminal.process.pid if terminal else session and session.process.pid,
        "lastActivity": record.last_activity,
        "since": record.since,
        "resumesAt": record.resumes_at,
        "costUsd": _money(record.cost_usd),
        "payer": route.payer,
        "model": (run and run.attempt.model) or route.model,
        "project": worker.project.name,
        "request": request and entry_name(request),
        "pool": settings.pool and scope.label(worker.project, settings.pool),
        "role": settings.role,
        "lead": lead and scope.label(lead.project, lead.record.name),
        "color": record.color,
        "node": settings.node,
        "desktop": settings.desktop,
        "paused": record.paused,
        "stopped": record.duty is not Duty.ON,
        "interactive": worker.terminal is not None,
        "branch": task.workspace.branch if task and task.workspace else None,
    }
    if not brief:
        queries = scope.engine.store.tasks
        listing = (record.project_id, record.name, _LISTED_TASKS, length)
        view["pendingTasks"] = queries.texts_queued(*listing) if queued else []
        view["completedTasks"] = queries.texts_done(*listing) if counts["done"] else []
    return view


def pool_view(scope: Scope, members: list[Worker], queued: int, brief: bool) -> Json:
    project, pool = members[0].project, members[0].record.settings.pool
    assert pool
    view = {
        "project": project.name,
        "workers": [scope.label(project, member.record.name) for member in members],
        "queued": queued,
    }
    if not brief:
        listing = (project.id, pool, _LISTED_TASKS, _LISTED_CHARACTERS)
        view["pendingTasks"] = scope.engine.store.tasks.texts_queued(*listing)
    return view


def task_view(scope: Scope, task: Task) -> Json:
    engine, space = scope.engine, task.workspace
    project, is_pooled = engine.projects.by_id[task.project_id], engine.queues.is_pooled(task)
    has_worker = not is_pooled or task.owner != task.queue
    worker = engine.worker_named(task.project_id, task.owner)
    clone = worker.record.settings.clone if worker else None
    return {
        "id": task.id,
        "name": task.name,
        "worker": scope.label(project, task.owner) if has_worker else None,
        "pool": scope.label(project, task.queue) if is_pooled else None,
        "project": project.name,
        "text": task.text,
        "state": task.state,
        "attempts": task.attempts,
        "result": task.result,
        "error": task.error,
        "costUsd": _money(task.cost_usd),
        "costComplete": task.cost_complete,
        "sessionId": task.session_id,
        "priority": task.priority,
        "after": engine.store.graph.named_by(task),
        "at": task.not_before,
        "cron": task.cron,
        "check": task.check or (worker and worker.record.settings.check),
        "checkPassed": task.check_passed,
        "waitsFor": waits_for(scope, task),
        "branch": space and space.branch,
        "base": space.base if space else task.base,
        "checkout": space and space.checkout,
        "source": clone.repo if clone else None,
        "worktree": space.path if space and task.has_worktree else None,
        "diff": space
        and {"files": space.files, "insertions": space.insertions, "deletions": space.deletions},
        "landing": task.landing,
        "mergePlace": engine.store.tasks.rank(task) if task.is_landing else None,
        "url": task.url,
        "createdAt": task.created_at,
        "startedAt": task.started_at,
        "finishedAt": task.finished_at,
    }


def waits_for(scope: Scope, task: Task) -> str | None:
    """What keeps a task from moving, unless that is merely its turn."""
    engine = scope.engine
    if (project := engine.projects.by_id.get(task.project_id)) is None:
        return "a project that was forgotten"
    if task.landing == "review":
        reviews = [e for e in engine.store.entries_about(task) if e.kind == "review"]
        return f"your review. {reviews[0].detail['remark']}".rstrip(". ") if reviews else None
    if task.is_landing:
        return None if project.running else "`fleet start`"
    if task.state != "queued":
        worker = engine.worker_named(task.project_id, task.worker)
        return "its team" if task.state == "running" and worker and worker.awaits_team else None
    if task.blockers:
        unmet = [t for t in engine.store.graph.prerequisites(task) if not t.satisfies]
        first = min(unmet, key=lambda other: other.state in ("queued", "running"))
        return f"task {first.id} ({first.landing or first.state})"
    if task.not_before or task.held:
        return _HELD_FOR[task.held] if task.held else "its time"
    return _awaited_of_workers(engine.queues.servers(task.project_id, task.queue))


def _awaited_of_workers(workers: list[Worker]) -> str | None:
    if not workers:
        return "a worker, as its queue has none"
    if any(worker.assignment for worker in workers):
        return None
    record = workers[0].record
    if record.failed_task_id and not record.broken:
        return f"task {record.failed_task_id} (failed)"
    return record.note and f"{record.name}: {record.note}"


def attempt_view(scope: Scope, attempt: Attempt) -> Json:
    worker = scope.engine.store.get(WorkerRecord, attempt.worker_id)
    return {
        "worker": worker and worker.name,
        "payer": attempt.route.payer,
        "model": attempt.model,
        "outcome": attempt.outcome,
        "error": attempt.error,
        "costUsd": _money(attempt.cost_usd),
        "costComplete": attempt.cost_complete,
        **_tokens(attempt),
        "startedAt": attempt.started_at,
        "finishedAt": attempt.finished_at,
    }


def entry_view(scope: Scope, entry: Entry) -> Json:
    project, store = scope.engine.projects.by_id[entry.project_id], scope.engine.store
    worker, task = store.get(WorkerRecord, entry.worker_id), store.get(Task, entry.task_id)
    name = worker.name if worker else task.queue if task else None
    return {
        "id": entry_name(entry.id),
        "kind": entry.kind,
        "worker": name and scope.label(project, name),
        "project": project.name,
        "task": entry.task_id,
        "summary": entry.summary,
        "actions": entry.actions,
        "parked": entry.parked,
        "createdAt": entry.created_at,
        "detail": entry.detail,
    }


def event_view(scope: Scope, event: Event) -> Json:
    project: Project = scope.engine.projects.by_id[event.project_id]
    return {
        "seq": event.seq,
        "time": event.time,
        "kind": event.kind,
        "worker": event.worker and scope.label(project, event.worker),
        "project": project.name,
        "task": event.task_id,
        "summary": event.summary,
    }


def total_view(total: Total) -> Json:
    return {
        "name": str(total.name),
        "billedUsd": _money(total.billed_usd),
        "planUsd": _money(total.plan_usd),
        **_tokens(total),
        "complete": bool(total.complete),
    }


def _tokens(source: Attempt | Total) -> Json:
    return {
        "inputTokens": source.input_tokens,
        "outputTokens": source.output_tokens,
        "cacheReadTokens": source.cache_read_tokens,
        "cacheWriteTokens": source.cache_write_tokens,
    }


def _money(usd: float) -> float:
    return round(usd, 8)
