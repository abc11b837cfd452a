"""What the daemon runs for a desktop: see `launch` for the command lines.

`private` and `shared` run under a keeper for as long as the worker has its desktop, and print
each change as a line of JSON.
"""

import json
import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import closing

from fleet.core.errors import FleetError
from fleet.desktop.files import Folder, as_shot
from fleet.desktop.launch import display_variables, on_display
from fleet.desktop.lock import IDLE_SECONDS, ScreenLock
from fleet.desktop.needs import check_extra, find_display
from fleet.desktop.screen import open_screen
from fleet.desktop.xvfb import running_xvfb
from fleet.process.locks import is_held

_LOOK_SECONDS = 0.5
# Time enough for `fleet restart`.
_DAEMON_GRACE_SECONDS = 3.0
_SHOT_SECONDS = 10


def private(path: str) -> int:
    check_extra()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    with running_xvfb(Folder(path)) as xvfb:
        _report(display=xvfb.display)
        return xvfb.process.wait()


def shared(path: str, who: str, daemon_lock: str) -> int:
    check_extra()
    display, folder = find_display(os.environ), Folder(path)
    open_screen(display).close()
    folder.create()
    lock = ScreenLock(display)
    _await_turn(lock, who, folder)
    _report(display=display)
    daemon_seen = time.monotonic()
    while time.monotonic() < daemon_seen + _DAEMON_GRACE_SECONDS or _is_in_use(folder):
        time.sleep(_LOOK_SECONDS)
        if is_held(daemon_lock):
            daemon_seen = time.monotonic()
    return 0


def _await_turn(lock: ScreenLock, who: str, folder: Folder) -> None:
    if lock.acquire(who, folder.path):
        return
    # Blocking keeps its place in the line, which polling would not.
    waiter = threading.Thread(target=lambda: lock.acquire(who, folder.path, wait=True), daemon=True)
    waiter.start()
    reported = None
    while waiter.is_alive():
        if (holder := lock.holder()) and holder != reported and holder.pid != os.getpid():
            _report(holder=str(reported := holder))
        waiter.join(_LOOK_SECONDS)
    if not lock.is_mine:
        raise FleetError(f"Cannot lock {lock.path}.")


def _is_in_use(folder: Folder) -> bool:
    return is_held(folder.in_use) and time.time() < os.stat(folder.in_use).st_mtime + IDLE_SECONDS


def shot(path: str) -> int:
    """Print the screen as it is now, or the worker's last picture if its programs have closed."""
    from fleet.desktop import pictures

    signal.alarm(_SHOT_SECONDS)
    with closing(open_screen(os.environ["DISPLAY"])) as screen:
        image = pictures.of_screen(screen, screen.bounds())
    earlier = Folder(path).last_shot() if image.getcolors(1) else None
    _report(**earlier or as_shot(pictures.as_png(image), time.time()))
    return 0


def run(*command: str) -> int:
    """Run a command on a display of its own."""
    with tempfile.TemporaryDirectory(prefix="fleet-display-") as path:
        folder = Folder(path)
        with running_xvfb(folder) as xvfb:
            variables = display_variables(xvfb.display, folder)
            child = subprocess.Popen(command, env=on_display(os.environ, variables))
            signal.signal(signal.SIGTERM, lambda *_: child.terminate())
            return child.wait()


def _report(**facts: object) -> None:
    print(json.dumps(facts), flush=True)


def main() -> int | str:
    jobs: list[Callable[..., int]] = [private, shared, shot, run]
    try:
        return {job.__name__: job for job in jobs}[sys.argv[1]](*sys.argv[2:])
    except (FleetError, OSError) as error:
        return str(error)
