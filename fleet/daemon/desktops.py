"""The workers' screens: who has which, and who waits.

A private display lasts from a worker's first task until the worker stops. The lock on the shared
one lasts for a task. Either is held by a `Host`, which outlives the daemon.
"""

import os
import shutil
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING

from fleet.core.desktops import desktop_of
from fleet.core.lifecycle import State
from fleet.core.records import Duty, Task
from fleet.core.settings import Desktop
from fleet.daemon import verdict
from fleet.daemon.actor import Standing
from fleet.daemon.desktop_host import TOKEN, Host, new_token
from fleet.daemon.routing import Obstacle
from fleet.desktop import launch
from fleet.desktop.files import Folder, all_folders
from fleet.process.kept import tokens_in

if TYPE_CHECKING:
    from fleet.daemon.engine import Engine
    from fleet.daemon.worker import Worker

_REVIVALS_A_TURN = 3


class Desktops:
    def __init__(self, engine: "Engine") -> None:
        self._engine = engine
        self._hosts: dict[int, Host] = {}
        self._rung: dict[Host, None] = {}
        self._faults: dict[int, str] = {}
        self._revivals: Counter[int] = Counter()
        self._with_folders: set[int] = set()
        self._claimant: Worker | None = None

    def recover(self) -> None:
        engine = self._engine
        with suppress(FileNotFoundError):
            names = os.listdir(all_folders(engine.home.path))
            self._with_folders = {int(name) for name in names if name.isdecimal()}
        for worker_id in self._with_folders - engine.workers.keys():
            self._remove_folder(worker_id)
        tokens = tokens_in(engine.home.workers) if os.path.isdir(engine.home.workers) else ()
        for found in filter(None, map(TOKEN.fullmatch, tokens)):
            worker = engine.workers.get(int(found["worker"]))
            if worker and worker.record.id not in self._hosts:
                host = self._hosts[worker.record.id] = Host(engine, worker, found[0], self._ring)
                self._with_folders.add(worker.record.id)
                host.process.adopt(0)
                self._hear(host)

    def read(self) -> bool:
        rung, self._rung = self._rung, {}
        for host in rung:
            if self._hosts.get(host.worker.record.id) is host:
                self._hear(host)
                self._engine.attend(host.worker)
        return False

    def advance(self) -> None:
        """Each worker takes the steps that concern its own desktop."""

    def release(self) -> None:
        for host in self._hosts.values():
            host.process.release()

    def agents(self) -> Iterator[tuple[str, int | None, "Worker"]]:
        return ((host.token, host.process.keeper_pid, host.worker) for host in self._hosts.values())

    def has_process(self, worker: "Worker") -> bool:
        return worker.record.id in self._hosts

    def folder_of(self, worker_id: int) -> Folder:
        return Folder.of_worker(self._engine.home.path, worker_id)

    def claim(self, worker: "Worker", task: Task) -> Obstacle | None:
        """The last thing asked before `worker` takes `task`, so a wait here holds no slot."""
        # A fault is reported once there is a task to hand back.
        if _needed(worker, task) != "shared" or worker.record.id in self._faults:
            return None
        self._claimant = worker
        host = self._host_for(worker, "shared")
        if host.task_id not in (None, task.id):
            # It goes to the back of the line.
            host.end()
        return None if host.is_ready else Obstacle(_waiting_note(host))

    def lacks(self, worker: "Worker", task: Task) -> bool:
        """Whether the next step of `task` has to wait for `provide`."""
        if (kind := _needed(worker, task)) is None:
            return False
        host = self._hosts.get(worker.record.id)
        return not (host and host.kind == kind and host.is_ready)

    def provide(self, worker: "Worker", task: Task) -> Standing | None:
        """A step of the worker's assignment."""
        if fault := self._faults.pop(worker.record.id, None):
            verdict.break_worker(self._engine, worker, task, fault)
            return None
        kind = _needed(worker, task)
        assert kind
        host = self._host_for(worker, kind)
        if host.reports.holder and not host.is_ending:
            # The holder may need the slot that this task has.
            self._engine.tasks.put_back(task, _waiting_note(host))
            host.task_id = None
            return None
        return Standing(State.PENDING, _waiting_note(host))

    def follow(self, worker: "Worker") -> None:
        """`worker` has taken all its steps."""
        id, is_claiming, self._claimant = worker.record.id, self._claimant is worker, None
        if id not in self._with_folders:
            return
        host, assignment = self._hosts.get(id), worker.assignment
        is_waiting = is_claiming or self._engine.capacity.has_in_line(worker)
        if host and not _is_wanted(host, is_waiting):
            host.end()
        elif host and assignment:
            host.task_id = assignment.task.id
        if worker.run:
            self._revive(worker)
        elif not (assignment or is_waiting):
            self._faults.pop(id, None)
            if not (host or (worker.record.duty is Duty.ON and desktop_of(worker.record.settings))):
                self._engine.journal.after_commit(partial(self._remove_folder, id))
        if not worker.run:
            del self._revivals[id]

    def _revive(self, worker: "Worker") -> None:
        """In the middle of a turn, the tools and commands find a new desktop where the old was."""
        id, kind = worker.record.id, desktop_of(worker.record.settings)
        if kind and id not in self._hosts and self._revivals[id] < _REVIVALS_A_TURN:
            self._revivals[id] += 1
            self._faults.pop(id, None)
            self._host_for(worker, kind)

    def _host_for(self, worker: "Worker", kind: Desktop) -> Host:
        """A worker has one at a time, so this may be one that has yet to end."""
        engine, id = self._engine, worker.record.id
        if host := self._hosts.get(id):
            if host.kind != kind:
                host.end()
            return host
        folder, who = self.folder_of(id), f"{worker.project.name}:{worker.record.name}"
        command = (
            launch.private_host(folder)
            if kind == "private"
            else launch.shared_host(folder, who, engine.home.lock)
        )
        program = engine.projects.desktop_program(worker.project, worker.record.settings, command)
        host = self._hosts[id] = Host(engine, worker, new_token(worker, kind), self._ring)
        self._with_folders.add(id)
        engine.store.on_rollback(partial(self._forget, host))
        engine.journal.after_commit(partial(host.process.spawn, program))
        return host

    def _ring(self, host: Host) -> None:
        self._rung[host] = None
        self._engine.attend(self)

    def _hear(self, host: Host) -> None:
        host.catch_up()
        record, displays = host.worker.record, self._engine.projects.displays
        if host.reports.ended:
            host.process.discard()
            self._forget(host)
            displays.pop((record.project_id, record.name), None)
            if host.fault:
                self._faults[record.id] = host.fault
        elif host.kind == "private" and host.reports.display:
            variables = launch.display_variables(host.reports.display, self.folder_of(record.id))
            displays[record.project_id, record.name] = variables

    def _forget(self, host: Host) -> None:
        del self._hosts[host.worker.record.id]

    def _remove_folder(self, worker_id: int) -> None:
        if worker_id not in self._hosts:
            self._with_folders.discard(worker_id)
            shutil.rmtree(self.folder_of(worker_id).path, ignore_errors=True)


def _needed(worker: "Worker", task: Task) -> Desktop | None:
    """A node sees to its own workers, and a claude in a terminal has no desktop tools."""
    settings = worker.record.settings
    return None if settings.node or worker.terminal_for(task) else desktop_of(settings)


def _is_wanted(host: Host, is_waiting: bool) -> bool:
    worker, assignment = host.worker, host.worker.assignment
    if worker.run:
        return True
    if host.kind != desktop_of(worker.record.settings):
        return False
    if host.kind == "private":
        return bool(assignment) or worker.record.duty is Duty.ON
    if assignment:
        # A lead that waits for its team must not keep the screen from it.
        return not worker.awaits_team
    return is_waiting and host.task_id is None


def _waiting_note(host: Host) -> str:
    if host.kind == "private":
        return "Starting its desktop"
    holder = host.reports.holder
    return f"Waits for the shared desktop{f': {holder} has it' if holder else ''}"
