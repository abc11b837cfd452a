"""Holds the daemon's parts together, and gives each worker its turn."""

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

from twisted.internet.defer import Deferred
from twisted.internet.interfaces import IDelayedCall
from twisted.logger import Logger

from fleet.config.paths import Home
from fleet.core.records import Duty, Project, Task, WorkerRecord
from fleet.core.settings import Environment, WorkerSettings
from fleet.core.terminals import Process
from fleet.daemon.accounts import Accounts
from fleet.daemon.actor import Actor
from fleet.daemon.asks import Asks
from fleet.daemon.budgets import Budgets
from fleet.daemon.capacity import Capacity
from fleet.daemon.cluster.sides import Sides
from fleet.daemon.dependencies import Dependencies
from fleet.daemon.desktops import Desktops
from fleet.daemon.inbox import Inbox
from fleet.daemon.journal import Journal
from fleet.daemon.landings import Landings
from fleet.daemon.mail import Mail
from fleet.daemon.one_offs import OneOffs
from fleet.daemon.projects import Projects
from fleet.daemon.queues import Queues
from fleet.daemon.schedule import Schedule
from fleet.daemon.session import ProcessFactory
from fleet.daemon.tasks import Tasks
from fleet.daemon.teams import Teams
from fleet.daemon.terminals import Terminals
from fleet.daemon.worker import Worker
from fleet.process import identity
from fleet.process.kept import Program
from fleet.store.database import StorageError

# How long one transaction may go on reading spools while commands wait.
_BATCH_SECONDS = 0.004
# The reactor needs one to accept a command, one to read it and one to write the reply.
_POLLS_BETWEEN_ROUNDS = 3
_RETRY_SECONDS = 1.0

_log = Logger()


@dataclass(frozen=True)
class Machine:
    """What the engine needs of the computer that it runs on."""

    new_process: ProcessFactory
    run_briefly: Callable[[Program], Deferred[bytes]]
    """For a job that need not outlive the daemon. It gives the job's output."""
    slots: int
    starts: int
    is_alive: Callable[[Process], bool] = identity.is_alive
    awake: Callable[[], float] = time.monotonic
    """A clock that stands still while the computer sleeps."""


class Engine:
    def __init__(self, journal: Journal, home: Home, machine: Machine) -> None:
        self.journal = journal
        self.store = journal.store
        self.home = home
        self.new_process = machine.new_process
        self.run_briefly = machine.run_briefly
        self.is_alive = machine.is_alive
        self.awake = machine.awake
        self.upsets = 0
        """Rises whenever a task that was going to run may no longer be."""
        self.workers: dict[int, Worker] = {}
        self.projects = Projects(journal, home)
        self.inbox = Inbox(journal)
        self.asks = Asks(self)
        self.teams = Teams(self)
        self.mail = Mail(self)
        self.queues = Queues(self)
        self.dependencies = Dependencies(self)
        self.tasks = Tasks(self)
        self.landings = Landings(self)
        self.schedule = Schedule(self)
        self.terminals = Terminals(self)
        self.desktops = Desktops(self)
        self.one_offs = OneOffs(self)
        self.cluster = Sides(self)
        self.budgets = Budgets(self)
        self.accounts = Accounts(journal, self.wake_waiting)
        self.capacity = Capacity(self.workers, machine.slots, machine.starts, self.cluster.slots_on)
        self._by_name: dict[tuple[int, str], Worker] = {}
        self._await_conversation: dict[Worker, None] = {}
        self._woken: dict[Actor, None] = {}
        self._ringing: dict[Actor, None] = {}
        self._next_round: IDelayedCall | None = None
        self._postponed: dict[Actor, None] = {}
        self._retry: IDelayedCall | None = None
        self._last_complaint = ""

    def recover(self, shell: Mapping[str, str], handed_over: Mapping[str, Environment]) -> None:
        """Take up where the last daemon left off. There is no other way to start."""
        for record in self.store.workers():
            self._enlist(Worker(self, record))
        for project in self.projects.by_id.values():
            if project.root in handed_over:
                self.projects.provide(project, handed_over[project.root])
            else:
                settings = [worker.record.settings for worker in self.workers_of(project)]
                local = [one for one in settings if not one.node]
                self.projects.reread_secrets(project, local, shell)
        self.cluster.recover()
        self.desktops.recover()
        self.terminals.recover()
        self.attend(self.terminals)
        for worker in self.workers.values():
            worker.recover()
            self.attend(worker)
        self.one_offs.recover()
        self.landings.recover()
        self.attend(self.schedule)
        self.attend(self.desktops)
        self.attend(self.one_offs)

    def release(self) -> None:
        for actor in self.actors():
            actor.release()
        for call in filter(None, (self._next_round, self._retry)):
            call.cancel()
        self._next_round = self._retry = None

    def actors(self) -> list[Actor]:
        return [
            *self.workers.values(),
            *self.landings.lines.values(),
            self.schedule,
            self.terminals,
            self.desktops,
            self.one_offs,
        ]

    def workers_of(self, project: Project) -> list[Worker]:
        return [worker for worker in self.workers.values() if worker.project is project]

    def worker_named(self, project_id: int, name: str | None) -> Worker | None:
        return self._by_name.get((project_id, name or ""))

    def source_of(self, task: Task) -> WorkerRecord | Project:
        """In whose name to speak of a task."""
        worker = self.worker_named(task.project_id, task.worker)
        return worker.record if worker else self.projects.by_id[task.project_id]

    def settings_of(self, task: Task) -> WorkerSettings:
        """The settings of the worker that took `task`, which is on record even if removed."""
        worker = self.worker_named(task.project_id, task.worker)
        assert worker
        return worker.record.settings

    def agents(self) -> Iterator[tuple[str, int | None, Worker]]:
        """Every claude and every job: its token, its topmost pid, and its worker."""
        jobs = [line.job for line in self.landings.lines.values()]
        for worker in self.workers.values():
            jobs.append(worker.job)
            if worker.session:
                yield worker.session.launch.token, worker.session.process.keeper_pid, worker
            if worker.terminal:
                registration = worker.terminal.registration
                yield registration.token, registration.process.pid, worker
            if worker.record.takeover:
                yield "", worker.record.takeover.process.pid, worker
        yield from self.desktops.agents()
        for job in filter(None, jobs):
            if owner := self.worker_named(job.task.project_id, job.task.worker):
                yield job.record.token, job.process.keeper_pid, owner

    def claim_conversation(self, conversation: str, claimant: Worker) -> bool:
        """Two processes never share one. Have any other end, and return whether there is none."""
        if claimant.session and claimant.session.launch.session_id == conversation:
            return True
        for worker in self.workers.values():
            holder = worker.session.launch if worker.session else worker.record.takeover
            if holder and holder.session_id == conversation:
                if worker.session and not worker.assignment:
                    worker.session.end()
                self._await_conversation[claimant] = None
                return False
        return True

    def conversation_is_free(self) -> None:
        for worker in self._await_conversation:
            self.attend(worker)
        self._await_conversation.clear()

    def hire(self, project: Project, settings: WorkerSettings, duty: Duty = Duty.ON) -> Worker:
        now = self.journal.now()
        record = WorkerRecord(
            project_id=project.id,
            name=settings.name,
            settings=settings,
            duty=duty,
            since=now,
            last_activity=now,
        )
        worker = Worker(self, self.store.insert(record))
        self._enlist(worker)
        self.store.on_rollback(partial(self._strike_off, worker))
        return worker

    def dismiss(self, worker: Worker) -> None:
        self._strike_off(worker)
        self.store.on_rollback(partial(self._enlist, worker))

    def _enlist(self, worker: Worker) -> None:
        record = worker.record
        self.workers[record.id] = self._by_name[record.project_id, record.name] = worker

    def _strike_off(self, worker: Worker) -> None:
        record = worker.record
        del self.workers[record.id], self._by_name[record.project_id, record.name]
        worker.release()

    @contextmanager
    def change(self) -> Iterator[None]:
        """A transaction, at whose end all whom it concerns take their next steps."""
        try:
            with self.journal.change():
                yield
                self.advance_woken()
                self.cluster.flush()
        finally:
            self._woken.clear()
            self.queues.forget_touches()

    def wake(self, actor: Actor) -> None:
        self._woken[actor] = None

    def wake_waiting(self) -> None:
        for worker in self.workers.values():
            if worker.assignment is None:
                self.wake(worker)

    @property
    def has_woken(self) -> bool:
        return bool(self._woken)

    def advance_woken(self) -> None:
        while self._woken or self._wake_others():
            actor = next(iter(self._woken))
            del self._woken[actor]
            if not isinstance(actor, Worker) or self.workers.get(actor.record.id) is actor:
                # Its alarm and its place in line are not rolled back, so it must look again.
                self.store.on_rollback(partial(self._attend_later, actor))
                actor.advance()

    def attend(self, actor: Actor) -> None:
        """Have it read and advance soon, in one transaction with the others."""
        self._ringing[actor] = None
        self._schedule()

    def _attend_later(self, actor: Actor) -> None:
        self._postponed[actor] = None
        if self._retry is None:
            self._retry = self.journal.clock.callLater(_RETRY_SECONDS, self._attend_postponed)

    def _attend_postponed(self) -> None:
        postponed, self._postponed, self._retry = self._postponed, {}, None
        for actor in postponed:
            self.attend(actor)

    def _wake_others(self) -> bool:
        self._woken.update(dict.fromkeys(self.capacity.next_up()))
        if not self._woken:
            self.queues.wake_some()
        return bool(self._woken)

    def _schedule(self) -> None:
        if self._next_round is None:
            self._round_after(_POLLS_BETWEEN_ROUNDS)

    def _round_after(self, polls: int) -> None:
        step = self._round if polls == 1 else partial(self._round_after, polls - 1)
        self._next_round = self.journal.clock.callLater(0, step)

    def _round(self) -> None:
        self._next_round = None
        taken: list[Actor] = []
        try:
            with self.change():
                deadline = time.perf_counter() + _BATCH_SECONDS
                while self._ringing and (not taken or time.perf_counter() < deadline):
                    taken.append(actor := next(iter(self._ringing)))
                    del self._ringing[actor]
                    self._serve(actor)
            self._last_complaint = ""
        except Exception as error:
            self._survive(error, taken)
        if self._ringing:
            self._schedule()

    def _serve(self, actor: Actor) -> None:
        if actor.read():
            self._ringing[actor] = None
        self.wake(actor)
        self.advance_woken()

    def _survive(self, error: Exception, taken: list[Actor]) -> None:
        """Nothing of the round was kept. The last one waits, and the others go again."""
        if str(error) != self._last_complaint:
            self._last_complaint = str(error)
            _log.failure("A round was rolled back, and will be tried again")
        suspects = taken if isinstance(error, StorageError) else taken[-1:]
        for actor in taken:
            if actor in suspects:
                self._ringing.pop(actor, None)
                self._attend_later(actor)
            else:
                self._ringing[actor] = None
