"""One thread in the editor: a worker's events going out, and the user's messages coming in."""

import asyncio
import os
from contextlib import aclosing, suppress
from dataclasses import dataclass, field
from typing import Any, Literal

from acp import Client

from fleet.acp.inbox import Inbox
from fleet.acp.link import Link
from fleet.acp.transcript import ENDINGS, Transcript, Update, remark, reply
from fleet.client.connection import Record
from fleet.config.paths import current_umask
from fleet.core.errors import FleetError, NoDaemon
from fleet.core.one_offs import CONVERSATION_PREFIX

StopReason = Literal["end_turn", "cancelled"]
_REPLAYED_EVENTS = 10_000


@dataclass
class _Turn:
    """A prompt that waits for the end of `task`, in an event after `seq`."""

    task: int
    seq: int
    ending: "asyncio.Future[StopReason]" = field(default_factory=asyncio.Future)


class Session:
    def __init__(self, id: str, editor: Client, link: Link, inbox: Inbox, terms: Record) -> None:
        """`terms` are the fields of `conversation.open` that stay the same."""
        self.id = id
        self.editor = editor
        self.terms = terms
        self.is_conversation = id.startswith(CONVERSATION_PREFIX)
        """Whether its worker is its own, and not one of the project's."""
        self.worker = id
        self.root: str | None = None
        self.transcript = Transcript(None)
        self.is_cancelling = False
        self._link = link
        self._inbox = inbox
        self._task: int | None = None
        self._unwanted: int | None = None
        """A task that the user stopped while there was no daemon to tell."""
        self._turns: list[_Turn] = []
        self._own_messages: set[int] = set()
        self._seq = 0
        self._follower: asyncio.Task[None] | None = None
        # Held while a message is on its way, since its events may arrive ahead of its reply.
        self._sending = asyncio.Lock()

    async def open(self) -> Record:
        """Show what its worker has done so far. `follow` then shows the rest."""
        await self._link.start_daemon()
        opened = await self._open()
        self.transcript = Transcript(opened["cwd"] if self.is_conversation else None)
        self._seq = opened["seq"]
        if opened["existed"]:
            for event in await self.call("events.list", worker=self.worker, limit=_REPLAYED_EVENTS):
                if event["seq"] <= self._seq and event["kind"] != "worker.state":
                    await self._tell(event)
        return opened

    def follow(self) -> None:
        if self.root and (self._follower is None or self._follower.done()):
            self._follower = asyncio.create_task(self._follow())

    def close(self) -> None:
        """Its worker goes on."""
        if self._follower:
            self._follower.cancel()
        self._inbox.leave(self)
        self._end_turns("cancelled")

    async def prompt(self, text: str) -> StopReason:
        async with self._sending:
            self.is_cancelling = False
            turn = await self._send(text)
            self._turns.append(turn)
        self.follow()
        try:
            return await turn.ending
        finally:
            self._turns.remove(turn)

    async def cancel(self) -> None:
        self.is_cancelling = True
        async with self._sending:
            task = self._turns[-1].task if self._turns else self._task
        if task:
            try:
                await self._link.call_at_once("task.cancel", cwd=self.root, task=task)
            except NoDaemon:
                self._unwanted = task
                await self.show(remark(f"Task {task} will be cancelled when the daemon is back."))
                self._end_turns("cancelled")
            except FleetError as error:
                await self.show(remark(f"Task {task} was not cancelled. {error}"))
                self._end_turns("cancelled")

    async def hand_over_turn(self, questions: list[str]) -> None:
        """Editors take no message during a turn, so it ends here while the task waits."""
        how = "is the answer" if len(questions) == 1 else "answers them, with a line for each"
        await self.show(reply("\n\n".join(["", *questions, f"Your next message {how}.\n\n"])))
        self._end_turns("end_turn")

    async def call(self, command: str, **fields: Any) -> Any:
        return await self._link.call(command, cwd=self.root, **fields)

    async def show(self, *updates: Update) -> None:
        with suppress(ConnectionError):
            for update in updates:
                await self.editor.session_update(session_id=self.id, update=update)

    async def _open(self, text: str | None = None) -> Record:
        opened: Record = await self._link.call(
            "conversation.open",
            conversation=self.id,
            shell=dict(os.environ),
            umask=_UMASK,
            text=text,
            **self.terms,
        )
        self.root, self.worker, self._task = opened["root"], opened["worker"], opened["task"]
        return opened

    async def _send(self, text: str) -> _Turn:
        await self._link.start_daemon()
        cancelled = await self._cancel_unwanted()
        if (question := self._inbox.question_for(self)) and question["task"] != cancelled:
            await self.call("inbox.answer", request=question["id"], action="answer", text=text)
            return _Turn(question["task"], self._seq)
        opened = await self._open(text)
        if self._follower and not opened["existed"]:
            # Its project may have been forgotten and be a new one, which needs a new stream.
            self._follower.cancel()
            self._follower = None
        self._seq = min(self._seq, opened["seq"])
        self._inbox.ask_again(self)
        if trouble := opened["trouble"]:
            await self.show(remark(f"{self.worker} waits for you in `fleet inbox`: {trouble}"))
        self._own_messages.add(opened["seq"])
        self.transcript.heard_task = opened["task"]
        return _Turn(opened["task"], opened["seq"])

    async def _cancel_unwanted(self) -> int | None:
        if task := self._unwanted:
            try:
                await self.call("task.cancel", task=task)
            except NoDaemon:
                raise
            except FleetError as error:
                await self.show(remark(f"Task {task} was not cancelled. {error}"))
            self._unwanted = None
        return task

    async def _follow(self) -> None:
        request = {"command": "events.follow", "cwd": self.root, "since": self._seq}
        has_caught_up, was_lost = False, False

        async def on_loss() -> None:
            nonlocal has_caught_up, was_lost
            has_caught_up, was_lost = False, True
            await self.show(remark("Lost Fleet's daemon, and waiting for it. Workers go on."))

        try:
            async with aclosing(self._link.results(request, on_loss)) as batches:
                async for events in batches:
                    if was_lost:
                        was_lost = False
                        await self._greet_new_daemon()
                    for event in events:
                        await self._hear(event)
                        request["since"] = self._seq = event["seq"]
                    if not has_caught_up:
                        has_caught_up = True
                        await self._inbox.catch_up(self)
        except FleetError as error:
            await self.show(remark(str(error)))
            self._end_turns(error)
        except Exception as bug:
            self._end_turns(FleetError(f"Fleet has hit a bug: {bug!r}."))
            raise

    async def _greet_new_daemon(self) -> None:
        await self.show(remark("Fleet's daemon is back."))
        async with self._sending:
            await self._cancel_unwanted()
        # After a crash only the editor has the values of its MCP servers.
        await self._open()

    async def _hear(self, event: Record) -> None:
        async with self._sending:
            is_echo = event["seq"] in self._own_messages
            self._own_messages.discard(event["seq"])
        kind, task, is_own = event["kind"], event["task"], event["worker"] == self.worker
        if kind in ("request.opened", "request.closed"):
            entry = await self._inbox.heard(self, event)
            if entry and is_own and entry["kind"] == "failure":
                advice = "Send a message to try again, or see `fleet inbox`."
                self._end_turns(FleetError(f"{entry['summary']}\n{advice}"), event)
        elif is_own and not is_echo:
            await self._tell(event)
        if is_own and kind == "task.started":
            self._task = task
        elif kind in ENDINGS and not (is_own and kind == "task.failed"):
            self._task = None if task == self._task else self._task
            self._end_turns("end_turn" if kind == "task.done" else "cancelled", event)

    async def _tell(self, event: Record) -> None:
        result = None
        if self.transcript.cut_short and event["kind"] == "task.done":
            result = (await self.call("task.show", task=event["task"]))["result"]
        await self.show(*self.transcript.updates(event, result))

    def _end_turns(self, outcome: StopReason | FleetError, event: Record | None = None) -> None:
        """All of them, or those that `event` concerns."""
        for turn in self._turns:
            is_unrelated = event and (event["task"] != turn.task or event["seq"] <= turn.seq)
            if is_unrelated or turn.ending.done():
                continue
            if self.is_cancelling:
                turn.ending.set_result("cancelled")
            elif isinstance(outcome, FleetError):
                turn.ending.set_exception(outcome)
            else:
                turn.ending.set_result(outcome)


# Reading it sets it for a moment, which must not happen while a thread starts the daemon.
_UMASK = current_umask()
