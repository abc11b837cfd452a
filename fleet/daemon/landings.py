"""What becomes of a task's branch: review, the merge queue, and clearing up."""

from typing import TYPE_CHECKING

from fleet.core import rules
from fleet.core.jobs import Report
from fleet.core.records import Cleanup, Landing, Outcome, Task
from fleet.core.settings import Merge
from fleet.core.text import counted, one_line
from fleet.daemon.jobs import check_of
from fleet.daemon.line import Line
from fleet.daemon.verdict import explain

if TYPE_CHECKING:
    from fleet.daemon.engine import Engine


class Landings:
    def __init__(self, engine: "Engine") -> None:
        self.lines: dict[str, Line] = {}
        self._engine = engine
        self._store = engine.store
        self._tasks = engine.tasks

    def recover(self) -> None:
        for task in self._store.tasks.in_lines():
            assert task.line
            self._line(task.line).adopt(task)

    def take(self, task: Task, merge: Merge, report: Report) -> None:
        """Take over a task whose turn and check are through."""
        task.merge = task.merge or merge
        if report.verdict == "unchanged":
            self._settle(task, "unchanged")
        elif task.merge == "review":
            self._await_review(task)
        else:
            self.submit(task)

    def submit(self, task: Task) -> None:
        """Put a branch in the merge queue or, if it builds on others, have it wait for them."""
        if first := self.must_follow(task):
            self._await_review(task, f"It lands once task {first[0].id} has.")
        else:
            self._tasks.start_landing(task)
            self._join(task, "land")
            self._tasks.emit("changed", task, "it is in the merge queue")

    def must_follow(self, task: Task) -> list[Task]:
        unlanded = self._engine.dependencies.unlanded(task, task.repository)
        # Pull requests can be stacked.
        return [
            other
            for other in unlanded
            if not (task.merge == "pr" and other.url and not other.is_dropped)
        ]

    def submit_if_approved(self, task: Task) -> None:
        is_approved = task.merge == "auto" or (task.merge == "pr" and not task.url)
        is_waiting = task.landing == "review" and task.line is None
        if self._engine.terminals.lender_of(task):
            return
        if is_approved and is_waiting and not self.must_follow(task):
            self.submit(task)

    def tidy_up(self, task: Task, cleanup: Cleanup | None = None) -> None:
        """Remove its worktree, if that loses nothing or the user has said so."""
        if self._engine.terminals.lender_of(task) or task.owes_report:
            return
        if task.line is None and (task.has_worktree or (cleanup and task.workspace)):
            task.cleanup, task.cleanup_problem = cleanup or Cleanup(), None
            self._join(task, "tidy")

    def send(self, guest: Task) -> None:
        """Push a guest's branch for the hub. Each worker has a line of its own for that."""
        self._join(guest, f"send {guest.queue}")

    def cancel(self, task: Task) -> None:
        """Take a task out of the merge queue. One that is landing now may still land."""
        assert task.line
        task.stopping = Outcome.CANCELLED
        line = self._line(task.line)
        if not (line.job and line.job.task is task):
            self.conclude(task, None)
        self._engine.wake(line)

    def conclude(self, task: Task, report: Report | None) -> None:
        """Act on the end of a task's job in a line. No report means that it was cut off."""
        if report is None and task.stopping is not Outcome.CANCELLED:
            return
        cleanup, task.cleanup, task.line = task.cleanup, None, None
        self._engine.queues.touch(task)
        if report and cleanup:
            self._tidied(task, cleanup, report)
            return
        if report and task.errand:
            self._engine.cluster.sent(task, report)
            return
        if report:
            check = None if task.merge == "pr" else check_of(task, self._engine.settings_of(task))
            self._tasks.record(task, report, has_check=check is not None)
        if report and report.verdict == "ok" and task.merge == "pr":
            task.url = report.url
            self._tasks.emit("changed", task, f"its pull request is {report.url}")
            self._settle(task, "review")
        elif report and report.verdict in ("ok", "unchanged"):
            self._settle(task, "landed" if report.verdict == "ok" else "unchanged")
        elif report is None or task.stopping is Outcome.CANCELLED:
            self._tasks.drop(task, "cancelled")
        elif report.verdict == "fix":
            self._hand_back(task, report)
        elif self._engine.projects.by_id[task.project_id].settings.options.one_shot:
            self._tasks.fail(task, f"It could not land: {explain(report)}")
        else:
            task.merge = "review" if task.merge == "auto" else task.merge
            self._await_review(task, f"It could not land: {explain(report)}")

    def _settle(self, task: Task, landing: Landing) -> None:
        assert task.workspace
        self._tasks.succeed(task, landing)
        if landing == "landed":
            self._tasks.emit("landed", task, f"{task.workspace.head[:8]} on {task.workspace.base}")
        elif landing == "unchanged":
            self._tasks.emit("changed", task, "it changed nothing, so there is nothing to land")
        self.tidy_up(task)
        for dependent in self._store.graph.dependents(task):
            self.submit_if_approved(dependent)

    def _await_review(self, task: Task, remark: str = "") -> None:
        workspace = task.workspace
        assert workspace
        self._tasks.succeed(task, "review")
        size = f"{counted(workspace.files, 'file')}, +{workspace.insertions} -{workspace.deletions}"
        self._engine.inbox.open(
            "review",
            f"{one_line(task.text, 100)} ({workspace.branch}: {size}). {remark}".strip(),
            ["merge", "revise", "discard"],
            self._engine.source_of(task),
            task,
            detail={"branch": workspace.branch, "base": workspace.base, "remark": remark},
        )

    def _hand_back(self, task: Task, report: Report) -> None:
        settings, feedback = self._engine.settings_of(task), self._tasks.feedback(task, report)
        task.returns += 1
        if task.returns > rules.MAX_RETURNS or (
            report.cause != "conflict" and not settings.check_rounds
        ):
            self._tasks.hand_back(task, feedback)
            self._tasks.fail(task, f"It cannot land. {explain(report)}")
        else:
            self._tasks.revise(task, feedback, report.summary)

    def _tidied(self, task: Task, cleanup: Cleanup, report: Report) -> None:
        source = self._engine.source_of(task)
        if report.verdict != "ok":
            task.cleanup_problem = self._engine.journal.storable(explain(report), 4000)
            summary = f"The worktree of task {task.id} is kept: {task.cleanup_problem}"
            if task.landing in ("landed", "unchanged"):
                self._engine.inbox.notify(summary, source, task, about=f"kept {task.id}")
            else:
                self._engine.journal.emit("notice", summary, source, task)
            return
        task.has_worktree = False
        self._engine.inbox.close(self._store.entries_named(f"kept {task.id}"), "it is removed")
        if cleanup.discard:
            self._tasks.release_worker(task)
            self._tasks.finish(task, "done" if task.state == "done" else "cancelled", "discarded")
            self._tasks.emit("discarded", task, one_line(task.text))
        elif task.landing is None and not (report.branch_kept or cleanup.is_sent):
            self._tasks.start_afresh(task)

    def _join(self, task: Task, purpose: str) -> None:
        name = f"{purpose} {task.repository}"
        task.place, task.line = self._store.tasks.last_place(name) + 1, name
        self._engine.wake(self._line(name))

    def _line(self, name: str) -> Line:
        if name not in self.lines:
            self.lines[name] = Line(self._engine, name)
        return self.lines[name]
