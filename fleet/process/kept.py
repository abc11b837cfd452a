"""The daemon's side of a keeper: a process transport that any later daemon can take up again."""

import errno
import json
import os
import resource
import signal
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from typing import Any

from twisted.internet import abstract, fdesc, threads
from twisted.internet.protocol import ProcessProtocol
from twisted.logger import Logger
from twisted.python.failure import Failure

from fleet.core.lines import LineSplitter
from fleet.process import keeper

GRACE_SECONDS = 3.0
# One read holds the reactor for a few milliseconds at most.
_READ_BYTES = 256 * 1024
_FILES = ("spool", "in", "bell")

_log = Logger()


@dataclass(frozen=True)
class Program:
    command: Sequence[str]
    cwd: str
    environment: Mapping[str, str]
    umask: int


@dataclass
class Ended(Exception):
    """How a kept program ended. By now every process that it started has ended too."""

    code: int | None = None
    """Negative for a signal; None if it never ran or its keeper was lost."""
    tail: str = ""
    blameless: bool = False
    """Whether the cause lay outside: it was told to end, or the machine went down."""
    spawned: bool = True
    """False if the system had no room for it; `tail` then says why."""


class KeptProcess:
    """Feeds a ProcessProtocol from a spool, a whole line at a time, when told to `read`.

    `ring` is called when there is something to read, and may not be called again before that
    `read`. The caller chooses the moment, so that it can store what was read with `offset`.
    """

    def __init__(
        self,
        reactor: Any,
        folder: str,
        token: str,
        protocol: ProcessProtocol,
        ring: Callable[[], None],
    ) -> None:
        self._reactor = reactor
        self._token = token
        self._protocol = protocol
        self._ring = ring
        self._spool, self._fifo, self._bell_path = (
            os.path.join(folder, f"{token}.{kind}") for kind in _FILES
        )
        self._input: _Input | None = None
        self._bell: _Bell | None = None
        self._unreported: Ended | None = None
        self._over = False
        self._ending = False
        self.keeper_pid: int | None = None
        self.pid: int | None = None
        self.seek(0)

    @property
    def offset(self) -> int:
        """Where the first line that has not been delivered begins."""
        return self._position - self._lines.buffered

    def seek(self, offset: int) -> None:
        self._position = offset
        self._lines = LineSplitter()
        self._over = False

    def spawn(self, program: Program) -> None:
        try:
            self._spawn(program)
        except OSError as error:
            self.release()
            self._unreported = Ended(tail=describe(error), blameless=True, spawned=False)
            self._ring()

    def _spawn(self, program: Program) -> None:
        for path in (self._fifo, self._bell_path):
            os.mkfifo(path, 0o600)
        self._connect()
        orders = {
            **asdict(program),
            "token": self._token,
            "grace": GRACE_SECONDS,
            "python_path": sys.path,
        }
        files: dict[int, int] = {}
        try:
            files[keeper.SPOOL] = os.open(
                self._spool, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600
            )
            files[keeper.INPUT] = os.open(self._fifo, os.O_RDWR)
            # Opened before the fork, so a keeper that exists always holds it.
            files[keeper.BELL] = os.open(self._bell_path, os.O_WRONLY | os.O_NONBLOCK)
            # The orders go through a pipe, which keeps keys out of every process list.
            transport = self._reactor.spawnProcess(
                ProcessProtocol(),
                sys.executable,
                [sys.executable, "-I", "-S", "-X", "utf8", keeper.__file__],
                env={},
                childFDs={0: "w", 2: files[keeper.SPOOL], **files},
            )
        finally:
            for descriptor in files.values():
                os.close(descriptor)
        transport.write(json.dumps(orders).encode())
        transport.closeStdin()

    def adopt(self, offset: int) -> None:
        """Take up a launch of an earlier daemon, whether or not it is alive."""
        self.seek(offset)
        try:
            with open(self._spool, "rb") as spool:
                first = spool.readline(200)
            self._connect()
        except FileNotFoundError:
            self._keeper_gone(blameless=True)
            return
        if first.startswith(keeper.MARK) and first.endswith(b"\n"):
            self._reported(first)
        # The reactor does not report a bell that had no writer when it was opened.
        self._listen(adopting=True)

    def write(self, line: bytes) -> None:
        if self._input:
            self._input.write(keeper.MARK + line + b"\n")

    def end(self) -> None:
        """Have the keeper end the program and all that it started."""
        self._ending = True
        # While the bell is held the pid is still the keeper's, and cannot be a stranger's.
        self._listen()
        if self._bell and self.keeper_pid:
            with suppress(ProcessLookupError):
                os.kill(self.keeper_pid, signal.SIGTERM)

    def read(self) -> bool:
        """Deliver some of what is new, and return whether there may be more."""
        if self._bell:
            self._bell.startReading()
        data = b""
        with suppress(FileNotFoundError), open(self._spool, "rb", buffering=0) as spool:
            data = os.pread(spool.fileno(), _READ_BYTES, self._position)
        self._position += len(data)
        for line in self._lines.feed(data):
            if line.startswith(keeper.MARK):
                self._reported(line)
            elif line and not self._over:
                self._protocol.childDataReceived(1, line)
        if len(data) == _READ_BYTES:
            return True
        if self._unreported:
            self._finish(self._unreported)
        return False

    def release(self) -> None:
        """Let go of the files, leaving the keeper as it is."""
        for end in (self._input, self._bell):
            if end:
                end.close()
        self._input = self._bell = None

    def discard(self) -> None:
        self.release()
        for path in (self._spool, self._fifo, self._bell_path):
            with suppress(FileNotFoundError):
                os.unlink(path)

    def _connect(self) -> None:
        self._input = _Input(self._reactor, os.open(self._fifo, os.O_RDWR | os.O_NONBLOCK))
        self._bell = _Bell(
            self._reactor, os.open(self._bell_path, os.O_RDONLY | os.O_NONBLOCK), self._listen
        )
        self._bell.startReading()

    def _listen(self, adopting: bool = False) -> None:
        if not self._bell:
            return
        try:
            while os.read(self._bell.fileno(), 1 << 16):
                pass
        except BlockingIOError:
            # Under load, answering every ring would cost more than reading the spools.
            self._bell.stopReading()
            self._ring()
        else:
            self.release()
            self._keeper_gone(blameless=adopting)

    def _keeper_gone(self, blameless: bool) -> None:
        self._ring()
        if self._reported_its_end():
            return

        def swept(failure: Failure | None) -> None:
            if failure:
                _log.failure("Could not end what a lost keeper left", failure)
            self._unreported = Ended(blameless=blameless)
            self._ring()

        threads.deferToThread(keeper.end_leftovers, self._token, GRACE_SECONDS).addBoth(swept)

    def _reported_its_end(self) -> bool:
        with suppress(FileNotFoundError), open(self._spool, "rb") as spool:
            spool.seek(max(0, os.fstat(spool.fileno()).st_size - 8 * keeper.TAIL_BYTES))
            _, mark, last = spool.read().rpartition(b"\n" + keeper.MARK)
            return bool(mark) and last.endswith(b"}\n") and last.count(b"\n") == 1
        return False

    def _reported(self, line: bytes) -> None:
        try:
            report = json.loads(line[1:])
        except ValueError:
            return
        if "keeper" in report:
            self.keeper_pid, self.pid = report["keeper"], report["pid"]
            if self._ending:
                self.end()
        else:
            self._finish(Ended(**report))

    def _finish(self, ended: Ended) -> None:
        if not self._over:
            self._over = True
            self._protocol.processEnded(Failure(ended))


def tokens_in(folder: str) -> set[str]:
    """The launches that have files in `folder`."""
    names = (name.partition(".") for name in os.listdir(folder))
    return {token for token, _, kind in names if kind in _FILES}


def describe(error: OSError) -> str:
    if error.errno == errno.EMFILE:
        limit = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
        return f"the limit of {limit} open files is too low; raise it with `ulimit -n`"
    return str(error)


class _End(abstract.FileDescriptor):
    """One end of a FIFO."""

    connected = True

    def __init__(self, reactor: Any, descriptor: int) -> None:
        super().__init__(reactor)
        self._descriptor = descriptor

    def fileno(self) -> int:
        return self._descriptor

    def close(self) -> None:
        self.stopReading()
        self.stopWriting()
        os.close(self._descriptor)
        self._descriptor = -1


class _Input(_End):
    def writeSomeData(self, data: bytes) -> int | BaseException:
        written: int | BaseException = fdesc.writeToFD(self._descriptor, data)
        return written


class _Bell(_End):
    def __init__(self, reactor: Any, descriptor: int, listen: Callable[[], None]) -> None:
        super().__init__(reactor, descriptor)
        self._listen = listen

    def doRead(self) -> None:
        self._listen()

    def connectionLost(self, reason: Failure) -> None:
        # epoll reports the keeper's death as a hang-up, with nothing to read.
        self._listen()
