"""The way in for every door: checks a request and its caller, and runs its handler once."""

from difflib import get_close_matches
from functools import cache
from typing import Any

import msgspec
from twisted.internet.defer import Deferred

from fleet.core import requests
from fleet.core.errors import Denied, UsageError
from fleet.core.limits import check_path, check_text
from fleet.core.text import one_line
from fleet.daemon.callers import Caller
from fleet.daemon.commands import (  # noqa: F401
    branches,
    cluster,
    desktops,
    history,
    inbox,
    one_offs,
    projects,
    reports,
    steering,
    takeover,
    tasks,
    teams,
    waiting,
    workers,
)
from fleet.daemon.commands.registry import HANDLERS, Eventually, Handler, handler
from fleet.daemon.engine import Engine
from fleet.daemon.scope import Scope

# The toolbox gives each worker only the tools of its team.
_OPEN_TO_WORKERS = (requests.Ping, requests.ListTools, requests.CallTool)


def command_of(kind: type[requests.Request]) -> str:
    return str(kind.__struct_config__.tag)


@cache
def request_types() -> dict[str, type[requests.Request]]:
    return {command_of(kind): kind for kind in HANDLERS}


def add_handlers(*handlers: Handler) -> None:
    """For a door, which lies above the daemon, to bring the commands that administer it."""
    for function in handlers:
        handler(function)
    request_types.cache_clear()


def request_type(command: object) -> type[requests.Request]:
    command, types = one_line(str(command), 60), request_types()
    if command not in types:
        near = "".join(f" Did you mean {name}?" for name in get_close_matches(command, types, 1))
        raise UsageError(f"There is no command {command}.{near}")
    return types[command]


def decode(fields: dict[str, Any]) -> requests.Request:
    return convert(fields, request_type(fields.get("command")))


def convert(
    fields: dict[str, Any], kind: type[requests.Request], *, strict: bool = True
) -> requests.Request:
    """Unless `strict`, numbers and booleans may be given as text, as in a URL."""
    try:
        return msgspec.convert(fields, kind, strict=strict)
    except (msgspec.ValidationError, UnicodeError) as error:
        raise UsageError(f"{command_of(kind)}: {one_line(str(error))}") from None


def execute(engine: Engine, request: requests.Request, caller: Caller) -> Any:
    """Return the result, or one of the later replies of `commands.registry`."""
    if caller.worker and not isinstance(request, _OPEN_TO_WORKERS):
        raise Denied(
            f"This process belongs to the worker {caller.worker.record.name}, and only the user "
            "may command the fleet. To reach the user, call the AskUserQuestion tool."
        )
    check_path(request.cwd, "cwd")
    if request.key:
        check_text(request.key, "idempotency key")
    handle, scope = HANDLERS[type(request)], Scope(engine, request.cwd, caller.worker)
    if not request.changes:
        return handle(scope, request)
    store, command = engine.store, command_of(type(request))
    if request.key and (earlier := store.reply_to(request.key)):
        if earlier[0] != command:
            raise UsageError(f"That idempotency key was used for {earlier[0]}.")
        return earlier[1]
    with engine.change():
        result = handle(scope, request)
        # The requests that reply later ask for a state, so a repeat of one does no harm.
        if request.key and not isinstance(result, Eventually | Deferred):
            store.remember_reply(request.key, engine.journal.now(), command, result)
    return result
