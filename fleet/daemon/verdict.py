"""Applies the outcome of an attempt to its task and its worker."""

from typing import TYPE_CHECKING

from fleet.core import rules
from fleet.core.jobs import Report
from fleet.core.records import BY_THE_USER, Attempt, Outcome, Task
from fleet.core.rules import Next
from fleet.core.text import one_line
from fleet.daemon.run import account_reference

if TYPE_CHECKING:
    from fleet.daemon.engine import Engine
    from fleet.daemon.worker import Worker

REASONS = {
    Outcome.STOPPED: "the fleet was stopped",
    Outcome.INTERRUPTED: "the user interrupted it",
    Outcome.CANCELLED: "the user cancelled it",
}

_API_TROUBLE = (Outcome.LIMITED, Outcome.OUTAGE, Outcome.REJECTED, Outcome.BROKEN, Outcome.FAILED)
_SETBACKS = (Outcome.CRASHED, Outcome.STALLED)


def settle(engine: "Engine", worker: "Worker", attempt: Attempt, task: Task) -> None:
    _close(engine, worker, attempt, task)
    if attempt.outcome is Outcome.FAILED and not (attempt.answered or attempt.in_terminal):
        attempt.outcome = _blame_for_silence(engine, worker, task)
    outcome, reason, now = attempt.outcome, attempt.error or "", engine.journal.now()
    assert outcome
    if outcome is Outcome.OUTAGE and not task.outages:
        task.outage_since = now
    task.setbacks += outcome in _SETBACKS
    task.outages += outcome is Outcome.OUTAGE
    step = rules.what_next(
        outcome,
        rules.History(task.setbacks, task.outages, (now - task.outage_since) / 1000),
        retries=worker.record.settings.retries,
        can_fall_back=outcome is Outcome.REJECTED
        and worker.router.has_other(attempt.route, now=False),
    )
    match step:
        case Next.FINISH:
            task.needs_turn, task.feedback = False, None
        case Next.DROP:
            engine.tasks.drop(task, "cancelled")
        case Next.REQUEUE:
            engine.tasks.put_back(task, reason)
            _prepare_next_attempt(engine, worker, attempt, task)
        case Next.BREAK if not attempt.begun or engine.queues.is_pooled(task):
            break_worker(engine, worker, task, reason)
        case Next.BREAK:
            engine.tasks.fail(task, reason)
            worker.give_up(reason, task, broken=True)
        case Next.FAIL if outcome in _SETBACKS and not attempt.begun:
            task.setbacks = 0
            break_worker(engine, worker, task, f"Claude does not start. {reason}")
        case Next.FAIL:
            # A node has added them already.
            engine.tasks.fail(task, reason + ("" if attempt.parting else _last_words(engine, task)))


def _blame_for_silence(engine: "Engine", worker: "Worker", task: Task) -> Outcome:
    """The task, at first. But a fault that every task would meet must not burn through a queue."""
    record = worker.record
    record.unanswered += 1
    has_history = task.interruption or task.feedback or record.session_id
    if record.unanswered == rules.UNANSWERED_PER_CONVERSATION and has_history:
        return Outcome.FORGOTTEN
    if record.unanswered >= rules.UNANSWERED_PER_WORKER and engine.queues.is_pooled(task):
        record.unanswered = 0
        return Outcome.BROKEN
    return Outcome.FAILED


def break_worker(engine: "Engine", worker: "Worker", task: Task, reason: str) -> None:
    """The fault is the worker's: its task stays queued, and another in its pool may take it."""
    engine.tasks.put_back(task, reason)
    worker.give_up(reason, None if engine.queues.is_pooled(task) else task, broken=True)
    engine.mail.tell_lead(task, reason)


def explain(report: Report) -> str:
    return f"{report.summary}\n{report.output[-2000:]}".strip()


def _close(engine: "Engine", worker: "Worker", attempt: Attempt, task: Task) -> None:
    store = engine.store
    attempt.finished_at = engine.journal.now()
    engine.inbox.close(store.open_asks(worker.record), "the attempt has ended")
    for note in store.notes_of(task):
        note.uuid = None
    if attempt.outcome is Outcome.DONE:
        task.interruption, task.answers, task.allowed_calls = None, None, []
        engine.inbox.close(store.parked_entries(task), "claude has finished without it")
    elif attempt.answered or (attempt.begun and attempt.outcome not in _API_TROUBLE):
        task.interruption = one_line(attempt.error or "")
    if not attempt.begun and attempt.outcome in BY_THE_USER:
        task.attempts -= 1
        store.delete(attempt)


def _prepare_next_attempt(engine: "Engine", worker: "Worker", attempt: Attempt, task: Task) -> None:
    reason = attempt.error or ""
    if attempt.outcome in _SETBACKS:
        retries = worker.record.settings.retries
        note = f"Retry {task.setbacks} of {retries} is due: {reason}"
        worker.pause(rules.retry_delay(task.setbacks), note)
    elif attempt.outcome is Outcome.FORGOTTEN:
        worker.forget_conversation(task)
        engine.inbox.notify(
            f"Task {task.id} goes on in a new conversation, as its own cannot go on: {reason}",
            worker.record,
            task,
            about=f"forgotten {attempt.id}",
        )
    elif attempt.outcome is Outcome.REJECTED or task.outages == rules.OUTAGES_BEFORE_NOTICE:
        plan = "uses its fallback" if attempt.outcome is Outcome.REJECTED else "keeps trying"
        engine.inbox.notify(
            f"{worker.record.name} {plan}. {reason}",
            worker.record,
            None,
            about=account_reference(attempt),
        )


def _last_words(engine: "Engine", task: Task) -> str:
    said = [
        e.summary for e in engine.store.events.of_task(task.id, 50) if e.kind in ("text", "tool")
    ]
    return f"\nClaude's last words: {one_line(said[-1], 500)}" if said else ""
