"""Looks after the workers that exist for one session or one editor's conversation.

Such a worker is on duty only while it has work, and its secrets are kept only while it may need
them. All else is done by the machinery that serves any worker.
"""

from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING

import psutil
from msgspec.structs import replace

from fleet.claude.environment import secret_values
from fleet.claude.mcp_logs import delete_mcp_logs
from fleet.config.one_offs import Outfit, masks_of
from fleet.core.one_off_settings import OneOffSecrets
from fleet.core.records import Duty, Project, Task
from fleet.core.settings import Environment
from fleet.process.keeper import TOKEN_VARIABLE

if TYPE_CHECKING:
    from fleet.daemon.engine import Engine
    from fleet.daemon.session import Session
    from fleet.daemon.worker import Worker

_RECENT_TASKS = 5


class OneOffs:
    def __init__(self, engine: "Engine") -> None:
        self._engine = engine
        self._queries = engine.store.tasks
        self.unmaskable: set[str] = set()
        """The launches whose secrets are lost, so that nothing they have said may be stored."""
        self._logged_in: dict[str, set[str]] = {}
        """By session: the worktrees for which claude may have logs of its MCP servers."""

    def recover(self) -> None:
        """An adopted claude may print a secret that a crash has taken from the daemon."""
        projects = self._engine.projects
        for worker in self._engine.workers.values():
            settings, session = worker.record.settings, worker.session
            known = projects.environments[worker.project.id]
            has_secrets = settings.one_off and settings.one_off.brought
            if not (has_secrets and session) or settings.name in known.one_offs:
                continue
            if held := _environment_of(session):
                own = {name: held.get(name, "") for name in settings.routes[0].variable_names}
                found = {settings.name: OneOffSecrets(masks=masks_of(settings, own))}
                projects.provide(worker.project, replace(known, one_offs=found | known.one_offs))
            else:
                self.unmaskable.add(session.launch.token)

    def supply(self, project: Project, outfit: Outfit) -> None:
        known = self._engine.projects.environments[project.id]
        supplied = replace(
            known,
            variables={**known.variables, **outfit.variables},
            one_offs={**known.one_offs, outfit.settings.name: outfit.secrets},
        )
        self._engine.projects.provide(project, supplied)
        if worker := self._engine.worker_named(project.id, outfit.settings.name):
            self._withdraw_notice(worker, "its secrets are back")

    def carried_over(self, root: str, new: Environment) -> Environment:
        """A project's `new` environment, with what its open sessions have in the present one."""
        if (project := self._engine.projects.at(root)) is None:
            return new
        old = self._engine.projects.environments[project.id]
        seals = [
            route.seal
            for worker in self._engine.workers_of(project)
            if worker.record.settings.one_off
            and (worker.record.duty is not Duty.REMOVED or worker.record.name in old.one_offs)
            for route in worker.record.settings.routes
        ]
        kept = {seal: old.variables[seal] for seal in seals if seal in old.variables}
        return replace(new, variables={**kept, **new.variables}, one_offs=old.one_offs)

    def follow(self, worker: "Worker") -> None:
        """`worker` has taken all its steps."""
        record = worker.record
        if not (one_off := record.settings.one_off):
            return
        if worker.assignment:
            self._recall(worker)
            return
        queue = worker.project.id, record.name
        recent = self._queries.newest(worker.project.id, [record.name], _RECENT_TASKS)
        for task in recent:
            self._clear_up(worker, task)
            # Noted now, as a task that is dropped loses its workspace.
            if task.workspace and "mcpConfig" in one_off.brought and not one_off.title:
                self._logged_in.setdefault(record.name, set()).add(task.workspace.cwd)
        if waiting := self._queries.queued(*queue, 1):
            self._recall(worker)
            self._report_lost_secrets(worker, waiting[0])
        elif self._queries.first_failed(*queue):
            self._recall(worker)
        # A conversation keeps its claude for the next prompt, until that has idled out.
        elif not (one_off.title and worker.session):
            self._retire(worker)
            if not (worker.session or any(t.line or t.landing == "review" for t in recent)):
                self._forget_secrets(worker)

    def read(self) -> bool:
        return False

    def advance(self) -> None:
        """Its workers bring it all that it has to do."""

    def release(self) -> None:
        pass

    def _clear_up(self, worker: "Worker", task: Task) -> None:
        space, is_free = task.workspace, not (task.line or task.cleanup_problem)
        if space and task.landing == "review" and task.has_worktree and is_free:
            self._engine.landings.tidy_up(task)
            if task.line:
                summary = f"Task {task.id} is kept on the branch {space.branch} in {space.checkout}"
                self._engine.journal.emit("notice", summary, worker.record, task)

    def _recall(self, worker: "Worker") -> None:
        """A retry or a revision brings it back."""
        if worker.record.duty is Duty.REMOVED:
            worker.record.assign_duty(Duty.ON if worker.project.running else Duty.OFF)
            self._engine.wake(worker)

    def _retire(self, worker: "Worker") -> None:
        if worker.record.duty is not Duty.REMOVED:
            worker.record.assign_duty(Duty.REMOVED)
            self._withdraw_notice(worker, "its task is over")
            self._engine.wake(worker)

    def _report_lost_secrets(self, worker: "Worker", task: Task) -> None:
        record, projects = worker.record, self._engine.projects
        one_off, seal = record.settings.one_off, record.settings.routes[0].seal
        known = projects.environments[worker.project.id]
        if not (one_off and one_off.brought) or seal in known.variables:
            return
        remedy = (
            "Open the conversation in the editor again"
            if one_off.title
            else f'Send the session again with "resume": {task.id}'
        )
        reason = (
            f"Task {task.id} cannot go on without its {', '.join(one_off.brought)}, which Fleet "
            f"keeps only in memory and no longer has. {remedy}, or cancel the task."
        )
        if known.missing.get(seal) != reason:
            missing = {**known.missing, seal: reason}
            projects.provide(worker.project, replace(known, missing=missing))
            self._engine.inbox.notify(reason, record, task, about=_notice_about(worker))
            self._engine.wake(worker)

    def _withdraw_notice(self, worker: "Worker", how: str) -> None:
        self._engine.inbox.close(self._engine.store.entries_named(_notice_about(worker)), how)

    def _forget_secrets(self, worker: "Worker") -> None:
        settings, projects = worker.record.settings, self._engine.projects
        known = projects.environments[worker.project.id]
        journal = self._engine.journal
        its_environment = {**known.shell, **known.variables.get(settings.routes[0].seal, {})}
        for cwd in self._logged_in.pop(settings.name, ()):
            journal.after_commit(partial(delete_mcp_logs, cwd, its_environment))
        if settings.one_off and settings.name in known.one_offs:
            own = {route.seal for route in settings.routes if settings.one_off.brought}
            rest = replace(
                known,
                variables={seal: v for seal, v in known.variables.items() if seal not in own},
                missing={seal: why for seal, why in known.missing.items() if seal not in own},
                one_offs={name: s for name, s in known.one_offs.items() if name != settings.name},
            )
            projects.provide(worker.project, rest)
            journal.after_commit(lambda: self._stop_masking(settings.name, secret_values(known)))

    def _stop_masking(self, session: str, secrets: set[str]) -> None:
        """Or masking would get slower with each session that there has ever been."""
        for environment in self._engine.projects.environments.values():
            secrets.difference_update(
                secret_values(environment), *(t.secrets for t in environment.notify.values())
            )
        self._engine.journal.masks.stop_hiding(secrets)
        self._engine.journal.masks.forget(session)


def _environment_of(session: "Session") -> dict[str, str] | None:
    """None if its claude has gone, even if another process has its pid by now."""
    held = {}
    if session.process.pid:
        with suppress(psutil.Error):
            held = psutil.Process(session.process.pid).environ()
    return held if held.get(TOKEN_VARIABLE) == session.launch.token else None


def _notice_about(worker: "Worker") -> str:
    return f"secrets {worker.record.id}"
