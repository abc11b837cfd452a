"""The files by which interactive claudes are known. `fleet.core.terminals` describes them."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.resources import files
from pathlib import Path

import msgspec

from fleet.core.terminals import Registration
from fleet.process.files import replace_file
from fleet.process.identity import is_alive


def install_hook_client(path: str) -> None:
    replace_file(path, files("fleet.claude").joinpath("hook_client.py").read_bytes())


@contextmanager
def locked(folder: str) -> Iterator[None]:
    os.makedirs(folder, mode=0o700, exist_ok=True)
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


class Registry:
    def __init__(self, folder: str) -> None:
        self._folder = Path(folder)

    def add(self, registration: Registration) -> None:
        self._folder.mkdir(mode=0o700, exist_ok=True)
        replace_file(self._file(registration.token, "json"), msgspec.json.encode(registration))

    def live(self) -> list[Registration]:
        return [registration for registration in self.all() if is_alive(registration.process)]

    def sweep(self, *, keep_results: bool) -> None:
        """Remove the dead. With `keep_results`, not one whose last turn a daemon has yet to see."""
        for found in self.all():
            if not (is_alive(found.process) or (keep_results and self.missed(found.token))):
                self.remove(found.token)

    def all(self) -> list[Registration]:
        """Dead ones too, oldest first."""
        found = []
        for path in self._folder.glob("*.json"):
            with suppress(OSError, msgspec.DecodeError):
                found.append(msgspec.json.decode(path.read_bytes(), type=Registration))
        return sorted(found, key=lambda registration: registration.process.started)

    def state(self, token: str) -> str:
        return self._read(token, "state").decode(errors="replace").strip()

    def mark_idle(self, token: str, state_written_at: float) -> None:
        """Unless a hook has written a newer state."""
        if self.written_at(token, "state") == state_written_at:
            with suppress(OSError):
                replace_file(self._file(token, "state"), b"Idle")

    def transcript(self, token: str) -> str:
        return os.fsdecode(self._read(token, "transcript"))

    def written_at(self, token: str, kind: str) -> float:
        """In milliseconds, or 0 if there is no such file."""
        with suppress(FileNotFoundError):
            return 1000 * self._file(token, kind).stat().st_mtime
        return 0

    def missed(self, token: str) -> bytes:
        return self._read(token, "missed")

    def forget_missed(self, token: str) -> None:
        self._file(token, "missed").unlink(missing_ok=True)

    def remove(self, token: str) -> None:
        # This one first: without it, the hook client writes no other.
        self._file(token, "json").unlink(missing_ok=True)
        for path in self._folder.glob(f"{token}.*"):
            path.unlink(missing_ok=True)

    def _read(self, token: str, kind: str) -> bytes:
        with suppress(FileNotFoundError):
            return self._file(token, kind).read_bytes()
        return b""

    def _file(self, token: str, kind: str) -> Path:
        return self._folder / f"{token}.{kind}"
