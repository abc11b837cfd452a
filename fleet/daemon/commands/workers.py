"""Changing the fleet without a config file, and holding its queues."""

from msgspec.structs import replace

from fleet.claude.locate import find_claude
from fleet.config.loader import load_project
from fleet.core import requests
from fleet.core.errors import FleetError, UsageError
from fleet.core.records import Duty
from fleet.core.text import counted, one_line
from fleet.daemon.commands import roster
from fleet.daemon.commands.registry import handler
from fleet.daemon.scope import Scope
from fleet.daemon.views import Json

# These could hold secrets, which are never stored, or belong in a file.
_ONLY_IN_A_CONFIG = ("apiKey", "apiBaseUrl", "env", "fallback", "tasks")


@handler
def add_worker(scope: Scope, request: requests.AddWorker) -> Json:
    engine, instance, cwd = scope.engine, request.instance, roster.folder_of(request)
    if refused := [key for key in _ONLY_IN_A_CONFIG if key in instance]:
        raise UsageError(f"{', '.join(refused)}: use a profile, or the config file.")
    if (project := scope.only) is None:
        bare = load_project(cwd, None, request.shell, engine.home)
        project = engine.projects.register(bare.settings, bare.environment, request.umask)
    known = project.settings
    present = {
        w.record.name for w in engine.workers_of(project) if w.record.duty is not Duty.REMOVED
    }
    options = replace(known.options, added=(*known.options.added, *_expanded(instance)))
    names = {str(entry.get("name")) for entry in _expanded(instance)}
    if taken := sorted(names & present):
        raise UsageError(f"There is a worker named {one_line(taken[0])} already.")
    loaded = load_project(project.root, known.config_path, request.shell, engine.home, options)
    find_claude(request.shell)
    new = [settings for settings in loaded.workers if settings.name in names]
    project.settings, project.running = replace(known, options=options), True
    roster.take_secrets(engine, project, loaded)
    return roster.started(project, [roster.employ(engine, project, one) for one in new])


@handler
def remove_worker(scope: Scope, request: requests.RemoveWorker) -> Json:
    project, queue = scope.queue(request.worker, taking_tasks=True)
    workers = scope.engine.queues.servers(project.id, queue)
    if interactive := [worker.record.name for worker in workers if worker.terminal]:
        raise FleetError(f"{interactive[0]} is an interactive claude. End it in its terminal.")
    if workers[0].record.settings.one_off:
        raise FleetError(f"{queue} leaves when its work is over. To end that: `fleet task cancel`.")
    names = {worker.record.name for worker in workers}
    options = project.settings.options
    added = tuple(entry for entry in options.added if entry["name"] not in names)
    said = [f"Removed {', '.join(sorted(names))}."]
    if len(options.added) - len(added) < len(names):
        said.append("The next `fleet start` brings back what the config lists.")
    project.settings = replace(project.settings, options=replace(options, added=added))
    for worker in workers:
        roster.retire(scope.engine, worker)
    said += [f"{w.record.name} first finishes its task." for w in workers if w.assignment]
    return {"summary": " ".join([*said, *roster.stranded(scope.engine, project)])}


@handler
def pause(scope: Scope, request: requests.Pause) -> Json:
    return {"summary": f"Paused {_hold(scope, request.worker, True)}; running tasks finish."}


@handler
def resume(scope: Scope, request: requests.Resume) -> Json:
    return {"summary": f"Resumed {_hold(scope, request.worker, False)}."}


@handler
def interrupt(scope: Scope, request: requests.Interrupt) -> Json:
    worker = scope.worker(request.worker)
    if not worker.assignment:
        raise FleetError(f"{worker.record.name} has no task to interrupt.")
    worker.interrupt()
    return {"summary": f"Interrupted {worker.record.name}. Send it a message, or resume it."}


def _hold(scope: Scope, name: str | None, paused: bool) -> str:
    workers = [worker for worker in scope.workers if worker.record.duty is not Duty.REMOVED]
    if name:
        project, queue = scope.queue(name, taking_tasks=True)
        workers = scope.engine.queues.servers(project.id, queue)
    for worker in workers:
        worker.record.paused = paused
        worker.release_its_task()
        if not paused:
            scope.engine.accounts.cut_short(worker.record.settings.routes)
    return workers[0].record.name if len(workers) == 1 else counted(len(workers), "worker")


def _expanded(instance: Json) -> list[Json]:
    """One entry for each worker, so that any of them can be removed alone."""
    name, count = instance.get("name"), instance.get("count")
    if not (isinstance(count, int) and 0 < count <= 1000 and isinstance(name, str)):
        return [instance]
    shared = {"pool": name, **{key: value for key, value in instance.items() if key != "count"}}
    return [{**shared, "name": f"{name}-{number}"} for number in range(1, count + 1)]
