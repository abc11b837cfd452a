"""Whether a server may use its screen now."""

import fcntl
import os
import time
from collections.abc import Callable

from fleet.core.errors import FleetError
from fleet.desktop.files import Folder
from fleet.desktop.lock import ScreenLock

_RETRY_SECONDS = 0.05


class Turn:
    """On a private desktop, it is always the worker's."""

    def take(self, display: str, check_cancelled: Callable[[], None]) -> None:
        pass

    def give_up(self) -> None:
        pass


class WorkersTurn(Turn):
    """The daemon has the lock held for as long as the worker is on a task."""

    def __init__(self, folder: Folder) -> None:
        self._folder = folder
        # Should the daemon die, these are the signs of life for which the lock is kept.
        self._in_use = os.open(folder.in_use, os.O_RDWR | os.O_CREAT, 0o600)
        fcntl.flock(self._in_use, fcntl.LOCK_EX)
        os.utime(self._in_use)

    def take(self, display: str, check_cancelled: Callable[[], None]) -> None:
        holder = ScreenLock(display).holder()
        if holder is None or holder.folder != self._folder.path:
            other = f": {holder} has it" if holder else ""
            raise FleetError(f"The shared desktop is not yours now{other}. Try again later.")
        os.utime(self._in_use)


class OwnTurn(Turn):
    """The server takes the lock itself, at its first call."""

    def __init__(self, who: str, wait_seconds: float) -> None:
        self._who = who
        self._wait_seconds = wait_seconds
        self._lock: ScreenLock | None = None

    def take(self, display: str, check_cancelled: Callable[[], None]) -> None:
        lock = self._lock = self._lock or ScreenLock(display)
        deadline = time.monotonic() + self._wait_seconds
        while not (lock.is_mine or lock.acquire(self._who)):
            if time.monotonic() >= deadline:
                raise FleetError(
                    f"The desktop is in use: {lock.holder() or 'another program'} has it. "
                    "Try again later."
                )
            check_cancelled()
            time.sleep(_RETRY_SECONDS)

    def give_up(self) -> None:
        if self._lock:
            self._lock.release()
