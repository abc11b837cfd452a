"""One attempt at a task, from choosing its process to its outcome."""

import signal
from collections.abc import Collection
from dataclasses import replace
from typing import TYPE_CHECKING

from fleet.claude import stream
from fleet.core.lifecycle import State
from fleet.core.prompts import prompt_after_unchecked_calls, prompt_for
from fleet.core.records import BY_THE_USER, Attempt, Outcome, Task, Tracked
from fleet.core.stopwatch import Stopwatch
from fleet.daemon.actor import Standing
from fleet.daemon.session import Plan
from fleet.process.kept import Ended

if TYPE_CHECKING:
    from fleet.daemon.engine import Engine
    from fleet.daemon.worker import Worker

INTERRUPT_SECONDS = 5.0
START_SECONDS = 120.0


class Run(Tracked):
    def __init__(
        self, engine: "Engine", worker: "Worker", attempt: Attempt, task: Task, plan: Plan | None
    ) -> None:
        """A run that is taken over from an earlier daemon has no `plan`."""
        self.attempt = attempt
        self.task = task
        self.session = worker.session if attempt.delivered else None
        self.open_asks = 0
        self._engine = engine
        self._journal = engine.journal
        self._store = engine.store
        self._worker = worker
        self._plan = plan
        self._watch = Stopwatch(engine.awake, attempt.worked_seconds)
        self._started_its_process = False
        self._asked_again = False
        self._last_trouble: Outcome | None = None
        self._taken_up: set[str] = set()
        self._interrupted_at: float | None = None
        self._api_wait: Standing | None = None
        self._tests_account = bool(plan) and engine.accounts.try_out(attempt.route)
        self._asking_since = 0
        self._store.track(self)
        if attempt.delivered:
            self.count_asks()
            if (record := worker.record).resumes_at:
                self._api_wait = Standing(State.PENDING, record.note, record.resumes_at)
                self._tests_account = True

    @property
    def is_over(self) -> bool:
        """Whether it has an outcome, and no process that still has to end."""
        return self.attempt.outcome is not None and self.session is None

    def supervise(self) -> Standing:
        """Take whatever step is due."""
        if not self.attempt.outcome and not self.attempt.delivered:
            self._deliver()
        standing = None if self.attempt.outcome else self._keep_time()
        return standing or self._wind_down()

    def stop(self, outcome: Outcome, reason: str) -> None:
        """Begin to end the attempt. The first outcome stands, unless the user cancels."""
        if self.attempt.outcome is None or outcome is Outcome.CANCELLED:
            self.attempt.outcome = outcome
            self.attempt.error = self._journal.storable(reason, 20_000, self.task.owner)
            self.attempt.worked_seconds = self._watch.worked
        if self.open_asks:
            for entry in self._store.open_asks(self._worker.record):
                entry.parked = True
            self.count_asks()
        if not self.attempt.delivered and outcome in BY_THE_USER:
            self.session = None

    def count_asks(self) -> None:
        asks = self._store.open_asks(self._worker.record)
        self.open_asks, self._asking_since = len(asks), asks[0].created_at if asks else 0

    def pass_notes(self) -> None:
        if self.session and self.attempt.delivered and not self.attempt.outcome:
            for note in self._store.notes_of(self.task):
                note.uuid = note.uuid or self.session.say(note.text)

    def heard(self, events: list[stream.StreamEvent]) -> None:
        self._watch.heard_something()
        for event in events:
            match event:
                case stream.Activity():
                    pass
                case stream.ModelReplied():
                    self._model_replied()
                case stream.Receipt(state="started"):
                    self.attempt.begun = True
                    self._taken_up = {*self._taken_up, event.uuid}
                case stream.Receipt(state="cancelled") if self.session and not self.attempt.begun:
                    self.session.expect_nothing()
                    self.stop(Outcome.FAILED, "Claude dropped the task")
                case stream.TurnBegan() if self.attempt.delivered:
                    self.attempt.begun = True
                    self.attempt.model = event.model
                    self._worker.remember_conversation(self.task, event.session_id)
                case stream.Trouble():
                    self._met_trouble(event)
                case stream.Result():
                    self._turn_ended(event)

    def checkpoint(self, request_id: str) -> None:
        """The cost so far is in. With a `request_id`, claude waits between two steps."""
        worker, attempt = self._worker, self.attempt
        spent = self._engine.budgets.spent(worker.project, worker.record, self.task, attempt.route)
        if spent:
            self.stop(Outcome.STOPPED, spent.reason)
        elif request_id and worker.router.can_return_from(attempt.route):
            self.stop(Outcome.STOPPED, "the limit on its own account has lifted")
        elif request_id and self.session and not attempt.outcome:
            self.session.respond(request_id, {})

    def process_ended(self, ended: Ended) -> None:
        assert self.session
        launch, attempt = self.session.launch, self.attempt
        self.session = None
        if attempt.begun and launch.awaited and not launch.clearing:
            self._engine.budgets.mark_incomplete(self._worker.record, attempt, self.task)
        if not ended.spawned:
            self._worker.pause(5, f"Cannot start claude: {ended.tail}")
            self.stop(Outcome.STOPPED, ended.tail)
        elif ended.blameless or not (attempt.begun or self._started_its_process):
            self.stop(Outcome.STOPPED, "claude was ended from outside, as in a shutdown")
        elif not launch.ready and not _was_killed(ended):
            self.stop(Outcome.BROKEN, f"Claude does not start. {_account_of(ended)}")
        else:
            self.stop(Outcome.CRASHED, _account_of(ended))

    def _deliver(self) -> None:
        worker, plan = self._worker, self._plan
        assert plan
        conversation = worker.conversation_for(self.task)
        if self.session is None:
            if conversation and not self._engine.claim_conversation(conversation, worker):
                self._engine.capacity.leave(worker)
                return
            if worker.session is None and self._engine.capacity.starts.admits(worker):
                worker.start_session(plan, conversation)
                self._started_its_process = True
            if worker.session is None or worker.session.launch.ending:
                return
            if not worker.session.suits(plan, conversation):
                worker.session.end()
                return
            self.session = worker.session
            self._watch.heard_something()
        if not self.session.is_ready:
            return
        if conversation is None and self.session.launch.used:
            self.session.clear()
            return
        earlier = self._engine.dependencies.named_by(self.task)
        has_moved = conversation is not None and self.task.session_id is None
        self.session.say(prompt_for(self.task, earlier, has_moved=has_moved))
        self.attempt.delivered = True
        self.pass_notes()

    def _keep_time(self) -> Standing | None:
        """End the attempt if it has been silent or at work for too long."""
        if self.session is None:
            self._watch.tick(paused=True)
            return Standing(State.PENDING, "Starting claude")
        wait, now = self._api_wait, self._journal.now()
        if wait and wait.resumes_at and wait.resumes_at > now:
            self._watch.tick(paused=True)
            return wait._replace(look_in=(wait.resumes_at - now) / 1000)
        self._watch.tick(paused=self.open_asks > 0)
        if self._watch.worked > self.attempt.worked_seconds + 1:
            self.attempt.worked_seconds = self._watch.worked
        if self.open_asks:
            return self._await_answer()
        settings, ready = self._worker.record.settings, self.session.launch.ready
        stall = settings.stall_seconds if ready else START_SECONDS
        left = stall - self._watch.silent
        if left <= 0:
            self.stop(Outcome.STALLED, f"Claude was silent for {stall:g} s")
            return None
        if settings.timeout_seconds is not None:
            left = min(left, settings.timeout_seconds - self._watch.worked)
            if left <= 0:
                self.stop(Outcome.FAILED, f"Timed out after {settings.timeout_seconds:g} s")
                return None
        if ready:
            return Standing(State.RUNNING, look_in=left)
        return Standing(State.PENDING, "Starting claude", look_in=left)

    def _await_answer(self) -> Standing | None:
        left = None
        if self._engine.queues.is_pooled(self.task):
            waited = (self._journal.now() - self._asking_since) / 1000
            if (left := self._worker.record.settings.park_seconds - waited) <= 0:
                self.stop(Outcome.PARKED, "it was set aside while it waited for the user")
                return None
        return Standing(State.RUNNING, "Waits for your answer: see `fleet inbox`", look_in=left)

    def _wind_down(self) -> Standing:
        """Interrupt before signalling, so that the turn still reports its cost."""
        left = None
        if self.session and not self.session.launch.ending:
            now = self._engine.awake()
            if self.session.is_in_turn and self._interrupted_at is None:
                self._interrupted_at = now
                self.session.interrupt()
            left = (self._interrupted_at or now) + INTERRUPT_SECONDS - now
            if not self.session.is_in_turn or left <= 0:
                self.session.end()
                left = None
        state = State.RUNNING if self.attempt.delivered else State.PENDING
        return Standing(state, "Stopping claude", look_in=left)

    def _drop_notes(self, uuids: Collection[str]) -> None:
        for note in self._store.notes_of(self.task):
            if note.uuid in uuids:
                self._store.delete(note)

    def _model_replied(self) -> None:
        self._last_trouble = None
        if self._taken_up:
            # They are in the conversation now, and a resumption must not repeat them.
            self._drop_notes(self._taken_up)
            self._taken_up = set()
        if not self.attempt.answered:
            self.attempt.answered = True
            self.task.outages = self._worker.record.unanswered = 0
        if self._tests_account:
            self._tests_account, self._api_wait = False, None
            self._engine.accounts.lift(self.attempt.route)
            self._engine.inbox.close(
                self._store.entries_named(account_reference(self.attempt)), "the API answers again"
            )

    def _met_trouble(self, trouble: stream.Trouble) -> None:
        route, now = self.attempt.route, self._journal.now()
        if self.attempt.outcome:
            return
        if trouble.outcome is Outcome.REJECTED:
            # Claude renews an expired login between its first try and its second.
            if trouble.final or route.billed or trouble.tries > 1:
                self._give_up_on_account(Outcome.REJECTED, trouble.reason)
            return
        if trouble.final:
            self._last_trouble = trouble.outcome
            return
        # One dropped connection or overloaded reply is no outage.
        is_blip = trouble.outcome is Outcome.OUTAGE and trouble.tries < 2
        if is_blip or trouble.outcome not in (Outcome.LIMITED, Outcome.OUTAGE):
            return
        moves = self._worker.router.has_other(route, now=True)
        until = int(1000 * (trouble.resets_at or now / 1000 + (trouble.retry_seconds or 0)))
        # A retry that is due within moments says nothing of how long to stay on a fallback.
        is_known = until > now + (5000 if moves else 0)
        self._engine.accounts.hold(
            route, trouble.outcome, trouble.reason, until if is_known else None
        )
        self._tests_account = True
        self._api_wait = Standing(State.PENDING, trouble.reason, until)
        is_long = until > now + 5000 or trouble.tries > 2
        if (moves and self._worker.router.has_other(route, now=True)) or (
            is_long and self._worker.router.pool_has_other(self.task, route)
        ):
            self.stop(trouble.outcome, trouble.reason)

    def _give_up_on_account(self, outcome: Outcome, reason: str) -> None:
        if outcome is Outcome.REJECTED:
            reason = f"Rejected ({self.attempt.route.payer}): {reason}"
            reason += (
                ". Run `claude auth login`, then retry."
                if "/login" in reason and not self.attempt.billed
                else ""
            )
        self._engine.accounts.hold(
            self.attempt.route, outcome, self._journal.storable(reason, 500), None
        )
        self.stop(outcome, reason)

    def _turn_ended(self, result: stream.Result) -> None:
        assert self.session
        attempt = self.attempt
        if result.failure is Outcome.FAILED and self._last_trouble:
            result = replace(result, failure=self._last_trouble)
        elif result.failure is None and not attempt.answered:
            # As when a hook of the user's has blocked the prompt.
            text = f"The model never got the task. {result.text}".strip()
            result = replace(result, failure=Outcome.FAILED, text=text)
        if result.failure is None:
            self._record(result)
        if attempt.outcome:
            # The interrupt may have come too late to stop anything.
            finished = result.failure is None and not self.session.is_in_turn
            if finished and attempt.outcome is not Outcome.CANCELLED:
                attempt.outcome, attempt.error = Outcome.DONE, None
            self.session.expect_nothing()
        elif result.failure is Outcome.FAILED and result.unchecked and not self._asked_again:
            self._asked_again = True
            self.session.say(prompt_after_unchecked_calls(self.task, result.unchecked))
        elif result.failure in (Outcome.LIMITED, Outcome.OUTAGE, Outcome.REJECTED):
            self._give_up_on_account(result.failure, result.text)
        elif result.failure:
            ready = self.session.launch.ready or result.failure is Outcome.FORGOTTEN
            self.stop(result.failure if ready else Outcome.BROKEN, result.text)
        elif attempt.delivered and not self.session.is_in_turn:
            attempt.outcome, attempt.worked_seconds = Outcome.DONE, self._watch.worked
            self.session = None

    def _record(self, result: stream.Result) -> None:
        self._engine.tasks.add_to_result(self.task, result.text)
        self._drop_notes(result.uuids)
        if unseen := [call for id, call in result.denials if id not in self.attempt.asked]:
            self._engine.inbox.notify(
                f"Claude's rules denied a call in task {self.task.id}: " + "; ".join(unseen),
                self._worker.record,
                self.task,
                about=f"denied {self.attempt.id}",
            )


def account_reference(attempt: Attempt) -> str:
    return f"account {attempt.route.account}"


def _was_killed(ended: Ended) -> bool:
    if ended.code is None:
        return not ended.tail
    return ended.code < 0 or ended.code > 128


def _account_of(ended: Ended) -> str:
    words = ended.tail.strip()[-2000:]
    if ended.code is None:
        return words or "Claude's keeper process was killed"
    if ended.code < 0:
        how = f"was ended by a signal ({signal.strsignal(-ended.code)})"
    else:
        how = f"exited with status {ended.code}"
    return f"Claude {how}{': ' + words if words else ''}"
