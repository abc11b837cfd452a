"""Starting and stopping projects, and replacing the daemon."""

import os
from collections.abc import Callable, Sequence

import msgspec

from fleet.claude.locate import find_claude
from fleet.config.loader import discover, load_project
from fleet.config.pools import chosen_by
from fleet.core import requests
from fleet.core.errors import FleetError, UsageError
from fleet.core.limits import check_path
from fleet.core.records import Duty, Outcome, Project, Task
from fleet.core.settings import ProjectOptions
from fleet.daemon.commands import roster
from fleet.daemon.commands.registry import Eventually, Farewell, handler
from fleet.daemon.engine import Engine
from fleet.daemon.scope import Scope
from fleet.daemon.views import Json
from fleet.store.database import draw_on_reserve


@handler
def start(scope: Scope, request: requests.StartProject) -> Json:
    return start_project(scope, request, lambda project: None)


def start_project(
    scope: Scope, request: requests.StartProject, on_record: Callable[[Project], None]
) -> Json:
    engine, cwd = scope.engine, roster.folder_of(request)
    check_path(request.config, "config")
    options = _options(engine, cwd, request)
    loaded = load_project(cwd, request.config, request.shell, engine.home, options)
    chosen = chosen_by(request.only, loaded.workers)
    find_claude(request.shell)
    environment = engine.one_offs.carried_over(loaded.settings.root, loaded.environment)
    around = engine.projects.around(loaded.settings.root)
    project = engine.projects.register(loaded.settings, environment, request.umask)
    project.running = True
    on_record(project)
    engine.journal.emit("project.started", f"Started {project.name}", project)
    rows = [roster.employ(engine, project, settings) for settings in chosen]
    listed = {settings.name: settings for settings in loaded.workers}
    for worker in engine.workers_of(project):
        if worker.record.name in listed:
            # For one that was not chosen too: the new environment has only these settings' secrets.
            worker.record.settings = listed[worker.record.name]
            engine.teams.follow_lead(worker)
        elif worker.record.settings.one_off:
            if worker.record.duty is not Duty.REMOVED:
                roster.put_on_duty(engine, project, worker.record.settings)
        elif worker.record.settings.node:
            continue
        elif worker.terminal:
            worker.record.assign_duty(Duty.REMOVED)
        elif worker.record.duty is not Duty.REMOVED and not worker.is_member:
            rows.append(roster.retire(engine, worker))
    queues = {queue for settings in chosen for queue in (settings.name, settings.pool) if queue}
    if hub := engine.cluster.hub(project):
        hub.employ_all()
    # A node's config is often the hub's own, whose tasks the hub has queued.
    wanted = () if engine.cluster.node(project) else loaded.tasks
    added, notes = roster.queue_tasks(engine, project, wanted, queues, request.again)
    if around and around is not project:
        notes.append(f"This is a project of its own, inside the project at {around.root}.")
    # A budget may have been raised, and a secret restored.
    for task in engine.store.tasks.held(project.id):
        task.held = None if task.held == "budget" else task.held
    for actor in engine.actors():
        engine.wake(actor)
    return roster.started(project, rows, added, [*notes, *roster.stranded(engine, project)])


@handler
def stop(scope: Scope, request: requests.StopProject) -> Eventually:
    engine, projects, workers = scope.engine, scope.projects, scope.workers
    if request.forget and request.cwd and not scope.only:
        raise UsageError("This folder is in no project. To forget every project, add --all.")
    draw_on_reserve(engine.home.database)
    engine.upsets += 1
    for worker in workers:
        record = worker.record
        if record.duty is Duty.ON:
            record.duty = Duty.OFF
        if record.headless_duty is Duty.ON:
            record.headless_duty = Duty.OFF
        if worker.assignment and not request.drain:
            worker.assignment.stop(Outcome.STOPPED)
        engine.wake(worker)
    for project in projects if not request.drain else ():
        project.running = False
    for line in engine.landings.lines.values():
        engine.wake(line)

    def when_stopped() -> Json | Farewell | None:
        if any(worker.record.duty is Duty.ON for worker in workers):
            raise FleetError("The project was started again before it had stopped.")
        if any(_is_busy(engine, project) for project in projects):
            return None
        if request.drain and any(worker.assignment for worker in workers):
            return None
        return _conclude(engine, projects, request.forget)

    return Eventually(when_stopped)


@handler
def hand_over(scope: Scope, request: requests.Handover) -> Farewell:
    projects = scope.engine.projects
    environments = {projects.by_id[id].root: known for id, known in projects.environments.items()}
    return Farewell({"pid": os.getpid(), "handover": msgspec.to_builtins(environments)})


def _options(engine: Engine, cwd: str, request: requests.StartProject) -> ProjectOptions:
    root, config = discover(cwd, request.config, request.shell, engine.home)
    known = engine.projects.at(root)
    before = known.settings.options if known else ProjectOptions()
    # Without a file of its own, the options are all the config that a project has.
    kept = before if config in (None, engine.home.config) else ProjectOptions()
    return ProjectOptions(
        workers=request.workers or kept.workers,
        check=kept.check if request.check is None else request.check,
        merge=request.merge or kept.merge,
        one_shot=request.one_shot,
        added=before.added,
        clone=getattr(request, "clone", None) or before.clone,
    )


def _is_busy(engine: Engine, project: Project) -> bool:
    if engine.cluster.owes_reports(project):
        return True
    jobs = (line.job for line in engine.landings.lines.values())
    return any(worker.has_children for worker in engine.workers_of(project)) or any(
        job and job.task.project_id == project.id for job in jobs
    )


def _conclude(engine: Engine, projects: Sequence[Project], forget: bool) -> Json | Farewell:
    unfinished, kept = 0, []
    with engine.change():
        for project in (p for p in projects if p.id in engine.projects.by_id):
            project.running = False
            if forget:
                kept += _forget(engine, project)
            else:
                counts = engine.store.tasks.counts(project.id).values()
                unfinished += sum(states["queued"] + states["running"] for states in counts)
                engine.journal.emit("project.stopped", f"Stopped {project.name}", project)
    is_last = not any(
        _is_busy(engine, project) or project.running for project in engine.projects.by_id.values()
    )
    result = {
        "projects": [project.name for project in projects],
        "unfinished": unfinished,
        "kept": kept,
        "daemonStops": is_last,
        "pid": os.getpid(),
    }
    return Farewell(result) if is_last else result


def _forget(engine: Engine, project: Project) -> list[Json]:
    """Drop a project's records, and return the unmerged work that stays on disk."""
    kept = roster.kept_work(engine.store.tasks.unmerged(project.id))
    for work in kept:
        # Nothing else would tell where a session's clone lies.
        task = engine.store.get(Task, work["task"])
        if task and task.workspace and engine.settings_of(task).clone:
            work["path"] = work["path"] or task.workspace.checkout
    for task, prerequisite in engine.store.graph.across_projects():
        if prerequisite.project_id == project.id and not prerequisite.satisfies:
            engine.dependencies.unlink(task, [prerequisite])
            engine.tasks.fail(task, f"It came after task {prerequisite.id}, which was forgotten.")
    engine.cluster.leave(project)
    engine.advance_woken()
    for worker in engine.workers_of(project):
        engine.dismiss(worker)
    engine.projects.forget(project)
    return kept
