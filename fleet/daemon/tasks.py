"""Moves tasks between their states, and tells all whom that concerns."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

from fleet.core import cron
from fleet.core.jobs import Report
from fleet.core.prompts import feedback_for
from fleet.core.records import Landing, Outcome, Task, TaskState
from fleet.core.text import one_line

if TYPE_CHECKING:
    from fleet.daemon.engine import Engine

_LONG_TEXT = 20_000
_RESULT_CHARACTERS = 1_000_000


class Tasks:
    def __init__(self, engine: "Engine") -> None:
        self._engine = engine
        self._journal = engine.journal
        self._store = engine.store

    def add(self, task: Task) -> Task:
        self._store.insert(task)
        self.emit("queued", task, one_line(task.text))
        self._offer(task)
        return task

    def add_copies(self, first: Task, texts: Sequence[str]) -> range:
        """Tasks that differ from a new one only in their text, as a long list mostly does."""
        ids = self._store.insert_copies(first, "text", texts)
        now, append = self._journal.now(), self._store.events.append
        for id, text in zip(ids, texts, strict=True):
            said = f"Task {id} queued: {one_line(text)}"
            summary = self._journal.storable(said, _LONG_TEXT, first.queue)
            append(now, "task.queued", first.project_id, first.queue, id, summary)
        return ids

    def changed(self, task: Task, how: str) -> None:
        self.emit("changed", task, how)
        self._offer(task)
        self._engine.upsets += 1

    def start(self, task: Task, worker: str) -> None:
        with self._changing(task):
            task.state, task.worker = "running", worker
        task.started_at = task.started_at or self._journal.now()
        self.emit("started", task, one_line(task.text))

    def start_landing(self, task: Task) -> None:
        with self._changing(task):
            task.state, task.landing, task.finished_at = "running", None, None
        self._close_entries(task, "it is in the merge queue")

    def put_back(self, task: Task, reason: str) -> None:
        if self._store.parked_entries(task):
            task.held = "answer"
        elif task.stopping is Outcome.INTERRUPTED:
            task.held = "resume"
        self._queue(task)
        self.emit("interrupted", task, reason)

    def hand_back(self, task: Task, feedback: str) -> None:
        """Have claude go on in the task's conversation."""
        task.feedback, task.needs_turn = feedback, True

    def revise(self, task: Task, feedback: str, reason: str) -> None:
        self.hand_back(task, feedback)
        task.rounds = 0
        self._queue(task)
        self._close_entries(task, "the task goes back to claude")
        self.emit("returned", task, reason)

    def retry(self, task: Task) -> None:
        if task.landing == "discarded":
            self.start_afresh(task)
        task.setbacks = task.outages = task.rounds = task.returns = task.job_faults = 0
        self._close_entries(task, "the task is queued again")
        self._queue(task)
        self.emit("queued", task, one_line(task.text))

    def finish(self, task: Task, state: TaskState, landing: Landing | None = None) -> None:
        self._close_entries(task, f"the task is {landing or state}")
        with self._changing(task):
            task.state, task.landing, task.finished_at = state, landing, self._journal.now()
            task.held = None
        for note in self._store.notes_of(task) if state != "failed" else ():
            self._store.delete(note)
            summary = f"Task {task.id} is {state}, and this message went unread: {note.text}"
            self._journal.emit("warning", summary, self._engine.source_of(task), task)
        self._repeat(task)
        self._engine.upsets += not task.satisfies

    def succeed(self, task: Task, landing: Landing | None = None) -> None:
        """It is announced as done once, though its branch may land much later."""
        self.finish(task, "done", landing)
        if not task.announced:
            task.announced = True
            self.emit("done", task, one_line(task.result or task.text))
            self._engine.mail.tell_lead(task)
        self._wake_lead(task)

    def drop(self, task: Task, state: TaskState) -> None:
        self.finish(task, state)
        self.emit(state, task, one_line(task.text))
        self._engine.mail.tell_lead(task)
        self._wake_lead(task)
        self._engine.teams.give_up_goal(task)
        self._engine.landings.tidy_up(task)

    def fail(self, task: Task, reason: str) -> None:
        """A pool's task goes to the inbox here. Any other stops its worker, which then asks."""
        task.error = self._journal.storable(reason, _LONG_TEXT, task.owner)
        self.finish(task, "failed")
        self.emit("failed", task, one_line(reason))
        self._engine.mail.tell_lead(task)
        if self._engine.queues.is_pooled(task):
            summary = f"Task {task.id} failed: {task.error}"
            source = self._engine.source_of(task)
            self._engine.inbox.open("failure", summary, ["retry", "skip"], source, task)

    def record(self, task: Task, report: Report, has_check: bool) -> None:
        """Keep what a job has found out about the task's branch and its check."""
        task.job_faults = 0
        before, after = task.workspace, report.workspace
        # A landing checks again only if the tree has changed.
        is_rechecked = (
            not (before and after and task.check_passed) or before.checked != after.checked
        )
        if report.workspace:
            task.workspace, task.has_worktree = report.workspace, True
        failed = report.verdict == "fix" and report.cause == "check"
        if failed or (has_check and report.verdict == "ok" and is_rechecked):
            task.check_passed = not failed
            task.check_output = self._journal.storable(report.output, _LONG_TEXT, task.owner)
            summary = f"Task {task.id} passed its check"
            if failed:
                summary = f"Task {task.id}: {report.summary}\n{task.check_output[-1500:]}".strip()
            kind = "check.failed" if failed else "check.passed"
            self._journal.emit(kind, summary, self._engine.source_of(task), task)

    def add_to_result(self, task: Task, text: str) -> None:
        """What claude says of a fix or to a message must not hide its answer to the task.
        A lead's earlier turns only lead up to its report."""
        earlier = None if self._engine.settings_of(task).leads else task.result
        whole = "\n\n".join(part for part in (earlier, text) if part)
        task.result = self._journal.storable(whole, _RESULT_CHARACTERS, task.owner)

    def feedback(self, task: Task, report: Report) -> str:
        return self._journal.storable(feedback_for(report), 2 * _LONG_TEXT, task.owner)

    def release_worker(self, task: Task) -> bool:
        """Let the worker that stopped at `task` carry on, and return whether there was one."""
        worker = self._engine.worker_named(task.project_id, task.queue)
        if worker and worker.record.failed_task_id == task.id:
            worker.carry_on()
            return True
        return False

    def start_afresh(self, task: Task) -> None:
        """Its branch is gone, so a retry has nothing to go on with."""
        task.workspace = task.session_id = task.feedback = task.interruption = task.merge = None
        task.needs_turn, task.result = True, None

    def emit(self, what: str, task: Task, summary: str) -> None:
        source = self._engine.projects.by_id[task.project_id]
        self._journal.emit(f"task.{what}", f"Task {task.id} {what}: {summary}", source, task)

    def _wake_lead(self, task: Task) -> None:
        """It may have been waiting for this task alone."""
        worker = self._engine.worker_named(task.project_id, task.queue)
        if worker and worker.record.lead_id:
            self._engine.wake(self._engine.workers[worker.record.lead_id])

    def _queue(self, task: Task) -> None:
        with self._changing(task):
            task.state, task.landing, task.error, task.finished_at = "queued", None, None, None

    @contextmanager
    def _changing(self, task: Task) -> Iterator[None]:
        before = task.satisfies, task.is_dropped
        yield
        task.stopping = None
        dependencies = self._engine.dependencies
        dependencies.pass_on(task, *before)
        if task.blockers:
            dependencies.ask_if_orphaned(task)
        self._offer(task)

    def _offer(self, task: Task) -> None:
        self._engine.queues.touch(task)
        if task.not_before is not None:
            self._engine.wake(self._engine.schedule)

    def _repeat(self, task: Task) -> None:
        """Only the end of one occurrence makes the next, so they cannot pile up."""
        if task.cron and task.state != "cancelled":
            now = self._journal.now()
            self.add(
                Task(
                    project_id=task.project_id,
                    queue=task.queue,
                    text=task.text,
                    name=task.name,
                    priority=task.priority,
                    check=task.check,
                    base=task.base,
                    checked_out=task.checked_out,
                    cron=task.cron,
                    not_before=cron.next_time(task.cron, max(now, task.not_before or 0)),
                    created_at=now,
                )
            )
            task.cron = task.not_before = None

    def _close_entries(self, task: Task, how: str) -> None:
        entries = self._store.entries_about(task)
        self._engine.inbox.close([entry for entry in entries if entry.kind != "notification"], how)
