"""The agents' tools as an MCP server on standard input and output."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

import anyio
from mcp import stdio_server, types
from mcp.server.lowlevel import Server

from fleet import __version__
from fleet.client.connection import Client
from fleet.core import tools
from fleet.core.errors import FleetError

_INSTRUCTIONS = (
    "Fleet runs Claude Code workers in the background, each with a queue of tasks. `status` names "
    "them. `task_add` returns at once, and `task_get` has the result later: you are not told when "
    "a task ends. Workers see nothing of this conversation, and their work costs the user money. "
    "Only the user can start workers (`fleet start`, `fleet team start`) or answer their requests "
    "(`fleet inbox`)."
)


def serve(client: Client) -> None:
    async def ask(command: str, **fields: Any) -> Any:
        call = partial(client.call, command, **fields)
        return await anyio.to_thread.run_sync(call, abandon_on_cancel=True)

    async def list_tools() -> Any:
        try:
            return await ask("tool.list")
        except FleetError:
            # A client asks once, perhaps before `fleet start`. A call tells what is wrong.
            return [tools.describe(tool) for tool in tools.TOOLS.values()]

    async def call_tool(name: str, arguments: Any) -> Any:
        return await ask("tool.call", name=name, arguments=arguments)

    anyio.run(serve_tools, "fleet", _INSTRUCTIONS, list_tools, call_tool)


async def serve_tools(
    name: str,
    instructions: str,
    list_tools: Callable[[], Awaitable[Any]],
    call_tool: Callable[[str, Any], Awaitable[Any]],
) -> None:
    """Serve until standard input closes. A `FleetError` becomes the tool's error."""

    async def on_list(context: object, params: object) -> types.ListToolsResult:
        return types.ListToolsResult.model_validate({"tools": await list_tools()})

    async def on_call(context: object, params: types.CallToolRequestParams) -> types.CallToolResult:
        try:
            result = await call_tool(params.name, params.arguments)
        except FleetError as error:
            result = {"content": [{"type": "text", "text": str(error)}], "isError": True}
        return types.CallToolResult.model_validate(result)

    server = Server(
        name,
        version=__version__,
        instructions=instructions,
        on_list_tools=on_list,
        on_call_tool=on_call,
    )
    async with stdio_server() as (incoming, outgoing):
        await server.run(incoming, outgoing, server.create_initialization_options())
