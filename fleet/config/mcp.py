"""Gives claude MCP servers without putting their values in its arguments or in a file.

Each value becomes a `${VARIABLE}`, which claude expands from its own environment.
"""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

import msgspec

from fleet.claude.environment import MCP_PREFIX
from fleet.config.problems import Place
from fleet.config.shape import Shape

_REFERENCE = re.compile(r"\$\{(\w+)\}")


class _Server(Shape, kw_only=True, omit_defaults=True):
    type: Literal["stdio", "http", "sse"] | None = None
    command: str | None = None
    args: list[str] = []
    env: dict[str, str] = {}
    url: str | None = None
    headers: dict[str, str] = {}


class _Config(Shape, kw_only=True):
    mcp_servers: dict[str, _Server]


@dataclass
class Servers:
    arguments: tuple[str, ...] = ()
    variables: dict[str, str] = field(default_factory=dict)
    named_values: list[tuple[str, str]] = field(default_factory=list)
    """Each value with what it was called, by which to tell a secret."""


def read_servers(given: dict[str, Any] | None, env: Mapping[str, str], place: Place) -> Servers:
    """A `${NAME}` in `given` is filled from `env`, and is otherwise left as text."""
    servers = Servers()
    try:
        listed = msgspec.convert(given or {"mcpServers": {}}, _Config).mcp_servers
    except (msgspec.ValidationError, UnicodeError) as error:
        place.report(str(error))
        return servers

    def hidden(name: str, text: str) -> str:
        variable = f"{MCP_PREFIX}{len(servers.variables)}"
        value = _REFERENCE.sub(lambda found: env.get(found[1], found[0]), text)
        servers.variables[variable] = value
        servers.named_values.append((name, value))
        return f"${{{variable}}}"

    shown = {}
    for name, server in listed.items():
        kind = server.type or ("http" if server.url else "stdio")
        if bool(server.command) == bool(server.url) or (kind == "stdio") != bool(server.command):
            place.key(name).report('give a "command" for stdio, or a "url" for http or sse')
        shown[name] = _Server(
            type=kind,
            command=server.command and hidden("command", server.command),
            args=[hidden("argument", word) for word in server.args],
            env={key: hidden(key, value) for key, value in server.env.items()},
            url=server.url and hidden("url", server.url),
            headers={key: hidden(key, value) for key, value in server.headers.items()},
        )
    if shown:
        config = msgspec.to_builtins(_Config(mcp_servers=shown))
        servers.arguments = ("--mcp-config", json.dumps(config))
    return servers
