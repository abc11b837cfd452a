"""Adding, reading and changing tasks."""

from collections.abc import Sequence
from itertools import groupby

from fleet.core import cron, requests
from fleet.core.errors import FleetError, UsageError
from fleet.core.limits import check_text
from fleet.core.records import Project, Task
from fleet.daemon import views
from fleet.daemon.commands.registry import handler
from fleet.daemon.commands.steering import after_next_steps, refuse_guest, retry_task
from fleet.daemon.engine import Engine
from fleet.daemon.scope import Scope
from fleet.daemon.views import Json
from fleet.git.layout import find_repository

_PAGE_CHARACTERS = 4_000_000
_TRANSCRIPT_EVENTS = 5000
_NARROWEST_GAP = 1e-6
_COMMAND_CHARACTERS = 50_000


@handler
def add(scope: Scope, request: requests.AddTasks) -> Json:
    engine = scope.engine
    project, queue = scope.queue(request.worker, taking_tasks=True)
    branch, now = checked_out(engine, project, queue), engine.journal.now()
    ids: list[int] = []
    linked = []
    for new in request.tasks:
        check_text(new.text)
    for _, alike in groupby(request.tasks, _all_but_text):
        new, *copies = alike
        check_words(new.name, new.check, new.base, new.cron, *new.after)
        if new.name and (existing := engine.store.tasks.named(project.id, new.name)):
            ids.append(existing.get(queue) or max(existing.values()))
            continue
        first = cron.next_time(new.cron, max(now, (new.at or 0) - 1)) if new.cron else new.at
        task = Task(
            project_id=project.id,
            queue=queue,
            text=new.text,
            name=new.name,
            priority=new.priority,
            check=new.check or None,
            base=new.base,
            checked_out=branch,
            cron=new.cron,
            not_before=first or None,
            created_at=now,
        )
        ids.append(engine.tasks.add(task).id)
        if copies:
            ids += engine.tasks.add_copies(task, [copy.text for copy in copies])
        if new.after:
            linked.append((task, new.after))
    link(engine, linked, are_new=True)
    return {"ids": ids}


@handler
def list_tasks(scope: Scope, request: requests.ListTasks) -> list[Json]:
    project, owner = scope.queue(request.worker) if request.worker else (None, None)
    ids = [each.id for each in ([project] if project else scope.projects)]
    return _page(scope, scope.engine.store.tasks.page(request, ids, owner))


@handler
def show(scope: Scope, request: requests.ShowTask) -> Json:
    task, store = scope.task(request.task), scope.engine.store
    events = store.events.of_task(task.id, _TRANSCRIPT_EVENTS)
    return {
        **views.task_view(scope, task),
        "checkOutput": task.check_output,
        "commits": task.workspace.commits if task.workspace else [],
        "attemptLog": [views.attempt_view(scope, attempt) for attempt in store.attempts_of(task)],
        "transcript": [views.event_view(scope, event) for event in events],
    }


@handler
def move(scope: Scope, request: requests.MoveTask) -> Json:
    task, engine = _waiting(scope, request.task, "moved"), scope.engine
    project, queue = scope.queue(request.worker, taking_tasks=True, near=task)
    if project.id != task.project_id:
        raise UsageError(f"Task {task.id} cannot leave its project. Add it to {project.name} anew.")
    if (own := engine.worker_named(project.id, task.queue)) and own.record.settings.one_off:
        raise UsageError(f"Task {task.id} needs the settings of {task.queue}, and cannot move.")
    engine.tasks.release_worker(task)
    engine.queues.touch(task)
    if _repository(engine, project, queue) != _repository(engine, project, task.queue):
        task.checked_out = checked_out(engine, project, queue)
    task.queue, task.held = queue, task.held if task.held == "answer" else None
    engine.tasks.changed(task, f"it is moved to {queue}")
    if task.state == "failed":
        retry_task(engine, task)
    return after_next_steps(scope, task)


@handler
def edit(scope: Scope, request: requests.EditTask) -> Json:
    task, engine = _waiting(scope, request.task, "edited"), scope.engine
    check_words(request.check, request.base, *(request.after or ()))
    if request.text is not None:
        check_text(request.text)
        reword(task, request.text)
    if request.priority is not None:
        task.priority = request.priority
    if request.check is not None:
        task.check = request.check or None
    if request.base is not None:
        if task.workspace:
            raise FleetError(
                f"Task {task.id} has a branch already, cut from {task.workspace.base}."
            )
        task.base = request.base
    if request.at is not None:
        task.not_before = request.at or None
    if request.after is not None:
        link(engine, [(task, request.after)], are_new=False)
    engine.tasks.changed(task, "it is edited")
    return after_next_steps(scope, task)


@handler
def list_queue(scope: Scope, request: requests.ListQueue) -> list[Json]:
    project, queue = scope.queue(request.worker)
    return _page(scope, scope.engine.store.tasks.queued(project.id, queue, request.limit))


@handler
def reorder(scope: Scope, request: requests.ReorderTask) -> Json:
    task, queries = scope.task(request.task), scope.engine.store.tasks
    last = queries.last_queued(task.project_id, task.queue)
    other = last if request.before is None else scope.task(request.before)
    if not other or {(t.state, t.project_id, t.queue) for t in (task, other)} != {
        ("queued", task.project_id, task.queue)
    }:
        raise FleetError("Only tasks that wait in the same queue can change places.")
    if other is not task:
        task.position, task.priority = _just_before(scope, other), other.priority
        if request.before is None:
            # Going past the last task's place could put it behind tasks that are added later.
            task.position, other.position = other.place_in_queue, task.position
        scope.engine.tasks.changed(task, "it has a new place in its queue")
    return after_next_steps(scope, task)


def _just_before(scope: Scope, task: Task) -> float:
    """Tasks that were put there earlier are spread out if need be. No other is touched."""
    place, crowd = task.place_in_queue, scope.engine.store.tasks.close_ahead_of(task)
    gap = place - crowd[-1].place_in_queue if crowd else 1
    if gap < _NARROWEST_GAP:
        gap = 1 / (len(crowd) + 1)
        for steps, other in enumerate(reversed(crowd), 1):
            other.position = place - steps * gap
    return place - gap / 2


def _page(scope: Scope, tasks: Sequence[Task]) -> list[Json]:
    page, size = [], 0
    for task in tasks:
        page.append(views.task_view(scope, task))
        if (size := size + len(task.text) + len(task.result or "")) > _PAGE_CHARACTERS:
            break
    return page


def reword(task: Task, text: str) -> None:
    if text != task.text and task.attempts:
        task.interruption, task.needs_turn = "the user has changed the task", True
    task.text = text


def link(
    engine: Engine, wanted: Sequence[tuple[Task, Sequence[int | str]]], *, are_new: bool
) -> None:
    """Give tasks their prerequisites, which may be each other."""
    for task, references in wanted:
        engine.dependencies.replace(task, references)
    # New tasks that come only after older ones cannot close a cycle.
    graph = engine.store.graph
    suspects = [t for t, _ in wanted if not are_new or max(graph.named_by(t), default=0) >= t.id]
    engine.dependencies.refuse_cycles(suspects)


def checked_out(engine: Engine, project: Project, queue: str) -> str | None:
    servers = engine.queues.servers(project.id, queue)
    repository = find_repository(servers[0].record.settings.cwd) if servers else None
    return repository.branch if repository else None


def _repository(engine: Engine, project: Project, queue: str) -> object:
    servers = engine.queues.servers(project.id, queue)
    return find_repository(servers[0].record.settings.cwd) if servers else None


def _waiting(scope: Scope, id: int, verb: str) -> Task:
    task = scope.task(id)
    refuse_guest(task)
    if task.state not in ("queued", "failed"):
        raise FleetError(f"Task {id} is {task.state}. Only a queued or failed task can be {verb}.")
    return task


def _all_but_text(new: requests.NewTask) -> object:
    """Equal for tasks that can be copied from one another."""
    is_plain = not (new.name or new.after)
    return (new.priority, new.check, new.base, new.at, new.cron) if is_plain else object()


def check_words(*values: int | str | None) -> None:
    """Names and commands go into the store and into command lines."""
    for value in values:
        if value and isinstance(value, str):
            check_text(value, "name or command")
            if "\0" in value or len(value) > _COMMAND_CHARACTERS:
                raise UsageError(
                    f"A name or command may have {_COMMAND_CHARACTERS:,} characters, and no NUL."
                )
