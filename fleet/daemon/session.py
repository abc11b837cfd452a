"""One headless claude process: getting it ready, speaking to it, and ending it."""

import json
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Protocol
from uuid import uuid4

from twisted.internet.protocol import ProcessProtocol

from fleet.claude import control, stream
from fleet.claude.command import resume_arguments
from fleet.core.records import Launch, Usage, WorkerRecord
from fleet.daemon.journal import Journal
from fleet.process.kept import Ended, KeptProcess, Program

# A process that has written this much is replaced between tasks, which frees its spool.
LARGE_SPOOL_BYTES = 32 * 1024 * 1024
_NO_AUTO_MODE = 'This model or endpoint has no auto mode, so "auto" acts as "edits".'

ProcessFactory = Callable[[str, ProcessProtocol, Callable[[], None]], KeptProcess]


@dataclass(frozen=True)
class Plan:
    """How to start claude for some work."""

    program: Program
    signature: str
    wants_auto: bool
    metered: bool


class Listener(Protocol):
    def ring(self) -> None: ...

    def heard(self, events: list[stream.StreamEvent]) -> None: ...

    def spent(self, usages: list[Usage]) -> None: ...

    def checkpoint(self, request_id: str) -> None: ...

    def process_ended(self, ended: Ended) -> None: ...


class Session:
    def __init__(
        self, journal: Journal, new_process: ProcessFactory, launch: Launch, listener: Listener
    ) -> None:
        self.launch = launch
        self._journal = journal
        self._store = journal.store
        self._listener = listener
        self._lacks_server_check = False
        self._unmetered_reply: object = None
        protocol = stream.ClaudeProtocol(self._heard, self._ended)
        self.process = new_process(launch.token, protocol, listener.ring)

    @staticmethod
    def record(journal: Journal, worker: WorkerRecord, plan: Plan, resume: str | None) -> Launch:
        return journal.store.insert(
            Launch(
                token=uuid4().hex,
                worker_id=worker.id,
                signature=plan.signature,
                session_id=resume,
                used=resume is not None,
                wants_auto=plan.wants_auto,
                metered=plan.metered,
            )
        )

    def spawn(self, plan: Plan) -> None:
        resume = resume_arguments(self.launch.session_id) if self.launch.session_id else []
        program = replace(plan.program, command=[*plan.program.command, *resume])
        self._journal.after_commit(lambda: self.process.spawn(program))
        self._send("ready", control.initialize("ready", metered=plan.metered))

    def adopt(self) -> None:
        self.process.adopt(self.launch.offset)
        # Claude ignores a message or an answer that it already has.
        for line in self._store.inputs_of(self.launch):
            self.process.write(line.encode())
        if self.launch.ending:
            self.process.end()

    def read(self) -> bool:
        """Take in some of claude's output, and return whether there may be more."""
        start = self.process.offset
        self._store.on_rollback(lambda: self.process.seek(start))
        more = self.process.read()
        self.launch.offset = self.process.offset
        return more

    @property
    def is_ready(self) -> bool:
        return self.launch.ready and not (self.launch.clearing or self.launch.ending)

    @property
    def is_in_turn(self) -> bool:
        return bool(self.launch.awaited)

    def suits(self, plan: Plan, conversation: str | None) -> bool:
        return (
            self.launch.signature == plan.signature
            and conversation in (None, self.launch.session_id)
            and self.launch.offset < LARGE_SPOOL_BYTES
        )

    def say(self, text: str) -> str:
        uuid = self._expect_result()
        self.launch.used = True
        self._send(uuid, control.message(uuid, text))
        return uuid

    def clear(self) -> None:
        uuid = self._expect_result()
        self.launch.clearing = True
        self._send(uuid, control.clear(uuid))

    def respond(self, request_id: str, body: control.Line) -> None:
        self._send(request_id, control.response(request_id, body))

    def interrupt(self) -> None:
        self._send("interrupt", control.interrupt("interrupt"))

    def expect_nothing(self) -> None:
        """An interrupted turn has reported, and the messages behind it are cancelled."""
        self.launch.awaited = []

    def end(self) -> None:
        if not self.launch.ending:
            self.launch.ending = True
            self._journal.after_commit(self.process.end)

    def _expect_result(self) -> str:
        uuid = str(uuid4())
        self.launch.awaited = [*self.launch.awaited, uuid]
        return uuid

    def _send(self, name: str, line: control.Line) -> None:
        text = json.dumps(line)
        self._store.add_input(self.launch, name, text)
        self._journal.after_commit(lambda: self.process.write(text.encode()))

    def _heard(self, events: list[stream.StreamEvent]) -> None:
        self._listener.heard(list(filter(self._is_for_listener, events)))

    def _is_for_listener(self, event: stream.StreamEvent) -> bool:
        """Act on what concerns the process itself."""
        match event:
            case stream.Activity():
                pass
            case stream.ModelReplied():
                # Claude goes on without a checkpoint after a reply that hit its length limit.
                if self.launch.metered and self._unmetered_reply not in (None, event.message_id):
                    self._send("usage ", control.get_usage("usage "))
                self._unmetered_reply = event.message_id
            case stream.Receipt():
                self._store.drop_input(self.launch, event.uuid)
                return event.uuid in self.launch.awaited and not self.launch.clearing
            case stream.TurnBegan():
                self.launch.session_id = event.session_id
                return not self.launch.clearing
            case stream.Response():
                self._store.drop_input(self.launch, event.request_id)
                self._answered(event)
            case stream.Checkpoint():
                name, self._unmetered_reply = f"usage {event.request_id}", None
                self._send(name, control.get_usage(name))
            case stream.Unsupported():
                self._send(event.request_id, control.refusal(event.request_id))
            case stream.Ask(auto_mode_unchecked=True):
                self._do_without_auto_mode()
            case stream.AutoModeFault():
                # With a sound endpoint the fault is likely to pass, and the model tries again.
                if event.denied and self._lacks_server_check:
                    self._do_without_auto_mode()
                self._lacks_server_check |= not event.denied
            case stream.Result():
                if event.unchecked:
                    self._do_without_auto_mode()
                return self._turn_ended(event)
        return True

    def _answered(self, answer: stream.Response) -> None:
        name, _, checkpoint = answer.request_id.partition(" ")
        if name == "usage":
            self._meter(_totals_in(answer.response))
            self._listener.checkpoint(checkpoint)
        elif self.launch.ready:
            return
        elif name == "baseline":
            # A resumed process may start with the totals of an earlier one.
            self.launch.totals = _totals_in(answer.response)
            self.launch.ready = True
        elif name == "ready":
            if answer.response.get("current_permission_mode") != "auto":
                self._do_without_auto_mode()
            if self.launch.metered:
                self._send("baseline", control.get_usage("baseline"))
            else:
                self.launch.ready = True

    def _do_without_auto_mode(self) -> None:
        if self.launch.wants_auto:
            self.launch.wants_auto = False
            self.launch.remark = _NO_AUTO_MODE
            self._send("mode", control.accept_edits("mode"))

    def _turn_ended(self, result: stream.Result) -> bool:
        launch, self._unmetered_reply = self.launch, None
        if not launch.metered:
            self._listener.spent(result.usage)
        elif launch.ready:
            self._meter(result.totals)
        if not set(result.uuids) & set(launch.awaited):
            if launch.ready:
                self._listener.heard([stream.Activity("notice", f"Unasked for: {result.text}")])
            return not launch.ready
        launch.awaited = [uuid for uuid in launch.awaited if uuid not in result.uuids]
        if not launch.awaited:
            self._store.drop_inputs(launch)
        if launch.clearing:
            launch.clearing = launch.used = False
            launch.session_id, launch.totals = result.session_id, result.totals
            if result.failure:
                self.end()
            return False
        return True

    def _meter(self, totals: list[Usage]) -> None:
        if totals:
            before = {usage.model: usage for usage in self.launch.totals}
            self._listener.spent(
                [usage.minus(before.get(usage.model, Usage(usage.model))) for usage in totals]
            )
            self.launch.totals = totals

    def _ended(self, ended: Ended) -> None:
        self._store.delete(self.launch)
        self._journal.after_commit(self.process.discard)
        self._listener.process_ended(ended)


def _totals_in(response: dict[str, Any]) -> list[Usage]:
    return stream.usages(response.get("session", {}).get("model_usage"))
