"""The lock on a shared screen. All of a user's daemons and servers take the same one."""

import fcntl
import os
import re
import stat
from contextlib import suppress
from urllib.parse import quote

import msgspec

from fleet.core.errors import FleetError
from fleet.process.locks import is_held

IDLE_SECONDS = 300
"""Where no daemon says when a task ends, this long without a call counts as its end."""


class Holder(msgspec.Struct):
    who: str
    pid: int
    folder: str | None = None
    """That of the worker for which it is held."""

    def __str__(self) -> str:
        return f"{self.who} (pid {self.pid})"


class ScreenLock:
    def __init__(self, display: str) -> None:
        # `:0`, `:0.1` and `unix:0` have one keyboard.
        name = re.sub(r"^unix/?(?=:)|\.\d+$", "", display)
        self.path = os.path.join(_lock_folder(), quote(name, safe=":") + ".lock")
        self._descriptor: int | None = None

    @property
    def is_mine(self) -> bool:
        return self._descriptor is not None

    def acquire(self, who: str, folder: str | None = None, *, wait: bool = False) -> bool:
        descriptor = os.open(self.path, os.O_RDWR | os.O_CREAT, 0o600)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        except BlockingIOError:
            os.close(descriptor)
            return False
        os.ftruncate(descriptor, 0)
        os.write(descriptor, msgspec.json.encode(Holder(who, os.getpid(), folder)))
        self._descriptor = descriptor
        return True

    def release(self) -> None:
        if self._descriptor is not None:
            os.close(self._descriptor)
            self._descriptor = None

    def holder(self) -> Holder | None:
        """None also in the instant before a new holder has written its name."""
        if is_held(self.path):
            with suppress(msgspec.DecodeError), open(self.path, "rb") as file:
                return msgspec.json.decode(file.read(), type=Holder)
        return None


def _lock_folder() -> str:
    # Beside X11's own sockets: HOME and TMPDIR may differ between the processes that meet here.
    path = f"/tmp/fleet-desktop-{os.getuid()}"
    with suppress(FileExistsError):
        os.mkdir(path, 0o700)
    found = os.lstat(path)
    if not stat.S_ISDIR(found.st_mode) or found.st_uid != os.getuid() or found.st_mode & 0o022:
        raise FleetError(f"{path} should be a folder that only you can write to. Remove it.")
    return path
