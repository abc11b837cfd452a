"""Sessions, which bring their own source and settings, and the conversations of editors."""

import os
import re
from collections.abc import Iterable
from secrets import token_hex

from msgspec.structs import replace

from fleet.claude.locate import find_claude
from fleet.config.loader import load_project
from fleet.config.one_offs import Outfit, for_conversation, for_session
from fleet.core import requests
from fleet.core.errors import FleetError, UsageError
from fleet.core.lifecycle import State
from fleet.core.limits import check_text
from fleet.core.one_offs import (
    CONVERSATION_PREFIX,
    ListConversations,
    OpenConversation,
    StartSession,
)
from fleet.core.records import Duty, Project, Task
from fleet.core.settings import WorkerSettings
from fleet.core.text import one_line
from fleet.daemon.commands import roster, steering, tasks
from fleet.daemon.commands.registry import handler
from fleet.daemon.engine import Engine
from fleet.daemon.scope import Scope
from fleet.daemon.views import Json
from fleet.daemon.worker import Worker

_CONVERSATION = re.compile(rf"{CONVERSATION_PREFIX}[0-9a-f]{{8}}")
_TITLE_CHARACTERS = 80


@handler
def start_session(scope: Scope, request: StartSession) -> Json:
    engine = scope.engine
    check_text(request.text)
    tasks.check_words(request.name, request.check, *request.allow)
    if request.resume is not None:
        return _resume(scope, request, scope.task(request.resume))
    project, name = _project_for(scope, request.project), f"session-{token_hex(4)}"
    like = _template(engine, project, request.like)
    outfit = for_session(name, request, like, engine.projects.environments[project.id])
    _employ(engine, project, outfit)
    task = Task(
        project_id=project.id,
        queue=name,
        text=request.text,
        name=request.name,
        checked_out=None if request.source else tasks.checked_out(engine, project, name),
        created_at=engine.journal.now(),
    )
    return steering.after_next_steps(scope, engine.tasks.add(task))


def _resume(scope: Scope, request: StartSession, task: Task) -> Json:
    engine = scope.engine
    worker = engine.worker_named(task.project_id, task.queue)
    before = worker.record.settings.one_off if worker else None
    if not (worker and before) or before.title:
        raise UsageError(f"Task {task.id} is not a session's.")
    if task.state == "done" and task.landing != "review":
        raise FleetError(f"Task {task.id} is {task.landing or task.state}. Start a new session.")
    project = _project_for(scope, worker.project.name)
    like = _template(engine, project, request.like or before.like)
    environment = engine.projects.environments[project.id]
    outfit = for_session(task.queue, request, like, environment, worker.record.settings)
    after = outfit.settings.one_off
    assert after
    # Whatever is left out would be replaced by the project's own.
    lacking = [field for field in before.brought if field not in after.brought]
    if lacking := lacking + ["source"] * (after.clone != before.clone):
        raise UsageError(f"Task {task.id} needs what it was started with: {', '.join(lacking)}.")
    _employ(engine, project, outfit)
    if task.state in ("failed", "skipped", "cancelled"):
        steering.retry_task(engine, task)
    return steering.after_next_steps(scope, task)


@handler
def open_conversation(scope: Scope, request: OpenConversation) -> Json:
    engine, name = scope.engine, request.conversation
    if request.text is not None:
        check_text(request.text, "message")
    if _CONVERSATION.fullmatch(name):
        found = (engine.worker_named(id, name) for id in engine.projects.by_id)
        known = next(filter(None, found), None)
        project, settings = _ready(scope, request, known)
    else:
        known = scope.worker(name)
        project, settings = known.project, known.record.settings
    worker = project and engine.worker_named(project.id, settings.name)
    sent = {}
    if project and request.text is not None:
        message = requests.Send(worker=f"{project.name}:{settings.name}", text=request.text)
        sent = steering.send(scope, message)
    at_hand = engine.mail.task_at_hand(worker) if worker else None
    return {
        "project": project and project.name,
        "root": project and project.root,
        "worker": settings.name,
        "existed": known is not None,
        "cwd": settings.cwd,
        "permissions": settings.permissions,
        "task": sent.get("task") or (at_hand and at_hand.id),
        "trouble": worker.record.note if worker and worker.record.state is State.ERROR else None,
        "seq": engine.store.events.newest(),
    }


def _ready(
    scope: Scope, request: OpenConversation, worker: Worker | None
) -> tuple[Project | None, WorkerSettings]:
    """Only a message leaves a record: an editor opens many threads that are never used."""
    engine, name, cwd = scope.engine, request.conversation, roster.folder_of(request)
    project = scope.only
    title, wanted = one_line(request.text or "", _TITLE_CHARACTERS) or name, request.like
    if worker and (one_off := (before := worker.record.settings).one_off):
        project, cwd, title = worker.project, before.cwd, one_off.title or title
        mode = None if before.permissions == "bypass" else before.permissions
        request = replace(request, cwd=cwd, permissions=request.permissions or mode)
        wanted = wanted or next((s.name for s in _staff(engine, project, one_off.like)), None)
    elif worker:
        raise UsageError(f"{name} is a worker of the config. Write {worker.project.name}:{name}.")
    if not os.path.isdir(cwd):
        raise UsageError(f"{one_line(cwd)} is not a folder.")
    like = next(iter(_staff(engine, project, wanted)), None) if project else None
    if not (project and like) or engine.projects.missing_secret(project, like.routes[0]):
        # The config's own workers and tasks still wait for `fleet start`.
        place = (project.root, project.settings.config_path) if project else (cwd, None)
        loaded = load_project(*place, request.shell, engine.home)
        like = like or _first(_usable(loaded.workers, wanted), wanted)
        if project:
            roster.take_secrets(engine, project, loaded)
        elif request.text is None:
            find_claude(request.shell)
            return None, for_conversation(name, title, request, like, loaded.environment).settings
        else:
            project = engine.projects.register(loaded.settings, loaded.environment, request.umask)
    environment = engine.projects.environments[project.id]
    find_claude(environment.shell)
    outfit = for_conversation(name, title, request, like, environment)
    if request.text is not None:
        project.running = True
        _employ(engine, project, outfit)
    elif worker and worker.record.duty is Duty.ON:
        _employ(engine, project, outfit)
    return project, outfit.settings


@handler
def list_conversations(scope: Scope, request: ListConversations) -> list[Json]:
    """The editors' conversations and the other workers, the last active first."""
    rows = [_row(worker) for worker in scope.workers]
    return sorted(filter(None, rows), key=lambda row: -row["updatedAt"])


def _row(worker: Worker) -> Json | None:
    record, project = worker.record, worker.project
    row: Json = {"updatedAt": record.last_activity}
    if (one_off := record.settings.one_off) and one_off.title:
        return {**row, "id": record.name, "title": one_off.title, "cwd": record.settings.cwd}
    if record.duty is Duty.REMOVED:
        return None
    title = f"Worker {record.name}"
    return {**row, "id": f"{project.name}:{record.name}", "title": title, "cwd": project.root}


def _employ(engine: Engine, project: Project, outfit: Outfit) -> None:
    settings, known = outfit.settings, engine.worker_named(project.id, outfit.settings.name)
    payer_before = known.record.settings.routes[0].payer if known else None
    engine.one_offs.supply(project, outfit)
    worker = roster.put_on_duty(engine, project, settings)
    if (payer := settings.routes[0].payer) != payer_before:
        engine.journal.emit("notice", f"Paid by {payer}", worker.record)


def _project_for(scope: Scope, name: str | None) -> Project:
    everywhere = list(scope.engine.projects.by_id.values())
    found = [project for project in everywhere if project.name == name] if name else scope.projects
    running = [project for project in found if project.running]
    # A message in an editor makes a project of any folder, but starts none of its workers.
    running = [project for project in running if _is_staffed(scope.engine, project)] or running
    if len(running) == 1:
        return running[0]
    if running or (name and not found):
        names = ", ".join(project.name for project in everywhere) or "there is none"
        raise UsageError(f'Set "project" to the name of a project: {names}.')
    where = f" in {found[0].root}" if len(found) == 1 else ""
    raise FleetError(f"A session needs a running project. Run `fleet start`{where}.")


def _is_staffed(engine: Engine, project: Project) -> bool:
    records = (worker.record for worker in engine.workers_of(project))
    return bool(_usable((r.settings for r in records if r.headless_duty is Duty.ON), None))


def _template(engine: Engine, project: Project, name: str | None) -> WorkerSettings:
    return _first(_staff(engine, project, name), name)


def _staff(engine: Engine, project: Project, name: str | None) -> list[WorkerSettings]:
    """As they were last started, since only the user's start applies edits of the config."""
    records = (worker.record for worker in engine.workers_of(project))
    return _usable((r.settings for r in records if r.headless_duty is not Duty.REMOVED), name)


def _usable(workers: Iterable[WorkerSettings], name: str | None) -> list[WorkerSettings]:
    return [
        settings
        for settings in workers
        if not (settings.one_off or settings.member or settings.node)
        and (name is None or name in (settings.name, settings.pool))
    ]


def _first(workers: list[WorkerSettings], name: str | None) -> WorkerSettings:
    if workers:
        return workers[0]
    named = f" named '{one_line(name, 100)}'" if name else ""
    raise UsageError(
        f"The project has no worker{named} on this machine to take the settings from. "
        "See `fleet status`, or run `fleet start`."
    )
