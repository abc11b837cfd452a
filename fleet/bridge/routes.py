"""The HTTP routes. Each one that is in `COMMAND_ROUTES` only builds a command's request."""

import mimetypes
from collections.abc import Callable
from functools import partial
from hashlib import sha256
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from klein import Klein
from twisted.internet.defer import CancelledError, Deferred
from twisted.python.failure import Failure
from twisted.web import http
from twisted.web.resource import IResource, Resource
from twisted.web.server import NOT_DONE_YET
from werkzeug import exceptions
from werkzeug.security import safe_join

from fleet.bridge import openapi
from fleet.bridge.door import Door
from fleet.bridge.guard import bearer_token, header
from fleet.bridge.refusals import NotFound, WrongMethod
from fleet.bridge.responses import EventStream, LongPoll, Response, error_body, json_body
from fleet.bridge.shapes import COMMAND_ROUTES, AddTask, CommandRoute, Pairing
from fleet.bridge.trust import Grant
from fleet.bridge.websocket import Sockets
from fleet.core import requests
from fleet.core.bridge import FollowInbox
from fleet.core.errors import UsageError
from fleet.core.text import one_line
from fleet.daemon.exchange import object_in

_EVENTS = "/api/events"
_PAGE = Path(__file__).with_name("page")
# Python's own table, since a system's may call a script plain text.
_MEDIA_TYPES = mimetypes.MimeTypes().types_map[True] | {
    ".js": "text/javascript",
    ".mjs": "text/javascript",
}

Shape = TypeVar("Shape")


class _Shortcut(Resource):
    """Takes requests for events past the router, which would be a fifth of a long poll's work."""

    isLeaf = True

    def __init__(
        self, router: IResource, door: Door, events: Callable[[Any], Deferred[bytes]]
    ) -> None:
        super().__init__()
        self._router = router
        self._door = door
        self._events = events

    def render(self, request: Any) -> Any:
        if request.path != _EVENTS.encode() or request.method != b"GET":
            return self._router.render(request)
        ended = request.notifyFinish()
        try:
            body = self._events(request)
        except Exception as error:
            return error_body(request, self._door.board.explain(error))

        def finish(data: bytes) -> None:
            request.write(data)
            request.finish()

        body.addCallbacks(finish, lambda failure: failure.trap(CancelledError))
        ended.addErrback(lambda _: body.cancel())
        return NOT_DONE_YET


class Routes:
    def __init__(self, door: Door) -> None:
        self._door = door
        self._sockets = Sockets(door)
        self._app = Klein()
        # A redirect would be built from the scheme behind a proxy.
        self._app.url_map.merge_slashes = False
        self._app.handle_errors(Exception)(self._failed)
        self._add("GET", "/healthz", lambda request: json_body(request, {"ok": True}))
        self._add("GET", "/openapi.json", lambda request: json_body(request, openapi.describe()))
        self._add("GET", "/", partial(_page_file, name="index.html"))
        self._add("POST", "/api/pair", self._pair)
        self._add("POST", "/api/token", self._token)
        self._add("POST", "/api/tasks", self._add_task)
        self._add("GET", _EVENTS, self._events)
        self._add("GET", "/api/ws", self._upgrade)
        self._add("POST", "/api/commands/{command}", self._any_command)
        for route in COMMAND_ROUTES:
            self._add(route.method, route.path, partial(self._command, route))

    def resource(self) -> IResource:
        return _Shortcut(self._app.resource(), self._door, self._events)

    def _add(self, method: str, path: str, action: Callable[..., Any]) -> None:
        def endpoint(request: Any, **parts: str) -> Any:
            return action(request, **{name[1:]: part for name, part in parts.items()})

        # With an underscore, since klein has a use of its own for the name `request`.
        rule = path.replace("{", "<_").replace("}", ">")
        self._app.route(rule, methods=[method], endpoint=f"{method} {path}")(endpoint)

    def _failed(self, request: Any, failure: Failure) -> bytes:
        error = failure.value
        assert error
        if isinstance(error, exceptions.MethodNotAllowed):
            request.setHeader("Allow", allowed := ", ".join(sorted(error.valid_methods or ())))
            error = WrongMethod(f"This route takes {allowed}.")
        elif isinstance(error, exceptions.NotFound):
            try:
                return _page_file(request, b"/".join(request.postpath).decode())
            except NotFound as missing:
                error = missing
        return error_body(request, self._door.board.explain(error))

    def _grant(self, request: Any) -> Grant:
        return self._door.trust.verify(bearer_token(request))

    def _pair(self, request: Any) -> bytes:
        pairing = _convert(_body(request), Pairing)
        token, name = self._door.trust.pair(pairing.code, pairing.name)
        return json_body(request, {"deviceToken": token, "name": name})

    def _token(self, request: Any) -> bytes:
        seconds = self._door.token_seconds
        token = self._door.trust.issue(bearer_token(request), seconds)
        return json_body(request, {"accessToken": token, "expiresIn": seconds})

    def _command(self, route: CommandRoute, request: Any, /, **parts: str) -> Any:
        door, grant = self._door, self._grant(request)
        is_query = route.method == "GET"
        given = _query(request) if is_query else _command_body(request)
        command = door.decode({**given, **parts, "command": route.command}, strict=not is_query)
        if isinstance(command, requests.FollowEvents | FollowInbox):
            raise UsageError("For a stream, use GET /api/events, GET /api/inbox or the WebSocket.")
        if is_query and isinstance(command, requests.ListInbox) and _wants_stream(request):
            inboxes = door.execute(FollowInbox(cwd=command.cwd), grant)
            return EventStream(door, grant, request).give(inboxes)
        try:
            result = door.execute(command, grant)
        except UsageError:
            if is_query and isinstance(command, requests.ShowTask | requests.DiffTask):
                door.require_task(command.task)
            raise
        return Response(door, grant, request).give(result)

    def _any_command(self, request: Any, command: str) -> Any:
        return self._command(CommandRoute("POST", "", command, ""), request)

    def _add_task(self, request: Any) -> bytes:
        door, grant = self._door, self._grant(request)
        task = msgspec.to_builtins(_convert(_command_body(request), AddTask))
        envelope = {name: task.pop(name) for name in ("worker", "cwd", "key")}
        added = door.execute(
            door.decode({"command": "task.add", **envelope, "tasks": [task]}), grant
        )
        return json_body(request, door.execute(requests.ShowTask(task=added["ids"][0]), grant))

    def _events(self, request: Any) -> Deferred[bytes]:
        door, grant, fields = self._door, self._grant(request), _query(request)
        if last_seen := header(request, "Last-Event-ID"):
            fields["since"] = last_seen
        events = door.execute(
            door.decode({**fields, "command": "events.follow"}, strict=False), grant
        )
        response = EventStream if _wants_stream(request) else LongPoll
        return response(door, grant, request).give(events)

    def _upgrade(self, request: Any) -> IResource:
        grant = self._grant(request)
        if (header(request, "Upgrade") or "").lower() != "websocket":
            raise UsageError("This route is a WebSocket. A proxy must pass on the Upgrade header.")
        return self._sockets.upgrade(grant)


def _wants_stream(request: Any) -> bool:
    return "text/event-stream" in (header(request, "Accept") or "")


def _body(request: Any) -> dict[str, Any]:
    return object_in(request.content.read() or b"{}", "body")


def _command_body(request: Any) -> dict[str, Any]:
    key = header(request, "Idempotency-Key")
    return _body(request) | ({"key": key} if key else {})


def _query(request: Any) -> dict[str, Any]:
    return {
        name.decode(errors="replace"): values[-1].decode(errors="replace")
        for name, values in request.args.items()
    }


def _convert(fields: dict[str, Any], shape: type[Shape]) -> Shape:
    try:
        return msgspec.convert(fields, shape)
    except (msgspec.ValidationError, UnicodeError) as error:
        raise UsageError(one_line(str(error))) from None


def _page_file(request: Any, name: str) -> bytes:
    try:
        if request.method not in (b"GET", b"HEAD") or not (path := safe_join(str(_PAGE), name)):
            raise FileNotFoundError
        content = Path(path).read_bytes()
    except (OSError, ValueError):
        raise NotFound("There is no such route. See /openapi.json.") from None
    media_type = _MEDIA_TYPES.get(Path(name).suffix, "application/octet-stream")
    charset = "; charset=utf-8" if media_type.startswith("text/") else ""
    request.setHeader("Content-Type", media_type + charset)
    request.setHeader("Cache-Control", "no-cache")
    if request.setETag(b'"%b"' % sha256(content).hexdigest()[:32].encode()) == http.CACHED:
        return b""
    request.setHeader("Content-Length", str(len(content)))
    return content
