"""Making a task's worktree."""

import itertools
import os
import re
from collections.abc import Iterator
from contextlib import ExitStack

from fleet.core.jobs import Prepare, Report, Setup, Workspace
from fleet.git import locks
from fleet.git.command import Git, open_repository
from fleet.git.history import History
from fleet.git.layout import BRANCH_PREFIX, HEADS, check_slug
from fleet.git.notes import Facts, Notes, locked, notes_folder, one_at_a_time
from fleet.git.problem import Problem, listed
from fleet.git.status import read_status
from fleet.git.task_branch import TaskBranch, missing_base
from fleet.git.worktree import Tree


def prepare(job: Prepare, *, check_out: bool = True) -> Report:
    if job.existing:
        return _reopen(job.existing, job.setup)
    check_slug(job.slug)
    users = open_repository(job.cwd)
    base = job.base or _current_branch(users)
    tips = users.refs(*(HEADS + branch for branch in (base, *(one.branch for one in job.stack))))
    if HEADS + base not in tips:
        raise missing_base(base) if users.refs("--count=1", HEADS) else no_commits(users)
    users.require_identity()
    facts = Facts(
        owner=job.owner,
        task=job.task,
        base=base,
        start=_starting_point(users, base, job.stack, tips),
        folder=os.path.relpath(os.path.realpath(job.cwd), users.path),
    )
    tree = make_tree(users, job.slug, facts, job.setup if check_out else None)
    return Report(verdict="ok", workspace=workspace_of(tree, base))


def workspace_of(tree: Tree, base: str) -> Workspace:
    start = tree.notes.facts.start
    return Workspace(
        checkout=tree.users.path,
        path=tree.path,
        cwd=tree.cwd,
        branch=tree.branch,
        base=tree.notes.facts.base or base,
        start=start,
        head=start,
    )


def no_commits(users: Git) -> Problem:
    return Problem(
        f"The repository {users.path} has no commits yet. Make a first commit, then try again.",
        cause="repository",
    )


def _reopen(workspace: Workspace, setup: Setup) -> Report:
    branch = TaskBranch(workspace)

    def steps() -> Report:
        branch.open(setup)
        branch.find_start()
        return Report(verdict="ok")

    return branch.report(steps)


def _current_branch(users: Git) -> str:
    if branch := users.repository.branch or users("branch", "--show-current"):
        return branch
    raise Problem(
        f'No branch is checked out in {users.path}. Check one out, or set "base".',
        cause="repository",
    )


def _starting_point(
    users: Git, base: str, stack: tuple[Workspace, ...], tips: dict[str, str]
) -> str:
    history = History(users)
    start, merged = tips[HEADS + base], [base]
    for earlier in stack:
        # A branch that is gone has landed.
        tip = tips.get(HEADS + earlier.branch) or (earlier.head if earlier.base != base else start)
        if conflict := Notes(users.repository, earlier.slug).facts.conflict:
            tip = conflict.before
        if users.holds(start, tip):
            continue
        # What it was stacked on may have been revised or dropped since, and must not come along.
        is_stale = not conflict and not users.holds(start, earlier.start)
        if not is_stale and users.holds(tip, start):
            start = tip
        else:
            merge = (
                history.apply(earlier.start, tip, start) if is_stale else history.merge(start, tip)
            )
            if not merge.clean:
                raise Problem(
                    f"The task builds on {earlier.branch}, which conflicts with "
                    f"{' and '.join(merged)} in {listed(merge.conflicts)}. Land its prerequisites, "
                    "then retry it.",
                    merge.messages,
                    cause="conflict",
                )
            parents = [start] if is_stale else [start, tip]
            start = history.join(parents, merge.tree, f"Merge {earlier.branch}\n")
        merged.append(earlier.branch)
    return start


def make_tree(users: Git, slug: str, facts: Facts, setup: Setup | None) -> Tree:
    """A ready worktree called `slug`, or `slug-2` and so on if that name is another's.

    Without a `setup` there is only its branch, until a job needs the files.
    """
    refs = users.refs(HEADS + BRANCH_PREFIX.rstrip("/"), f"refs/remotes/*/{BRANCH_PREFIX}*")
    if HEADS + BRANCH_PREFIX.rstrip("/") in refs:
        raise Problem(
            "Git cannot make branches under fleet/ while a branch is called fleet. "
            "Rename it with `git branch -m fleet NAME`.",
            cause="repository",
        )
    with ExitStack() as claim:
        with one_at_a_time(users.repository):
            tree = next(
                tree
                for tree in _candidates(users, slug, facts.owner, refs)
                if claim.enter_context(locked(tree.notes.folder))
            )
        if tree.notes.exist:
            if facts.owner and tree.is_present and not tree.notes.facts.half_made:
                return tree
            tree.notes.facts.half_made = True
            tree.notes.save()
            tree.delete_files()
            tree.delete_branch()
        tree.notes.facts = facts
        if setup:
            tree.build(setup, facts.start, new_branch=True)
        else:
            tree.notes.save()
            users("branch", tree.branch, facts.start, takes=locks.of_refs(HEADS + tree.branch))
    return tree


def _candidates(users: Git, slug: str, owner: str, refs: dict[str, str]) -> Iterator[Tree]:
    """First what an earlier run of this job began, then names that nobody has."""
    for folder in sorted(notes_folder(users.repository).glob(f"{slug}*")):
        if re.fullmatch(r"(-\d+)?", folder.name.removeprefix(slug)):
            tree = Tree(users, folder.name)
            if _is_own(tree, owner, refs.get(HEADS + tree.branch)):
                yield tree
    for number in itertools.count(1):
        tree = Tree(users, slug if number == 1 else f"{slug}-{number}")
        named = any(f"/{tree.branch}/" in f"{ref}/" for ref in refs)
        if not (named or tree.notes.exist or os.path.lexists(tree.path)):
            yield tree


def _is_own(tree: Tree, owner: str, tip: str | None) -> bool:
    facts = tree.notes.facts
    if not tree.notes.exist or facts.owner != owner:
        return False
    if facts.half_made or not tree.is_present:
        return tip in (None, facts.start) and (facts.half_made or not tree.holds_files)
    if owner:
        return True
    # With no owner to go by, only a worktree in which nothing has been done can be taken.
    status = read_status(tree.git)
    return status.head == tip == facts.start and not tree.work_in(status.changes)
