"""Keeps the editor's dialogs in step with the inbox. The first answer from any door counts."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING

from acp import RequestError

from fleet.acp import dialogs
from fleet.acp.transcript import call_started, progress, remark
from fleet.claude.calls import questions_of
from fleet.client.connection import Record
from fleet.core.errors import FleetError

if TYPE_CHECKING:
    from fleet.acp.session import Session


@dataclass
class _Shown:
    session: "Session"
    entry: Record
    call: str
    dialog: "asyncio.Task[None] | None" = None

    @property
    def is_own(self) -> bool:
        return bool(self.entry["worker"] == self.session.worker)


class Inbox:
    """`sessions` are the editor's open ones, the last used at the end."""

    def __init__(self, sessions: dict[str, "Session"], *, shows_all: bool) -> None:
        self._sessions = sessions
        self._shows_all = shows_all
        self._shown: dict[str, _Shown] = {}

    async def heard(self, session: "Session", event: Record) -> Record | None:
        """Act on a change of the inbox, and return the entry that it has added."""
        name, _, how = event["summary"].partition(" ")
        if event["kind"] == "request.closed":
            await self._take_down(session, name, how)
        elif self._host_of(session, event["worker"]) is session:
            for entry in await session.call("inbox.list"):
                if entry["id"] == name:
                    await self._show(session, entry)
                    return dict(entry)
        return None

    async def catch_up(self, session: "Session") -> None:
        """Ask again whatever is still open, after a load or a lost connection."""
        for entry in await session.call("inbox.list"):
            if self._host_of(session, entry["worker"]) is session:
                await self._show(session, entry)

    def ask_again(self, session: "Session") -> None:
        """Its worker cannot read a message until its dismissed requests are answered."""
        for shown in self._shown.values():
            if shown.session is session and shown.is_own:
                self._put(shown)

    def question_for(self, session: "Session") -> Record | None:
        """The open question of its own worker, which the user's next message answers."""
        own = (s.entry for s in self._shown.values() if s.session is session and s.is_own)
        return next((entry for entry in own if entry["kind"] == "question"), None)

    def leave(self, session: "Session") -> None:
        for name, shown in list(self._shown.items()):
            if shown.session is session:
                del self._shown[name]
                if shown.dialog:
                    shown.dialog.cancel()

    def _host_of(self, session: "Session", worker: str | None) -> "Session | None":
        """A worker's own session or, without one, the project's last used."""
        around = [other for other in self._sessions.values() if other.root == session.root]
        own = [other for other in around if other.worker == worker]
        return next(reversed(own or (around if self._shows_all else [])), None)

    async def _show(self, session: "Session", entry: Record) -> None:
        if entry["kind"] not in dialogs.KINDS:
            return
        if (shown := self._shown.get(entry["id"])) is None:
            shown = self._shown[entry["id"]] = _Shown(session, entry, f"request-{entry['id']}")
            if shown.is_own and (call := session.transcript.take_call(entry["summary"])):
                shown.call = call
            else:
                await session.show(call_started(shown.call, entry["summary"]))
        self._put(shown)

    def _put(self, shown: _Shown) -> None:
        if shown.dialog is None or shown.dialog.done():
            shown.dialog = asyncio.create_task(self._ask(shown))

    async def _ask(self, shown: _Shown) -> None:
        session, entry = shown.session, shown.entry
        asker = "" if shown.is_own else entry["worker"] or entry["project"]
        choice = None
        # An editor that has closed, or cannot show the dialog, leaves the request in the inbox.
        with suppress(ConnectionError, RequestError, ValueError):
            dialog = dialogs.Dialog(session.editor, session.id, shown.call, entry, asker)
            choice = await dialog.ask()
        try:
            if choice and choice.action == dialogs.TYPE and shown.is_own:
                questions = questions_of(entry["detail"]["input"])
                await session.hand_over_turn([one["question"] for one in questions])
            elif choice and choice.action == dialogs.TYPE:
                await session.show(remark(f"Run `fleet inbox answer {entry['id']} TEXT`."))
            elif choice:
                await session.call("inbox.answer", request=entry["id"], **choice._asdict())
            elif not session.is_cancelling:
                await session.show(remark(f"{entry['id']} still waits: see `fleet inbox`."))
        except FleetError as error:
            await session.show(remark(str(error)))

    async def _take_down(self, session: "Session", name: str, how: str) -> None:
        shown = self._shown.get(name)
        if shown is None or shown.session is not session:
            return
        del self._shown[name]
        if shown.dialog:
            shown.dialog.cancel()
        is_granted = how.partition(":")[0] in ("allow", "always", "answer", "continue")
        if shown.is_own and (is_granted or how.startswith("deny")):
            await session.show(*session.transcript.give_back(shown.call))
        else:
            await session.show(progress(shown.call, "completed" if is_granted else "failed"))
