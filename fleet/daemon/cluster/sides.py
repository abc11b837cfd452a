"""The engine's way into the cluster: each project's side, if it has one."""

import os
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING

from fleet.core.jobs import Report
from fleet.core.records import Attempt, Outcome, Project, Task, Tracked, Usage
from fleet.core.remote import HUB
from fleet.daemon.assignment import Assignment
from fleet.daemon.cluster.hub import Hub
from fleet.daemon.cluster.node import Node
from fleet.daemon.cluster.posting import Posting
from fleet.daemon.cluster.visit import Visit
from fleet.daemon.routing import Obstacle
from fleet.daemon.worker import Worker

if TYPE_CHECKING:
    from fleet.daemon.engine import Engine

_REMOTE_PATIENCE_SECONDS = 300


class Sides(Tracked):
    def __init__(self, engine: "Engine") -> None:
        self.by_project: dict[Project, Hub | Node] = {}
        self._engine = engine
        self._unreachable_since: dict[int, float] = {}
        engine.store.track(self)

    def recover(self) -> None:
        for project in self._engine.projects.by_id.values():
            if project.membership:
                self.enter(project)

    def enter(self, project: Project) -> Hub | Node:
        assert project.membership
        side = (Hub if project.membership.name == HUB else Node)(self._engine, project)
        self.by_project = {**self.by_project, project: side}
        return side

    def leave(self, project: Project) -> None:
        if side := self.by_project.get(project):
            side.leave()
            project.membership = None
            self.by_project = {p: kept for p, kept in self.by_project.items() if p is not project}
            self._engine.journal.after_commit(partial(_remove, self.access_file(project)))

    def access_file(self, project: Project) -> str:
        return os.path.join(self._engine.home.path, "cluster", f"{project.id}.json")

    def hub(self, project: Project) -> Hub | None:
        side = self.by_project.get(project)
        return side if isinstance(side, Hub) else None

    def node(self, project: Project) -> Node | None:
        side = self.by_project.get(project)
        return side if isinstance(side, Node) else None

    def flush(self) -> None:
        for side in self.by_project.values():
            side.flush()

    def assignment(self, worker: Worker, task: Task) -> Assignment:
        if worker.record.settings.node:
            return Posting(self._engine, worker, task)
        return (Visit if task.errand else Assignment)(self._engine, worker, task)

    def absence(self, worker: Worker) -> str | None:
        hub = self.hub(worker.project)
        return hub.absence(worker) if hub else None

    def sits_out(self, worker: Worker) -> bool:
        hub = self.hub(worker.project)
        return bool(hub and hub.sits_out(worker))

    def slots_on(self, worker: Worker) -> int | None:
        """How many tasks the node of a hub's worker runs at once, if not all that it can take."""
        hub = self.hub(worker.project)
        peer = hub.peers.get(worker.record.settings.node or "") if hub else None
        return peer.slots if peer and peer.slots < len(peer.offers) else None

    def owes_reports(self, project: Project) -> bool:
        node = self.node(project)
        return bool(node and node.all_guests())

    def follow(self, worker: Worker) -> None:
        if node := self.node(worker.project):
            node.follow(worker)

    def see_off(self, worker: Worker) -> None:
        if node := self.node(worker.project):
            node.departures.see_off(worker)

    def turn_away(self, worker: Worker, task: Task, obstacle: Obstacle) -> bool:
        node = self._host_of(task) if task.owes_report else None
        return bool(node and node.departures.turn_away(worker, task, obstacle))

    def sent(self, guest: Task, report: Report) -> None:
        if node := self._host_of(guest):
            node.departures.sent(guest, report)

    def charged(
        self, attempt: Attempt, task: Task, usages: Iterable[Usage], complete: bool
    ) -> None:
        if node := self._host_of(task):
            node.charged(attempt, task, usages, complete)

    def tries_again(self, task: Task, report: Report) -> bool:
        """Whether to run a job again that could not reach the git remote."""
        now, node = self._engine.awake(), self._host_of(task)
        since = self._unreachable_since.pop(task.id, now)
        project = self._engine.projects.by_id[task.project_id]
        is_wanted_back = task.errand and (task.errand.recalled or not project.running)
        if report.cause != "remote" or is_wanted_back or task.stopping is Outcome.CANCELLED:
            return False
        # A node that is cut off waits for its network, however long that takes.
        since = now if node and node.is_cut_off else since
        if now - since >= _REMOTE_PATIENCE_SECONDS:
            return False
        self._unreachable_since[task.id] = since
        if node and task.line:
            node.departures.is_held_up(task, report)
        return True

    def _host_of(self, task: Task) -> Node | None:
        return self.node(self._engine.projects.by_id[task.project_id]) if task.errand else None


def _remove(path: str) -> None:
    with suppress(FileNotFoundError):
        os.unlink(path)
