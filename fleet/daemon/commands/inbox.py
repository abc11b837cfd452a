"""Reading and answering the inbox."""

import re

from fleet.core import requests
from fleet.core.errors import FleetError, UsageError
from fleet.core.records import Entry, Rule, Task
from fleet.core.text import one_line
from fleet.daemon import views
from fleet.daemon.commands.branches import discard_task, merge_tasks, revise_task
from fleet.daemon.commands.registry import Eventually, handler
from fleet.daemon.commands.steering import drop_task, retry_task
from fleet.daemon.engine import Engine
from fleet.daemon.inbox import entry_name
from fleet.daemon.scope import Scope
from fleet.daemon.views import Json
from fleet.daemon.worker import Worker

_DONE = {
    "allow": "allowed",
    "always": "allowed, as is all like it in this project: see `fleet inbox rules`",
    "deny": "denied",
    "answer": "answered",
    "retry": "retried",
    "skip": "skipped",
    "continue": "granted",
    "dismiss": "dismissed",
    "merge": "approved, and its branch is on its way to land",
    "revise": "sent back to claude",
    "discard": "discarded",
}


@handler
def list_inbox(scope: Scope, request: requests.ListInbox) -> list[Json]:
    entries = [entry for p in scope.projects for entry in scope.engine.store.inbox(p.id)]
    return [views.entry_view(scope, entry) for entry in sorted(entries, key=lambda e: e.id)]


@handler
def answer(scope: Scope, request: requests.Answer) -> Json | Eventually:
    engine, action = scope.engine, request.action
    entry = _find(engine, request.request)
    name, worker = entry_name(entry.id), engine.workers.get(entry.worker_id or 0)
    reply = {"summary": f"{name} is {_DONE[action]}."}
    if action == "always" and action not in entry.actions and "allow" in entry.actions:
        raise UsageError(f"Claude offers no rule for {name}, so it can only be allowed once.")
    if action not in entry.actions:
        raise UsageError(f"{name} is a {entry.kind}, which takes: {', '.join(entry.actions)}.")
    task = engine.store.get(Task, entry.task_id)
    match action:
        case "retry" if task:
            retry_task(engine, task)
        case "retry" if worker:
            _retry_all_like(engine, worker)
        case "merge" if task:
            merge_tasks(engine, [task])
        case "revise" if task:
            revise_task(engine, task, request.text)
        case "discard" if task:
            return discard_task(engine, task, False, lambda: reply)
        case "skip" if task:
            drop_task(engine, task, "skipped")
        case "continue":
            hub = engine.cluster.hub(engine.projects.by_id[entry.project_id])
            if not (engine.mail.let_continue(entry) or (hub and hub.grant(entry))):
                engine.budgets.grant(entry)
            engine.inbox.close([entry], action)
            engine.wake_waiting()
        case "dismiss":
            engine.inbox.close([entry], action)
        case _:
            engine.asks.answer(entry, action, request.text)
    return reply


@handler
def list_rules(scope: Scope, request: requests.ListRules) -> list[Json]:
    return [
        {
            "id": rule.id,
            "project": project.name,
            "root": project.root,
            "rule": rule.text,
            "createdAt": rule.created_at,
        }
        for project in scope.projects
        for rule in scope.engine.store.rules(project.id)
    ]


@handler
def revoke_rule(scope: Scope, request: requests.RevokeRule) -> Json:
    engine = scope.engine
    if not (rule := engine.store.get(Rule, request.rule)):
        raise UsageError(f"There is no rule {request.rule}. See `fleet inbox rules`.")
    engine.asks.revoke(rule)
    return {"summary": f"Revoked {rule.text}. Turns that are running keep it until they end."}


def _retry_all_like(engine: Engine, broken: Worker) -> None:
    """What broke one worker of a pool has mostly broken the others too."""
    note = broken.record.note
    for worker in engine.workers_of(broken.project):
        if worker.record.broken and worker.record.note == note and not worker.failed_task:
            worker.carry_on()


def _find(engine: Engine, name: str) -> Entry:
    if not (found := re.fullmatch(r"r?([0-9]{1,18})", name)):
        raise UsageError(f"'{one_line(name, 40)}' is not a request's id, which looks like r3.")
    if entry := engine.store.get(Entry, int(found[1])):
        return entry
    raise FleetError(f"{name} is not in the inbox; it may be answered already. See `fleet inbox`.")
