"""The two locks in a home: the daemon's own, and the one that lets starts take turns."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager

from fleet.config.paths import Home
from fleet.process.locks import is_held


def daemon_exists(home: Home) -> bool:
    """Whether a daemon is alive, be it starting, serving or exiting."""
    return is_held(home.lock)


def start_under_way(home: Home) -> bool:
    return is_held(_start_lock(home))


@contextmanager
def turn_to_start(home: Home) -> Iterator[None]:
    with open(os.open(_start_lock(home), os.O_RDWR | os.O_CREAT, 0o600), "rb") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def _start_lock(home: Home) -> str:
    return os.path.join(home.path, "start.lock")
