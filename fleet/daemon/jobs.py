"""A task's job in a process that outlives the daemon."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any
from uuid import uuid4

import msgspec
from twisted.internet.protocol import ProcessProtocol
from twisted.python.failure import Failure

from fleet.core.jobs import AnyJob, Authorship, Check, Prepare, Report, Setup, Workspace
from fleet.core.records import JobRecord, Task, Tracked
from fleet.core.settings import WorkerSettings
from fleet.process.kept import Ended, Program

if TYPE_CHECKING:
    from fleet.daemon.engine import Engine

RERUN_SECONDS = 1.0
REMOTE_RERUN_SECONDS = 3.0
_MAX_FAULTS = 5


def setup_of(settings: WorkerSettings) -> Setup:
    return Setup(
        copy=settings.copy,
        on_create=settings.on_worktree_create,
        on_remove=settings.on_worktree_remove,
    )


def place_of(workspace: Workspace, settings: WorkerSettings) -> Prepare:
    return Prepare(
        cwd=settings.cwd, slug="", base=None, setup=setup_of(settings), existing=workspace
    )


def check_of(task: Task, settings: WorkerSettings) -> Check | None:
    command = task.check or settings.check
    return Check(command=command, seconds=settings.check_seconds) if command else None


def authorship_of(task: Task) -> Authorship:
    return Authorship(task=task.number, title=task.text, summary=task.result or "")


def read_report(output: bytes) -> Report | None:
    try:
        return msgspec.json.decode(output, type=Report)
    except msgspec.DecodeError:
        return None


class _JobProtocol(ProcessProtocol):
    def __init__(self, job: "RunningJob") -> None:
        self._job = job

    def outReceived(self, data: bytes) -> None:
        self._job.output = data

    def processEnded(self, reason: Failure) -> None:
        ended: Any = reason.value
        self._job.ended = ended


class RunningJob(Tracked):
    """Its spool is short, so a new daemon reads all of it again and needs no offset."""

    def __init__(
        self, engine: "Engine", task: Task, record: JobRecord, ring: Callable[[], None]
    ) -> None:
        self.task = task
        self.record = record
        self.output = b""
        self.ended: Ended | None = None
        self.process = engine.new_process(record.token, _JobProtocol(self), ring)
        self._journal = engine.journal
        self._store = engine.store
        self._store.track(self)

    @classmethod
    def start(
        cls, engine: "Engine", task: Task, job: AnyJob, program: Program, ring: Callable[[], None]
    ) -> "RunningJob":
        record = JobRecord(token=uuid4().hex, task_id=task.id, kind=type(job).__name__)
        running = cls(engine, task, engine.store.insert(record), ring)
        engine.journal.after_commit(lambda: running.process.spawn(program))
        return running

    @classmethod
    def adopt(cls, engine: "Engine", task: Task, ring: Callable[[], None]) -> "RunningJob | None":
        if not (record := engine.store.job_of(task)):
            return None
        running = cls(engine, task, record, ring)
        running.process.adopt(0)
        return running

    def read(self) -> bool:
        start = self.process.offset
        self._store.on_rollback(lambda: self.process.seek(start))
        return self.process.read()

    def end(self) -> None:
        self._journal.after_commit(self.process.end)

    def conclude(self) -> Report | None:
        """Its report, or None if it was cut off and should run again."""
        assert self.ended
        self._store.delete(self.record)
        self._journal.after_commit(self.process.discard)
        if report := read_report(self.output):
            return report
        self.task.job_faults += not self.ended.blameless
        if self.task.job_faults < _MAX_FAULTS:
            return None
        summary = f"Its {self.record.kind.lower()} step keeps dying (status {self.ended.code})."
        return Report(verdict="error", summary=summary, output=self.ended.tail)
