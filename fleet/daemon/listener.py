"""Takes what a worker's claude reports to the log, the inbox, the ledger and the attempt."""

from dataclasses import replace
from typing import TYPE_CHECKING

from fleet.claude import control, mcp, stream
from fleet.claude.calls import describe_call, relative_to
from fleet.core.records import Outcome, Task, Usage
from fleet.daemon.run import Run
from fleet.process.kept import Ended

if TYPE_CHECKING:
    from fleet.daemon.engine import Engine
    from fleet.daemon.worker import Worker

WITHHELD = "[withheld: a crash took the secrets that would have to be masked here]"


class SessionListener:
    def __init__(self, engine: "Engine", worker: "Worker") -> None:
        self._engine = engine
        self._journal = engine.journal
        self._store = engine.store
        self._worker = worker

    def ring(self) -> None:
        self._worker.ring()

    def heard(self, events: list[stream.StreamEvent]) -> None:
        worker, record, run = self._worker, self._worker.record, self._run()
        task = run.task if run else None
        if self._is_unmaskable():
            events = [self._without_words(event) for event in events]
        for event in events:
            match event:
                case stream.ModelReplied():
                    pass
                case stream.Activity():
                    folder = task.workspace.cwd if task and task.workspace else record.settings.cwd
                    is_call = event.kind == "tool"
                    said = relative_to(folder, event.summary) if is_call else event.summary
                    self._journal.emit(event.kind, said, record, task)
                    record.last_activity = self._journal.now()
                    if is_call and not event.summary.startswith(f"{mcp.SERVER}__"):
                        self._engine.mail.did_some_work(worker)
                case stream.ToolTraffic() if worker.session:
                    worker.session.respond(event.request_id, self._serve_tools(event.message))
                case stream.Ask() if run and worker.project.settings.options.one_shot:
                    asked = describe_call(event.tool_name, event.input)
                    run.stop(Outcome.FAILED, f"It needs a person, and there is none: {asked}")
                case stream.Ask() if run:
                    self._engine.asks.receive(worker, run, event)
                case stream.Ask() if worker.session:
                    self._journal.emit("warning", f"Denied {event.tool_name}: no task", record)
                    worker.session.respond(event.request_id, control.deny("You have no task."))
                case stream.Withdrawal() if run:
                    self._engine.asks.withdraw(run, event.request_id)
        if run:
            run.heard(events)

    def spent(self, usages: list[Usage]) -> None:
        # What a process spends between tasks is put down to its last one.
        record, run = self._worker.record, self._run()
        attempt = run.attempt if run else self._store.last_attempt(record)
        if attempt and (task := self._store.get(Task, attempt.task_id)):
            self._engine.budgets.charge(record, attempt, task, usages)

    def checkpoint(self, request_id: str) -> None:
        if run := self._run():
            run.checkpoint(request_id)
        elif self._worker.session:
            self._worker.session.end()

    def process_ended(self, ended: Ended) -> None:
        if ended.tail and self._is_unmaskable():
            ended = replace(ended, tail=WITHHELD)
        if run := self._run():
            run.process_ended(ended)
        self._worker.session = None
        self._engine.conversation_is_free()

    def _is_unmaskable(self) -> bool:
        session = self._worker.session
        return session is not None and session.launch.token in self._engine.one_offs.unmaskable

    def _without_words(self, event: stream.StreamEvent) -> stream.StreamEvent:
        """What `event` says of cost and state."""
        match event:
            case stream.Activity():
                return stream.Activity(event.kind, WITHHELD)
            case stream.Trouble():
                return replace(event, reason=WITHHELD)
            case stream.Result():
                denials = [(id, WITHHELD) for id, _ in event.denials]
                unchecked = [WITHHELD for _ in event.unchecked]
                return replace(event, text=WITHHELD, denials=denials, unchecked=unchecked)
            case stream.Ask() if self._worker.session:
                # Nobody can allow what they may not see.
                refusal = control.deny("This request could not be shown to the user.")
                self._worker.session.respond(event.request_id, refusal)
                return stream.Activity("warning", f"Denied {event.tool_name}: {WITHHELD}")
        return event

    def _serve_tools(self, message: mcp.Json) -> mcp.Json:
        """A call takes effect in the transaction that reads it, and so exactly once."""
        # The tools stand on the command handlers, which stand on the engine that holds this.
        from fleet.daemon.toolbox import toolbox_of

        toolbox = toolbox_of(self._engine, self._worker)
        return mcp.respond(message, toolbox.list_tools, toolbox.call)

    def _run(self) -> Run | None:
        """The attempt that this process works on."""
        run = self._worker.run
        return run if run and run.session else None
