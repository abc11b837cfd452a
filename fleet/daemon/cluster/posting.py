"""A task in the hands of a node's worker, as the hub sees it."""

from typing import TYPE_CHECKING

from msgspec.structs import asdict, replace

from fleet.claude import rules
from fleet.core import dispatches
from fleet.core.jobs import AnyJob, Parcel, Prepare, Receive, Report, Send
from fleet.core.lifecycle import State
from fleet.core.prompts import briefing_on
from fleet.core.records import Attempt, Entry, Outcome, Task
from fleet.core.remote import Allowance, Ask, Errand, Parting, Progress
from fleet.daemon import verdict
from fleet.daemon.actor import Standing
from fleet.daemon.assignment import Assignment
from fleet.daemon.jobs import RunningJob, authorship_of, check_of, place_of

if TYPE_CHECKING:
    from fleet.daemon.cluster.side import Side
    from fleet.daemon.engine import Engine
    from fleet.daemon.worker import Worker

# A worker that hands a task straight back must not be given it again at once.
_LEAST_WAIT_SECONDS = 2.0
# For how long a cancel or a stop waits for the work to come in.
_FETCH_GRACE_SECONDS = 15.0


def progress_of(task: Task) -> Progress:
    return Progress(**{name: getattr(task, name) for name in Progress.__struct_fields__})


class Posting(Assignment):
    """The branch is sent, the node runs claude and the check, and the branch is received."""

    def __init__(self, engine: "Engine", worker: "Worker", task: Task) -> None:
        record = worker.record
        self._node, _, self._name = record.name.partition("/")
        self._attempt: Attempt | None = None
        self._parcel: Parcel | None = None
        self._is_recalled = False
        self._fetching_since: float | None = None
        self._standing = Standing(record.state, record.note, record.resumes_at)
        super().__init__(engine, worker, task)

    def recover(self) -> None:
        self._attempt = self._engine.store.open_attempt(self._worker.record)
        self.job = RunningJob.adopt(self._engine, self.task, self._worker.ring)

    @property
    def has_children(self) -> bool:
        is_away = self._attempt and not self._attempt.parting
        return bool(self.job or (is_away and self._is_online))

    @property
    def _hub(self) -> "Side | None":
        return self._engine.cluster.hub(self._worker.project)

    @property
    def _is_online(self) -> bool:
        peer = self._hub and self._hub.peers.get(self._node)
        return bool(self._hub and peer and self._hub.is_online(peer))

    @property
    def _is_fetch_slow(self) -> bool:
        since = self._fetching_since
        return since is not None and self._engine.awake() - since >= _FETCH_GRACE_SECONDS

    @property
    def _gives_up_fetch(self) -> bool:
        return self._is_fetch_slow and self.task.stopping is Outcome.CANCELLED

    @property
    def _leaves_fetch(self) -> bool:
        return self._is_fetch_slow and not self._worker.project.running

    def awaits(self, attempt: Attempt) -> bool:
        return attempt is self._attempt and not attempt.parting

    def give_up(self, reason: str) -> bool:
        """Take the task back without the node's word. Return whether it had it."""
        if not (self._attempt and self.awaits(self._attempt)):
            return False
        self._post(dispatches.Recall(self._name, self._attempt.id, reason))
        self._attempt.parting = Parting(outcome=Outcome.LOST, reason=reason)
        self._engine.budgets.mark_incomplete(self._worker.record, self._attempt, self.task)
        self.task.session_id = None
        self._engine.wake(self._worker)
        return True

    def decide(self, entry: Entry, action: str, text: str | None) -> None:
        assert self._attempt and entry.reference
        ask = int(entry.reference.rpartition(" ")[2])
        self._post(dispatches.Decide(self._name, self._attempt.id, ask, action, text))

    def hear(self, news: dispatches.News) -> None:
        match news:
            case dispatches.Logged():
                return
            case dispatches.Stands():
                self._standing = Standing(news.state, news.note, news.resumes_at)
            case dispatches.Asking():
                self._mirror(news.asks)
            case dispatches.Charged() if (left := self._allowance()).billed == 0:
                # Other workers have used up what this one was allowed.
                self._post(dispatches.Allow(self._name, news.attempt, left))
            case dispatches.Left():
                self._take_leave(news.parting)
        self._engine.wake(self._worker)

    def step(self) -> Standing | None:
        attempt = self._attempt
        if self.job or not attempt:
            return super().step()
        if not (parting := attempt.parting):
            return self._await_node(attempt)
        if not parting.parcel or self._gives_up_fetch:
            self._conclude(attempt, None)
        elif self._leaves_fetch:
            return Standing(State.PENDING, "Stopped: `fleet start` fetches its work")
        elif standing := self._await_rerun():
            return standing
        else:
            self._receive(parting.parcel, parting.outcome == Outcome.DONE)
        return None

    def _await_node(self, attempt: Attempt) -> Standing | None:
        task = self.task
        if task.stopping is Outcome.CANCELLED and not self._is_online:
            self.give_up(verdict.REASONS[task.stopping])
            return None
        if task.stopping and not self._is_recalled:
            self._is_recalled = True
            self._post(dispatches.Recall(self._name, attempt.id, verdict.REASONS[task.stopping]))
        for note in self._engine.store.notes_of(task):
            if not note.uuid:
                note.uuid = "sent"
                self._post(dispatches.Tell(self._name, attempt.id, note.id, note.text))
        if not self._is_online:
            return self._standing._replace(note=f"{self._node} does not answer")
        return self._standing

    def _start(self, job: AnyJob) -> None:
        if isinstance(job, Prepare) and self.task.needs_turn:
            ref = f"{self._refs}/worker-{self._worker.record.id}"
            job = Send(job, authorship_of(self.task), ref)
        super()._start(job)

    @property
    def _refs(self) -> str:
        membership = self._worker.project.membership
        return f"refs/fleet/{membership.identity[:12] if membership else 'hub'}"

    def _watch(self, job: RunningJob) -> Standing | None:
        if not (attempt := self._attempt):
            return super()._watch(job)
        if not job.ended:
            self._fetching_since = self._fetching_since or self._engine.awake()
            if self._gives_up_fetch or self._leaves_fetch:
                job.end()
            return Standing(
                State.CHECKING, f"Fetching its work from {self._node}", look_in=_FETCH_GRACE_SECONDS
            )
        if report := self._report_of(job):
            self._tasks.record(self.task, report, has_check=False)
            self._conclude(attempt, report)
        return None

    def _take_worktree(self, report: Report, had_workspace: bool) -> None:
        self._parcel = report.parcel
        super()._take_worktree(report, had_workspace)

    def _begin_turn(self) -> None:
        engine, task, settings = self._engine, self.task, self._worker.record.settings
        parcel, self._parcel, self._prepared = self._parcel, None, False
        if task.workspace and not parcel:
            return
        if not self._is_online:
            self._tasks.put_back(task, f"{self._node} does not answer")
            return
        attempt = self._attempt = self._record_attempt(settings.routes[0], in_terminal=False)
        attempt.delivered = attempt.begun = attempt.answered = True
        self._is_recalled = False
        self._standing = Standing(State.PENDING, f"On its way to {self._node}")
        check = check_of(task, settings)
        errand = Errand(
            attempt=attempt.id,
            task=task.id,
            pooled=engine.queues.is_pooled(task),
            briefing=briefing_on(engine.dependencies.named_by(task)),
            allowance=self._allowance(),
            parcel=parcel,
            return_ref=f"{self._refs}/task-{task.id}-{attempt.id}",
        )
        self._post(
            dispatches.Assign(
                worker=self._name,
                errand=errand,
                text=task.text,
                name=task.name,
                priority=task.priority,
                check=check.command if check else None,
                progress=progress_of(task),
                rules=tuple(engine.asks.granted(task)),
            )
        )

    def _allowance(self) -> Allowance:
        return self._engine.budgets.allowance(self._worker.project, self._worker.record, self.task)

    def _post(self, dispatch: dispatches.AnyDispatch) -> None:
        if self._hub and (peer := self._hub.peers.get(self._node)):
            self._hub.post(peer, dispatch)

    def _mirror(self, asks: tuple[Ask, ...], *, parked: bool = False) -> None:
        engine, attempt, record = self._engine, self._attempt, self._worker.record
        assert attempt
        wanted = {f"ask {attempt.id} {ask.id}": ask for ask in asks}
        shown = {entry.reference: entry for entry in engine.store.open_asks(record)}
        gone = [entry for reference, entry in shown.items() if reference not in wanted]
        engine.inbox.close(gone, "claude no longer waits for it")
        for reference, ask in wanted.items():
            entry = shown.get(reference)
            # An answer may still be on its way. To a task that was set aside it came too late.
            if not entry and (parked or reference not in attempt.asked):
                attempt.asked = [*attempt.asked, reference]
                entry = engine.inbox.open(
                    *(ask.kind, ask.summary, ask.actions, record, self.task),
                    detail=ask.detail,
                    reference=reference,
                )
            if entry:
                entry.parked = parked
                granted, asked = engine.asks.granted(self.task), entry.detail
                if rules.covers(granted, asked["rules"], asked["tool"], asked["input"]):
                    engine.asks.answer(entry, "always", None)

    def _take_leave(self, parting: Parting) -> None:
        """What the user can act on is entered now. The rest waits for the branch."""
        task = self.task
        assert self._attempt
        if progress := parting.progress:
            # A turn that has dealt with these counts only once its work is here.
            kept = {"feedback": progress.feedback or task.feedback}
            kept["answers"] = progress.answers or task.answers
            for name, value in {**asdict(progress), **kept}.items():
                setattr(task, name, value)
        self._mirror(parting.parked, parked=True)
        if parting.result:
            self._tasks.add_to_result(task, parting.result)
        if parting.check_passed is not None:
            task.check_passed, task.check_output = parting.check_passed, parting.check_output
        self._attempt.parting = replace(parting, result=None, check_output=None, progress=None)

    def _drop_read_notes(self, parting: Parting) -> None:
        store = self._engine.store
        for note in store.notes_of(self.task):
            if note.id <= parting.last_note and note.text not in parting.unread:
                store.delete(note)

    def _receive(self, parcel: Parcel, is_done: bool) -> None:
        workspace, settings = self.task.workspace, self._worker.record.settings
        assert workspace
        job = Receive(place_of(workspace, settings), authorship_of(self.task), parcel, is_done)
        projects, project = self._engine.projects, self._worker.project
        program = projects.job_program(project, settings, job) or projects.plain_program(
            project, job
        )
        self.job = RunningJob.start(self._engine, self.task, job, program, self._worker.ring)

    def _conclude(self, attempt: Attempt, report: Report | None) -> None:
        task, worker, parting = self.task, self._worker, attempt.parting
        assert parting
        outcome, reason = Outcome(parting.outcome), parting.reason
        if report and report.verdict not in ("ok", "unchanged"):
            place = parting.parcel and parting.parcel.ref
            outcome = Outcome.FAILED
            reason = f"Its work, at {place}, could not be taken in. {verdict.explain(report)}"
        else:
            self._drop_read_notes(parting)
        if report and report.left_apart:
            self._engine.inbox.notify(report.left_apart, worker.record, task, f"apart {task.id}")
        if task.stopping and (task.stopping is Outcome.CANCELLED or outcome is Outcome.STOPPED):
            outcome = task.stopping
        attempt.outcome, attempt.error = outcome, reason or None
        attempt.begun = attempt.answered = parting.attempts > 0 or outcome is Outcome.FAILED
        task.attempts += max(parting.attempts - 1, 0)
        if parting.wait or (outcome is Outcome.STOPPED and not task.stopping):
            worker.pause(max(parting.wait, _LEAST_WAIT_SECONDS), reason)
        self._attempt = self._fetching_since = None
        worker.turn_ended()
        verdict.settle(self._engine, worker, attempt, task)
        if outcome is Outcome.DONE:
            self._judge(report or Report(verdict="ok"))
