"""Gives claude MCP servers without putting their values in its arguments or in a file.

Each value becomes a `${VARIABLE}`, which claude expands from its own environment.
"""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import msgspec

from fleet.claude.environment import MCP_PREFIX
from fleet.config.problems import Place
from fleet.config.shape import Shape

_REFERENCE = re.compile(r"\$\{(\w+)\}")
_NAMED_VARIABLE = re.compile(rf'"([^"]+)": "\$\{{({MCP_PREFIX}\d+)\}}"')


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


def read_servers(given: dict[str, Any] | None, env: Mapping[str, str], place: Place) -> Servers:
    """A `${NAME}` in `given` is filled from `env`, and is otherwise left as text."""
    servers = Servers()
    try:
        listed = msgspec.convert(given or {"mcpServers": {}}, _Config).mcp_servers
    except (msgspec.ValidationError, UnicodeError) as error:
        place.report(str(error))
        return servers

    def filled(text: str) -> str:
        return _REFERENCE.sub(lambda found: env.get(found[1], found[0]), text)

    def hidden(text: str) -> str:
        variable = f"{MCP_PREFIX}{len(servers.variables)}"
        servers.variables[variable] = filled(text)
        return f"${{{variable}}}"

    shown = {}
    for name, server in listed.items():
        kind = server.type or ("http" if server.url else "stdio")
        if bool(server.command) == bool(server.url) or (kind == "stdio") != bool(server.command):
            place.key(name).report('give a "command" for stdio, or a "url" for http or sse')
        for key, value in server.headers.items():
            # Claude expands a header twice, and would send the server any variable that it has.
            if "${" in filled(value):
                place.key(name).key("headers").key(key).report(
                    'a header cannot hold "${" once it is filled; give the value itself'
                )
        shown[name] = _Server(
            type=kind,
            command=server.command and hidden(server.command),
            args=[hidden(word) for word in server.args],
            env={key: hidden(value) for key, value in server.env.items()},
            url=server.url and hidden(server.url),
            headers={key: hidden(value) for key, value in server.headers.items()},
        )
    if shown:
        config = msgspec.to_builtins(_Config(mcp_servers=shown))
        servers.arguments = ("--mcp-config", json.dumps(config))
    return servers


def named_values(variables: Mapping[str, str], arguments: Sequence[str]) -> list[tuple[str, str]]:
    """`variables`, with a server's values under the names that claude's `arguments` give them."""
    names = {variable: key for key, variable in _NAMED_VARIABLE.findall(" ".join(arguments))}
    return [
        (names.get(name, "argument") if name.startswith(MCP_PREFIX) else name, value)
        for name, value in variables.items()
    ]
