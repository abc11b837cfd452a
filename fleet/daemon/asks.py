"""Carries claude's permission requests and questions to the inbox, and the answers back.

A request whose attempt has ended is parked: it stays in the inbox, and its answer resumes the task.
"""

import hashlib
import json
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from fleet.claude import control, rules, stream
from fleet.claude.calls import describe_call, relative_to
from fleet.core import prompts
from fleet.core.errors import UsageError
from fleet.core.limits import check_text
from fleet.core.records import Entry, Project, Rule, Task
from fleet.daemon.cluster.posting import Posting
from fleet.daemon.run import Run

if TYPE_CHECKING:
    from fleet.daemon.engine import Engine
    from fleet.daemon.worker import Worker


class Asks:
    def __init__(self, engine: "Engine") -> None:
        self._engine = engine
        self._store = engine.store
        self._inbox = engine.inbox

    def receive(self, worker: "Worker", run: Run, ask: stream.Ask) -> None:
        assert run.session
        task = run.task
        folder = task.workspace.cwd if task.workspace else worker.record.settings.cwd
        summary = relative_to(folder, describe_call(ask.tool_name, ask.input))
        offered = rules.rules_in(ask.suggestions, folder, ask.tool_name, ask.input)
        call = _digest(ask.tool_name, ask.input)
        run.attempt.asked = [*run.attempt.asked, ask.tool_use_id]
        if run.attempt.outcome:
            return
        if call in task.allowed_calls:
            task.allowed_calls = [other for other in task.allowed_calls if other != call]
            run.session.respond(ask.request_id, control.allow())
        elif rules.covers(self.granted(task), offered, ask.tool_name, ask.input):
            run.session.respond(ask.request_id, control.allow(rules.as_updates(offered)))
        else:
            is_question = ask.tool_name == "AskUserQuestion"
            allowing = ["allow", "always"] if offered else ["allow"]
            self._inbox.open(
                "question" if is_question else "permission",
                summary,
                [*(["answer"] if is_question else allowing), "deny"],
                worker.record,
                task,
                detail={"tool": ask.tool_name, "input": ask.input, "rules": offered, "call": call},
                reference=ask.request_id,
            )
            run.count_asks()

    def withdraw(self, run: Run, request_id: str) -> None:
        entries = self._store.entries_named(request_id)
        self._inbox.close([entry for entry in entries if not entry.parked], "claude withdrew it")
        run.count_asks()

    def answer(self, entry: Entry, action: str, text: str | None) -> None:
        if text:
            check_text(text, "answer")
        elif action == "answer":
            raise UsageError("The answer is empty.")
        self._settle(entry, action, text)
        if action == "always":
            self._remember(entry)

    def revoke(self, rule: Rule) -> None:
        self._store.delete(rule)
        # A running claude cannot be made to forget a rule, so none of them gets another task.
        for worker in self._engine.workers_of(self._engine.projects.by_id[rule.project_id]):
            if worker.session:
                worker.session.launch.signature = ""

    def grant_only(self, project: Project, texts: Sequence[str]) -> None:
        for rule in self._store.rules(project.id):
            if rule.text not in texts:
                self.revoke(rule)
        self._grant(project.id, texts)

    def _grant(self, project_id: int, texts: Sequence[str]) -> set[str]:
        granted = {rule.text for rule in self._store.rules(project_id)}
        for text in dict.fromkeys(texts):
            if text not in granted:
                now = self._engine.journal.now()
                self._store.insert(Rule(project_id=project_id, text=text, created_at=now))
        return {*granted, *texts}

    def _remember(self, entry: Entry) -> None:
        granted = self._grant(entry.project_id, entry.detail["rules"])
        for other in self._store.inbox(entry.project_id):
            asked = other.detail
            if other.kind == "permission" and rules.covers(
                granted, asked["rules"], asked["tool"], asked["input"]
            ):
                self._settle(other, "always", None)

    def _settle(self, entry: Entry, action: str, text: str | None) -> None:
        task, detail = self._store.get(Task, entry.task_id), entry.detail
        assert task and entry.reference and entry.worker_id
        answers = control.answers_to(detail["input"], text or "") if action == "answer" else {}
        self._inbox.close([entry], f"{action}: {text}" if text else action)
        if entry.parked:
            self._resume(task, entry, action, text, answers)
            return
        worker = self._engine.workers[entry.worker_id]
        if isinstance(worker.assignment, Posting):
            worker.assignment.decide(entry, action, text)
            return
        run = worker.run
        assert isinstance(run, Run) and run.session
        if action == "answer":
            body = control.answer(detail["input"], answers)
        elif action == "deny":
            body = control.deny(text)
        else:
            body = control.allow(rules.as_updates(detail["rules"] if action == "always" else ()))
        run.session.respond(entry.reference, body)
        run.count_asks()
        self._engine.wake(worker)

    def _resume(
        self, task: Task, entry: Entry, action: str, text: str | None, answers: dict[str, str]
    ) -> None:
        if action in ("allow", "always"):
            task.allowed_calls = [*task.allowed_calls, entry.detail["call"]]
        said = prompts.late_answer(entry.summary, action, text, answers)
        task.answers = f"{task.answers}\n{said}" if task.answers else said
        if task.held == "answer" and not self._store.parked_entries(task):
            task.held = None
            self._engine.tasks.changed(task, "it has its answer")

    def granted(self, task: Task) -> list[str]:
        return [rule.text for rule in self._store.rules(task.project_id)]


def _digest(tool: str, arguments: dict[str, Any]) -> str:
    """Tells the same call when it is made again, however the model describes it then."""
    effective = {name: value for name, value in arguments.items() if name != "description"}
    return hashlib.sha256(json.dumps([tool, effective], sort_keys=True).encode()).hexdigest()
