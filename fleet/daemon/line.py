"""Runs the jobs of one repository's merge queue, or of its clean-ups, one at a time."""

from typing import TYPE_CHECKING

from fleet.core.jobs import AnyJob, Land, Publish, Remove, Send
from fleet.core.records import Task, Tracked
from fleet.daemon.actor import Alarm
from fleet.daemon.jobs import (
    REMOTE_RERUN_SECONDS,
    RERUN_SECONDS,
    RunningJob,
    authorship_of,
    check_of,
    place_of,
    setup_of,
)

if TYPE_CHECKING:
    from fleet.daemon.engine import Engine


class Line(Tracked):
    def __init__(self, engine: "Engine", name: str) -> None:
        self.job: RunningJob | None = None
        self._engine = engine
        self._name = name
        self._alarm = Alarm(engine.journal.clock, self._ring)
        self._rerun_at = 0.0
        engine.store.track(self)

    def adopt(self, task: Task) -> None:
        self.job = self.job or RunningJob.adopt(self._engine, task, self._ring)
        self._ring()

    def read(self) -> bool:
        return self.job is not None and self.job.read()

    def advance(self) -> None:
        engine, job = self._engine, self.job
        if job and not job.ended:
            # A node that stops still hands its work back.
            goes_on = engine.projects.by_id[job.task.project_id].running or job.task.owes_report
            if job.task.stopping or not goes_on:
                job.end()
            return
        if job:
            self.job = None
            if (report := job.conclude()) is None:
                self._rerun_at = engine.awake() + RERUN_SECONDS
            elif engine.cluster.tries_again(job.task, report):
                report, self._rerun_at = None, engine.awake() + REMOTE_RERUN_SECONDS
            engine.landings.conclude(job.task, report)
        if (wait := self._rerun_at - engine.awake()) > 0:
            self._alarm.set(wait)
        elif task := engine.store.tasks.head_of(self._name):
            wanted, project = self._job_for(task), engine.projects.by_id[task.project_id]
            program = engine.projects.job_program(project, engine.settings_of(task), wanted)
            if not program and isinstance(wanted, Send):
                # The hub waits for it, and must not wait for a secret that is missing here.
                program = engine.projects.plain_program(project, wanted)
            if program:
                self.job = RunningJob.start(engine, task, wanted, program, self._ring)

    def release(self) -> None:
        self._alarm.set(None)
        if self.job:
            self.job.process.release()

    def _ring(self) -> None:
        self._engine.attend(self)

    def _job_for(self, task: Task) -> AnyJob:
        workspace, settings = task.workspace, self._engine.settings_of(task)
        assert workspace
        if task.cleanup:
            awaits_review = task.landing == "review" and not task.cleanup.discard
            return Remove(
                checkout=workspace.checkout,
                slug=workspace.slug,
                setup=setup_of(settings),
                branch="delete"
                if task.cleanup.discard or task.cleanup.is_sent
                else "keep"
                if awaits_review
                else "if-merged",
                base=workspace.base,
                force=task.cleanup.force,
                clone=settings.clone,
                whole=task.cleanup.discard and task.landing in ("landed", "unchanged", "discarded"),
            )
        if task.errand and task.errand.parcel:
            place, lent = place_of(workspace, settings), task.errand.parcel
            return Send(place, authorship_of(task), task.errand.return_ref, unless=lent.head)
        if task.merge == "pr":
            below = self._engine.dependencies.unlanded(task, task.repository)
            target = below[-1].workspace.branch if below and below[-1].workspace else workspace.base
            return Publish(
                workspace=workspace,
                authorship=authorship_of(task),
                target=target,
                setup=setup_of(settings),
            )
        return Land(
            workspace=workspace,
            check=check_of(task, settings),
            authorship=authorship_of(task),
            setup=setup_of(settings),
        )
