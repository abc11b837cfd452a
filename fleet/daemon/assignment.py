"""A task in a worker's hands: its worktree, claude's turns, and its check."""

from typing import TYPE_CHECKING

from fleet.claude.calls import file_written_by
from fleet.core.errors import FleetError
from fleet.core.jobs import AnyJob, Check, Finish, Prepare, Report
from fleet.core.lifecycle import State
from fleet.core.records import Attempt, Duty, Outcome, Task, Tracked
from fleet.core.settings import Route
from fleet.daemon import verdict
from fleet.daemon.actor import Standing
from fleet.daemon.jobs import (
    REMOTE_RERUN_SECONDS,
    RERUN_SECONDS,
    RunningJob,
    authorship_of,
    check_of,
    setup_of,
)
from fleet.daemon.run import Run
from fleet.daemon.terminal_run import TerminalRun
from fleet.git.layout import find_repository, slug_for
from fleet.store.database import StorageError

if TYPE_CHECKING:
    from fleet.daemon.engine import Engine
    from fleet.daemon.worker import Worker

_RECALLED_EVENTS = 5000


class Assignment(Tracked):
    """It is over once its task is no longer running, or has gone on to the merge queue."""

    def __init__(self, engine: "Engine", worker: "Worker", task: Task) -> None:
        self.task = task
        self.run: Run | TerminalRun | None = None
        self.job: RunningJob | None = None
        self._engine = engine
        self._tasks = engine.tasks
        self._worker = worker
        self._prepared = False
        self._unsent: Attempt | None = None
        self._rerun_at = 0.0
        self._rerun_note = ""
        self.awaits_team = False
        engine.store.track(self)

    def recover(self) -> None:
        engine = self._engine
        attempt = engine.store.open_attempt(self._worker.record)
        if attempt and not (attempt.delivered or attempt.outcome):
            self._unsent = attempt
        elif attempt:
            self.run = (
                TerminalRun(engine, self._worker, attempt, self.task)
                if attempt.in_terminal
                else Run(engine, self._worker, attempt, self.task, None)
            )
        self.job = RunningJob.adopt(engine, self.task, self._worker.ring)
        self._prepared = bool(attempt or (self.job and self.job.record.kind == Finish.__name__))

    @property
    def is_over(self) -> bool:
        return self.task.state != "running" or self.task.line is not None

    @property
    def has_children(self) -> bool:
        """Whether it has, or is about to have, a process that the daemon must see to its end."""
        return not isinstance(self.run, TerminalRun)

    def stop(self, outcome: Outcome) -> None:
        if self.task.stopping is not Outcome.CANCELLED:
            self.task.stopping = outcome
        self._engine.wake(self._worker)

    def step(self) -> Standing | None:
        """Take one step, and return how things stand if there is no other to take."""
        task = self.task
        if self._unsent:
            # It is begun again, on the same process if that is still there.
            self._engine.store.delete(self._unsent)
            self._unsent, task.attempts = None, task.attempts - 1
        if self.run:
            return self._supervise(self.run)
        if self.job:
            return self._watch(self.job)
        self.awaits_team, check = False, self._check()
        if task.stopping is Outcome.CANCELLED:
            self._tasks.drop(task, "cancelled")
        elif not task.needs_turn and self._takes_up_notes():
            pass
        elif not task.needs_turn and self._engine.teams.has_work_left(self._worker):
            return self._await_team()
        elif not (task.needs_turn or task.workspace or check):
            self._complete(None)
        elif task.stopping:
            self._tasks.put_back(task, verdict.REASONS[task.stopping])
        elif standing := self._await_rerun():
            return standing
        elif self._engine.desktops.lacks(self._worker, task):
            return self._engine.desktops.provide(self._worker, task)
        elif not self._prepared:
            self._prepare()
        elif task.needs_turn:
            self._begin_turn()
        else:
            self._finish()
        return None

    def _check(self) -> Check | None:
        settings = self._worker.record.settings
        # A lead's worktree lacks its team's work, so its own is checked when it lands.
        has_team = settings.leads and self._engine.teams.members(self._worker, former_too=True)
        if settings.role == "coordinator" or (has_team and self.task.workspace):
            return None
        return check_of(self.task, settings)

    def _takes_up_notes(self) -> bool:
        """Messages that came after its turn make another."""
        if notes := self._engine.store.notes_of(self.task):
            self._tasks.hand_back(self.task, "\n\n".join(note.text for note in notes))
        for note in notes:
            self._engine.store.delete(note)
        return bool(notes)

    def _await_team(self) -> Standing | None:
        if self.task.stopping or self._worker.record.duty is not Duty.ON:
            self._tasks.put_back(self.task, verdict.REASONS[self.task.stopping or Outcome.STOPPED])
            return None
        self.awaits_team = True
        self._engine.upsets += 1
        return Standing(State.PENDING, "Waits for its team")

    def _supervise(self, run: Run | TerminalRun) -> Standing | None:
        if outcome := self.task.stopping:
            run.stop(outcome, verdict.REASONS[outcome])
        standing = run.supervise()
        if not run.is_over:
            return standing
        self.run = None
        self._worker.turn_ended()
        verdict.settle(self._engine, self._worker, run.attempt, self.task)
        return None

    def _watch(self, job: RunningJob) -> Standing | None:
        is_preparing = job.record.kind != Finish.__name__
        if not job.ended:
            if self.task.stopping:
                job.end()
            if is_preparing:
                return Standing(State.PENDING, "Preparing the worktree")
            check = self._check()
            return Standing(State.CHECKING, f"Running {check.command}" if check else "Committing")
        if (report := self._report_of(job)) is None:
            return None
        had_workspace = self.task.workspace is not None
        check = None if is_preparing else self._check()
        self._tasks.record(self.task, report, has_check=check is not None)
        if self.task.stopping is Outcome.CANCELLED:
            pass
        elif is_preparing:
            self._take_worktree(report, had_workspace)
        else:
            self._judge(report)
        return None

    def _report_of(self, job: RunningJob) -> Report | None:
        """None if the job is to run again."""
        self.job, report = None, job.conclude()
        if report and not self._engine.cluster.tries_again(self.task, report):
            return report
        self._rerun_at = self._engine.awake() + (REMOTE_RERUN_SECONDS if report else RERUN_SECONDS)
        self._rerun_note = report.summary if report else "A step was cut off, and runs again"
        return None

    def _await_rerun(self) -> Standing | None:
        wait = self._rerun_at - self._engine.awake()
        return Standing(State.PENDING, self._rerun_note, look_in=wait) if wait > 0 else None

    def _start(self, job: AnyJob) -> None:
        engine, worker = self._engine, self._worker
        program = engine.projects.job_program(worker.project, worker.record.settings, job)
        if program is None and worker.terminal:
            program = engine.projects.plain_program(worker.project, job)
        if program:
            self.job = RunningJob.start(engine, self.task, job, program, worker.ring)
        else:
            self._tasks.put_back(self.task, "its environment is missing")

    def _prepare(self) -> None:
        task, settings = self.task, self._worker.record.settings
        repository = None if settings.worktree is False else find_repository(settings.cwd)
        common_dir = repository.common_dir if repository else None
        is_stacked = repository and self._engine.dependencies.unlanded(task, common_dir)
        stays_put = self._worker.terminal_for(task) or settings.role == "coordinator"
        if stays_put or not (task.workspace or settings.worktree or is_stacked):
            self._prepared = True
            return
        if task.workspace is None:
            task.repository = common_dir
        base = task.base or settings.base or task.checked_out
        stack = (
            [] if task.workspace else self._engine.dependencies.stack_for(task, common_dir, base)
        )
        self._start(
            Prepare(
                cwd=settings.cwd,
                slug=slug_for(task.id, task.name or task.text),
                base=base,
                stack=tuple(other.workspace for other in stack if other.workspace),
                setup=setup_of(settings),
                existing=task.workspace,
                task=task.id,
                owner=f"{task.id}@{task.created_at}",
                clone=settings.clone,
            )
        )

    def _take_worktree(self, report: Report, had_workspace: bool) -> None:
        task, worker = self.task, self._worker
        if report.verdict == "ok":
            self._prepared = True
            return
        reason = verdict.explain(report)
        own_base = task.base or (None if worker.record.settings.base else task.checked_out)
        is_its_own = (had_workspace and report.cause != "remote") or worker.record.settings.one_off
        if is_its_own or report.cause == "conflict" or (report.cause == "base" and own_base):
            self._tasks.fail(task, reason)
        else:
            # The next task would fare no better, so the worker stops and the queue is kept.
            verdict.break_worker(self._engine, worker, task, reason)

    def _begin_turn(self) -> None:
        engine, worker, task = self._engine, self._worker, self.task
        if terminal := worker.terminal_for(task):
            if not terminal.open_stop:
                self._tasks.put_back(task, "its terminal's turn has ended")
                return
            attempt = self._record_attempt(terminal.registration.worker.routes[0], in_terminal=True)
            self.run = TerminalRun(engine, worker, attempt, task)
            return
        route = worker.router.choose(task)
        if task.state != "running":
            return
        if not isinstance(route, Route):
            self._tasks.put_back(task, route.reason)
            return
        # Checkpoints are also where a task can leave its fallback without cutting off a tool.
        is_fallback = route != worker.record.settings.routes[0]
        metered = is_fallback or engine.budgets.apply_to(worker.project, worker.record, task, route)
        try:
            plan = engine.projects.plan(worker.project, worker.record, task, route, metered)
        except StorageError:
            raise
        except FleetError as error:
            verdict.break_worker(engine, worker, task, str(error))
            return
        attempt = self._record_attempt(route, in_terminal=False)
        if is_fallback:
            engine.journal.emit("notice", f"On its fallback: {route.payer}", worker.record, task)
        self.run = Run(engine, worker, attempt, task, plan)

    def _record_attempt(self, route: Route, *, in_terminal: bool) -> Attempt:
        self.task.attempts += 1
        return self._engine.store.insert(
            Attempt(
                task_id=self.task.id,
                worker_id=self._worker.record.id,
                route=route,
                billed=route.billed,
                model=route.model,
                in_terminal=in_terminal,
                started_at=self._engine.journal.now(),
            )
        )

    def _finish(self) -> None:
        task, settings, terminal = self.task, self._worker.record.settings, self._worker.terminal
        place = task.workspace or (terminal.registration.worker if terminal else settings)
        self._start(
            Finish(
                cwd=place.cwd,
                workspace=task.workspace,
                check=self._check(),
                authorship=authorship_of(task),
                setup=setup_of(settings),
                written=self._written() if task.workspace else (),
                # A reply to a message is not meant to make the check pass.
                checks_unchanged=not task.is_message,
            )
        )

    def _written(self) -> tuple[str, ...]:
        events = self._engine.store.events.of_task(self.task.id, _RECALLED_EVENTS)
        paths = (file_written_by(event.summary) for event in events if event.kind == "tool")
        return tuple(dict.fromkeys(filter(None, paths)))

    def _judge(self, report: Report) -> None:
        task = self.task
        if report.verdict in ("ok", "unchanged"):
            task.rounds = 0
            if report.left_apart:
                about = f"apart {task.id}"
                self._engine.inbox.notify(report.left_apart, self._worker.record, task, about)
            self._complete(report)
            return
        if report.verdict == "fix":
            self._tasks.hand_back(task, self._tasks.feedback(task, report))
            if task.rounds < self._worker.record.settings.check_rounds:
                task.rounds += 1
                return
        self._tasks.fail(task, verdict.explain(report))

    def _complete(self, report: Report | None) -> None:
        task = self.task
        if self._takes_up_notes():
            return
        if report and task.workspace:
            self._engine.landings.take(task, self._worker.record.settings.merge, report)
        else:
            self._tasks.succeed(task)
