"""The HTTP server: what it takes from a peer, and for how long."""

import socket
from contextlib import suppress
from io import BytesIO
from typing import Any
from urllib.parse import unquote_to_bytes

from twisted.internet.interfaces import IAddress
from twisted.protocols.policies import ProtocolWrapper, WrappingFactory
from twisted.web import http, server
from twisted.web.resource import IResource

from fleet.bridge.guard import Guard, bearer_token, header
from fleet.bridge.refusals import TooLarge
from fleet.bridge.responses import error_body
from fleet.bridge.trust import Trust
from fleet.core.errors import FleetError, UsageError
from fleet.core.limits import MAX_TASK_BYTES

MAX_BODY_BYTES = MAX_TASK_BYTES + (1 << 20)
MAX_STRANGER_BYTES = 16 * 1024
MAX_CONNECTIONS = 500
IDLE_SECONDS = 60
# Closing on unread data resets the connection, and the peer would not see the refusal.
_LINGER_SECONDS = 2
_UNACKNOWLEDGED_MILLISECONDS = 60_000


class _Request(server.Request):
    """It is judged by its headers, so a body that will be refused is never kept."""

    channel: Any
    is_trusted = False

    def gotLength(self, length: int | None) -> None:
        # Not a temporary file, since a body may hold secrets.
        self.content = BytesIO()
        try:
            self.channel.site.guard.admit(self)
            self._check_size(length or 0)
        except FleetError as error:
            self.channel.refuse(error)

    def handleContentChunk(self, data: bytes) -> None:
        assert self.content
        try:
            self._check_size(self.content.tell() + len(data))
        except FleetError as error:
            self.channel.refuse(error)
        else:
            self.content.write(data)

    def process(self) -> None:
        try:
            unquote_to_bytes(self.path).decode()
            self.uri.decode()
        except UnicodeDecodeError:
            self.channel.refuse(UsageError("The URL is not valid UTF-8."))
        else:
            self.site = self.channel.site
            self.prepath, self.postpath = [], unquote_to_bytes(self.path[1:]).split(b"/")
            self.setHeader("Date", http.datetimeToString())
            self.render(self.site.resource)

    def _check_size(self, size: int) -> None:
        if size > MAX_BODY_BYTES:
            raise TooLarge(f"A body may be {MAX_BODY_BYTES >> 20} MiB at most.")
        if size > MAX_STRANGER_BYTES and not self.is_trusted:
            if header(self, "Authorization") is None:
                raise TooLarge(f"Without a token, a body may be {MAX_STRANGER_BYTES >> 10} KiB.")
            self.channel.site.trust.verify(bearer_token(self))
            self.is_trusted = True


class _Channel(http.HTTPChannel):
    transport: Any
    _is_deaf = False
    _is_backed_up = False

    def refuse(self, error: FleetError) -> None:
        """Answer at once, whatever of the request is still to come, and take no more."""
        if not self._is_deaf:
            self._is_deaf = True
            request: Any = self.requests[-1] if self.requests else _Request(self)
            body = error_body(request, error)
            request.setHeader("Connection", "close")
            code = b"%d" % request.code
            self.writeHeaders(b"HTTP/1.1", code, request.code_message, request.responseHeaders)
            self.write(body)
            self.setTimeout(_LINGER_SECONDS)

    def hang_up(self) -> None:
        self._is_deaf = True
        self.loseConnection()
        self.setTimeout(_LINGER_SECONDS)

    def dataReceived(self, data: bytes) -> None:
        if not self._is_deaf:
            super().dataReceived(data)

    def lineReceived(self, line: bytes) -> None:
        # A peer that asks on without reading could have any number of responses pile up.
        if self._is_backed_up and not self._is_deaf:
            self.hang_up()
        if not self._is_deaf:
            super().lineReceived(line)

    def rawDataReceived(self, data: bytes) -> None:
        if not self._is_deaf:
            super().rawDataReceived(data)

    def allContentReceived(self) -> None:
        if not self._is_deaf:
            super().allContentReceived()

    def headerReceived(self, line: bytes) -> bool:
        try:
            return bool(super().headerReceived(line))
        except ValueError:
            # A Content-Length with more digits than Python will read.
            self._respondToBadRequestAndDisconnect()
            return False

    def lineLengthExceeded(self, line: bytes) -> None:
        self._respondToBadRequestAndDisconnect()

    def _respondToBadRequestAndDisconnect(self) -> None:
        limit = self.totalHeadersSize >> 10
        self.refuse(UsageError(f"That is not valid HTTP, or its headers are over {limit} KiB."))

    def _send100Continue(self) -> None:
        if not self._is_deaf:
            super()._send100Continue()

    def pauseProducing(self) -> None:
        self._is_backed_up = True
        super().pauseProducing()

    def resumeProducing(self) -> None:
        self._is_backed_up = False
        super().resumeProducing()

    def resetTimeout(self) -> None:
        """Only a device's upload earns more time, or a trickle of bytes would hold a place."""
        if any(request.is_trusted for request in self.requests):
            super().resetTimeout()

    def timeoutConnection(self) -> None:
        self.transport.abortConnection()


class Site(server.Site):
    noisy = False
    protocol = _Channel  # type: ignore[assignment]

    def __init__(self, root: IResource, guard: Guard, trust: Trust) -> None:
        super().__init__(
            root, _Request, timeout=IDLE_SECONDS, reactor=trust.clock, parsePOSTFormSubmission=False
        )
        self.guard = guard
        self.trust = trust

    def acceptableProtocols(self) -> list[bytes]:
        return [b"http/1.1"]

    def log(self, request: object) -> None:
        """No request is logged: a careless client may have put a token in its URL."""


class Connections(WrappingFactory):
    """Bounds their number, so that peers cannot use up the files that the workers need."""

    noisy = False

    def buildProtocol(self, addr: IAddress | None) -> Any:
        return super().buildProtocol(addr) if len(self.protocols) < MAX_CONNECTIONS else None

    def registerProtocol(self, p: ProtocolWrapper) -> None:
        super().registerProtocol(p)
        transport: Any = p.transport
        # With this, a heartbeat that nobody acknowledges ends the connection.
        if option := getattr(socket, "TCP_USER_TIMEOUT", None):
            with suppress(OSError):
                handle = transport.getHandle()
                handle.setsockopt(socket.IPPROTO_TCP, option, _UNACKNOWLEDGED_MILLISECONDS)

    def drop_all(self) -> None:
        for connection in list(self.protocols):
            connection.transport.abortConnection()
