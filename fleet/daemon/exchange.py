"""What the doors share: taking requests, and giving replies at once, later or as a stream."""

import json
import math
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from twisted.internet.defer import Deferred
from twisted.internet.interfaces import IDelayedCall, IPushProducer
from twisted.logger import Logger
from twisted.python.failure import Failure
from zope.interface import implementer

from fleet import __version__
from fleet.core.errors import FleetError, UsageError
from fleet.daemon.commands.registry import Eventually, Stream
from fleet.daemon.engine import Engine

# Under load, replies that wait on commits are polled no more often than this.
_POLL_SECONDS = 0.01
_MAX_OPEN_REQUESTS = 1000
_VERSION = json.dumps(__version__).encode()

_to_json = json.JSONEncoder(check_circular=False).encode
_log = Logger()


class Bug(FleetError):
    """Stands for an unexpected exception, which is in the log."""


@dataclass(frozen=True)
class Encoded:
    """A result that is JSON already, so that many readers can share the work."""

    json: bytes


def encode(result: Any) -> bytes:
    return result.json if isinstance(result, Encoded) else _to_json(result).encode()


def error_view(error: FleetError) -> dict[str, str]:
    return {"code": error.code, "message": str(error)}


def object_in(data: bytes, what: str) -> dict[str, Any]:
    try:
        fields = json.loads(data)
    except (ValueError, RecursionError) as error:
        raise UsageError(f"That {what} is not JSON: {error}") from None
    if not isinstance(fields, dict):
        raise UsageError(f"Each {what} must be a JSON object.")
    return fields


@dataclass(frozen=True, eq=False)
class _Open:
    id: object
    later: Eventually


class Switchboard:
    """Polls the open requests of all connections together, so that they see the same commit."""

    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self.clock = engine.journal.clock
        self.is_closing = False
        """A daemon that has said farewell takes on nothing; a client repeats it to the next."""
        self._waiting: dict[Replies, None] = {}
        self._due: dict[Replies, None] = {}
        self._all_are_due = False
        self._next_poll: IDelayedCall | None = None
        self._polled_at = 0.0
        engine.journal.watchers.add(self._committed)

    def watch(self, replies: "Replies") -> None:
        self._waiting[replies] = None

    def forget(self, replies: "Replies") -> None:
        self._waiting.pop(replies, None)
        self._due.pop(replies, None)

    def poll_soon(self, replies: "Replies") -> None:
        self._due[replies] = None
        self._schedule()

    def explain(self, error: BaseException) -> FleetError:
        if isinstance(error, FleetError):
            return error
        _log.failure("A request failed", Failure(error))
        return Bug(f"Fleet has a bug; nothing was changed. See {self.engine.home.log}.")

    def _committed(self) -> None:
        if self._waiting:
            self._all_are_due = True
            self._schedule()

    def _schedule(self) -> None:
        if self._next_poll is None:
            wait = self._polled_at + _POLL_SECONDS - self.clock.seconds()
            self._next_poll = self.clock.callLater(min(max(wait, 0), _POLL_SECONDS), self._poll)

    def _poll(self) -> None:
        due = list(self._waiting if self._all_are_due else self._due)
        self._next_poll, self._polled_at = None, self.clock.seconds()
        self._due, self._all_are_due = {}, False
        for replies in due:
            with _log.failuresHandled("Polling a connection"):
                replies.poll()


@implementer(IPushProducer)
class Replies(ABC):
    """The open requests of one connection.

    A reader that falls behind is sent no more until it catches up, so it costs no memory.
    """

    def __init__(self, board: Switchboard) -> None:
        self.board = board
        self.is_paused = False
        self.is_closed = False
        self._open: dict[_Open, None] = {}

    @abstractmethod
    def send_result(self, id: object, result: Any) -> None: ...

    @abstractmethod
    def send_error(self, id: object, error: FleetError) -> None: ...

    def reply(self, id: object, result: Any) -> None:
        """`result` is what `api.execute` returned."""
        if self.is_closed:
            return
        if isinstance(result, Eventually):
            self._open[request := _Open(id, result)] = None
            self.board.watch(self)
            self._poll_one(request)
        elif isinstance(result, Deferred):
            result.addCallbacks(
                lambda value: self.reply(id, value), lambda failure: self.fail(id, failure.value)
            )
        else:
            self.send_result(id, result)

    def fail(self, id: object, error: BaseException) -> None:
        explained = self.board.explain(error)
        if not self.is_closed:
            self.send_error(id, explained)

    def poll(self) -> None:
        for request in list(self._open):
            if not (self.is_paused or self.is_closed):
                self._poll_one(request)
        if not self._open:
            self.board.forget(self)

    def close(self) -> None:
        """Give up the open requests, and send no more."""
        self.is_closed = True
        self.board.forget(self)
        abandoned, self._open = self._open, {}
        for request in abandoned:
            if request.later.abandon and not self.board.is_closing:
                request.later.abandon()

    def pauseProducing(self) -> None:
        self.is_paused = True

    def resumeProducing(self) -> None:
        self.is_paused = False
        if self._open:
            self.board.poll_soon(self)

    def stopProducing(self) -> None:
        self.is_paused = True

    def _poll_one(self, request: _Open) -> None:
        try:
            result = request.later.poll()
        except Exception as error:
            del self._open[request]
            self.fail(request.id, error)
            return
        if result is None:
            return
        del self._open[request]
        if isinstance(request.later, Stream):
            # It goes last, or one busy stream could starve the others of a slow reader.
            self._open[request] = None
            self.board.poll_soon(self)
        self.reply(request.id, result)


class Conversation(Replies):
    """Requests and replies as JSON objects that are matched by their `id`."""

    transport: Any
    unit = "line"

    def __init__(self, board: Switchboard) -> None:
        super().__init__(board)
        self._unread: deque[bytes] = deque()

    @abstractmethod
    def dispatch(self, id: object, fields: dict[str, Any]) -> None:
        """Carry out the request, and `reply` to it."""

    @abstractmethod
    def write(self, message: bytes) -> None: ...

    def receive(self, messages: Iterable[bytes]) -> None:
        if not self.is_closed:
            self._unread.extend(messages)
        while self._unread and not (self.is_paused or self.is_closed or self.board.is_closing):
            if (message := self._unread.popleft()).strip():
                self._take(message)

    def check_room(self) -> None:
        if len(self._open) >= _MAX_OPEN_REQUESTS:
            raise UsageError(f"A connection may have {_MAX_OPEN_REQUESTS} open requests.")

    def send_result(self, id: object, result: Any) -> None:
        self._send(id, b"result", result)

    def send_error(self, id: object, error: FleetError) -> None:
        self._send(id, b"error", error_view(error))

    def pauseProducing(self) -> None:
        super().pauseProducing()
        self.transport.pauseProducing()

    def resumeProducing(self) -> None:
        super().resumeProducing()
        self.transport.resumeProducing()
        self.receive(())

    def _take(self, message: bytes) -> None:
        id = None
        try:
            fields = object_in(message, self.unit)
            id = _id_in(fields)
            self.dispatch(id, fields)
        except Exception as error:
            self.fail(id, error)

    def _send(self, id: object, name: bytes, value: Any) -> None:
        parts = encode(id), _VERSION, name, encode(value)
        self.write(b'{"id": %b, "version": %b, "%b": %b}' % parts)


def _id_in(fields: dict[str, Any]) -> object:
    id = fields.pop("id", None)
    if isinstance(id, str | int | None) or (isinstance(id, float) and math.isfinite(id)):
        return id
    raise UsageError("id must be a string or a number.")
