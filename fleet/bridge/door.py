"""The command API as a paired device sees it, over any transport."""

from typing import Any

from msgspec.structs import replace

from fleet.bridge.feed import Feed, InboxReader, Reader
from fleet.bridge.refusals import NotFound
from fleet.bridge.trust import Grant, Trust
from fleet.core import requests
from fleet.core.bridge import FollowInbox
from fleet.core.errors import Denied, NoDaemon, UsageError
from fleet.daemon import api
from fleet.daemon.callers import USER
from fleet.daemon.commands.registry import Stream
from fleet.daemon.exchange import Switchboard
from fleet.daemon.scope import Scope

# By name, so that a new command is closed until someone has thought about it. None of these
# hands out a key or an environment, or administers the bridge.
OPEN_TO_DEVICES = (
    "ping", "status", "cost", "events.list", "events.follow",
    "task.add", "task.list", "task.show", "task.queue", "task.diff",
    "task.retry", "task.skip", "task.cancel", "task.move", "task.edit", "task.reorder",
    "task.merge", "task.revise", "task.discard", "task.recent", "timeline",
    "inbox.list", "inbox.follow", "inbox.answer",
    "send", "pause", "resume", "interrupt", "wait", "desktop.shot", "session.start",
)  # fmt: skip


class Door:
    def __init__(self, board: Switchboard, trust: Trust, token_seconds: int) -> None:
        self.board = board
        self.trust = trust
        self.token_seconds = token_seconds
        self.feed = Feed(board.engine)

    def decode(self, fields: dict[str, Any], *, strict: bool = True) -> requests.Request:
        given = fields.get("command")
        kind = FollowInbox if given == api.command_of(FollowInbox) else api.request_type(given)
        if (command := api.command_of(kind)) not in OPEN_TO_DEVICES:
            raise Denied(f"{command} is not open to devices. Use the `fleet` command.")
        return api.convert(fields, kind, strict=strict)

    def require_task(self, id: int) -> None:
        try:
            Scope(self.board.engine, None).task(id)
        except UsageError as error:
            raise NotFound(str(error)) from None

    def execute(self, request: requests.Request, grant: Grant) -> Any:
        if self.board.is_closing:
            raise NoDaemon("The daemon is stopping or restarting. Try again.")
        if isinstance(request, requests.FollowEvents):
            return Stream(Reader(self.feed, request).read)
        if isinstance(request, FollowInbox):
            return Stream(InboxReader(self.feed, request.cwd).read)
        if request.key:
            # Two devices may well choose the same key.
            request = replace(request, key=f"{grant.device_id}:{request.key}")
        return api.execute(self.board.engine, request, USER)
