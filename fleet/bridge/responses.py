"""Replies as HTTP responses: one JSON document, or a stream of server-sent events."""

from collections.abc import Callable
from typing import Any

from twisted.internet.defer import Deferred
from twisted.internet.interfaces import IDelayedCall

from fleet.bridge.door import Door
from fleet.bridge.feed import Inbox, Page
from fleet.bridge.refusals import TooManyAttempts, Unauthorized, status_of
from fleet.bridge.trust import Grant, Lease
from fleet.core.errors import FleetError
from fleet.daemon.exchange import Replies, encode, error_view

HEARTBEAT_SECONDS = 15
LONG_POLL_SECONDS = 30
_RETRY_MILLISECONDS = 1000


def json_body(request: Any, result: Any) -> bytes:
    body = encode(result)
    request.setHeader("Content-Type", "application/json")
    request.setHeader("Content-Length", str(len(body)))
    return body


def error_body(request: Any, error: FleetError) -> bytes:
    request.setResponseCode(status_of(error))
    if isinstance(error, Unauthorized):
        request.setHeader("WWW-Authenticate", "Bearer")
    if isinstance(error, TooManyAttempts):
        request.setHeader("Retry-After", str(error.seconds))
    return json_body(request, {"error": error_view(error)})


class Response(Replies):
    """`body` fires with the reply to one command. It is cancelled if the client leaves."""

    ends_with_token = False

    def __init__(self, door: Door, grant: Grant, request: Any) -> None:
        super().__init__(door.board)
        self.body: Deferred[bytes] = Deferred(lambda _: self.close())
        self._request = request
        self._timer: IDelayedCall | None = None
        self._lease = Lease(
            door.trust, grant, lambda reason: self.fail(None, reason), expires=self.ends_with_token
        )

    def give(self, result: Any) -> Deferred[bytes]:
        self.reply(None, result)
        return self.body

    def send_result(self, id: object, result: Any) -> None:
        self._finish(json_body(self._request, result))

    def send_error(self, id: object, error: FleetError) -> None:
        self._finish(error_body(self._request, error))

    def close(self) -> None:
        super().close()
        self._lease.release()
        self._cancel_timer()

    def _finish(self, body: bytes) -> None:
        self.close()
        self.body.callback(body)

    def _set_timer(self, seconds: float, action: Callable[[], None]) -> None:
        self._cancel_timer()
        self._timer = self.board.clock.callLater(seconds, action)

    def _cancel_timer(self) -> None:
        if self._timer and self._timer.active():
            self._timer.cancel()


class LongPoll(Response):
    """Answers with the first page that has events, or with none when time is up."""

    def __init__(self, door: Door, grant: Grant, request: Any) -> None:
        super().__init__(door, grant, request)
        self._set_timer(LONG_POLL_SECONDS, lambda: self._finish(json_body(request, [])))

    def send_result(self, id: object, result: Page) -> None:
        if result.events:
            super().send_result(id, result)


class EventStream(Response):
    ends_with_token = True

    def send_result(self, id: object, result: Page | Inbox) -> None:
        request = self._request
        if not request.startedWriting:
            request.setHeader("Content-Type", "text/event-stream")
            request.setHeader("Connection", "close")
            # Or nginx would hold the events back.
            request.setHeader("X-Accel-Buffering", "no")
            request.registerProducer(self, True)
            request.write(b"retry: %d\n\n" % _RETRY_MILLISECONDS)
            self._set_timer(HEARTBEAT_SECONDS, self._beat)
        request.write(result.server_sent)

    def send_error(self, id: object, error: FleetError) -> None:
        request = self._request
        if not request.startedWriting:
            super().send_error(id, error)
            return
        channel = request.channel
        request.unregisterProducer()
        # A comment, so that all data in the stream is events. Coming back gives the whole error.
        self._finish(b": %b\n\n" % error.code.encode())
        channel.hang_up()

    def _beat(self) -> None:
        if not self.is_paused:
            self._request.write(b": heartbeat\n\n")
        self._set_timer(HEARTBEAT_SECONDS, self._beat)
