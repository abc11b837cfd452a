"""An editor made of the ACP library's own client, with blocking methods."""

import asyncio
import threading
import time
from concurrent.futures import Future
from contextlib import AsyncExitStack
from typing import NamedTuple

from acp import PROTOCOL_VERSION, schema, spawn_agent_process

from tests.support.fleet import FLEET, until
from tests.support.model import PATIENCE_SECONDS


class Dialog(NamedTuple):
    session: str
    call: schema.ToolCallUpdate
    options: dict[str, str]
    answer: Future

    def choose(self, name):
        outcome = schema.AllowedOutcome(outcome="selected", option_id=self.options[name])
        self.answer.set_result(outcome)

    def dismiss(self):
        self.answer.set_result(schema.DeniedOutcome(outcome="cancelled"))


class Editor:
    def __init__(self, fleet, *options):
        self.folder = str(fleet.project)
        self.updates = []
        self.arrivals = []
        self._dialogs = []
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        self._stack = AsyncExitStack()
        # The library would add variables of this process to an `env`.
        scratch = ["env", "-i", *(f"{name}={value}" for name, value in fleet.environment.items())]
        with open(fleet.root / "acp.log", "a") as log:
            agent = spawn_agent_process(
                self,
                *(*scratch, FLEET, "acp", *options),
                cwd=fleet.root,
                transport_kwargs={"stderr": log.fileno()},
            )
            self._agent, self.process = self._wait(self._stack.enter_async_context(agent))
        self.greeting = self.call("initialize", protocol_version=PROTOCOL_VERSION)

    async def session_update(self, session_id, update, **meta):
        self.arrivals.append(time.time())
        self.updates.append(update)

    async def request_permission(self, session_id, tool_call, options, **meta):
        names = {option.name: option.option_id for option in options}
        self._dialogs.append(dialog := Dialog(session_id, tool_call, names, Future()))
        return schema.RequestPermissionResponse(outcome=await asyncio.wrap_future(dialog.answer))

    def begin(self, method, **fields):
        """Make a request, and return the future of its reply."""
        return asyncio.run_coroutine_threadsafe(getattr(self._agent, method)(**fields), self._loop)

    def call(self, method, **fields):
        return self.begin(method, **fields).result(PATIENCE_SECONDS)

    def new(self, *servers):
        return self.call("new_session", cwd=self.folder, mcp_servers=list(servers)).session_id

    def load(self, session):
        return self.call("load_session", cwd=self.folder, session_id=session, mcp_servers=[])

    def say(self, session, text, *blocks):
        prompt = [schema.TextContentBlock(type="text", text=text), *blocks]
        return self.begin("prompt", session_id=session, prompt=prompt)

    def next_dialog(self):
        until(lambda: self._dialogs, "a dialog")
        return self._dialogs.pop(0)

    def text(self, kind="agent_message_chunk"):
        return "".join(u.content.text for u in list(self.updates) if u.session_update == kind)

    def calls(self):
        """Each tool call's title, with its latest status."""
        titles, statuses = {}, {}
        for update in list(self.updates):
            if update.session_update.startswith("tool_call"):
                titles.setdefault(update.tool_call_id, update.title)
                statuses[update.tool_call_id] = update.status
        return [(title, statuses[id]) for id, title in titles.items()]

    def close(self):
        if not self._loop.is_closed():
            self._wait(self._stack.aclose())
            self._loop.call_soon_threadsafe(self._loop.stop)
            self._thread.join()
            self._loop.close()

    def _wait(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result(PATIENCE_SECONDS)


def stop_reason(turn):
    return turn.result(PATIENCE_SECONDS).stop_reason
