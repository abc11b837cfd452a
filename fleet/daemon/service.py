"""The daemon as a Twisted service."""

import gc
import os
import resource
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from typing import Any

import psutil
from twisted.application import strports
from twisted.application.service import MultiService, Service
from twisted.internet.defer import Deferred
from twisted.internet.error import ReactorNotRunning
from twisted.internet.protocol import ProcessProtocol
from twisted.internet.utils import getProcessOutputAndValue
from twisted.logger import Logger

from fleet.claude.registry import install_hook_client
from fleet.config.paths import SOCKET_NAME, Home
from fleet.core.errors import FleetError
from fleet.core.requests import StartProject
from fleet.core.rules import default_max_running
from fleet.core.settings import Environment
from fleet.daemon import api
from fleet.daemon.callers import USER
from fleet.daemon.cluster.link_process import Link
from fleet.daemon.courier import Courier
from fleet.daemon.engine import Engine, Machine
from fleet.daemon.exchange import Switchboard
from fleet.daemon.journal import Journal
from fleet.daemon.notifier import Notifier
from fleet.daemon.server import Server
from fleet.daemon.wakefulness import Wakefulness
from fleet.process.files import replace_file
from fleet.process.kept import KeptProcess, Program, describe, tokens_in
from fleet.store.database import keep_reserve, open_database
from fleet.store.store import Store

_WANTED_OPEN_FILES = 65_536
_MACOS_OPEN_FILES = 10_240
# For the socket, a client, and reading a spool.
_SPARE_OPEN_FILES = 5

_log = Logger()

DoorFactory = Callable[[Any, Switchboard], Service]
"""Makes a further door, given the reactor."""


class FleetService(MultiService):
    """Nothing is opened until the service starts, since twistd forks in between."""

    def __init__(
        self,
        reactor: Any,
        home: Home,
        handed_over: Mapping[str, Environment],
        first_project: StartProject | None,
        doors: Sequence[DoorFactory] = (),
    ) -> None:
        super().__init__()
        self._reactor = reactor
        self._home = home
        self._handed_over = handed_over
        self._first_project = first_project
        self._doors = doors
        self._engine: Engine | None = None

    def startService(self) -> None:
        home = self._home
        # A relative path fits in a socket address, however deep the home lies.
        os.chdir(home.path)
        os.umask(0o077)
        _raise_open_file_limit()
        # Otherwise each full collection walks all that was imported, and commands wait for it.
        gc.freeze()
        replace_file(home.pid, f"{os.getpid()}\n".encode())
        install_hook_client(home.hook_client)
        engine = self._engine = self._recover()
        with suppress(FileNotFoundError):
            os.unlink(SOCKET_NAME)
        board = Switchboard(engine)
        strports.service(
            f"unix:{SOCKET_NAME}:mode=600:backlog=1024:lockfile=0",
            Server(board, self._shut_down),
            reactor=self._reactor,
        ).setServiceParent(self)
        Link(self._reactor, engine).setServiceParent(self)
        for door in self._doors:
            door(self._reactor, board).setServiceParent(self)
        super().startService()
        engine.journal.watchers.add(lambda: keep_reserve(home.database))
        Wakefulness(self._reactor, engine).start()
        Notifier(engine, Courier(self._reactor)).start()
        if self._first_project:
            # Terminals join first, or their tasks would start headless.
            with engine.change():
                engine.wake(engine.terminals)
            api.execute(engine, self._first_project, USER)

    def stopService(self) -> Deferred[Any]:
        if self._engine:
            self._engine.release()
        with suppress(FileNotFoundError):
            os.unlink(self._home.pid)
        stopped: Deferred[Any] = super().stopService()
        return stopped

    def _recover(self) -> Engine:
        home = self._home
        machine = Machine(
            lambda *details: KeptProcess(self._reactor, home.workers, *details),
            self._run_briefly,
            slots=default_max_running(psutil.virtual_memory().total),
            starts=max(2, os.cpu_count() or 1),
        )
        store = Store(open_database(home.database), home.database)
        engine = Engine(Journal(store, self._reactor), home, machine)
        try:
            engine.recover(os.environ, self._handed_over)
            _check_spare_files()
        except OSError as error:
            raise FleetError(f"Cannot adopt the workers: {describe(error)}.") from None
        known = {token for token, _, _ in engine.agents()}
        # Mostly files whose launch ended just before a crash. If the store was moved away,
        # they may be live processes that nothing would ever end.
        for token in tokens_in(home.workers) - known:
            stray = machine.new_process(token, ProcessProtocol(), lambda: None)
            stray.adopt(0)
            stray.end()
            stray.discard()
        return engine

    def _run_briefly(self, program: Program) -> Deferred[bytes]:
        executable, *arguments = program.command
        ended: Deferred[tuple[bytes, bytes, int]] = getProcessOutputAndValue(
            executable, arguments, program.environment, program.cwd, reactor=self._reactor
        )
        return ended.addCallback(lambda outputs: outputs[0] or outputs[1])

    def _shut_down(self) -> None:
        with suppress(ReactorNotRunning):
            self._reactor.stop()


def _raise_open_file_limit() -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    for wanted in (_WANTED_OPEN_FILES, _MACOS_OPEN_FILES):
        limit = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
        if soft == resource.RLIM_INFINITY or soft >= limit:
            return
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (limit, hard))
            return


def _check_spare_files() -> None:
    """Without these the daemon would be alive, and deaf."""
    with ExitStack() as spare:
        for _ in range(_SPARE_OPEN_FILES):
            spare.enter_context(open(os.devnull, "rb"))
