"""Keeps a link process running for each side, and carries the lines between the two."""

import os
import sys
from pathlib import Path
from typing import Any

import msgspec
from twisted.application.service import Service
from twisted.internet.protocol import ProcessProtocol
from twisted.logger import Logger
from twisted.python.failure import Failure

from fleet.core.lines import LineSplitter
from fleet.core.text import one_line
from fleet.core.wire import Access, Begin, FromLink, ToLink, Trouble
from fleet.daemon.cluster.side import Side
from fleet.daemon.engine import Engine

_COMMAND = [sys.executable, "-P", "-m", "fleet.cluster.link"]
_INHERITED = ("HOME", "FLEET_HOME", "PYTHONPATH", "SSL_CERT_FILE", "SSL_CERT_DIR")
_RESTART_SECONDS = 2.0
_decode = msgspec.json.Decoder(FromLink).decode

_log = Logger()


class Link(Service):
    """A link ends when its input does, and so with the daemon."""

    def __init__(self, reactor: Any, engine: Engine) -> None:
        self._reactor = reactor
        self._engine = engine
        self._children: dict[Side, _Child] = {}

    def startService(self) -> None:
        super().startService()
        self._engine.journal.watchers.add(self._keep_in_step)
        self._keep_in_step()

    def ended(self, side: Side, child: "_Child") -> None:
        if self._children.get(side) is child:
            del self._children[side]
            self._keep_in_step()

    def _keep_in_step(self) -> None:
        sides = self._engine.cluster.by_project.values() if self.running else ()
        for side in [side for side in self._children if side not in sides]:
            self._children.pop(side).hang_up()
        for side in sides:
            if side not in self._children:
                child = self._children[side] = _Child(self._reactor, self, side)
                child.start(self._engine.cluster.access_file(side.project))


class _Child(ProcessProtocol):
    transport: Any

    def __init__(self, reactor: Any, link: Link, side: Side) -> None:
        self._reactor = reactor
        self._link = link
        self._side: Side | None = side
        self._lines = LineSplitter()
        self._last_words = b""

    def start(self, access_file: str) -> None:
        assert self._side
        own = self._side.membership
        environment = {name: os.environ[name] for name in _INHERITED if name in os.environ}
        try:
            access = msgspec.json.decode(Path(access_file).read_bytes(), type=Access)
            self._reactor.spawnProcess(self, _COMMAND[0], _COMMAND, env=environment, path="/")
        except (OSError, msgspec.DecodeError) as error:
            self._fail(str(error))
            return
        self._write(Begin(access, own.name, own.identity, own.lease, list(self._side.peers)))
        self._side.attach(self._write)

    def hang_up(self) -> None:
        self._side = None
        if self.transport:
            self.transport.closeStdin()

    def outReceived(self, data: bytes) -> None:
        for line in self._lines.feed(data):
            if self._side:
                self._side.hear(_decode(line))

    def errReceived(self, data: bytes) -> None:
        self._last_words = (self._last_words + data)[-4000:]

    def processEnded(self, reason: Failure) -> None:
        words = self._last_words.decode(errors="replace").strip()
        if words:
            _log.warn("The link said: {words}", words=words)
        self._fail(words.rpartition("\n")[2] or reason.getErrorMessage())

    def _fail(self, cause: str) -> None:
        if self._side:
            self._side.hear(Trouble(f"The link to NATS has ended: {one_line(cause)}"))
            self._reactor.callLater(_RESTART_SECONDS, self._link.ended, self._side, self)

    def _write(self, line: ToLink) -> None:
        self.transport.write(msgspec.json.encode(line) + b"\n")
