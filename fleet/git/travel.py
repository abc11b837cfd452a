"""Taking a task's branch to another machine, through refs under `refs/fleet` on the git remote."""

import os
from contextlib import suppress

import msgspec
from msgspec import structs

from fleet.core.jobs import Authorship, Parcel, Receive, Report, Send, Workspace
from fleet.core.text import one_line
from fleet.git import locks
from fleet.git.command import Git, Result, open_repository
from fleet.git.finish import save_leftovers
from fleet.git.layout import HEADS
from fleet.git.notes import Conflict, Facts
from fleet.git.prepare import make_tree, prepare, workspace_of
from fleet.git.problem import Problem
from fleet.git.remotes import hook_refused, remote_for
from fleet.git.task_branch import TaskBranch

_NETWORK_SECONDS = 600
_NO_SUCH_REF = 2
# It tells the remote what this clone has, so that the next fetch brings only what is new.
_LAST_START = "refs/fleet-hub/start"


def send(job: Send) -> Report:
    workspace = job.place.existing or prepare(job.place, check_out=False).workspace
    assert workspace
    branch = TaskBranch(workspace)

    def steps() -> Report:
        save_leftovers(branch, job.authorship)
        is_news = branch.head != job.unless
        if is_news:
            pushed = _push(branch.users, branch.base, f"+{branch.head}:{job.ref}")
            if hook_refused(pushed) or "\t[remote rejected]" in pushed.output:
                who = "The pre-push hook" if hook_refused(pushed) else "The git remote"
                said = f"{who} refused the task's branch from {branch.users.path}."
                raise Problem(said, pushed.output + pushed.errors, cause="hook")
            if pushed.code:
                raise _unreachable("push to", pushed)
        parcel = Parcel(
            ref=job.ref if is_news else None,
            start=branch.start,
            head=branch.head,
            checked=branch.checked,
            folder=branch.facts.folder,
            conflict=msgspec.to_builtins(branch.facts.conflict),
        )
        return Report(verdict="ok", parcel=parcel)

    return branch.report(steps)


def receive(job: Receive) -> Report:
    return _take_back(job, job.place.existing) if job.place.existing else _take_in(job)


def _take_in(job: Receive) -> Report:
    """On a node, which has no branch for the base. The commit stands in for it."""
    place, parcel = job.place, job.parcel
    users = open_repository(place.cwd)
    users.require_identity()
    _fetch(users, "", parcel)
    users("update-ref", _LAST_START, parcel.start, takes=locks.of_refs(_LAST_START))
    own_folder = os.path.relpath(os.path.realpath(place.cwd), users.path)
    facts = Facts(
        owner=place.owner,
        task=place.task,
        base=parcel.start,
        start=parcel.head,
        folder=parcel.folder if own_folder == "." else own_folder,
        conflict=msgspec.convert(parcel.conflict, Conflict | None),
    )
    workspace = workspace_of(make_tree(users, place.slug, facts, place.setup), parcel.start)
    return Report(verdict="ok", workspace=structs.replace(workspace, start=parcel.start))


def _take_back(job: Receive, lent: Workspace) -> Report:
    branch, parcel = TaskBranch(lent), job.parcel

    def steps() -> Report:
        if parcel.ref and branch.head != parcel.head:
            _fetch(branch.users, branch.base, parcel)
            _set_aside(branch, lent, job.authorship)
            if not branch.tree.is_present:
                _point(branch.users, branch.name, parcel.head)
                branch.head, branch.exists = parcel.head, True
        if parcel.ref:
            branch.start = parcel.start
            if branch.tree.is_present:
                branch.open(job.place.setup)
                branch.move(parcel.start, parcel.head)
            elif job.check_out:
                # The work is here all the same, and a landing says what is wrong.
                with suppress(Problem):
                    branch.open(job.place.setup)
            # A deletion gives a hook nothing to look at, and one that fails only leaves a ref.
            with suppress(Problem):
                _push(branch.users, branch.base, f":{parcel.ref}", "--no-verify", seconds=30)
        branch.checked = parcel.checked
        branch.facts.conflict = msgspec.convert(parcel.conflict, Conflict | None)
        branch.tree.notes.save()
        apart = _account_for_aside(branch, lent, job.authorship)
        return Report(verdict="ok" if branch.commits else "unchanged", left_apart=apart)

    return branch.report(steps)


def _set_aside(branch: TaskBranch, lent: Workspace, authorship: Authorship) -> None:
    """Keep what was done here while the task was away."""
    save_leftovers(branch, authorship)
    if branch.head != lent.head:
        _point(branch.users, _aside(lent), branch.head)


def _account_for_aside(branch: TaskBranch, lent: Workspace, authorship: Authorship) -> str:
    if not branch.users.tip(_aside(lent)):
        return ""
    return (
        f"{branch.name} was changed here while a node worked on task {authorship.task}. "
        f"Those changes are on the branch {_aside(lent)}."
    )


def _aside(lent: Workspace) -> str:
    return f"{lent.branch}-after-{lent.head[:8]}"


def _point(users: Git, branch: str, commit: str) -> None:
    users("update-ref", HEADS + branch, commit, takes=locks.of_refs(HEADS + branch))


def _push(
    users: Git, base: str, refspec: str, *more: str, seconds: float = _NETWORK_SECONDS
) -> Result:
    options = (*more, "--porcelain", "--no-follow-tags", "--recurse-submodules=no")
    return users.attempt("push", *options, "--", remote_for(users, base), refspec, seconds=seconds)


def _fetch(users: Git, base: str, parcel: Parcel) -> None:
    assert parcel.ref
    target = ("--", remote_for(users, base), parcel.ref)
    options = ("--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules")
    fetched = users.attempt("fetch", *options, *target, seconds=_NETWORK_SECONDS)
    if fetched.code:
        listed = users.attempt("ls-remote", "--exit-code", *target, seconds=_NETWORK_SECONDS)
        if listed.code != _NO_SUCH_REF:
            raise _unreachable("fetch from", fetched)
    if fetched.code or not users.has_commit(parcel.head):
        raise Problem(
            f"The remote {target[1]} of {users.path} does not have the task's work at "
            f"{parcel.ref}. The hub and its nodes must use the same git remote.",
            cause="repository",
        )


def _unreachable(what: str, result: Result) -> Problem:
    return Problem(f"Cannot {what} the git remote: {one_line(result.errors)}", cause="remote")
