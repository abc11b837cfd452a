"""Lends a headless worker's conversation to the user's terminal."""

import psutil

from fleet.core import requests
from fleet.core.errors import FleetError, UsageError
from fleet.core.records import Outcome, Task
from fleet.core.terminals import Takeover
from fleet.daemon.commands.registry import Eventually, handler
from fleet.daemon.engine import Engine
from fleet.daemon.scope import Scope
from fleet.daemon.views import Json
from fleet.daemon.worker import Worker
from fleet.process.identity import identity_of


@handler
def take_over(scope: Scope, request: requests.TakeOver) -> Eventually:
    """The worker gets the conversation back when the process `pid` has ended."""
    engine, worker = scope.engine, scope.worker(request.worker)
    record, task = worker.record, _latest_task(scope.engine, worker)
    if node := record.settings.node:
        raise FleetError(f"The conversation of {record.name} is on {node}. Try `fleet send`.")
    try:
        process = identity_of(request.pid)
    except psutil.Error:
        raise UsageError(f"There is no process {request.pid}.") from None
    if worker.terminal or (record.takeover and record.takeover.process.pid != request.pid):
        raise FleetError(f"{record.name} is open in a terminal already.")
    if not (task and (session_id := task.session_id)):
        raise FleetError(f"{record.name} has no conversation yet. Give it a task first.")
    if task.state == "running" and (task.worker != record.name or task.is_landing):
        raise FleetError(f"Its last task, {task.id}, is no longer in its hands.")
    if task.line:
        raise FleetError(f"The worktree of task {task.id} is about to be removed.")
    if (lender := engine.terminals.lender_of(task)) and lender is not worker:
        raise FleetError(f"Task {task.id} is open already, in a takeover of {lender.record.name}.")
    route = record.settings.routes[0]
    if missing := engine.projects.missing_secret(worker.project, route):
        raise FleetError(missing)
    program = engine.projects.takeover_program(worker.project, record, task, route, session_id)
    record.takeover = Takeover(process, session_id, task.id)
    if worker.assignment:
        worker.assignment.stop(Outcome.INTERRUPTED)
    elif task.state == "queued":
        task.held = task.held or "resume"
    engine.journal.emit("notice", "The user takes its conversation over", record, task)
    engine.wake(worker)
    engine.wake(engine.terminals)

    def when_free() -> Json | None:
        if worker.assignment or worker.session or engine.terminals.holders_of(session_id):
            return None
        return {"command": program.command, "cwd": program.cwd, "environment": program.environment}

    return Eventually(when_free)


def _latest_task(engine: Engine, worker: Worker) -> Task | None:
    if worker.assignment:
        return worker.assignment.task
    attempt = engine.store.last_attempt(worker.record)
    return engine.store.get(Task, attempt.task_id) if attempt else None
