"""The desktop's tools as an MCP server on standard input and output."""

import os
import signal
from contextlib import closing
from typing import Any

import anyio

from fleet.cli.mcp_server import serve_tools
from fleet.core.errors import FleetError
from fleet.core.tools import describe
from fleet.desktop.desk import Desk
from fleet.desktop.tools import TOOLS

_INSTRUCTIONS = (
    "These tools show a screen, and steer its mouse and keyboard. Coordinates are pixels of the "
    "picture that `screenshot` gives. An action returns no picture: take one to see its effect."
)
_LONGEST_NAP_SECONDS = 5.0


def serve(desk: Desk, idle_seconds: float) -> None:
    async def list_tools() -> Any:
        return [describe(tool) for tool in TOOLS.values()]

    in_order = anyio.Lock(fast_acquire=True)

    async def call_tool(name: str, arguments: Any) -> Any:
        # A client may send a click and the text that follows it without waiting in between.
        async with in_order:
            return {"content": await anyio.to_thread.run_sync(call, name, arguments)}

    def call(name: str, arguments: Any) -> Any:
        try:
            return desk.call(name, arguments, anyio.from_thread.check_cancelled)
        except OSError as error:
            raise FleetError(str(error)) from None

    async def rest() -> None:
        while True:
            await anyio.sleep(min(idle_seconds / 2, _LONGEST_NAP_SECONDS))
            await anyio.to_thread.run_sync(desk.rest, idle_seconds)

    async def end_on_signal() -> None:
        with anyio.open_signal_receiver(signal.SIGTERM, signal.SIGINT, signal.SIGHUP) as signals:
            number = await anext(signals)
            await anyio.to_thread.run_sync(desk.close)
            # The thread that reads standard input cannot be stopped.
            os._exit(128 + number)

    async def run() -> None:
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(rest)
            tasks.start_soon(end_on_signal)
            await serve_tools("desktop", _INSTRUCTIONS, list_tools, call_tool)
            tasks.cancel_scope.cancel()

    with closing(desk):
        anyio.run(run)
