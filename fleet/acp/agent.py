"""The Agent Client Protocol's methods, on standard input and output."""

import asyncio
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from secrets import token_hex
from typing import Any, cast

from acp import PROTOCOL_VERSION, Agent, Client, RequestError, run_agent, schema

from fleet import __version__
from fleet.acp import content
from fleet.acp.inbox import Inbox
from fleet.acp.link import Link
from fleet.acp.session import Session
from fleet.client.connection import Record
from fleet.core.errors import FleetError, UsageError
from fleet.core.one_offs import CONVERSATION_PREFIX
from fleet.core.text import one_line, printable

_INVALID_PARAMS, _INTERNAL_ERROR = -32602, -32603
_MODES = {
    "auto": ("Auto", "Claude's auto mode decides what to ask you."),
    "edits": ("Accept edits", "Edits in this folder and commits run unasked."),
    "ask": ("Ask", "Every change waits for you."),
}
_CAPABILITIES = {
    "loadSession": True,
    "promptCapabilities": {"embeddedContext": True},
    "mcpCapabilities": {"http": True, "sse": True},
    "sessionCapabilities": {"list": {}, "close": {}},
}


def serve(link: Link, like: str | None, *, shows_all: bool) -> None:
    # The library answers "method not found" for whatever the agent leaves out.
    asyncio.run(run_agent(cast(Agent, FleetAgent(link, like, shows_all=shows_all))))


class FleetAgent:
    _editor: Client

    def __init__(self, link: Link, like: str | None, *, shows_all: bool) -> None:
        self._link = link
        self._like = like
        self._sessions: dict[str, Session] = {}
        self._inbox = Inbox(self._sessions, shows_all=shows_all)

    def on_connect(self, conn: Client) -> None:
        self._editor = conn

    async def initialize(self, protocol_version: int, **_: Any) -> schema.InitializeResponse:
        return schema.InitializeResponse(
            protocol_version=PROTOCOL_VERSION,
            agent_capabilities=schema.AgentCapabilities.model_validate(_CAPABILITIES),
            auth_methods=[],
            agent_info=schema.Implementation(name="fleet", title="Fleet", version=__version__),
        )

    async def new_session(
        self, cwd: str, mcp_servers: Sequence[object] | None = None, **_: Any
    ) -> schema.NewSessionResponse:
        id = CONVERSATION_PREFIX + token_hex(4)
        modes = await self._open(id, cwd, mcp_servers or ())
        return schema.NewSessionResponse(session_id=id, modes=modes)

    async def load_session(
        self, cwd: str, session_id: str, mcp_servers: Sequence[object] | None = None, **_: Any
    ) -> schema.LoadSessionResponse:
        modes = await self._open(session_id, cwd, mcp_servers or ())
        return schema.LoadSessionResponse(modes=modes)

    async def list_sessions(self, cwd: str | None = None, **_: Any) -> schema.ListSessionsResponse:
        with _as_request_error():
            await self._link.start_daemon()
            rows = await self._link.call("conversation.list", cwd=cwd)
        listed = [
            schema.SessionInfo(
                session_id=row["id"],
                cwd=cwd or row["cwd"],
                title=row["title"],
                updated_at=datetime.fromtimestamp(row["updatedAt"] / 1000, UTC).isoformat(),
            )
            for row in rows
            if cwd is None or row["cwd"] == os.path.realpath(cwd)
        ]
        return schema.ListSessionsResponse(sessions=listed)

    async def close_session(self, session_id: str, **_: Any) -> schema.CloseSessionResponse:
        self._close(session_id)
        return schema.CloseSessionResponse()

    async def set_session_mode(
        self, session_id: str, mode_id: str, **_: Any
    ) -> schema.SetSessionModeResponse:
        session = self._session(session_id)
        if mode_id not in _MODES or not session.is_conversation:
            raise RequestError(_INVALID_PARAMS, f"This session has no mode {one_line(mode_id)}.")
        session.terms["permissions"] = mode_id
        return schema.SetSessionModeResponse()

    async def prompt(
        self, session_id: str, prompt: Sequence[object], **_: Any
    ) -> schema.PromptResponse:
        session = self._session(session_id)
        self._sessions[session_id] = self._sessions.pop(session_id)
        with _as_request_error():
            return schema.PromptResponse(stop_reason=await session.prompt(content.text_of(prompt)))

    async def cancel(self, session_id: str, **_: Any) -> None:
        if session := self._sessions.get(session_id):
            await session.cancel()

    async def _open(
        self, id: str, cwd: str, servers: Sequence[object]
    ) -> schema.SessionModeState | None:
        self._close(id)
        with _as_request_error():
            terms: Record = {"cwd": cwd, "like": self._like}
            terms["mcpConfig"] = content.mcp_config(servers)
            session = Session(id, self._editor, self._link, self._inbox, terms)
            mode = (await session.open())["permissions"]
        self._close(id)
        self._sessions[id] = session
        session.follow()
        if not (session.is_conversation and mode in _MODES):
            return None
        modes = [
            schema.SessionMode(id=id, name=name, description=description)
            for id, (name, description) in _MODES.items()
        ]
        return schema.SessionModeState(current_mode_id=mode, available_modes=modes)

    def _close(self, id: str) -> None:
        if session := self._sessions.pop(id, None):
            session.close()

    def _session(self, id: str) -> Session:
        if session := self._sessions.get(id):
            return session
        raise RequestError(
            _INVALID_PARAMS, f"No session {one_line(id, 80)} is open. Load it first."
        )


@contextmanager
def _as_request_error() -> Iterator[None]:
    try:
        yield
    except FleetError as error:
        code = _INVALID_PARAMS if isinstance(error, UsageError) else _INTERNAL_ERROR
        raise RequestError(code, printable(str(error))) from None
