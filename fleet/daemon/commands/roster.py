"""Brings a project's workers and queues in line with its config."""

import hashlib
import os
from collections import Counter
from collections.abc import Collection, Sequence

from msgspec.structs import replace

from fleet.core.errors import UsageError
from fleet.core.records import Duty, Project, Task
from fleet.core.requests import Request
from fleet.core.settings import ConfiguredTask, LoadedProject, WorkerSettings
from fleet.core.text import counted
from fleet.daemon.commands import steering, tasks
from fleet.daemon.engine import Engine
from fleet.daemon.views import Json
from fleet.daemon.worker import Worker
from fleet.git.layout import find_repository


def folder_of(request: Request) -> str:
    if not request.cwd or not os.path.isabs(request.cwd):
        raise UsageError("This request needs an absolute cwd.")
    return request.cwd


def employ(engine: Engine, project: Project, settings: WorkerSettings) -> Json:
    """Put a worker on duty, and return its row in the reply."""
    _make_folder(settings.cwd, project.umask)
    known, change = engine.worker_named(project.id, settings.name), "added"
    if known and known.record.duty is not Duty.REMOVED:
        change = "unchanged" if known.record.settings == settings else "changed"
    put_on_duty(engine, project, settings)
    return _row(settings, change)


def put_on_duty(engine: Engine, project: Project, settings: WorkerSettings) -> Worker:
    worker = engine.worker_named(project.id, settings.name)
    if worker is None:
        engine.wake(worker := engine.hire(project, settings))
        return worker
    record = worker.record
    if record.duty is Duty.REMOVED:
        record.paused = False
    record.settings, record.lead_id = settings, None
    record.assign_duty(Duty.ON)
    engine.accounts.forgive(settings.routes)
    if record.broken:
        worker.try_again()
    engine.teams.follow_lead(worker)
    engine.wake(worker)
    return worker


def take_secrets(engine: Engine, project: Project, loaded: LoadedProject) -> None:
    """Add the keys of a config that was read again. Its other edits wait for a start."""
    hidden = {*project.settings.key_variables, *loaded.settings.key_variables}
    project.settings = replace(project.settings, key_variables=tuple(sorted(hidden)))
    environment = engine.projects.environments[project.id]
    variables = {**loaded.environment.variables, **environment.variables}
    engine.projects.provide(project, replace(environment, variables=variables))


def retire(engine: Engine, worker: Worker) -> Json:
    worker.record.assign_duty(Duty.REMOVED)
    if worker.record.broken and not worker.failed_task:
        worker.carry_on()
    engine.teams.follow_lead(worker)
    engine.wake(worker)
    engine.upsets += 1
    return _row(worker.record.settings, "removed")


def kept_work(tasks: Sequence[Task]) -> list[Json]:
    return [
        {"task": task.id, "branch": space.branch, "path": space.path if task.has_worktree else None}
        for task in tasks
        if (space := task.workspace)
    ]


def stranded(engine: Engine, project: Project) -> list[str]:
    """A sentence for each queue that has tasks and nobody to run them."""
    return [
        f"{queue} has {counted(states['queued'], 'task')} left, and no worker: "
        "bring one back, or use `fleet task move`."
        for queue, states in engine.store.tasks.counts(project.id).items()
        if states["queued"]
        and all(w.record.duty is Duty.REMOVED for w in engine.queues.servers(project.id, queue))
    ]


def queue_tasks(
    engine: Engine,
    project: Project,
    wanted: Sequence[ConfiguredTask],
    queues: Collection[str],
    again: bool,
) -> tuple[Counter[str], list[str]]:
    """Return how many tasks were added to each of `queues`, and notes for the user."""
    known = {task.identity: task for task in engine.store.tasks.configured(project.id)}
    branches = {queue: tasks.checked_out(engine, project, queue) for queue in queues}
    added: Counter[str] = Counter()
    linked = []
    for new in wanted:
        identity, spec = f"{new.queue}/{new.identity}", _digest(new)
        task = known.pop(identity, None)
        if new.queue not in queues:
            continue
        if task is None or (again and task.state not in ("queued", "running")):
            if task:
                task.identity = None
                if task.state == "failed":
                    steering.drop_task(engine, task, "skipped")
            task = Task(
                project_id=project.id,
                queue=new.queue,
                text=new.text,
                name=new.name,
                identity=identity,
                checked_out=branches[new.queue],
                created_at=engine.journal.now(),
            )
            engine.tasks.add(task)
            added[new.queue] += 1
        if task.spec != spec and task.state in ("queued", "failed"):
            if new.after or task.spec:
                linked.append((task, new.after))
            tasks.reword(task, new.text)
            task.spec, task.check, task.priority = spec, new.check, new.priority
    tasks.link(engine, linked, are_new=False)
    withdrawn = [
        task
        for identity, task in known.items()
        if str(identity).partition("/")[0] in queues
        and task.state == "queued"
        and not task.attempts
    ]
    for task in withdrawn:
        task.identity = None
        steering.drop_task(engine, task, "cancelled")
    note = f"Cancelled {counted(len(withdrawn), 'task')} that the config no longer lists."
    return added, [note] if withdrawn else []


def started(
    project: Project, rows: list[Json], added: Counter[str] | None = None, notes: Sequence[str] = ()
) -> Json:
    added = added or Counter()
    return {
        "project": project.name,
        "root": project.root,
        "config": project.settings.config_path,
        "workers": [
            {**row, "queued": 0 if row["change"] == "removed" else added[row["name"]]}
            for row in rows
        ],
        "pools": {
            r["pool"]: added[r["pool"]] for r in rows if r["pool"] and r["change"] != "removed"
        },
        "notes": notes,
    }


def _row(settings: WorkerSettings, change: str) -> Json:
    repository = find_repository(settings.cwd) if settings.worktree else None
    return {
        "name": settings.name,
        "change": change,
        "payer": settings.routes[0].payer,
        "model": settings.routes[0].model,
        "cwd": settings.cwd,
        "permissions": settings.permissions,
        "pool": settings.pool,
        "check": settings.check,
        "base": (settings.base or repository.branch) if repository else None,
        "merge": settings.merge if settings.worktree else None,
    }


def _digest(task: ConfiguredTask) -> str:
    return hashlib.sha256(repr(task).encode()).hexdigest()[:16]


def _make_folder(path: str, umask: int) -> None:
    own = os.umask(umask)
    try:
        os.makedirs(path, exist_ok=True)
    except OSError as error:
        raise UsageError(f"Cannot create the folder {path}: {error.strerror}.") from None
    finally:
        os.umask(own)
