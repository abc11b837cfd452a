"""What Fleet knows of a worktree beyond what git does. It is kept in `.git/fleet/<slug>`."""

import fcntl
import json
import os
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec

from fleet.git import command
from fleet.git.layout import Repository
from fleet.process.files import replace_file


class Conflict(msgspec.Struct):
    commit: str
    """The task's work on the new base, conflict markers included."""
    before: str
    """The branch's tip before that."""
    paths: list[str]
    messages: str


class Facts(msgspec.Struct):
    owner: str = ""
    task: int | None = None
    base: str | None = None
    start: str = ""
    folder: str = "."
    """The worker's folder, from the top of the worktree."""
    parent: str | None = None
    """For a worktree that claude asked for, the checkout in which it was working."""
    half_made: bool = False
    copied: set[str] = set()
    generated: dict[str, str] = {}
    """What the set-up command wrote, each path with its `fingerprint`."""
    conflict: Conflict | None = None
    landing: tuple[str, str] | None = None
    """The start and head of the last attempt to move the base."""
    pushed: list[str] = []

    def is_furnishing(self, worktree: str, path: str) -> bool:
        """Whether `path` was copied in, or is still as the set-up command left it."""
        return path in self.copied or (
            path in self.generated
            and self.generated[path] == fingerprint(os.path.join(worktree, path))
        )


def fingerprint(path: str) -> str:
    try:
        status = os.lstat(path)
    except (FileNotFoundError, NotADirectoryError):
        return ""
    return f"{status.st_size} {status.st_mtime_ns}"


def delete_folder(path: str | Path) -> None:
    if os.path.islink(path) or not os.path.isdir(path):
        Path(path).unlink(missing_ok=True)
        return
    shutil.rmtree(path, ignore_errors=True)
    # Some tools write-protect their caches.
    for parent, folders, _ in os.walk(path):
        for folder in (Path(parent, name) for name in folders):
            if not folder.is_symlink():
                folder.chmod(0o700)
    if os.path.lexists(path):
        shutil.rmtree(path)


def notes_folder(repository: Repository) -> Path:
    return Path(repository.common_dir, "fleet")


@contextmanager
def locked(folder: Path) -> Iterator[bool]:
    """Lock `folder` unless another job has, and say whether that worked."""
    folder.mkdir(parents=True, exist_ok=True)
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            held = True
        except BlockingIOError:
            held = False
        yield held
    finally:
        os.close(descriptor)


@contextmanager
def one_at_a_time(repository: Repository) -> Iterator[None]:
    """Git's own list of worktrees has no lock, so jobs take turns to change it."""
    deadline = time.monotonic() + command.BUSY_SECONDS
    while time.monotonic() < deadline:
        with locked(notes_folder(repository)) as held:
            if held:
                yield
                return
        time.sleep(0.01)
    raise command.busy("another job is adding or removing a worktree")


class Notes:
    def __init__(self, repository: Repository, slug: str) -> None:
        self.folder = notes_folder(repository) / slug
        self._file = self.folder / "facts.json"
        self.facts = Facts()
        self.exist = False
        with suppress(FileNotFoundError):
            # Unlike msgspec's decoder, json carries file names that are not UTF-8.
            self.facts = msgspec.convert(json.loads(self._file.read_bytes()), Facts)
            self.exist = True

    def save(self) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        replace_file(self._file, json.dumps(msgspec.to_builtins(self.facts)).encode())
        self.exist = True
