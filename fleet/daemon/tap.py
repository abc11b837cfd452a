"""`twistd fleet`: its options, and all that is checked before twistd forks."""

import fcntl
import json
import os
import sys
import time
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import msgspec
from twisted.application.service import IService
from twisted.python import usage

from fleet.config.paths import Home, current_umask
from fleet.core.errors import FleetError
from fleet.core.requests import StartProject
from fleet.core.settings import Environment

if TYPE_CHECKING:
    from fleet.daemon.service import DoorFactory

# Commands test the lock by taking it for an instant.
_LOCK_TRIES, _LOCK_PAUSE_SECONDS = 25, 0.01


class Options(usage.Options):
    synopsis = "[--config FILE]"
    optParameters = [["config", "c", None, "The config file, in place of the usual ones."]]
    optFlags = [
        ["no-project", None, "Only take up the projects that were running."],
        ["handover", None, "Read an earlier daemon's handover from standard input."],
    ]

    def postOptions(self) -> None:
        _keep_files_in_home(self.parent, Home())


def makeService(options: Options, doors: Sequence["DoorFactory"] = ()) -> IService:
    try:
        return _prepare(options, doors)
    except FleetError as error:
        print(error, file=sys.stderr)
        sys.exit(error.exit_status)
    except OSError as error:
        sys.exit(f"Cannot start the daemon: {error}")


def _prepare(options: Options, doors: Sequence["DoorFactory"]) -> IService:
    # Imported late: twistd loads every plugin's options, and chooses its reactor first.
    from twisted.internet import reactor

    from fleet.claude.locate import find_claude
    from fleet.config.loader import load_project
    from fleet.daemon.service import FleetService
    from fleet.store.database import draw_on_reserve, open_database

    home, first_project = Home(), None
    if not options["no-project"]:
        load_project(os.getcwd(), options["config"], os.environ, home)
        find_claude(os.environ)
        first_project = StartProject(
            cwd=os.getcwd(), config=options["config"], shell=dict(os.environ), umask=current_umask()
        )
    handover = json.load(sys.stdin) if options["handover"] else {}
    draw_on_reserve(home.database)
    home.create()
    _lock(home)
    open_database(home.database).close()
    return FleetService(
        reactor, home, msgspec.convert(handover, dict[str, Environment]), first_project, doors
    )


def _lock(home: Home) -> None:
    """Hold the home's lock until this process, or the daemon that it forks into, is gone."""
    descriptor = os.open(home.lock, os.O_RDWR | os.O_CREAT, 0o600)
    for _ in range(_LOCK_TRIES):
        try:
            return fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            time.sleep(_LOCK_PAUSE_SECONDS)
    raise FleetError(
        f"A daemon is running in {home.path} already. `fleet start` adds a project to it."
    )


def _keep_files_in_home(twistd: Any, home: Home) -> None:
    # twistd's own pid file would take a reused pid for a running daemon, and refuse to start.
    if twistd["pidfile"] in ("twistd.pid", home.pid):
        twistd["pidfile"] = ""
    elif twistd["pidfile"]:
        twistd["pidfile"] = os.path.abspath(twistd["pidfile"])
    if not (twistd["logfile"] or twistd["nodaemon"] or twistd["syslog"] or twistd["logger"]):
        twistd["logger"] = f"{__name__}.{log_observer.__name__}"


def log_observer() -> Any:
    from twisted.logger import textFileLogObserver
    from twisted.python.logfile import LogFile

    return textFileLogObserver(
        LogFile.fromFullPath(Home().log, rotateLength=5 << 20, maxRotatedFiles=2, defaultMode=0o600)
    )
