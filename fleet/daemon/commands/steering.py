"""Retrying, skipping and cancelling tasks, and speaking to workers."""

from fleet.core import requests
from fleet.core.errors import FleetError
from fleet.core.limits import check_text
from fleet.core.records import Outcome, Task
from fleet.daemon import views
from fleet.daemon.commands.registry import Eventually, handler
from fleet.daemon.engine import Engine
from fleet.daemon.inbox import entry_name
from fleet.daemon.scope import Scope
from fleet.daemon.views import Json


@handler
def retry(scope: Scope, request: requests.RetryTask) -> Json:
    task = scope.task(request.task)
    retry_task(scope.engine, task)
    return after_next_steps(scope, task)


@handler
def skip(scope: Scope, request: requests.SkipTask) -> Json:
    task = scope.task(request.task)
    if task.state == "running":
        raise FleetError(f"Task {task.id} is running. Stop it with `fleet task cancel {task.id}`.")
    drop_task(scope.engine, task, "skipped")
    return after_next_steps(scope, task)


@handler
def cancel(scope: Scope, request: requests.CancelTask) -> Json | Eventually:
    task, engine = scope.task(request.task), scope.engine
    if task.state != "running":
        drop_task(engine, task, "cancelled")
        return after_next_steps(scope, task)
    if task.is_landing:
        engine.landings.cancel(task)
    else:
        worker = engine.worker_named(task.project_id, task.worker)
        assert worker and worker.assignment
        worker.assignment.stop(Outcome.CANCELLED)
    return Eventually(lambda: None if task.state == "running" else views.task_view(scope, task))


@handler
def send(scope: Scope, request: requests.Send) -> Json:
    worker, engine = scope.worker(request.worker, taking_tasks=True), scope.engine
    check_text(request.text, "message")
    name, store = worker.record.name, engine.store
    task, is_new = engine.mail.deliver(worker, request.text)
    summary = f"Sent to {name}, {'as' if is_new else 'in'} task {task.id}."
    if task is worker.failed_task:
        retry_task(engine, task)
        summary = f"{name} tries task {task.id} again, with your message."
    if task.held == "resume" or task.stopping is Outcome.INTERRUPTED:
        worker.record.paused = False
        worker.release_its_task()
    if asks := store.open_asks(worker.record) or store.parked_entries(task):
        summary += f" It reads this once you have answered {entry_name(asks[0].id)}."
    engine.journal.emit("message", request.text, worker.record, task)
    return {"task": task.id, "summary": summary}


def retry_task(engine: Engine, task: Task) -> None:
    refuse_guest(task)
    is_waiting = task.state == "queued" or task.landing == "review"
    lost = engine.dependencies.dropped(task) if is_waiting else []
    held_a_worker = engine.tasks.release_worker(task)
    if task.state in ("failed", "skipped", "cancelled"):
        if task.cleanup and task.cleanup.discard:
            raise FleetError(f"Task {task.id} is being discarded. Try again in a moment.")
        engine.tasks.retry(task)
    elif lost:
        engine.dependencies.unlink(task, lost)
        engine.dependencies.ask_if_orphaned(task)
        engine.tasks.changed(task, f"it goes on without task {lost[0].id}")
        engine.landings.submit_if_approved(task)
    elif not held_a_worker:
        advice = " Add it again to repeat it." if task.state == "done" else ""
        raise FleetError(f"Task {task.id} is {task.state}, so there is nothing to retry.{advice}")


def refuse_guest(task: Task) -> None:
    if task.errand:
        raise FleetError(f"Task {task.id} is task {task.number} of the hub. Do that there.")


def drop_task(engine: Engine, task: Task, state: requests.Dropped) -> None:
    if task.state == state:
        return
    if task.state not in ("queued", "failed"):
        advice = f" To drop its branch: `fleet task discard {task.id}`." if task.is_unmerged else ""
        raise FleetError(f"Task {task.id} is {task.state} already.{advice}")
    if task.setbacks and (worker := engine.worker_named(task.project_id, task.queue)):
        worker.record.retry_at = 0
    engine.tasks.drop(task, state)
    engine.tasks.release_worker(task)


def after_next_steps(scope: Scope, task: Task) -> Json:
    scope.engine.advance_woken()
    return views.task_view(scope, task)
