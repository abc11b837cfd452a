"""Lets interactive claudes join and leave, and takes back conversations that the user borrowed."""

import os
from typing import TYPE_CHECKING

from fleet.claude.registry import Registry
from fleet.core.records import Duty, Task
from fleet.core.settings import Environment
from fleet.core.terminals import Registration
from fleet.daemon.actor import Alarm
from fleet.daemon.terminal import Terminal

if TYPE_CHECKING:
    from fleet.daemon.engine import Engine
    from fleet.daemon.worker import Worker

# They are no children of the daemon, and one that is killed runs no hook.
_LOOK_SECONDS = 0.5


class Terminals:
    def __init__(self, engine: "Engine") -> None:
        self.registry = Registry(engine.home.terminals)
        self._engine = engine
        self._alarm = Alarm(engine.journal.clock, lambda: engine.attend(self))
        self._has_scanned = False

    def recover(self) -> None:
        """Give workers their terminals back, ahead of the attempts that run in them."""
        known = {registration.token: registration for registration in self.registry.all()}
        for worker in self._engine.workers.values():
            if registration := known.get(worker.record.terminal or ""):
                worker.terminal = Terminal(self._engine, worker, registration)

    def worker_of(self, token: str) -> "Worker | None":
        workers = self._engine.workers.values()
        return next((w for w in workers if w.terminal and w.record.terminal == token), None)

    def holders_of(self, conversation: str) -> list["Worker"]:
        """The workers whose headless claude has it open."""
        workers = self._engine.workers.values()
        return [w for w in workers if w.session and w.session.launch.session_id == conversation]

    def lender_of(self, task: Task) -> "Worker | None":
        """The worker through which the user has taken `task` over."""
        lent = ((worker, worker.record.takeover) for worker in self._engine.workers.values())
        return next((w for w, takeover in lent if takeover and takeover.task_id == task.id), None)

    def read(self) -> bool:
        return False

    def advance(self) -> None:
        if not self._has_scanned:
            self._engine.store.on_rollback(lambda: setattr(self, "_has_scanned", False))
            self._has_scanned = True
            for worker in self._engine.workers.values():
                if worker.terminal:
                    worker.record.duty = Duty.ON
                    self._engine.wake(worker)
            self.scan()
        watched = [
            w for w in self._engine.workers.values() if w.record.terminal or w.record.takeover
        ]
        for worker in watched:
            self._look_at(worker)
        self._alarm.set(_LOOK_SECONDS if watched else None)

    def release(self) -> None:
        self._alarm.set(None)

    def scan(self) -> None:
        for registration in self.registry.all():
            if self.worker_of(registration.token):
                continue
            if self._engine.is_alive(registration.process):
                self._join(registration)
            else:
                self.registry.remove(registration.token)

    def _join(self, registration: Registration) -> None:
        engine, settings = self._engine, registration.worker
        project = engine.projects.at(registration.project.root)
        if project is None:
            environment = Environment(shell=dict(os.environ), variables={})
            project = engine.projects.register(
                registration.project, environment, registration.umask
            )
            project.running = False
            # So that its key is masked, and its check gets its `env`.
            engine.projects.reread_secrets(project, [settings], os.environ)
        worker = engine.worker_named(project.id, settings.name) or engine.hire(
            project, settings, Duty.REMOVED
        )
        record = worker.record
        if record.terminal:
            self._look_at(worker)
        if record.terminal:
            return
        if record.duty is Duty.REMOVED:
            record.settings = settings
        record.terminal, record.headless_duty, record.duty = (
            registration.token,
            record.duty,
            Duty.ON,
        )
        worker.terminal = Terminal(engine, worker, registration)
        engine.journal.after_commit(lambda: self.registry.forget_missed(registration.token))
        engine.journal.emit("notice", "Joined from a terminal", record)
        engine.wake(worker)
        engine.wake(self)

    def _take_back(self, worker: "Worker", task: Task | None) -> None:
        engine = self._engine
        worker.record.takeover = None
        engine.journal.emit("notice", "The user has handed its conversation back", worker.record)
        if task and task.held == "answer":
            engine.inbox.close(engine.store.parked_entries(task), "it was taken over")
            task.held = "resume"
        # Its worktree had to stay until now.
        if task and task.is_dropped:
            engine.landings.tidy_up(task)
        elif task:
            engine.landings.submit_if_approved(task)
        worker.release_its_task()
        # Another worker of its pool may have had the task last.
        if task and task.held and (last := engine.worker_named(task.project_id, task.worker)):
            last.release_its_task()
        engine.conversation_is_free()

    def _look_at(self, worker: "Worker") -> None:
        engine, record, terminal = self._engine, worker.record, worker.terminal
        if record.takeover and engine.is_alive(record.takeover.process):
            for holder in self.holders_of(record.takeover.session_id):
                if holder.session and not holder.assignment:
                    holder.session.end()
        elif record.takeover:
            self._take_back(worker, engine.store.get(Task, record.takeover.task_id))
        if terminal and engine.is_alive(terminal.registration.process):
            terminal.look()
        elif token := record.terminal:
            if terminal:
                terminal.catch_up()
                terminal.close()
            worker.terminal, record.terminal, record.duty = None, None, record.headless_duty
            engine.journal.after_commit(lambda: self.registry.remove(token))
            engine.journal.emit("notice", "Its terminal has closed", record)
            engine.upsets += 1
            engine.wake(worker)
