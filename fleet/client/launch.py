"""Starts and replaces the daemon."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Mapping
from typing import Any

from fleet.client.connection import POLL_SECONDS, Client
from fleet.client.locks import daemon_exists, turn_to_start
from fleet.config.paths import Home
from fleet.core.errors import FleetError, NoDaemon

# By default, the collector takes a tenth of the start, and keeps interrupting a busy daemon.
_PROGRAM = "import gc; gc.set_threshold(10_000); from twisted.scripts.twistd import run; run()"
# -P keeps the current folder off the import path. `-m twisted.scripts.twistd` does nothing.
TWISTD = (sys.executable, "-P", "-c", _PROGRAM)
PATIENCE_SECONDS = 60.0
_LOG_TAIL_BYTES = 2000


def ensure_daemon(
    home: Home, handover: Any = None, *, environ: Mapping[str, str] = os.environ
) -> int:
    """Return the pid of a daemon that answers, having started one if there was none."""
    home.create()
    with turn_to_start(home):
        return _answering_pid(home) or _launch(home, handover, environ)


def restart_daemon(home: Home) -> int:
    """Replace the daemon, and return the new one's pid. Workers keep running."""
    if not daemon_exists(home):
        # Waits for one that is being started, or says that there is none.
        Client(home, check_version=False).call("ping")
    # The turn is held throughout, or another start could slip in without the handover.
    with turn_to_start(home):
        return _launch(home, dismiss_daemon(home), os.environ)


def dismiss_daemon(home: Home) -> Any:
    """End the daemon but not its workers, and return what it hands over."""
    reply = _ask_once(home, "daemon.handover")
    wait_until_gone(home, reply["pid"])
    return reply["handover"]


def wait_until_gone(home: Home, pid: int | None = None) -> None:
    """Return once no daemon is left or, given a `pid`, once another has taken its place."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while daemon_exists(home):
        if pid is not None and _recorded_pid(home) not in (pid, None):
            return
        _pause(home, deadline, "has not exited")


def _recorded_pid(home: Home) -> int | None:
    try:
        with open(home.pid) as file:
            return int(file.read())
    except (FileNotFoundError, ValueError):
        return None


def _answering_pid(home: Home) -> int | None:
    """Wait until a daemon that is starting answers, or one that is exiting has gone."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while daemon_exists(home):
        try:
            return int(_ask_once(home, "ping")["pid"])
        except NoDaemon:
            _pause(home, deadline, "does not answer")
    return None


def _ask_once(home: Home, command: str) -> Any:
    return Client(home, reconnect_seconds=0, check_version=False).call(command)


def _pause(home: Home, deadline: float, complaint: str) -> None:
    if time.monotonic() >= deadline:
        raise FleetError(
            f"The daemon {complaint} after {PATIENCE_SECONDS:g} s. See {home.log}. "
            f"It is safe to kill it; its pid is in {home.pid}."
        )
    time.sleep(POLL_SECONDS)


def _launch(home: Home, handover: Any, environ: Mapping[str, str]) -> int:
    log_start = os.path.getsize(home.log) if os.path.exists(home.log) else 0
    twistd = subprocess.run(
        [*TWISTD, "fleet", "--no-project", *([] if handover is None else ["--handover"])],
        input=b"" if handover is None else json.dumps(handover).encode(),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        cwd=home.path,
        env={**environ, "FLEET_HOME": home.path},
        start_new_session=True,
    )
    # The exit status settles nothing: twistd exits 0 before a late failure, and non-zero when a
    # daemon started by other means came first.
    if pid := _answering_pid(home):
        return pid
    said = twistd.stdout.decode(errors="replace").strip()
    parts = ["The daemon did not start.", said, _log_since(home, log_start)]
    raise FleetError("\n".join(part for part in parts if part))


def _log_since(home: Home, start: int) -> str:
    try:
        with open(home.log, "rb") as log:
            log.seek(max(start, log.seek(0, os.SEEK_END) - _LOG_TAIL_BYTES))
            tail = log.read().decode(errors="replace").strip()
    except FileNotFoundError:
        return ""
    return tail and f"The end of {home.log}:\n{tail}"
