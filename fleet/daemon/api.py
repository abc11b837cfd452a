"""The way in for every door: checks a request and its caller, and runs its handler once."""

from difflib import get_close_matches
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
from fleet.daemon.commands.registry import HANDLERS, Eventually
from fleet.daemon.engine import Engine
from fleet.daemon.scope import Scope

# The toolbox gives each worker only the tools of its team.
_OPEN_TO_WORKERS = (requests.Ping, requests.ListTools, requests.CallTool)
_TYPES = {str(kind.__struct_config__.tag): kind for kind in HANDLERS}


def decode(fields: dict[str, Any]) -> requests.Request:
    command = one_line(str(fields.get("command")), 60)
    if command not in _TYPES:
        near = "".join(f" Did you mean {name}?" for name in get_close_matches(command, _TYPES, 1))
        raise UsageError(f"There is no command {command}.{near}")
    try:
        return msgspec.convert(fields, _TYPES[command])
    except (msgspec.ValidationError, UnicodeError) as error:
        raise UsageError(f"{command}: {one_line(str(error))}") from None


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
    handler, scope = HANDLERS[type(request)], Scope(engine, request.cwd, caller.worker)
    if not request.changes:
        return handler(scope, request)
    store, command = engine.store, str(request.__struct_config__.tag)
    if request.key and (earlier := store.reply_to(request.key)):
        if earlier[0] != command:
            raise UsageError(f"That idempotency key was used for {earlier[0]}.")
        return earlier[1]
    with engine.change():
        result = handler(scope, request)
        # The requests that reply later ask for a state, so a repeat of one does no harm.
        if request.key and not isinstance(result, Eventually | Deferred):
            store.remember_reply(request.key, engine.journal.now(), command, result)
    return result
