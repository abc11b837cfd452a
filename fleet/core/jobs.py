"""Work that the daemon hands to a child process, and what comes of it.

Any job can be cut off at any instant and run again, with the same end result.
"""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from fleet.core.one_off_settings import Clone

Cause = Literal["check", "hook", "conflict", "base", "repository", "remote", "other"]
_CommitId = Annotated[str, Meta(pattern=r"\A[0-9a-f]+\Z")]


class Setup(Struct, frozen=True, kw_only=True):
    """How a project's worktrees are prepared and taken down."""

    copy: tuple[str, ...] = ()
    on_create: str | None = None
    on_remove: str | None = None
    seconds: float = 1800
    """The time limit for each of the two commands."""


class Check(Struct, frozen=True, kw_only=True):
    command: str
    seconds: float


class Workspace(Struct, frozen=True, kw_only=True):
    """A task's worktree and branch."""

    checkout: str
    """The top of the user's checkout."""
    path: str
    cwd: str
    """The worker's folder within `path`."""
    branch: str
    base: str
    start: str
    """The commit that the task's own work builds on."""
    head: str
    checked: str | None = None
    """The tree that last passed the check."""
    commits: tuple[str, ...] = ()
    """The task's own commits, oldest first, each as its short id and subject."""
    files: int = 0
    insertions: int = 0
    deletions: int = 0

    @property
    def slug(self) -> str:
        """The slug in use, which differs from the one asked for if that was taken."""
        return self.path.rpartition("/")[2]


class Authorship(Struct, frozen=True, kw_only=True):
    """What a commit or a pull request says of its task."""

    task: int
    title: str
    summary: str = ""


class Parcel(Struct, frozen=True, kw_only=True):
    """A task's branch on its way to another machine."""

    ref: Annotated[str, Meta(pattern=r"\Arefs/fleet/[\w/-]+\Z")] | None
    """Where it is on the git remote. None if the receiver has it already."""
    start: _CommitId
    head: _CommitId
    checked: str | None = None
    folder: str = "."
    conflict: dict[str, Any] | None = None


class Job(Struct, frozen=True, kw_only=True, tag=True):
    pass


class Prepare(Job, frozen=True, kw_only=True):
    """Make the task's worktree, or make sure that `existing` is there and ready."""

    cwd: str
    """The worker's folder in the user's checkout."""
    slug: str
    base: str | None
    """None stands for the branch that is checked out now."""
    stack: tuple[Workspace, ...] = ()
    """Work that it builds on and that the base may lack, each after what it built on itself."""
    setup: Setup
    existing: Workspace | None = None
    task: int | None = None
    owner: str = ""
    """Tells this task from any other of the same slug, in any store. The same in every run."""
    clone: Clone | None = None
    """What to clone into `cwd` first. It also decides the base."""


class Finish(Job, frozen=True):
    """After a turn: commit what is left over in a worktree, and run the check."""

    cwd: str
    workspace: Workspace | None
    check: Check | None
    authorship: Authorship
    setup: Setup
    written: tuple[str, ...] = ()
    """The files that claude wrote with its file tools, from `cwd`."""
    checks_unchanged: bool = True
    """Whether the check runs even if the task has changed nothing."""


class Land(Job, frozen=True):
    """Rebase, check again if that changed the tree, and fast-forward the base."""

    workspace: Workspace
    check: Check | None
    authorship: Authorship
    setup: Setup


class Publish(Job, frozen=True):
    """Push the branch, and open a pull request unless it has one."""

    workspace: Workspace
    authorship: Authorship
    target: str
    """The base, or the branch that this one is stacked on."""
    setup: Setup = Setup()


class Send(Job, frozen=True):
    """Commit what is left over, and push the branch. A new one is cut without a worktree."""

    place: Prepare
    authorship: Authorship
    ref: str
    unless: str | None = None
    """The head that the other machine has, and that needs no push."""


class Receive(Job, frozen=True):
    """Bring a parcel into a new worktree, or into the one from which the task was sent."""

    place: Prepare
    authorship: Authorship
    parcel: Parcel
    check_out: bool = True
    """Whether a branch that comes back gets a worktree, for review and landing."""


class Remove(Job, frozen=True):
    checkout: str
    slug: str
    setup: Setup
    branch: Literal["keep", "if-merged", "delete"]
    """`if-merged` deletes it only if `base` holds all of its commits."""
    base: str | None = None
    force: bool = False
    """Whether uncommitted work may be lost."""
    clone: Clone | None = None
    """Set if `checkout` is a session's clone, which goes too unless it holds work."""
    whole: bool = False
    """Whether the clone itself is to go. Work in it then blocks the job, unless `force` is set."""


class ListWorktrees(Job, frozen=True):
    cwds: tuple[str, ...]


class Diff(Job, frozen=True):
    workspace: Workspace
    exact: bool = False
    """For `git apply`: with binary files, and whole or not at all."""


class Worktree(Struct, frozen=True, kw_only=True, rename="camel"):
    slug: str
    checkout: str
    path: str
    branch: str | None
    uncommitted: int
    """How many files have changes that no commit holds."""


class Report(Struct, frozen=True, kw_only=True):
    verdict: Literal["ok", "unchanged", "fix", "blocked", "error"]
    """`fix` is for claude: a failed check or git hook, or a conflict. `blocked` is for the user:
    a landing that would overwrite their edits. `error` is any other failure."""
    summary: str = ""
    """One sentence that names the cause and, for the user, what to do."""
    output: str = ""
    """The end of the check's or the failing command's output."""
    cause: Cause = "other"
    """`repository` is a fault that every task would meet, such as a missing identity.
    `remote` is a failure to reach the git remote, which may pass."""
    parcel: Parcel | None = None
    workspace: Workspace | None = None
    """As it is now, whatever the verdict."""
    left_apart: str = ""
    """For `Finish`: what to tell the user of claude's work that the branch lacks."""
    branch_kept: bool = False
    patch: bytes = b""
    url: str | None = None
    worktrees: tuple[Worktree, ...] = ()


AnyJob = Prepare | Finish | Land | Publish | Send | Receive | Remove | ListWorktrees | Diff
