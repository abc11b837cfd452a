"""The git command, run in one checkout."""

import os
import re
import shutil
import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from fleet.core.text import one_line
from fleet.git import child, locks
from fleet.git.layout import HEADS, Repository, find_repository, repository_at
from fleet.git.problem import Problem

BUSY_SECONDS = 60.0
"""How long a lock is waited for."""
_CALL_SECONDS = 1800
_OLDEST_VERSION = (2, 38)
_BAD_USAGE = 129
_OPTIONS = (
    # Housekeeping in the background would be killed with the job.
    *("-c", "gc.auto=0", "-c", "maintenance.auto=false"),
    *("-c", "core.quotePath=false", "-c", "submodule.recurse=false"),
)
NO_PROMPTS = {
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_EDITOR": "true",
    "GCM_INTERACTIVE": "never",
    "SSH_ASKPASS_REQUIRE": "never",
    "GH_PROMPT_DISABLED": "1",
}
# Git's messages are translated, so these go by the paths in them. A `commondir` or a HEAD is
# unreadable for an instant while another worktree is being added.
_LOCK_FILE = re.compile(r"""['"«»„“] ?(/[^\n]+?\.lock) ?['"«»“”]""")
_CONTENDED = re.compile(r"worktrees/[^/\n]+/(commondir|HEAD)|could not lock config file")


@dataclass(frozen=True)
class Result:
    code: int
    output: str
    errors: str


def fields(output: str) -> list[str]:
    """The entries of output that was asked for with `-z`."""
    return output.split("\0")[:-1]


def terminated(entries: Iterable[str]) -> str:
    return "".join(f"{entry}\0" for entry in entries)


def open_repository(cwd: str) -> "Git":
    if repository := find_repository(cwd):
        # Here too, since a lock that no job meets would still stop the user.
        locks.break_abandoned(repository)
        return Git(repository)
    raise Problem(
        f"{cwd} is not in a git repository. Run `git init` there and make a commit, "
        'or set "worktree" to false.',
        cause="repository",
    )


def busy(what: str) -> Problem:
    return Problem(
        f"The repository is still busy after {BUSY_SECONDS:g} s: {what}.", cause="repository"
    )


class Git:
    def __init__(self, repository: Repository) -> None:
        self.repository = repository
        self.path = repository.checkout

    def __call__(
        self,
        *arguments: str,
        feed: str = "",
        variables: Mapping[str, str] | None = None,
        takes: Iterable[str] = (),
    ) -> str:
        """The output of a command that has to succeed, less its last newline."""
        result = self.attempt(*arguments, feed=feed, variables=variables, takes=takes)
        if result.code:
            raise self.failure(arguments[0], result)
        return result.output.removesuffix("\n")

    def attempt(
        self,
        *arguments: str,
        feed: str = "",
        variables: Mapping[str, str] | None = None,
        config: Iterable[str] = (),
        seconds: float = _CALL_SECONDS,
        output: child.Capture | None = None,
        takes: Iterable[str] = (),
    ) -> Result:
        """Run a command that may fail, again and again while a lock stands in its way.

        `takes` names the locks that the command may take outside Fleet's own worktrees.
        """
        takes = [*takes, *self._always_taken_by(arguments[0])]
        deadline = time.monotonic() + BUSY_SECONDS
        settings = [word for setting in config for word in ("-c", setting)]
        pause = 0.02
        while True:
            kept, errors = output or child.Capture(), child.Capture(last=child.TAIL_BYTES)
            call = partial(
                child.run,
                [_program(), *_OPTIONS, *settings, *arguments],
                cwd=self.path,
                variables={**NO_PROMPTS, **(variables or {})},
                seconds=seconds,
                output=kept,
                errors=errors,
                feed=os.fsencode(feed),
            )
            code = locks.recorded(self.repository, takes, call)
            if code is None:
                raise Problem(f"`git {arguments[0]}` did not end in {seconds:g} s.", str(errors))
            result = Result(code, os.fsdecode(bytes(kept.data)), str(errors))
            lock = self._lock_in(result.errors) if code else None
            if not lock and not (code and _CONTENDED.search(result.errors)):
                return result
            if time.monotonic() > deadline:
                raise busy(
                    f"if no git command is running, delete {lock}"
                    if lock
                    else one_line(result.errors)
                )
            locks.break_abandoned(self.repository)
            if not (lock and self._break_stale(lock)):
                time.sleep(pause)
                pause = min(pause * 2, 0.5)

    def _lock_in(self, errors: str) -> str | None:
        locks = map(os.path.realpath, _LOCK_FILE.findall(errors))
        return next((x for x in locks if x.startswith(self.repository.common_dir + "/")), None)

    def _always_taken_by(self, command: str) -> list[str]:
        return []

    def _break_stale(self, lock: str) -> bool:
        """In the user's checkout, a lock that no dead job's record names is theirs to delete."""
        return False

    def failure(self, name: str, result: Result) -> Problem:
        if result.code == _BAD_USAGE or name == "merge-tree":
            version = re.findall(r"\d+", self.attempt("version").output)[:2]
            if tuple(map(int, version)) < _OLDEST_VERSION:
                return Problem(
                    f"Git {'.'.join(version)} is too old. Install 2.38 or later.",
                    cause="repository",
                )
        return Problem(
            f"`git {name}` failed in {self.path}: {one_line(result.errors)}", result.errors
        )

    def on_paths(
        self, *arguments: str, paths: Iterable[str], variables: Mapping[str, str] | None = None
    ) -> None:
        """Run a command on any number of paths, whatever characters they hold."""
        if feed := terminated(f":(literal){path}" for path in paths):
            options = ("--pathspec-from-file=-", "--pathspec-file-nul")
            self(*arguments, *options, feed=feed, variables=variables)

    def refs(self, *patterns: str) -> dict[str, str]:
        lines = self("for-each-ref", "--format=%(refname) %(objectname)", *patterns)
        return dict(line.split(" ") for line in lines.split("\n") if line)

    def tip(self, branch: str) -> str | None:
        return self.refs(HEADS + branch).get(HEADS + branch)

    def holds(self, descendant: str, commit: str) -> bool:
        return self.attempt("merge-base", "--is-ancestor", commit, descendant).code == 0

    def has_commit(self, commit: str) -> bool:
        return self.attempt("cat-file", "-e", f"{commit}^{{commit}}").code == 0

    def setting(self, *query: str) -> str:
        return self.attempt("config", *query).output.strip()

    def within(self, path: str) -> "Git | None":
        """The submodule or nested repository at `path`."""
        folder = os.path.join(self.path, path).rstrip("/")
        repository = None if os.path.islink(folder) else repository_at(folder)
        return Git(repository) if repository else None

    def has_file(self, name: str) -> bool:
        """Whether this checkout's git folder holds `name`, such as MERGE_HEAD."""
        return os.path.exists(os.path.join(self.repository.git_dir, name))

    def unfinished(self) -> str | None:
        """The git command that is under way in this checkout."""
        return next((name for file, name in _UNDER_WAY.items() if self.has_file(file)), None)

    def require_identity(self) -> None:
        if self.attempt("var", "GIT_COMMITTER_IDENT").code:
            raise Problem(
                "Git does not know who you are, so it cannot commit. Run "
                "`git config --global user.name NAME` and `git config --global user.email EMAIL`.",
                cause="repository",
            )


_UNDER_WAY = {
    "rebase-apply/applying": "am",
    "rebase-apply": "rebase",
    "rebase-merge": "rebase",
    "MERGE_HEAD": "merge",
    "REVERT_HEAD": "revert",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "sequencer": "cherry-pick",
    "BISECT_START": "bisect",
}

_MOVE_THE_BRANCH = {"commit", "reset", "checkout", "update-ref", *_UNDER_WAY.values()}


class WorktreeGit(Git):
    """Git in a worktree of Fleet's, where a killed job or claude may have left a lock."""

    def __init__(self, repository: Repository, branch: str) -> None:
        super().__init__(repository)
        self._ref = HEADS + branch
        self._branch_lock = os.path.join(repository.common_dir, f"{self._ref}.lock")

    def _always_taken_by(self, command: str) -> list[str]:
        if command in _MOVE_THE_BRANCH:
            # They also delete refs such as CHERRY_PICK_HEAD.
            return [*locks.of_refs(self._ref), *locks.PACKED_REFS]
        return [locks.CONFIG] if command == "submodule" else []

    def _break_stale(self, lock: str) -> bool:
        if lock != self._branch_lock and not lock.startswith(self.repository.git_dir + "/"):
            return False
        if locks.git_is_at_work([self.path]):
            return False
        Path(lock).unlink(missing_ok=True)
        return True


def _program() -> str:
    if program := shutil.which("git"):
        return program
    raise Problem("Git is not on the PATH. Install it and start Fleet again.", cause="repository")
