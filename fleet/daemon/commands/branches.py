"""Reviewing a task's branch, and the worktrees on disk."""

import os
from collections.abc import Callable, Sequence

import msgspec
from twisted.internet.defer import Deferred

from fleet.core import requests
from fleet.core.errors import FleetError, UsageError
from fleet.core.jobs import AnyJob, Diff, ListWorktrees, Remove, Report, Workspace
from fleet.core.limits import check_text
from fleet.core.records import Cleanup, Project, Task
from fleet.core.text import counted, one_line
from fleet.daemon import views
from fleet.daemon.commands.registry import Eventually, handler
from fleet.daemon.commands.steering import after_next_steps, refuse_guest
from fleet.daemon.engine import Engine
from fleet.daemon.jobs import read_report, setup_of
from fleet.daemon.scope import Scope
from fleet.daemon.verdict import explain
from fleet.daemon.views import Json
from fleet.git.layout import check_slug, find_repository


@handler
def merge(scope: Scope, request: requests.MergeTasks) -> Json:
    tasks = [scope.task(id) for id in dict.fromkeys(request.tasks)]
    merge_tasks(scope.engine, tasks)
    return {"summary": f"{counted(len(tasks), 'task')} in the merge queue."}


@handler
def revise(scope: Scope, request: requests.ReviseTask) -> Json:
    task = scope.task(request.task)
    revise_task(scope.engine, task, request.text)
    return after_next_steps(scope, task)


@handler
def discard(scope: Scope, request: requests.DiscardTask) -> Eventually:
    task = scope.task(request.task)
    return discard_task(scope.engine, task, request.force, lambda: views.task_view(scope, task))


@handler
def diff(scope: Scope, request: requests.DiffTask) -> Deferred[Json]:
    task = scope.task(request.task)
    project = scope.engine.projects.by_id[task.project_id]
    running = _briefly(scope.engine, project, Diff(workspace=_workspace(task), exact=request.exact))
    return running.addCallback(
        lambda report: {"patch": report.patch.decode(errors="surrogateescape")}
    )


@handler
def list_worktrees(
    scope: Scope, request: requests.ListWorktrees
) -> Deferred[list[Json]] | list[Json]:
    if not scope.projects:
        return []

    def listed(report: Report) -> list[Json]:
        tasks = {task.workspace.path: task for task in _with_worktrees(scope) if task.workspace}
        return [
            {**msgspec.to_builtins(worktree), **_owner(tasks.get(worktree.path))}
            for worktree in report.worktrees
        ]

    cwds = tuple(dict.fromkeys(worker.record.settings.cwd for worker in scope.workers))
    return _briefly(scope.engine, scope.projects[0], ListWorktrees(cwds=cwds)).addCallback(listed)


@handler
def remove_worktree(scope: Scope, request: requests.RemoveWorktree) -> Eventually | Deferred[Json]:
    engine, slug = scope.engine, request.slug
    check_slug(slug)
    done = {"summary": f"Removed the worktree {slug}."}
    for task in _with_worktrees(scope):
        if task.workspace and task.workspace.slug == slug:
            return _clean_up(engine, task, Cleanup(force=request.force), lambda: done)
    for worker in scope.workers:
        settings = worker.record.settings
        if (repository := find_repository(settings.cwd)) and os.path.lexists(
            repository.worktree_path(slug)
        ):
            job = Remove(
                checkout=repository.checkout,
                slug=slug,
                setup=setup_of(settings),
                branch="if-merged",
                force=request.force,
            )
            return _briefly(engine, worker.project, job).addCallback(
                lambda report: {"summary": f"{done['summary']} {report.summary}".strip()}
            )
    raise UsageError(f"There is no worktree {slug}. See `fleet worktree list`.")


def merge_tasks(engine: Engine, tasks: Sequence[Task]) -> None:
    """All of them are approved, or none. One that builds on another follows it."""
    landings = engine.landings
    waiting = [t for t in tasks if not (t.is_landing or t.landing in ("landed", "unchanged"))]
    for task in waiting:
        _workspace(task)
        if task.url:
            raise FleetError(f"Task {task.id} has a pull request. Merge that: {task.url}")
        if task.landing != "review":
            raise FleetError(f"Task {task.id} is {task.landing or task.state}, and cannot land.")
        _require_free(engine, task)
        task.merge, task.returns = "pr" if engine.settings_of(task).merge == "pr" else "auto", 0
    for task in waiting:
        for first in landings.must_follow(task):
            if first.is_dropped:
                raise FleetError(
                    f"Task {task.id} builds on task {first.id}, which was dropped. "
                    f"To go on without that work: `fleet task retry {task.id}`."
                )
            if first.merge == "review" or first.url:
                raise FleetError(
                    f"Task {task.id} builds on task {first.id}, which has not landed. "
                    f"Land both with `fleet merge {first.id} {task.id}`."
                )
        landings.submit_if_approved(task)


def revise_task(engine: Engine, task: Task, text: str | None) -> None:
    refuse_guest(task)
    check_text(text or "", "request for changes")
    if task.landing != "review" and task.state != "failed":
        raise FleetError(
            f"Task {task.id} is {task.landing or task.state}. Only one that awaits review or has "
            "failed can be revised; `fleet task add` takes new work."
        )
    assert text
    _require_free(engine, task)
    engine.tasks.release_worker(task)
    # An approval was of the work as it stood.
    task.merge, task.announced, task.returns = None, False, 0
    engine.tasks.revise(task, text, one_line(text))


def discard_task(engine: Engine, task: Task, force: bool, result: Callable[[], Json]) -> Eventually:
    if not _has_clone(engine, task):
        if task.landing == "discarded":
            return Eventually(result)
        if not task.is_unmerged:
            _workspace(task)
            raise FleetError(f"Task {task.id} is {task.landing}, so it has no branch to discard.")
    return _clean_up(engine, task, Cleanup(discard=True, force=force), result)


def _has_clone(engine: Engine, task: Task) -> bool:
    space = task.workspace
    return bool(space and engine.settings_of(task).clone and os.path.isdir(space.checkout))


def _clean_up(
    engine: Engine, task: Task, cleanup: Cleanup, result: Callable[[], Json]
) -> Eventually:
    if task.cleanup != cleanup:
        if task.state == "running":
            raise FleetError(f"Task {task.id} is running. Run `fleet task cancel {task.id}` first.")
        _require_free(engine, task)
        engine.landings.tidy_up(task, cleanup)

    def when_gone() -> object:
        if task.cleanup:
            return None
        if task.cleanup_problem:
            raise FleetError(task.cleanup_problem)
        return result()

    return Eventually(when_gone)


def _require_free(engine: Engine, task: Task) -> None:
    project = engine.projects.by_id[task.project_id]
    if not project.running:
        raise FleetError(f"{project.name} is stopped. Run `fleet start` in {project.root}.")
    if lender := engine.terminals.lender_of(task):
        raise FleetError(
            f"Task {task.id} is open in a takeover of {lender.record.name}. Exit that claude first."
        )
    if task.line:
        raise FleetError(f"The worktree of task {task.id} is being removed. Try again in a moment.")


def _workspace(task: Task) -> Workspace:
    if task.workspace is None:
        why = "has not started" if task.state == "queued" else "did not run in a worktree"
        raise FleetError(f"Task {task.id} has no branch: it {why}.")
    return task.workspace


def _with_worktrees(scope: Scope) -> list[Task]:
    """Of every project, as several may share a repository; those in scope come first."""
    projects = dict.fromkeys([*scope.projects, *scope.engine.projects.by_id.values()])
    return [task for p in projects for task in scope.engine.store.tasks.with_worktree(p.id)]


def _owner(task: Task | None) -> Json:
    if task is None:
        return dict.fromkeys(("task", "state", "landing"))
    return {"task": task.id, "state": task.state, "landing": task.landing}


def _briefly(engine: Engine, project: Project, job: AnyJob) -> Deferred[Report]:
    def checked(output: bytes) -> Report:
        if (report := read_report(output)) is None:
            raise FleetError(f"The job ended without a report: {output[-2000:]!r}")
        if report.verdict != "ok":
            raise FleetError(explain(report))
        return report

    return engine.run_briefly(engine.projects.plain_program(project, job)).addCallback(checked)
