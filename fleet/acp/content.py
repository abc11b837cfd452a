"""Between the protocol's content and Fleet's text."""

import os
import re
from collections.abc import Sequence
from typing import Any, Literal
from urllib.parse import unquote, urlsplit

from acp import schema

from fleet.client.connection import Record
from fleet.core.errors import UsageError
from fleet.core.text import printable, visible

Kind = Literal["read", "edit", "search", "execute", "fetch", "think", "other"]
_KINDS: dict[str, Kind] = {
    "Read": "read",
    **dict.fromkeys(("Edit", "Write", "NotebookEdit"), "edit"),
    **dict.fromkeys(("Glob", "Grep", "ToolSearch"), "search"),
    "Bash": "execute",
    **dict.fromkeys(("WebFetch", "WebSearch"), "fetch"),
    "Agent": "think",
}


def text_of(prompt: Sequence[object]) -> str:
    """Editors cut a sentence into blocks at each mention, so attached text goes at the end."""
    sentence, attached = [], []
    for block in prompt:
        match block:
            case schema.TextContentBlock():
                sentence.append(block.text)
            case schema.ResourceContentBlock():
                sentence.append(_place(block.uri))
            case schema.EmbeddedResourceContentBlock(
                resource=schema.TextResourceContents() as file
            ):
                sentence.append(_place(file.uri))
                attached.append(f"{_place(file.uri)}:\n{fenced(file.text)}")
            case _:
                raise UsageError("Fleet takes text and files. Save the rest, and name its path.")
    spaced = (
        f" {part}" if before and part and not (before[-1].isspace() or part[0].isspace()) else part
        for before, part in zip(["", *sentence], sentence, strict=False)
    )
    return "\n\n".join(["".join(spaced), *attached])


def mcp_config(servers: Sequence[object]) -> Record:
    listed: Record = {}
    for server in servers:
        match server:
            case schema.McpServerStdio():
                env = {variable.name: variable.value for variable in server.env}
                listed[server.name] = {"command": server.command, "args": server.args, "env": env}
            case schema.HttpMcpServer() | schema.SseMcpServer():
                headers = {header.name: header.value for header in server.headers}
                listed[server.name] = {"type": server.type, "url": server.url, "headers": headers}
            case _:
                raise UsageError("Fleet takes MCP servers over stdio, http and sse.")
    return {"mcpServers": listed}


def block(text: str) -> schema.TextContentBlock:
    return schema.TextContentBlock(type="text", text=printable(text))


def verbatim(text: str) -> schema.ContentToolCallContent:
    """Editors render Markdown, which could hide a part of what the user is asked to allow."""
    return schema.ContentToolCallContent(type="content", content=block(fenced(visible(text))))


def fenced(text: str) -> str:
    fence = "`" * max(3, *(len(run) + 1 for run in re.findall("`*", text)))
    return f"{fence}\n{text}\n{fence}"


def kind_of(call: str) -> Kind:
    return _KINDS.get(call.partition(" ")[0], "other")


def locations_of(call: str, folder: str | None) -> list[schema.ToolCallLocation] | None:
    """The file of a call, for the editor to follow. Its path is relative to `folder`."""
    path = os.path.join(folder or "", printable(call.partition(" ")[2]))
    is_file = kind_of(call) in ("read", "edit") and os.path.isabs(path)
    return [schema.ToolCallLocation(path=path)] if is_file else None


def diff_of(tool: str, arguments: dict[str, Any]) -> schema.FileEditToolCallContent | None:
    match tool, arguments:
        case "Write", {"file_path": str(path), "content": str(new)}:
            old = None
        case "Edit", {"file_path": str(path), "old_string": str(old), "new_string": str(new)}:
            pass
        case _:
            return None
    return schema.FileEditToolCallContent(
        type="diff", path=visible(path), old_text=old and visible(old), new_text=visible(new)
    )


def _place(uri: str) -> str:
    parts = urlsplit(uri)
    if parts.scheme != "file":
        return uri
    return unquote(parts.path) + (f"#{parts.fragment}" if parts.fragment else "")
