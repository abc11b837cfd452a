"""A worker: takes tasks in turn, and keeps its lifecycle in step with what it does."""

from typing import TYPE_CHECKING

from fleet.core.lifecycle import State
from fleet.core.records import Duty, Launch, Outcome, Task, Tracked, WorkerRecord
from fleet.core.rules import least
from fleet.core.settings import Route
from fleet.daemon.actor import Alarm, Standing
from fleet.daemon.assignment import Assignment
from fleet.daemon.jobs import RunningJob
from fleet.daemon.listener import SessionListener
from fleet.daemon.routing import Obstacle, Router
from fleet.daemon.run import Run
from fleet.daemon.session import Plan, Session
from fleet.daemon.status import Status
from fleet.daemon.terminal import Terminal

if TYPE_CHECKING:
    from fleet.daemon.engine import Engine

# A start that takes longer than this no longer holds up the next one.
_STAGGER_SECONDS = 2.0
_OFF_DUTY = {Duty.OFF: "Stopped: `fleet start` resumes it", Duty.REMOVED: "Removed from the fleet"}
_PAUSED = "Paused: `fleet resume` releases it"
_NO_POOL = "In a terminal it takes none of its pool's tasks, which need worktrees"


class Worker(Tracked):
    """Every decision is made in `advance`, from what is stored."""

    def __init__(self, engine: "Engine", record: WorkerRecord) -> None:
        self.record = record
        self.project = engine.projects.by_id[record.project_id]
        self.router = Router(engine, self.project, record)
        self.session: Session | None = None
        self.terminal: Terminal | None = None
        self.assignment: Assignment | None = None
        self._engine = engine
        self._journal = engine.journal
        self._store = engine.store
        self._status = Status(engine.journal, engine.inbox, record)
        self._alarm = Alarm(engine.journal.clock, self.ring)
        self._spawned_at: float | None = None
        self._pause_note = record.note
        self._store.track(self)

    def recover(self) -> None:
        """Take over what an earlier daemon left."""
        if launch := self._store.launch_of(self.record):
            self._open_session(launch).adopt()
        if task := self._store.get(Task, self.record.task_id):
            self.assignment = self._engine.cluster.assignment(self, task)
            self.assignment.recover()

    @property
    def run(self) -> Run | None:
        """Its attempt, if that is a headless one."""
        run = self.assignment.run if self.assignment else None
        return run if isinstance(run, Run) else None

    @property
    def job(self) -> RunningJob | None:
        return self.assignment.job if self.assignment else None

    @property
    def failed_task(self) -> Task | None:
        return self._store.get(Task, self.record.failed_task_id)

    @property
    def interrupted_task(self) -> Task | None:
        return next(iter(self._interrupted_tasks()), None)

    @property
    def has_children(self) -> bool:
        is_own = self.session or self._engine.desktops.has_process(self)
        return bool(is_own or (self.assignment and self.assignment.has_children))

    @property
    def holds_slot(self) -> bool:
        is_waiting = self.awaits_team or (self.run and self.run.open_asks)
        return bool(self.assignment and not self.terminal and not is_waiting)

    @property
    def is_member(self) -> bool:
        return self.record.lead_id is not None and self.record.duty is not Duty.REMOVED

    @property
    def awaits_team(self) -> bool:
        return self.assignment is not None and self.assignment.awaits_team

    @property
    def is_starting(self) -> bool:
        return self._spawned_at is not None

    @property
    def is_resting(self) -> bool:
        has_no_use = self.assignment is None or self.awaits_team
        return has_no_use and self.session is not None and not self.session.launch.ending

    @property
    def takes_tasks(self) -> bool:
        """Whether it will, without a `fleet start` or a retry."""
        return self.record.duty is Duty.ON and self.record.state is not State.ERROR

    @property
    def can_progress(self) -> bool:
        if self.assignment:
            return not self.awaits_team
        return self.takes_tasks and self.record.state is State.PENDING

    @property
    def has_work_of_its_own(self) -> bool:
        """Whether something will happen without a person."""
        return self.holds_slot or self.record.resumes_at is not None

    def ring(self) -> None:
        self._engine.attend(self)

    def read(self) -> bool:
        sources = (self.session, self.job)
        return any([source.read() for source in sources if source])  # noqa: C419

    def advance(self) -> None:
        while (standing := self._step()) is None:
            pass
        if self.assignment:
            capacity = self._engine.capacity
            capacity.leave(self, but=capacity.starts if self.run and not self.session else None)
        if self.terminal and not (self.assignment and self.terminal_for(self.assignment.task)):
            self.terminal.let_stop()
        self._engine.queues.follow(self, is_free=self.assignment is None)
        self._engine.desktops.follow(self)
        self._engine.one_offs.follow(self)
        self._engine.cluster.follow(self)
        self._show(standing)
        self._alarm.set(least(standing.look_in, self._watch_start(), self._rest()))

    def release(self) -> None:
        self._alarm.set(None)
        self._engine.queues.follow(self, is_free=False)
        self._engine.capacity.leave(self)
        if self.session:
            self.session.process.release()
        if self.job:
            self.job.process.release()

    def pause(self, seconds: float, note: str) -> None:
        self.record.retry_at = self._journal.now() + int(1000 * seconds)
        self._pause_note = note

    def give_up(self, reason: str, task: Task | None, *, broken: bool) -> None:
        self.record.failed_task_id, self.record.broken = task.id if task else None, broken
        self._status.give_up(reason)
        self._engine.upsets += 1

    def carry_on(self) -> None:
        """Leave ERROR."""
        self._status.carry_on()
        self.record.failed_task_id, self.record.broken, self.record.retry_at = None, False, 0
        self._engine.accounts.forgive(self.record.settings.routes)
        self._engine.wake(self)

    def try_again(self) -> None:
        """What broke it may have been mended."""
        if (task := self.failed_task) and task.state == "failed":
            self._engine.tasks.retry(task)
        self.carry_on()

    def interrupt(self) -> None:
        """Stop its turn, and keep it and its task waiting for the user's word."""
        if self.assignment:
            self.record.paused = True
            self.assignment.stop(Outcome.INTERRUPTED)

    def release_its_task(self) -> None:
        """Let its interrupted tasks go on, unless the user still has the worker held."""
        self._engine.wake(self)
        if self.record.paused or self.record.takeover:
            return
        for task in self._interrupted_tasks():
            task.held = None
            self._engine.queues.touch(task)
        if self.assignment and self.assignment.task.stopping is Outcome.INTERRUPTED:
            self.assignment.task.stopping = Outcome.STOPPED

    def terminal_for(self, task: Task) -> Terminal | None:
        """A terminal stays in its own folder, so a task that has a worktree goes on headless."""
        return None if task.workspace or self.run else self.terminal

    def turn_ended(self) -> None:
        self._status.turn_ended()
        self.record.last_activity = self._journal.now()

    def conversation_for(self, task: Task) -> str | None:
        return task.session_id or (self.record.session_id if self._keeps(task) else None)

    def remember_conversation(self, task: Task, session_id: str) -> None:
        task.session_id = session_id
        if self._keeps(task):
            self.record.session_id = session_id

    def forget_conversation(self, task: Task) -> None:
        if self.record.session_id == self.conversation_for(task):
            self.record.session_id = None
        task.session_id = None

    def start_session(self, plan: Plan, resume: str | None) -> None:
        self._open_session(Session.record(self._journal, self.record, plan, resume)).spawn(plan)
        self._spawned_at = self._engine.awake()

    def _open_session(self, launch: Launch) -> Session:
        listener = SessionListener(self._engine, self)
        self.session = Session(self._journal, self._engine.new_process, launch, listener)
        return self.session

    def _interrupted_tasks(self) -> list[Task]:
        held = self._store.tasks.held(self.project.id)
        return [task for task in held if (task.held, task.worker) == ("resume", self.record.name)]

    def _keeps(self, task: Task) -> bool:
        if context := self.record.settings.context:
            return context == "keep"
        is_own = not task.errand.pooled if task.errand else task.queue == self.record.name
        return is_own and task.workspace is None

    def _step(self) -> Standing | None:
        """Take one step, and return how things stand if there is no other to take."""
        assignment = self.assignment
        if assignment is None:
            return self._find_work()
        if not assignment.is_over:
            return assignment.step()
        self.assignment = self.record.task_id = None
        self.record.last_activity = self._journal.now()
        self._engine.conversation_is_free()
        if assignment.task.state != "queued" and self.record.settings.leads:
            self.record.chatter = {}
        if assignment.task.workspace and self.session:
            # No other task will want its folder, which may be about to go.
            self.session.end()
        return None

    def _find_work(self) -> Standing | None:
        record, capacity = self.record, self._engine.capacity
        self._engine.cluster.see_off(self)
        work = None if record.state is State.ERROR else self._next_task()
        if isinstance(work, Task):
            task, work = work, self._obstacle_to(work)
            if task.state != "queued" or task.held:
                return None
            if work and self._engine.cluster.turn_away(self, task, work):
                return None
            if work is None and (self.terminal or capacity.admits(self)):
                if not (work := self._engine.desktops.claim(self, task)):
                    self._take(task)
                    return None
            elif work is None:
                note = f"Waits for a slot: maxRunning is {capacity.limit_for(self)}"
                return Standing(State.PENDING, note)
        capacity.leave(self)
        if work is None and self.terminal and self.terminal.is_busy:
            return Standing(State.RUNNING, "On a turn of the user's")
        if work is None:
            return Standing(State.IDLE, self._absence() or (_NO_POOL if self._shuns_pool else None))
        wait = work.until and (work.until - self._journal.now()) / 1000
        return Standing(State.PENDING, work.reason, work.until, wait)

    def _next_task(self) -> Task | Obstacle | None:
        """Its own queue goes first, and in order: each task builds on the one before."""
        record, queries, project_id = self.record, self._store.tasks, self.project.id
        is_removed = record.duty is Duty.REMOVED
        failed = queries.first_failed(project_id, record.name)
        if failed and (not is_removed or failed.returns or failed.feedback):
            self.give_up(failed.error or "", failed, broken=False)
            return None
        if is_removed:
            # It still sees to a branch of its own that is sent back, as nobody else would.
            own = queries.best_ready(project_id, record.name)
            return own if own and own.feedback and own.workspace and self.project.running else None
        obstacle = None
        if held := queries.first_held(project_id, record.name):
            obstacle = Obstacle(self._absence() or f"Task {held.id} waits: see `fleet inbox`")
        elif own := queries.best_ready(project_id, record.name):
            if not (landing := queries.first_in_lines(project_id, record.name)):
                return own
            obstacle = Obstacle(f"Waits for task {landing.id} to land")
        sits_out = self._shuns_pool or self._engine.cluster.sits_out(self)
        pool = None if sits_out else record.settings.pool
        return (queries.best_ready(project_id, pool) if pool else None) or obstacle

    @property
    def _shuns_pool(self) -> bool:
        return bool(self.terminal and self.record.settings.pool and self.record.settings.worktree)

    def _obstacle_to(self, task: Task) -> Obstacle | None:
        is_seeing_to_its_own = self.record.duty is Duty.REMOVED and not self.record.settings.node
        if (absence := self._absence()) and not is_seeing_to_its_own:
            return Obstacle(absence)
        if self.record.retry_at > self._journal.now():
            return Obstacle(self._pause_note or "A retry is due", self.record.retry_at)
        if terminal := self.terminal_for(task):
            return terminal.obstacle()
        route = self.router.choose(task)
        return None if isinstance(route, Route) else route

    def _absence(self) -> str | None:
        if self.record.takeover:
            return "Its conversation is open in a terminal"
        reason = _OFF_DUTY.get(self.record.duty) or (_PAUSED if self.record.paused else None)
        return reason or self._engine.cluster.absence(self)

    def _take(self, task: Task) -> None:
        earlier = self._engine.worker_named(task.project_id, task.worker)
        if earlier and earlier.record.settings.node != self.record.settings.node:
            # A conversation stays on its machine.
            task.session_id = None
        self._engine.tasks.start(task, self.record.name)
        self.record.task_id, self.record.last_activity = task.id, self._journal.now()
        self.assignment = self._engine.cluster.assignment(self, task)

    def _watch_start(self) -> float | None:
        if self._spawned_at is None:
            return None
        left = self._spawned_at + _STAGGER_SECONDS - self._engine.awake()
        if self.session and not self.session.launch.ready and left > 0:
            return left
        self._spawned_at = None
        return None

    def _rest(self) -> float | None:
        """End an idle process that is no longer worth keeping, or say how long it has left."""
        if not (self.session and self.is_resting):
            return None
        record = self.record
        left = record.settings.idle_seconds - (self._journal.now() - record.last_activity) / 1000
        is_wanted = record.duty is Duty.ON and not (record.takeover or self.terminal)
        if left > 0 and is_wanted and self._engine.capacity.may_rest(self):
            return left
        self.session.end()
        return None

    def _show(self, standing: Standing) -> None:
        remark = self.session.launch.remark if self.session else None
        if self.assignment and self.record.duty is not Duty.ON:
            remark = "Finishing its task before it stops"
        self._status.show(standing.state, standing.note or remark, standing.resumes_at)
