"""The projects, and the environments in which their processes start."""

import dataclasses
import hashlib
import json
import os
from collections.abc import Callable, Mapping, Sequence
from itertools import count

from msgspec.structs import replace

from fleet.claude.command import DesktopAccess, headless_command, plain_command, resume_arguments
from fleet.claude.environment import (
    PROVIDER,
    claude_environment,
    plain_environment,
    secret_values,
)
from fleet.claude.locate import find_claude
from fleet.claude.rules import as_settings
from fleet.config.loader import reread_environment
from fleet.config.paths import Home
from fleet.core.desktops import desktop_of
from fleet.core.errors import FleetError
from fleet.core.jobs import AnyJob, Finish, Land, Prepare
from fleet.core.one_off_settings import SET_FOR_COMMANDS, SOURCE_TOKEN, UNSET_FOR_COMMANDS
from fleet.core.records import Project, Task, Tracked, WorkerRecord
from fleet.core.settings import Environment, ProjectSettings, Route, WorkerSettings
from fleet.daemon.jobs import setup_of
from fleet.daemon.journal import Journal
from fleet.daemon.session import Plan
from fleet.desktop import launch
from fleet.desktop.files import Folder
from fleet.desktop.tools import TOOLS
from fleet.git.job import claude_worktree_hooks, job_command
from fleet.git.layout import find_repository
from fleet.process.kept import Program

# These differ from one command to the next, and are no reason to replace a process.
_SHELL_NOISE = {"_", "SHLVL", "PWD", "OLDPWD"}


class Projects(Tracked):
    def __init__(self, journal: Journal, home: Home) -> None:
        self._journal = journal
        self._store = journal.store
        self._home = home
        self.by_id = {project.id: project for project in self._store.projects()}
        self.environments: dict[int, Environment] = {}
        self.displays: dict[tuple[int, str], dict[str, str]] = {}
        """By project and worker: the variables that lead to each private display that is up."""
        self._store.track(self)

    def around(self, folder: str) -> Project | None:
        """The innermost project that holds `folder`."""
        inside = os.path.join(os.path.realpath(folder), "")
        holding = [p for p in self.by_id.values() if inside.startswith(os.path.join(p.root, ""))]
        return max(holding, key=lambda project: len(project.root), default=None)

    def at(self, root: str) -> Project | None:
        return next((project for project in self.by_id.values() if project.root == root), None)

    def register(self, settings: ProjectSettings, environment: Environment, umask: int) -> Project:
        project = self.at(settings.root)
        if project is None:
            name = self._unused_name(settings.root)
            project = self._store.insert(
                Project(name=name, root=settings.root, settings=settings, umask=umask)
            )
            self.by_id = {**self.by_id, project.id: project}
        project.settings, project.umask = settings, umask
        self.provide(project, environment)
        return project

    def provide(self, project: Project, environment: Environment) -> None:
        self.environments = {**self.environments, project.id: environment}
        self._journal.hide(secret_values(environment))
        for session, secrets in environment.one_offs.items():
            self._journal.masks.hide_for(session, secrets.masks)

    def reread_secrets(
        self, project: Project, workers: Sequence[WorkerSettings], shell: Mapping[str, str]
    ) -> None:
        self.provide(project, reread_environment(project.settings, workers, shell, self._home))

    def forget(self, project: Project) -> None:
        self._store.forget(project)
        self.by_id = {id: kept for id, kept in self.by_id.items() if kept is not project}
        self.environments = {id: self.environments[id] for id in self.by_id}

    def missing_secret(self, project: Project, route: Route) -> str | None:
        environment = self.environments[project.id]
        if route.seal in environment.variables:
            return None
        return environment.missing.get(route.seal, f"Run `fleet start` in {project.root}.")

    def job_program(
        self, project: Project, settings: WorkerSettings, job: AnyJob
    ) -> Program | None:
        """A job gets the worker's `env` and no key. None while that `env` is missing."""
        environment = self.environments[project.id]
        # A session's `env` may never come back, and its work must still be committed.
        if settings.routes[0].seal not in environment.variables and not settings.one_off:
            return None
        command, plain = job_command(job), self._keyless(project, settings)
        if desktop_of(settings) == "private":
            # By the time that a branch lands, the worker's display serves its next task.
            if not isinstance(job, Prepare | Finish):
                plain = launch.on_display(plain, {})
            if isinstance(job, Finish | Land) and job.check and "DISPLAY" not in plain:
                command = launch.with_own_display(command)
        plain |= self._for_commands(project, settings)
        secrets = environment.one_offs.get(settings.name)
        if isinstance(job, Prepare) and job.clone and secrets and secrets.token:
            plain[SOURCE_TOKEN] = secrets.token
        return Program(command, "/", plain, project.umask)

    def desktop_program(
        self, project: Project, settings: WorkerSettings, command: Sequence[str]
    ) -> Program:
        return Program(command, "/", self._keyless(project, settings), project.umask)

    def plain_program(self, project: Project, job: AnyJob) -> Program:
        plain = plain_environment(self.environments[project.id].shell, self._key_variables())
        return Program(job_command(job), "/", plain, project.umask)

    def plan(
        self, project: Project, worker: WorkerRecord, task: Task, route: Route, metered: bool
    ) -> Plan:
        desktop = self._desktop(worker, lock="worker")
        program = self._claude(headless_command, project, worker, task, route, desktop)
        steady = {k: value for k, value in program.environment.items() if k not in _SHELL_NOISE}
        facts = [program.command, program.cwd, steady, project.umask, metered]
        return Plan(
            program,
            hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest(),
            wants_auto=worker.settings.permissions == "auto",
            metered=metered,
        )

    def takeover_program(
        self, project: Project, worker: WorkerRecord, task: Task, route: Route, session_id: str
    ) -> Program:
        desktop = self._desktop(worker, lock="own")
        program = self._claude(plain_command, project, worker, task, route, desktop)
        return dataclasses.replace(
            program, command=[*program.command, *resume_arguments(session_id)]
        )

    def _claude(
        self,
        build: Callable[..., list[str]],
        project: Project,
        worker: WorkerRecord,
        task: Task,
        route: Route,
        desktop: DesktopAccess | None,
    ) -> Program:
        environment = self.environments[project.id]
        workspace = task.workspace if task.has_worktree else None
        is_coordinator = worker.settings.role == "coordinator"
        allowed, folders = as_settings([rule.text for rule in self._store.rules(project.id)])
        settings = replace(
            worker.settings,
            allow=(*worker.settings.allow, *allowed),
            allowed_paths=(*worker.settings.allowed_paths, *filter(os.path.isdir, folders)),
            cwd=workspace.cwd if workspace else worker.settings.cwd,
            check=task.check or worker.settings.check,
            # A coordinator has none itself, but is told of its team's.
            worktree=worker.settings.worktree if is_coordinator else workspace is not None,
        )
        in_repository = find_repository(worker.settings.cwd) is not None
        try:
            os.stat(settings.cwd)
        except OSError as error:
            raise FleetError(f"Cannot work in {settings.cwd}: {error.strerror}.") from None
        command = build(
            find_claude(environment.shell),
            settings,
            route,
            protected_paths=project.settings.protected_paths,
            home=self._home.path,
            hooks=claude_worktree_hooks(settings.cwd, setup_of(settings)) if in_repository else {},
            desktop=desktop,
        )
        variables = claude_environment(
            environment.shell,
            self._key_variables(),
            environment.variables[route.seal],
            worker=worker.name,
            socket=self._home.socket,
        )
        variables = self._on_its_screen(variables, project, settings)
        return Program(command, settings.cwd, {**variables, "PWD": settings.cwd}, project.umask)

    def _desktop(self, worker: WorkerRecord, lock: str) -> DesktopAccess | None:
        """`lock` says who takes the lock on a shared one."""
        kind, folder = desktop_of(worker.settings), Folder.of_worker(self._home.path, worker.id)
        is_private = kind == "private"
        display = self.displays.get((worker.project_id, worker.name), {}) if is_private else {}
        if kind is None or (is_private and not display):
            return None
        server = launch.server_entry(folder, "none" if is_private else lock, display)
        return DesktopAccess(server, display, is_private, list(TOOLS))

    def _keyless(self, project: Project, settings: WorkerSettings) -> dict[str, str]:
        environment, route = self.environments[project.id], settings.routes[0]
        hidden = self._key_variables()
        brought = set(settings.one_off.variables if settings.one_off else ())
        if (variables := environment.variables.get(route.seal)) is None:
            variables, hidden = {}, hidden | (set(route.variable_names) - brought)
        own = {k: value for k, value in variables.items() if not (k in PROVIDER or k in brought)}
        plain = plain_environment({**environment.shell, **own}, hidden)
        return self._on_its_screen(plain, project, settings)

    def _for_commands(self, project: Project, settings: WorkerSettings) -> dict[str, str]:
        """A session's `env`, for its check and set-up commands. Git, with the token, gets none."""
        names = settings.one_off.variables if settings.one_off else ()
        variables = self.environments[project.id].variables.get(settings.routes[0].seal)
        if variables is None:
            # The shell's values of the same names are meant for other work.
            return {UNSET_FOR_COMMANDS + name: "1" for name in names}
        own = {name: variables[name] for name in (variables.keys() & names) - PROVIDER}
        keyless = plain_environment(own, self._key_variables())
        return {SET_FOR_COMMANDS + name: value for name, value in keyless.items()}

    def _on_its_screen(
        self, variables: dict[str, str], project: Project, settings: WorkerSettings
    ) -> dict[str, str]:
        if desktop_of(settings) != "private":
            return variables
        return launch.on_display(variables, self.displays.get((project.id, settings.name), {}))

    def _key_variables(self) -> set[str]:
        return {name for project in self.by_id.values() for name in project.settings.key_variables}

    def _unused_name(self, root: str) -> str:
        # A colon would be ambiguous in `project:worker`.
        base = self._journal.storable(os.path.basename(root).replace(":", "-"), 64) or "root"
        taken = {project.name for project in self.by_id.values()}
        names = (base if number == 1 else f"{base}-{number}" for number in count(1))
        return next(name for name in names if name not in taken)
